cimport cython

from erased._kernels.lazy.held cimport Held
from erased._kernels.lazy.tape cimport Tape

cdef enum:
    MAX_RANK = 64
    MAX_DEPTH = 2  # of lists among a function's arguments

cdef struct Census:
    double largest, product, broadcast
    bint is_pending, is_strange, has_selection
    int rank
    Py_ssize_t extents[MAX_RANK]  # the last axis first

cdef object REFUSED


@cython.final
cdef class Operator:
    cdef object plain, in_place, ufunc

    cdef object of(self, Held lazy, tuple operands)
    cdef object into(self, Held dest, other)


cdef int take_census(Census* census, Tape tape, operands, int depth) except -1
cdef object bare(operand)
cdef object with_real_scalars(Tape tape, result)
cdef object by_rule(Tape tape, rule, tuple args, dict named)
cdef object left_to_numpy(Tape tape, function, tuple args, dict named)
cdef object call(Tape tape, function, rule, tuple args, dict named)
cdef object operate(Held lazy, function, ufunc, tuple operands)
cdef bint fits(value, Held dest) except -1
