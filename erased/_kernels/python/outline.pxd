cimport cython
from cpython.ref cimport PyObject


@cython.final
@cython.no_gc
cdef class Outline:
    cdef readonly list tokens, inputs, hidden, numbers
    cdef readonly object obstacle
    cdef object reader
    cdef dict known_code  # by address: the code, and what the reader said of it
    cdef list functions

    cdef bint add(self, value, int mode, int depth) except -1
    cdef bint add_all(self, values, int mode, int depth) except -1
    cdef bint add_items(self, kind, mapping, int mode, int depth) except -1
    cdef bint add_function(self, function, int depth) except -1
    cdef bint add_part(self, PyObject* part, int depth) except -1
    cdef bint add_other(self, value, int mode, int depth) except -1
    cdef bint add_input(self, token, array, int mode) except -1
    cdef bint add_fixed(self, value) except -1


cdef enum:
    FIXED = 1  # its numbers are part of the outline
    HIDDEN = 2  # its arrays are not counted among the function's inputs

cdef Outline new_outline(reader, dict known_code)
cdef bint are_same(list these, list those) except -1
