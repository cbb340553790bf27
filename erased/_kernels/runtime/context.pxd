cimport cython

cdef enum:
    AMBIENT = 0


@cython.final
cdef class ExecContext:
    cdef int threads  # the thread limit, or AMBIENT to follow `get_num_threads`


# Return the thread limit that `ctx` sets, or AMBIENT if it sets none.
cdef int limit_of(ctx) except -1

cdef int ambient_threads() except -1
