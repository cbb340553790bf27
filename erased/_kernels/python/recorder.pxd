cimport cython

from erased._kernels.runtime.extent cimport Recording
from erased._kernels.runtime.tables cimport Table


@cython.final
@cython.no_gc
cdef class Argument:
    cdef int kind, number
    cdef object constant
    cdef tuple parts

    cdef object assemble(self, const Py_ssize_t* values, list made)
    cdef int add_sources(self, set nodes, set places) except -1


@cython.final
@cython.no_gc
cdef class LateCall:
    cdef object function
    cdef Argument arguments
    cdef Py_ssize_t place  # of its result, among what is made
    cdef bint gives_integer
    # The numbers of the values that its arguments are built from, and then of the results.
    cdef Table sources
    cdef Py_ssize_t node_count, source_count

    # Returns whether its arguments are as they were when `last_made` was made.
    cdef bint is_unchanged(
        self, const Py_ssize_t* values, const Py_ssize_t* last_values, list made, list last_made
    ) noexcept


# Returns whether a call's result never changes, and so may serve another binding too.
cdef bint is_lasting(result) noexcept

# Builds an argument from the values of a recording's nodes. `made` has a place for the result of
# each call, and for each argument that may be used again.
cdef object build(Argument argument, const Py_ssize_t* values, list made)


cdef class LateRecorder(Recording):
    cdef list calls
    cdef list made
    cdef dict results  # their places, by their ids
    cdef dict shared  # the arguments, by their contents

    cdef Argument argument(self, value)
    cdef object built(self, Argument argument)
    cdef int track(self, result) except -1


# Calls `function`, with `recorder`, or else None, taking the late calls meanwhile.
cdef object recorded_by(LateRecorder recorder, function, tuple args)
cpdef bint is_recording() except -1
