cimport cython

cdef enum:
    AMBIENT = 0


@cython.final
cdef class ExecContext:
    cdef int threads  # or AMBIENT


# The thread limit that `ctx` sets, or AMBIENT.
cdef int limit_of(ctx) except -1

cdef int ambient_threads() except -1
