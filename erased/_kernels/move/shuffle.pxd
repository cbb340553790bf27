from erased._kernels.runtime.loop_types cimport Shuffle

cdef enum:
    MAX_GROUP_BYTES = 64  # the largest group: the short axes inside the long one, taken together
    MAX_PATTERN_BYTES = 32 * MAX_GROUP_BYTES
    MAX_STEP_BYTES = 64  # the largest source stride of the long axis

# Fill in the rest of `shuffle`, given its period, group and source step. Item `i` of the dense
# pattern comes from `sources[i]`. Return the owner of the tables, or None if shuffles would be
# slower or unsafe.
cdef object plan_shuffle(Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width)

# As `plan_shuffle`, given the group and source step, but for a single shuffle that moves as many
# whole groups as fit in a vector. Its load and its store reach into the next group, and no further.
cdef object plan_slide(Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width)
