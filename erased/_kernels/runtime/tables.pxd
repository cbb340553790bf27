# Zeroed tables for typed memoryviews. Planning makes many, and a view of an ndarray is slower
# to acquire.

cdef object new_table(Py_ssize_t rows, Py_ssize_t columns)
cdef object new_list(Py_ssize_t length)
