cimport cython
cimport numpy as cnp

# A call numbers its buffers: these two, then the destinations, then the inputs.
cdef enum:
    CONSTANTS = 0  # starts at address zero, so an offset into it is an address
    ARENA = 1
    FIRST_OPERAND = 2
    MAX_BUFFERS = 1024  # that the steps of one tile can have


@cython.final
cdef class View:
    cdef readonly int buffer
    cdef readonly Py_ssize_t offset, itemsize, size
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape, strides
    cdef readonly object owner
    cdef public Py_ssize_t reach  # in a tile: the bytes that all the tiles span. Otherwise 0

    cpdef View restrided(self, tuple shape, tuple strides, Py_ssize_t shift=*)
    cpdef View sliced(self, int axis, Py_ssize_t start, Py_ssize_t count, Py_ssize_t step=*)
    cpdef View broadcast(self, tuple shape)
    cpdef Py_ssize_t span(self, int first_axis=*)


cdef inline char* locate(View view, char** buffers) noexcept nogil:
    return <char*>(<size_t>buffers[view.buffer] + <size_t>view.offset)
