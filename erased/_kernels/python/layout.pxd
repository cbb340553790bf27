cimport cython
cimport numpy as cnp

from erased._kernels.runtime.view cimport View

cdef enum:
    MAX_RANK = 64


@cython.final
cdef class Layout:
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape, strides
    cdef readonly Py_ssize_t size, span
    cdef Py_ssize_t low  # the lowest byte covered, relative to index (0, ..., 0)

    cdef int measure(self) except -1
    cdef tuple key(self)


cpdef tuple as_integers(values, str where)
cpdef Layout layout_of(operand, str where)
cpdef View view_of(Layout layout, int buffer, Py_ssize_t offset=*)
