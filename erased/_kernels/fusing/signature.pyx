"""A quick digest of how large a call's data is. It selects how the call runs, and is never relied
on for correctness.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE, PyObject_GenericGetDict
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

cimport erased._kernels.fusing.references

from erased._kernels.fusing.twins cimport is_labelled

cnp.import_array()


cdef extern from *:
    """
    #define size_class(n) (64 - __builtin_clzll((unsigned long long)(n) << 1 | 1))
    static int has_dict(PyObject* value) {  /* but not one that asking for it would create */
        Py_ssize_t offset = Py_TYPE(value)->tp_dictoffset;
        return offset < 0 || (offset > 0 && *(PyObject**)((char*)value + offset)
            && !PyType_Check(value) && !PyModule_Check(value) && !PyFunction_Check(value));
    }
    """
    int size_class(long long n)
    bint has_dict(object value)
    PyObject* PyFunction_GET_GLOBALS(object function)
    PyObject* PyFunction_GET_CLOSURE(object function)

cdef enum:
    MAX_VISITS = 64  # values to inspect, so that the digest stays cheap
    MAX_ENTRIES = 4  # leading entries to inspect in a list or a tuple
    MAX_DEPTH = 3

cdef uint64_t MIXER = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio


cdef inline void mix(uint64_t* digest, uint64_t word) noexcept:
    digest[0] = ((digest[0] << 5 | digest[0] >> 59) ^ word) * MIXER


cdef int add(Signature* signature, value, int depth) except -1:
    cdef int overflow
    cdef long long number
    kind = type(value)
    signature.budget -= 1
    mix(&signature.rough, <size_t><void*>kind)
    if cnp.PyArray_Check(value):
        mix(&signature.rough, size_class(cnp.PyArray_SIZE(value)) << 16 | cnp.PyArray_TYPE(value))
        for axis in range((<cnp.ndarray>value).ndim):
            mix(&signature.exact, (<cnp.ndarray>value).shape[axis])
    elif kind is int or kind is bool:
        number = PyLong_AsLongLongAndOverflow(value, &overflow)
        mix(&signature.rough, size_class(abs(number)))
    elif kind is float or value is None:
        pass
    elif kind is str:
        mix(&signature.rough, hash(value) if len(<str>value) < 16 else 0)
    elif kind is tuple or kind is list:
        mix(&signature.rough, size_class(Py_SIZE(value)))
        add_all(signature, value[:<int>MAX_ENTRIES], depth)
    elif kind is dict:
        add_values(signature, value, depth)
    elif is_labelled(value):
        if kind.__module__.partition(".")[0] in ("pandas", "xarray"):
            sizes = value.sizes.values() if kind.__name__ == "Dataset" else value.shape
            add_all(signature, tuple(sizes), 0)
    elif has_dict(value) and depth < MAX_DEPTH:
        add_values(signature, PyObject_GenericGetDict(value, NULL), depth)
    return 0


cdef int add_all(Signature* signature, values, int depth) except -1:
    for value in values if depth < MAX_DEPTH else ():
        if signature.budget > 0:
            add(signature, value, depth + 1)
    return 0


cdef int add_values(Signature* signature, holder, int depth) except -1:
    cdef Py_ssize_t position = 0
    cdef PyObject* value
    with cython.critical_section(holder):
        while depth < MAX_DEPTH and signature.budget > 0 and PyDict_Next(
            holder, &position, NULL, &value
        ):
            add(signature, <object>value, depth + 1)
    return 0


cdef Signature signature_of(tuple arguments, function, tuple names) except *:
    cdef Signature signature = Signature(0, 0, MAX_VISITS)
    for argument in arguments:
        signature.budget = max(signature.budget, MAX_ENTRIES)
        add(&signature, argument, 0)
    if function is None:
        return signature
    signature.budget = MAX_VISITS
    scope = <object>PyFunction_GET_GLOBALS(function)
    for name in names:
        add(&signature, (<dict>scope).get(name), 1)
    if PyFunction_GET_CLOSURE(function) != NULL:
        for cell in <tuple>PyFunction_GET_CLOSURE(function):
            try:
                add(&signature, cell.cell_contents, 1)
            except ValueError:
                pass
    return signature
