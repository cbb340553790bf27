cimport cython
cimport numpy as cnp

cdef enum:
    MAX_RANK = 64
    # A call numbers its buffers: these two, then the destinations, then the inputs.
    CONSTANTS = 0  # starts at address zero, so an offset into it is an address
    ARENA = 1
    FIRST_OPERAND = 2


@cython.final
cdef class Layout:
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape, strides
    cdef readonly Py_ssize_t size, span
    cdef Py_ssize_t low  # the lowest byte covered, from index (0, ..., 0)

    cdef int measure(self) except -1
    cdef tuple key(self)


@cython.final
cdef class View:
    cdef readonly int buffer
    cdef readonly Py_ssize_t offset, itemsize, size
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape, strides
    cdef readonly object owner

    cpdef View restrided(self, tuple shape, tuple strides, Py_ssize_t shift=*)
    cpdef View sliced(self, int axis, Py_ssize_t start, Py_ssize_t count, Py_ssize_t step=*)
    cpdef View broadcast(self, tuple shape)


cpdef Layout layout_of(operand, str where)
cpdef View view_of(Layout layout, int buffer, Py_ssize_t offset=*)


cdef inline char* locate(View view, char** buffers) noexcept nogil:
    return <char*>(<size_t>buffers[view.buffer] + <size_t>view.offset)
