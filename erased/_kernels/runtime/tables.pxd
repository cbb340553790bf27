cimport cython


# Zeroed memory for a step's table. Planning makes many, and a typed memoryview of one is quicker
# to acquire than that of an ndarray.
@cython.final
@cython.no_gc
cdef class Table:
    cdef Py_ssize_t* entries
    cdef int ndim
    cdef Py_ssize_t shape[2]
    cdef Py_ssize_t strides[2]


cdef Table new_table(Py_ssize_t rows, Py_ssize_t columns)
cdef Table new_list(Py_ssize_t length)
cdef Py_ssize_t[::1] table_of(numbers)
