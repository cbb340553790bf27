# Questions about reference counts, whose answers must hold with no GIL too.

from cpython.ref cimport PyObject


cdef extern from *:
    """
    #ifdef Py_GIL_DISABLED
    #define is_sole_reference PyUnstable_Object_IsUniquelyReferenced
    #define allow_revival PyUnstable_EnableTryIncRef
    #define revived(thing) (PyUnstable_TryIncRef(thing) ? (thing) : Py_NewRef(Py_None))
    #else
    #define is_sole_reference(thing) (Py_REFCNT(thing) == 1)
    #define allow_revival(thing) ((void)0)
    #define revived Py_NewRef
    #endif
    """
    bint is_sole_reference(PyObject* thing)
    void allow_revival(object thing)
    object revived(PyObject* thing)  # or None, if another thread is about to free it
