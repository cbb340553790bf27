# Vectorcall support, which Cython does not generate for `__call__` or for a method with `*args`.
# Packing an argument tuple takes a sixth of a small plan's `execute`, and more of a small op.

from cpython.object cimport Py_TYPE
from cpython.ref cimport PyObject


cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc
    ctypedef struct PyTypeObject:
        Py_ssize_t tp_vectorcall_offset
        unsigned long tp_flags
    enum:
        METH_FASTCALL
        METH_KEYWORDS
        Py_TPFLAGS_HAVE_VECTORCALL
    object PyDescr_NewMethod(PyTypeObject*, PyMethodDef*)
    Py_ssize_t PyVectorcall_NARGS(size_t count)
    object PyObject_Vectorcall(object function, PyObject** args, size_t count, PyObject* names)
    object PyVectorcall_Call(object function, object args, object named)


cdef inline int add_fast_method(type kind, PyMethodDef* method) except -1:
    method.ml_flags = METH_FASTCALL | METH_KEYWORDS
    setattr(kind, method.ml_name.decode(), PyDescr_NewMethod(<PyTypeObject*>kind, method))
    return 0


cdef inline void call_through(example, void** field) noexcept:
    """Make every object of `example`'s type callable through the vectorcall pointer in `field`."""
    cdef PyTypeObject* kind = <PyTypeObject*>Py_TYPE(example)
    kind.tp_vectorcall_offset = <char*>field - <char*><void*>example
    kind.tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL
