cimport cython
cimport numpy as cnp

from erased._kernels.runtime.view cimport View

cdef enum:
    MAX_RANK = 64


@cython.final
@cython.no_gc
cdef class Layout:
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape, strides
    cdef readonly object size, span  # like the shape and strides, these may be `Extent`s
    cdef Py_ssize_t low  # the lowest byte covered, relative to index (0, ..., 0)

    cdef int measure(self) except -1
    cdef tuple key(self)


cdef Layout known_layout(cnp.dtype dtype, tuple shape, tuple strides)
cpdef object as_index(value)
cpdef tuple as_integers(values, str where)
cpdef Layout layout_of(operand, str where)
cpdef View view_of(Layout layout, int buffer, offset=*)
