cimport cython


@cython.final
cdef class Finalizers:
    cdef list watched, kept
    cdef bint has_lost_one

    cdef int watch(self, value, bint is_pending) except -1
    cdef int keep(self) except -1


# Search `value` and the first few objects that it refers to, and append to `found` those whose
# destruction would run code.
cdef int find_finalized(value, list found) except -1
cdef bint is_finalized(value) except -1
