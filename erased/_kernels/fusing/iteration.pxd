cimport cython

from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport Pause

cdef enum Mode:
    ITEMS  # only hand the items over
    READ_ITEMS  # to C code that will look into them
    LOOP  # each is a trip of a loop
    STOPPABLE_LOOP  # that has a plain copy to go on in


@cython.final
cdef class Iterator:
    cdef object source, array, rest_of
    cdef Pause held
    cdef tuple pattern
    cdef Mode mode
    cdef bint is_inert, is_short
    cdef Py_ssize_t trips, epoch
    cdef double first_balance

    cdef object step(self, Tape tape)
    cdef bint ends_trip(self, Tape tape) except -1


# Something that Python may iterate over in the place of `value`. `pattern` is None, or has for each
# item of a target such as `a, (b, c)` the pattern of its own.
cdef object iterable(Tape tape, value, tuple pattern, Mode mode)
cdef bint is_inert_iterable(value) except -1
# Whether taking its next item runs no code, or only a twin.
cdef bint is_inert_iterator(value, int depth) except -1
