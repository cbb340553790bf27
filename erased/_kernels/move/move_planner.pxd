from erased._kernels.move.tiled_copy cimport Move


# Plan a copy between two non-empty arrays. `plan_writing` describes `staged` and `traffic`.
cdef Move plan_move(
    shape, dest_strides, source_strides, Py_ssize_t itemsize, bint staged=*, double traffic=*
)

# Return the suffix in the names of the loops for items of `width` bytes.
cdef str width_class(Py_ssize_t width)
