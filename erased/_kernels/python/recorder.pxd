cimport cython

from erased._kernels.runtime.extent cimport Recording


@cython.final
@cython.no_gc
cdef class Argument:
    cdef int kind, number
    cdef object constant
    cdef tuple parts

    cdef object assemble(self, const Py_ssize_t* values, list made)


# Builds an argument from the values of a recording's nodes. `made` has a place for the result of
# each call, and for each argument that may be used again.
cdef object build(Argument argument, const Py_ssize_t* values, list made)


cdef class Recorder(Recording):
    cdef list calls  # each (function, its arguments, whether it gives an integer, its place)
    cdef list made
    cdef dict results  # their places, by their ids
    cdef dict shared  # the arguments, by their contents

    cdef Argument argument(self, value)
    cdef object built(self, Argument argument)
    cdef int track(self, result) except -1


# Calls `function`, with `recorder`, or else None, taking the late calls meanwhile.
cdef object recorded_by(Recorder recorder, function, tuple args)
cpdef bint is_recording() except -1
