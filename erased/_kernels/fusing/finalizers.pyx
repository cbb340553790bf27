"""Tracks objects whose destruction runs code: a `__del__`, or a weak reference's callback.

That code must not run while work is pending. So the tape keeps alive each such object that the call
has met, and flushes as soon as it finds that it holds the last reference.
"""

cimport cython
from cpython.ref cimport PyObject

import types
import weakref

from erased._kernels.fusing.references cimport has_weak_references

cdef extern from *:
    """
    #define has_finalizer(thing) (Py_TYPE(thing)->tp_finalize != NULL)
    #define visit_parts(thing, visit, context) \\
        (PyObject_IS_GC(thing) ? Py_TYPE(thing)->tp_traverse(thing, visit, context) : 0)
    """
    bint has_finalizer(object thing)
    int visit_parts(object thing, int (*visit)(PyObject*, void*) noexcept, void* context)
    bint has_parts "PyObject_IS_GC" (object thing)

cdef enum:
    MAX_PARTS = 24  # objects that one search inspects, breadth first
    MAX_WATCHED = 64  # with more live objects than this to track, the call stops deferring

cdef struct Queue:
    PyObject* parts[MAX_PARTS]
    int count

cdef tuple CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


cdef bint is_finalized(value) except -1:
    if has_finalizer(value):
        return True
    if not has_weak_references(<PyObject*>value) or issubclass(type(value), CODE):
        return False
    return any([type(x) is not weakref.ref or x.__callback__ for x in weakref.getweakrefs(value)])


cdef int enqueue(PyObject* part, void* context) noexcept:
    cdef Queue* queue = <Queue*>context
    queue.parts[queue.count] = part
    queue.count += 1
    return queue.count == MAX_PARTS


cdef int find_finalized(value, list found) except -1:
    cdef Queue queue
    cdef int at = 0
    cdef list parts = [value]
    while at < len(parts):
        part, at = parts[at], at + 1
        if is_finalized(part):
            found.append(part)
        elif len(parts) < MAX_PARTS and has_parts(part) and not issubclass(type(part), CODE):
            queue.count = 0
            with cython.critical_section(part):
                visit_parts(part, enqueue, &queue)
                for index in range(queue.count):
                    parts.append(<object>queue.parts[index])
    return 0


@cython.final
cdef class Finalizers:
    """The objects with finalizers that a call has met. `watched` holds them weakly, and `kept`
    holds them strongly while work is pending.

    `has_lost_one` is set if an object takes no weak reference, or if there are too many to track.
    The call must then defer nothing more.
    """

    def __cinit__(self):
        self.watched, self.kept = [], []

    cdef int watch(self, value, bint is_pending) except -1:
        try:
            reference = weakref.ref(value)
        except TypeError:
            self.has_lost_one = True
        else:
            if any([x is reference for x in self.watched]):
                return 0
            if len(self.watched) >= MAX_WATCHED:
                self.watched = [x for x in self.watched if x() is not None]
            self.watched.append(reference)
            self.has_lost_one |= len(self.watched) > MAX_WATCHED
        if is_pending:
            self.kept.append(value)
        return 0

    cdef int keep(self) except -1:
        """Take strong references to the watched objects, since work is about to be deferred."""
        self.kept = [x for x in [reference() for reference in self.watched] if x is not None]
        return 0
