cimport cython
cimport numpy as cnp

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape


@cython.final
@cython.no_gc
cdef class Pause:
    cdef Tape tape


# Return this thread's tape, or None if it has none or is paused. Each call counts as one step, and
# may flush.
cdef Tape current()
cdef Tape own_tape()  # this thread's tape, even if it is paused
cdef Tape switch_to(Tape tape)  # returns the previous tape
cdef Pause pause(Tape tape, reason)
# Flush the tape, and call `function` with the tape paused.
cdef object foreign(Tape tape, function, Arguments* args)
# Track `value` if its destruction would run code. `watch_parts` also searches what it refers to.
cdef int watch(Tape tape, value) except -1
cdef int watch_parts(Tape tape, value) except -1

cdef bint errors_are_quiet() except -1
cdef object warning_recorder()  # a different object inside each `catch_warnings(record=True)`
cdef bint is_debugged() except -1
cdef bint may_put_off(Tape tape) except -1
cdef str why_at_once(Tape tape)
