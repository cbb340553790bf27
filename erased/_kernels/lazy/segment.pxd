cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject

from erased._kernels.python.plan cimport Plan


@cython.final
cdef class Recipe:
    cdef readonly object op, attributes
    cdef readonly cnp.ndarray result  # a ghost
    cdef Py_ssize_t serial, traffic
    cdef bint fuses, assembles, is_copy, checks_divisor, runs_alone


@cython.final
@cython.no_gc
cdef class Node:
    cdef readonly Recipe recipe
    cdef readonly tuple args
    cdef readonly cnp.ndarray array, whole
    cdef readonly str role
    cdef readonly Py_ssize_t number
    cdef bint was_spared  # it has been computed, but not stored
    cdef PyObject* memory  # that waits for this value, for as long as anything can see it


cdef list needed(list nodes, list roots)
cdef dict spare_loads(list nodes, list stores)
cdef tuple placed(Node node, cnp.ndarray whole, list loads, dict spare)
cdef Py_ssize_t relation(cnp.ndarray dest, list loads) noexcept
cdef dict anchored(list outputs, list loads)
cdef bytes structure(list nodes, list outputs, dict anchors)
cdef int launch(Plan plan, list arrays, int limit) except -1
