cimport cython
cimport numpy as cnp

from erased._kernels.python.plan cimport Plan


@cython.final
@cython.no_gc
cdef class Recipe:
    cdef readonly object source, graph
    cdef readonly cnp.ndarray result  # an array with the result's layout, and no memory
    cdef readonly tuple used, extents
    cdef readonly double gain
    cdef Py_ssize_t serial  # of its structure
    cdef bint is_pass, is_scalar, reads_memory


@cython.final
@cython.no_gc
cdef class Node:
    cdef readonly Recipe recipe
    cdef readonly tuple args
    cdef readonly cnp.ndarray array, whole
    cdef readonly Py_ssize_t number, offset
    cdef object source  # for a load, the object that keeps its memory alive
    cdef bint is_stored  # the plan needs this value in memory, even if its array dies first
    cdef object python_number  # for a load of a Python number, that number


@cython.final
@cython.no_gc
cdef class Segment:
    cdef readonly list nodes, loads, values, dests, relations
    cdef readonly dict anchors
    cdef readonly Py_ssize_t new_count
    cdef Plan plan

    cdef int find_plan(self, double runs) except -1
    cdef double traffic_cost(self) noexcept
    cdef int launch(self, int limit) except -1


cdef inline bint is_load(Node node) noexcept:
    return node.recipe is None and not node.args


# Return the nodes that `roots` depend on, in order. Set each one's `number` to its index in that
# list, and every other node's to -1.
cdef list needed(list nodes, list roots)
cdef Segment new_segment(list nodes, list values, list dests, Py_ssize_t new_count)
cdef int launch(Plan plan, char** buffers, int limit) except -1
