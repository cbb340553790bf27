from erased._kernels.runtime.loop_types cimport Shuffle

cdef enum:
    MAX_GROUP_BYTES = 64  # of the short axes inside the long one
    MAX_PATTERN_BYTES = 32 * MAX_GROUP_BYTES
    MAX_STEP_BYTES = 64  # of the long axis in the source

# Fills the rest of `shuffle` from its period, group and source step, where item `i` of the dense
# pattern comes from `sources[i]`. Returns the owner of its tables, or None if shuffles would lose.
cdef object plan_shuffle(Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width)

# The same from its group and source step, for one shuffle that moves as many whole groups as fit in
# a vector. Its load and its store reach into the next group, and no further.
cdef object plan_slide(Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width)
