"""Splits a call's arguments into operands and a list of tokens, which serves as a cache key.

`fusing/templates.py` rebuilds the arguments. A number's role is its type or, for an int, its range.

| Tokens | Stand for |
|---|---|
| "array" | The next operand, an ndarray |
| "number", role | The next operand: a NumPy "scalar", or a Python number with that role |
| "constant", value | That value |
| "extent" | The next of the integers that are kept apart, since they may be sizes |
| kind, count, entries... | `kind(entries)` |
"""

cimport numpy as cnp

cimport erased._kernels.fusing.references

from erased._kernels.fusing.rules cimport is_numpy_number, is_python_number
from erased._kernels.python.dispatch cimport is_plannable, weak_scalar

cnp.import_array()

cdef enum:
    MAX_DEPTH = 32  # a list may hold itself


cdef class Template:
    """Flattens arrays, numbers, strings and None. A subclass accepts other kinds in `add_other`."""

    def __cinit__(self):
        self.tokens, self.operands, self.numbers = [], [], []

    cdef bint add(self, value, bint takes_numbers, int depth) except -1:
        """Add a value, and return whether it is supported. Numbers become operands if
        `takes_numbers`, and constants otherwise.
        """
        kind = type(value)
        if is_plannable(value):
            return self.add_operand("array", value)
        if is_python_number(value) or is_numpy_number(value):
            role = self.role_of(value) if takes_numbers else None
            if role is not None:
                self.tokens.append("number")
                return self.add_operand(role, value)
            self.numbers.append(value)
            return self.add_constant(value)
        if value is None or kind is bool or kind is str:
            return self.add_constant(value)
        if depth > MAX_DEPTH:
            return False
        return self.add_other(value, takes_numbers, depth)

    cdef object role_of(self, number):
        """Return a number's role as an operand, or None if it can only be a constant."""
        if type(number) is float or not is_python_number(number):
            return "float" if type(number) is float else "scalar"
        role = weak_scalar(number)[1] if number.__sizeof__() < 64 else "huge"
        return None if role in ("huge", "+64") else role

    cdef bint add_other(self, value, bint takes_numbers, int depth) except -1:
        return False

    cdef bint add_all(self, kind, values, bint takes_numbers, int depth) except -1:
        values = tuple(values)  # a snapshot, in case another thread changes the list
        self.tokens.append(kind)
        self.tokens.append(len(values))
        for value in <tuple>values:
            if not self.add(value, takes_numbers, depth + 1):
                return False
        return True

    cdef bint add_operand(self, token, operand) except -1:
        self.tokens.append(token)
        self.operands.append(operand)
        return True

    cdef bint add_constant(self, value) except -1:
        self.tokens.append("constant")
        self.tokens.append(value)
        return True
