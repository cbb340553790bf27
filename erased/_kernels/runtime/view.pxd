cimport cython
cimport numpy as cnp

# A call numbers its buffers: these two, then the destinations, then the inputs.
cdef enum:
    CONSTANTS = 0  # starts at address zero, so an offset into it is an address
    ARENA = 1
    FIRST_OPERAND = 2
    MAX_BUFFERS = 1024  # that the steps of one tile can have


@cython.final
@cython.no_gc
cdef class View:
    cdef readonly int buffer
    cdef readonly Py_ssize_t itemsize
    cdef readonly object offset, size  # like the shape and strides, these may be `Extent`s
    cdef Py_ssize_t c_offset  # for steps
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape, strides
    cdef readonly object owner
    cdef public Py_ssize_t reach  # in a tile: the bytes that all the tiles span. Otherwise 0

    cpdef View restrided(self, tuple shape, tuple strides, shift=*)
    cdef View at(self, tuple shape, tuple strides, offset)
    cpdef View sliced(self, int axis, start, count, step=*)
    cpdef View broadcast(self, tuple shape)
    cpdef object span(self, int first_axis=*)


cdef inline char* locate(View view, char** buffers) noexcept nogil:
    return <char*>(<size_t>buffers[view.buffer] + <size_t>view.c_offset)
