cimport cython

from erased._kernels.runtime.extent cimport Recording


@cython.final
@cython.no_gc
cdef class Argument:
    cdef int kind, number
    cdef object constant
    cdef tuple parts

    # Builds the argument from the values of a recording's nodes, and the results of its calls.
    cdef object build(self, const Py_ssize_t* values, list results)


cdef class Recorder(Recording):
    cdef list calls  # each (function, an Argument for its arguments, whether it gives an integer)
    cdef list results
    cdef dict numbers_of_results  # by their ids

    cdef Argument argument(self, value)
    cdef object built(self, Argument argument)
    cdef int track(self, result) except -1


# Calls `function`, with `recorder`, or else None, taking the late calls meanwhile.
cdef object recorded_by(Recorder recorder, function, tuple args)
cpdef bint is_recording() except -1
