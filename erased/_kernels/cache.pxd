cimport cython
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    BUFFER_WORDS = 128

cdef struct Writer:
    int64_t words[BUFFER_WORDS]
    Py_ssize_t used
    uint64_t digest
    void* extras  # a list of what did not fit, and of objects that are compared as themselves
    bint cacheable


@cython.final
cdef class PlanCache:
    cdef dict recent, older
    cdef Py_ssize_t capacity

    cpdef object get(self, build, tuple operands, attributes, context=*)
    cdef object get_call(self, build, tuple inputs, out, tuple attributes, roles)
    cdef object find(self, Writer* key)
    cdef object keep(self, Writer* key, plan)
    cdef int add(self, digest, entry) except -1
