cimport cython

from erased._kernels.fusing.tape cimport Tape
from erased._kernels.python.plan cimport Plan

cdef object MISSED


@cython.final
cdef class Replay:
    cdef list reads, operands, links, stored
    cdef readonly Plan plan
    cdef object result
    cdef tuple names
    cdef Py_ssize_t count
    cdef bint may_fail

    cdef object run(self, function, tuple arguments, tuple names, int limit)


# Build the replay of a trial that returned `result`, or raise `NeedsPython` if there can be none.
cdef Replay replay_of(Tape tape, result, Py_ssize_t count, tuple names)
