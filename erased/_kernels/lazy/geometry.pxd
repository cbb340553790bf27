cimport numpy as cnp

cdef bint same_view(cnp.ndarray a, cnp.ndarray b) noexcept
cdef bint same_layout(cnp.ndarray a, cnp.ndarray b) noexcept
# Whether they share a byte, or it is too costly to tell.
cdef bint may_meet(cnp.ndarray a, cnp.ndarray b) noexcept
# Whether each axis steps over all the shorter ones, so that no element comes twice.
cdef bint is_nested(cnp.ndarray array) noexcept

# A ghost is an ndarray with a layout and no memory. NumPy works out its views; nothing may read it.
cpdef cnp.ndarray ghost(cnp.dtype dtype, tuple shape, tuple strides)
cpdef Py_ssize_t ghost_offset(cnp.ndarray view) noexcept
# Whether it is a ghost, or a view of one.
cdef bint is_ghostly(cnp.ndarray view) noexcept
# Memory of its own, laid out as a dense ghost is.
cdef cnp.ndarray embodied(cnp.ndarray whole)
# `like`'s walk from another address, kept alive by `owner`.
cdef cnp.ndarray walking(cnp.ndarray like, cnp.dtype dtype, char* data, owner)
