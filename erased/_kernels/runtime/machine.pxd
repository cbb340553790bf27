cimport cython


@cython.final
cdef class Tuning:
    cdef public Py_ssize_t stream_bytes, least_emitted, cache_bytes
    cdef public double thread_cost


cdef Tuning tuning

cpdef bint is_far(traffic, bint jumps=*) except -1
cdef void* find_loop(str name) except NULL
cdef void* optional_loop(str name) except? NULL
