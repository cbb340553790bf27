cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject


@cython.final
cdef class Rule:
    cdef readonly object function
    cdef readonly bytes uses
    cdef readonly Py_ssize_t serial
    cdef bint iterates
    cdef public int numbers
    cdef public bint fuses, is_exact, is_costly, is_elementwise
    cdef public object size, shortcut, implementation, symbol, method, reflected
    cdef public Rule masked, immutable, squaring


@cython.final
cdef class Hooks:
    cdef public object is_worth_rewriting, rewrite, describe, compile, classify, labelled, name


cdef class Wrapper:
    cdef public object _function
    cdef public bint _is_transparent  # with no `out` or `ctx`, calling it is calling `_function`


cdef class Performer:
    pass


cdef Hooks hooks
cdef Rule rule_of(function)
cdef Rule rule_of_method(method)  # a C method, bound or not

cdef bint is_numpy_number(value) noexcept
# Return whether a value is immutable, holds no array, and can never run user code.
cdef bint is_atom(value) except -1
# Return whether iterating runs no Python, so that a twin takes the items with no entry point.
cdef bint is_inert_iterable(value) except -1


cdef inline bint is_python_number(value) noexcept:
    return type(value) is float or type(value) is int or type(value) is complex


cdef inline bint is_container(value) noexcept:
    return type(value) is tuple or type(value) is list or type(value) is dict or type(value) is set
