"""All that a function could learn from its arguments and its surroundings, but for arrays' values.

A trace is made from the outline alone, so it holds for any call that has the same one. In `tokens`:

| Tokens | Stand for |
|---|---|
| "array", "scalar", "int", "float" | The next input |
| "view", "copy" | The next input, which is not the caller's object, or not even its memory |
| "fixed", value | That value |
| "hidden" | Nothing, but that the next input is among the hidden ones |
| kind, count, entries... | A sequence; the kind is a class, or what makes such a thing |
| "items", kind, count, keys..., values... | A dict, or an object's attributes |
| "function", code, defaults, keyword defaults, cells and globals... | A function |
| "again", number | A function that has come before |
"""

cimport cython
cimport numpy as cnp
from cpython.function cimport (
    PyFunction_GetClosure, PyFunction_GetCode, PyFunction_GetDefaults, PyFunction_GetGlobals
)
from cpython.list cimport PyList_New
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport PyObject
from libc.string cimport memcmp

import types

import numpy as np

from erased._kernels.python.dispatch cimport is_plannable, weak_scalar

cnp.import_array()


cdef extern from "Python.h":
    ctypedef struct PyVarObject
    void Py_SET_SIZE(PyVarObject*, Py_ssize_t)
    PyObject* PyCell_GET(object)
    PyObject* PyFunction_GetKwDefaults(object)

cdef enum:
    USUAL_TOKENS = 32
    USUAL_INPUTS = 8
    MAX_DEPTH = 32  # a list may hold itself
    MAX_TOKENS = 1 << 14  # reading more at each call would cost more than Python does
    MAX_REMEMBERED = 4096

IS_HIDDEN, IS_FIXED = HIDDEN, FIXED | HIDDEN
UNBOUND = object()  # a global or a cell that has no value
cdef object unbound = UNBOUND, function_type = types.FunctionType
cdef tuple NUMPY_NUMBERS = (np.number,)
cdef dict constants = {id(UNBOUND): UNBOUND}  # by address, since not all can be hashed


def remember_constant(value):
    """It cannot change, and neither can what it does."""
    if len(constants) < MAX_REMEMBERED:
        constants[id(value)] = value


cdef inline list with_room(Py_ssize_t count):
    """An empty list. Growing one step by step would be a third of a small call."""
    cdef list empty = PyList_New(count)
    Py_SET_SIZE(<PyVarObject*>empty, 0)
    return empty


cdef Outline new_outline(reader, dict known_code):
    cdef Outline outline = Outline.__new__(Outline)
    outline.tokens, outline.inputs = with_room(USUAL_TOKENS), with_room(USUAL_INPUTS)
    outline.hidden, outline.numbers = [], []
    outline.reader, outline.known_code = reader, known_code
    return outline


cdef bint are_same(list these, list those) except -1:
    """By type and bits: 1, 1.0 and True all differ, and so do 0.0 and -0.0."""
    cdef double x, y
    if len(these) != len(those):
        return False
    for index in range(len(these)):
        a, b = these[index], those[index]
        if a is b:
            continue
        kind = type(a)
        if kind is not type(b):
            return False
        if kind is float:
            x, y = a, b
            if memcmp(&x, &y, sizeof(double)):
                return False
        elif kind is complex or issubclass(kind, np.generic):
            if np.array(a).tobytes() != np.array(b).tobytes() or np.array(a).dtype != np.array(
                b
            ).dtype:
                return False
        elif kind is types.CodeType or kind is function_type or a != b:
            return False
    return True


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Outline:
    """Its `reader` is asked about what is not plain data. `globals_of(function)` gives the names
    that it reads, or None if it is not to be looked into; `describe` is in `add_other`."""

    cdef bint add_input(self, token, array, int mode) except -1:
        if mode & HIDDEN:
            self.tokens.append("hidden")
        self.tokens.append(token)
        (self.hidden if mode & HIDDEN else self.inputs).append(array)
        return True

    cdef bint add_fixed(self, value) except -1:
        self.tokens.append("fixed")
        self.tokens.append(value)
        return True

    cdef bint add(self, value, int mode, int depth) except -1:
        """Returns False, and keeps the `obstacle`, on meeting what no outline can hold."""
        cdef int overflow = 0
        kind = type(value)
        if is_plannable(value):
            return self.add_input("array", value, mode)
        if kind is int:
            PyLong_AsLongLongAndOverflow(value, &overflow)
        if (kind is float or kind is int) and not (mode & FIXED or overflow):
            self.numbers.append(value)
            return self.add_input("float" if kind is float else "int", weak_scalar(value)[0], mode)
        if kind is float or kind is int or kind is bool or kind is str or value is None:
            return self.add_fixed(value)
        if <size_t><void*>value in constants:
            return self.add_fixed(value)
        count = len(value) if kind is tuple or kind is list or kind is dict else 0
        if depth > MAX_DEPTH or len(self.tokens) + count > MAX_TOKENS:
            self.obstacle = value
            return False
        if kind is tuple or kind is list:
            value = tuple(value)  # which no other thread can change
            self.tokens.append(kind)
            self.tokens.append(len(value))
            return self.add_all(value, mode, depth)
        if kind is dict:
            return self.add_items(dict, value, mode, depth)
        if kind is function_type:
            return self.add_function(value, depth)
        if issubclass(kind, NUMPY_NUMBERS):
            if mode & FIXED:
                return self.add_fixed(value)
            self.numbers.append(value)
            return self.add_input("scalar", cnp.PyArray_FROM_O(value), mode)
        return self.add_other(value, mode, depth)

    cdef bint add_all(self, values, int mode, int depth) except -1:
        for value in values:
            if not self.add(value, mode, depth + 1):
                return False
        return True

    cdef bint add_items(self, kind, mapping, int mode, int depth) except -1:
        cdef list keys = [], values = []
        for key, value in list(mapping.items()):  # at once, since another thread may change it
            keys.append(key)
            values.append(value)
        self.tokens.append("items")
        self.tokens.append(kind)
        self.tokens.append(len(values))
        return self.add_all(keys, FIXED | HIDDEN, depth) and self.add_all(
            values, mode, depth
        )

    cdef bint add_function(self, function, int depth) except -1:
        code = <object>PyFunction_GetCode(function)
        cdef dict known = self.known_code
        cdef tuple facts = known.get(<size_t><void*>code)
        if facts is None:
            if len(known) >= MAX_REMEMBERED:
                known.clear()
            facts = known[<size_t><void*>code] = code, self.reader.globals_of(function)
        if facts[1] is None:
            return self.add_other(function, FIXED | HIDDEN, depth)
        if self.functions is None:
            self.functions = []
        elif function in self.functions:
            self.tokens += ("again", self.functions.index(function))
            return True
        self.functions.append(function)
        self.tokens.append("function")
        self.tokens.append(code)
        if not (
            self.add_part(PyFunction_GetDefaults(function), depth)
            and self.add_part(PyFunction_GetKwDefaults(function), depth)
        ):
            return False
        cdef PyObject* cells = PyFunction_GetClosure(function)
        for cell in <tuple>cells if cells != NULL else ():
            with cython.critical_section(cell):
                value = unbound if PyCell_GET(cell) == NULL else <object>PyCell_GET(cell)
            if not self.add(value, FIXED | HIDDEN, depth + 1):
                return False
        cdef dict scope = <dict>PyFunction_GetGlobals(function)
        for name in <tuple>facts[1]:
            value = scope.get(name, unbound)
            value = function.__builtins__.get(name, unbound) if value is unbound else value
            if not self.add(value, FIXED | HIDDEN, depth + 1):
                return False
        return True

    cdef bint add_part(self, PyObject* part, int depth) except -1:
        value = None if part == NULL else <object>part
        return self.add(value, FIXED | HIDDEN, depth + 1)

    cdef bint add_other(self, value, int mode, int depth) except -1:
        """A description is a token and its array or value, or a kind and its dict or entries; and
        then the mode of those."""
        position = None if mode & HIDDEN else len(self.inputs)
        description = self.reader.describe(value, position, self.functions or ())
        if description is None:
            self.obstacle = value
            return False
        kind, parts, inner_mode = description
        if type(kind) is str:
            return self.add_fixed(parts) if kind == "fixed" else self.add_input(kind, parts, mode)
        mode |= <int>inner_mode
        if isinstance(parts, dict):
            return self.add_items(kind, parts, mode, depth)
        self.tokens += (kind, len(parts))
        return self.add_all(parts, mode, depth)
