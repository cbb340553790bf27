cimport cython


@cython.final
cdef class Finalizers:
    cdef list watched, kept
    cdef bint has_lost_one

    cdef int watch(self, value, bint is_pending) except -1
    cdef int keep(self) except -1


# Add those among `value` and its first few parts whose end would run code to `found`.
cdef int find_finalized(value, list found) except -1
cdef bint is_finalized(value) except -1
