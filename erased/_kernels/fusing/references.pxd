# CPython helpers: reference-count tests that also work without the GIL, and a call's arguments in
# vectorcall form, which adds no references.

from cpython.object cimport PyTypeObject
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

from erased._kernels.python.fast_calls cimport PyObject_Vectorcall


cdef extern from *:
    """
    #ifdef Py_GIL_DISABLED
    #define has_references(thing, n) (_Py_IsOwnedByCurrentThread(thing) && Py_REFCNT(thing) == (n))
    #else
    #define has_references(thing, n) (Py_REFCNT(thing) == (n))
    #endif
    #define has_weak_references(thing) (Py_TYPE(thing)->tp_weaklistoffset && !PyType_Check(thing) \\
        && *(PyObject**)((char*)(thing) + Py_TYPE(thing)->tp_weaklistoffset))
    /* The reference count of a local that is also on the stack. From 3.14 on, the stack borrows. */
    #define STACKED_LOCAL_REFERENCES (PY_VERSION_HEX < 0x030E0000 ? 2 : 1)
    /* Keep Cython's frames out of tracebacks, which must match the plain function's. Its handlers
       may then get a NULL traceback, which they release unchecked, so Py_DECREF must allow NULL. */
    #define PyTraceBack_Here(frame) ((void)0)
    #undef Py_DECREF
    #define Py_DECREF Py_XDECREF
    """
    bint has_references(PyObject* thing, Py_ssize_t count)
    bint has_weak_references(PyObject* thing)
    const int STACKED_LOCAL_REFERENCES
    PyObject* _PyType_Lookup(PyTypeObject* kind, object name)


cdef struct Arguments:
    PyObject** items  # borrowed: the positional ones, and then the values of the named ones
    Py_ssize_t count  # of the positional ones
    PyObject* names  # a tuple, or NULL
    uint64_t temporaries  # one bit per argument that is an expression's value, not a variable
    bint is_private  # only a local variable holds the first, so no other thread can see it change


cdef inline Arguments positional(PyObject** items, Py_ssize_t count) noexcept:
    return Arguments(items, count, NULL, 0, 0)


cdef inline Py_ssize_t total_of(Arguments* args) noexcept:
    return args.count + (len(<tuple>args.names) if args.names != NULL else 0)


cdef inline object native(function, Arguments* args):
    return PyObject_Vectorcall(function, args.items, args.count, args.names)


cdef inline bint has_type_in(value, frozenset kinds) except -1:
    """Return whether a value's class is among `kinds`, without running a metaclass's `__hash__`."""
    return type(type(value)) is type and type(value) in kinds


cdef inline object class_attribute(kind, name):
    """Return what a class or a base defines as `name`, or None. This runs no descriptor."""
    cdef PyObject* found = _PyType_Lookup(<PyTypeObject*>kind, name)
    return None if found == NULL else <object>found
