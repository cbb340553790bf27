cimport cython

from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport Pause

cdef enum Mode:
    ITEMS  # pass the items on without reading them
    READ_ITEMS  # pass them to C code that reads them
    LOOP  # each item starts a trip of a loop
    STOPPABLE_LOOP  # as LOOP, but the loop can stop fusing and continue in its original code


@cython.final
cdef class Iterator:
    cdef object source, array, rest_of
    cdef Pause held
    cdef tuple pattern
    cdef Mode mode
    cdef bint is_inert
    cdef Py_ssize_t trips, epoch, first_step
    cdef Py_ssize_t length  # of a loop, or 0 if that is not known
    cdef Tape tape  # that a loop began on
    cdef double first_balance, outer_repeats

    cdef object step(self, Tape tape)
    cdef bint ends_trip(self, Tape tape) except -1


# Return an object for Python to iterate over in place of `value`. `pattern` is None unless the
# target is nested, as in `a, (b, c)`. It then has a pattern for each item (see `pattern_of`).
cdef object iterable(Tape tape, value, tuple pattern, Mode mode)
# Return whether advancing an iterator runs no code, or only a twin.
cdef bint is_inert_iterator(value, int depth) except -1
# Return whether a value has so many items that passing each through an entry point would lose.
cdef bint is_long(value) except -1
