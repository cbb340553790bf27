from erased._kernels.move.tiled_copy cimport Move

cdef enum:
    CRITICAL_STRIDE = 1024  # multiples of this land in a few sets of the L1 cache


# Plans a copy between two non-empty arrays. Only one that is `staged` may use the workspace, or
# stream. `traffic` is how many bytes the whole job touches.
cdef Move plan_move(
    shape, dest_strides, source_strides, Py_ssize_t itemsize, bint staged=*, double traffic=*
)

# The suffix of the loops for items of `width` bytes.
cdef str width_class(Py_ssize_t width)
