cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject

from erased._kernels.lazy.tape cimport Memory, Tape


cdef class StandIn:
    cdef readonly bint _is_scalar  # it stands for a NumPy or Python scalar, which cannot change


@cython.no_gc
cdef class Held(StandIn):
    cdef Memory memory
    cdef readonly Tape _tape
    cdef cnp.ndarray array  # a ghost, if its memory had no value when this was last looked at
    cdef cnp.ndarray ghost  # that it was: another thread may be looking at it
    cdef bint is_ghost, is_whole
    cdef object __weakref__

    cdef cnp.ndarray current(self)
    cdef bint is_ready(self) except -1
    cdef Held viewing(self, cnp.ndarray view)
    cpdef object _lend(self)


cdef Held hold(Memory memory, cnp.ndarray array)
cdef bint is_numeric(operand) except -1
cdef object adopted(Tape tape, PyObject* result)
cdef object lent(value, int depth)
cdef bint holds_stand_in(value) except -1
cdef object plainly(Tape tape, function, tuple args, dict named)
