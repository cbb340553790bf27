from erased._kernels.move.tiled_copy cimport Move


# Plans a copy between two non-empty arrays. `staged` and `traffic` are for `plan_writing`.
cdef Move plan_move(
    shape, dest_strides, source_strides, Py_ssize_t itemsize, bint staged=*, double traffic=*
)

# The suffix of the loops for items of `width` bytes.
cdef str width_class(Py_ssize_t width)
