"""The memory behind steps' tables."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free


@cython.final
@cython.no_gc
cdef class Table:
    def __getbuffer__(self, Py_buffer* buffer, int flags):
        buffer.buf, buffer.obj, buffer.readonly = self.entries, self, False
        buffer.itemsize, buffer.len = sizeof(Py_ssize_t), self.shape[0] * self.strides[0]
        buffer.format, buffer.ndim = b"q", self.ndim
        buffer.shape, buffer.strides, buffer.suboffsets = self.shape, self.strides, NULL

    def __dealloc__(self):
        PyMem_Free(self.entries)


cdef Table new_table(Py_ssize_t rows, Py_ssize_t columns):
    cdef Table table = Table.__new__(Table)
    table.entries = <Py_ssize_t*>PyMem_Calloc(rows * columns, sizeof(Py_ssize_t))
    if table.entries == NULL:
        raise MemoryError
    table.ndim, table.shape[0], table.shape[1] = 2, rows, columns
    table.strides[0], table.strides[1] = columns * sizeof(Py_ssize_t), sizeof(Py_ssize_t)
    return table


cdef Table new_list(Py_ssize_t length):
    cdef Table table = new_table(length, 1)
    table.ndim = 1
    return table


cdef Py_ssize_t[::1] table_of(numbers):
    cdef Py_ssize_t[::1] table = new_list(len(numbers))
    for index in range(len(numbers)):
        table[index] = numbers[index]
    return table
