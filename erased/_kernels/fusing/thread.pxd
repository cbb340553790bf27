cimport cython
cimport numpy as cnp

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape


@cython.final
@cython.no_gc
cdef class Pause:
    cdef Tape tape


# This thread's tape, or None if it has none or is running code that was not rewritten.
cdef Tape current()
cdef Tape own_tape()  # paused or not
cdef Tape switch_to(Tape tape)  # returns the one before
cdef Pause pause(Tape tape, reason)
cdef object foreign(Tape tape, function, Arguments* args)
cdef int watch(Tape tape, value) except -1
cdef int watch_parts(Tape tape, value) except -1

cdef bint errors_are_quiet() except -1
cdef object warning_recorder()  # another object for each `catch_warnings(record=True)`
cdef bint is_debugged() except -1
cdef bint may_put_off(Tape tape) except -1
