cimport cython


@cython.final
cdef class PlanCache:
    cdef dict recent, older
    cdef Py_ssize_t capacity

    cpdef object get(self, build, tuple operands, attributes, context=*)
