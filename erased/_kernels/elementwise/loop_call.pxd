cimport cython


@cython.final
@cython.no_gc
cdef class LoopCall:
    cdef tuple ops  # one, or a chain that one loop does
    cdef str types
    cdef str variant  # which operands the loop takes as scalars, if any
    cdef Py_ssize_t itemsize
    cdef tuple operands
    cdef object item  # of a constant
    cdef list orders  # of a run of ops in an accumulator
    cdef tuple targets  # and the values that those store

    cdef LoopCall but(self, tuple ops, tuple operands, str variant)
    cdef str loop(self)
    cdef bint has_loop(self) except -1

    cdef inline bint is_binary(self) noexcept:
        return len(self.operands) == 2 and self.orders is None


# Returns the call for one of the operations in a formula's `code`.
cdef LoopCall call_for(operation, tuple code)
