"""A bounded cache of plans, keyed by their operands' layouts and by attributes. It holds no
array."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

cnp.import_array()

cdef enum:
    BUFFER_BYTES = 1024
    MAX_BUFFERS = 64  # a longer key is data too
    MAX_DEPTH = 8
    MAX_ATTRIBUTE_BYTES = 1024  # a larger array among the attributes is data, and is not kept

cdef struct Writer:
    char buffer[BUFFER_BYTES]
    Py_ssize_t used
    void* extras  # a list of what did not fit, and of objects that are compared as themselves
    bint cacheable


@cython.final
cdef class Hashed:
    """An attribute that is known by a hashable key of the caller's making."""

    cdef object key

    def __init__(self, key):
        self.key = key


cdef inline int write(Writer* key, const void* data, Py_ssize_t count) except -1:
    if key.used + count > BUFFER_BYTES:
        (<list>key.extras).append(key.buffer[:key.used] + (<const char*>data)[:count])
        key.used = 0
        key.cacheable &= len(<list>key.extras) < MAX_BUFFERS
    elif count:  # a 0-d array's shape is NULL
        memcpy(key.buffer + key.used, data, count)
        key.used += count
    return 0


cdef inline int write_tag(Writer* key, char tag, int64_t number) except -1:
    number = number << 8 | tag
    return write(key, &number, sizeof(number))


cdef inline int write_dtype(Writer* key, cnp.dtype dtype) except -1:
    if dtype.type_num > cnp.NPY_CDOUBLE and dtype.type_num != cnp.NPY_FLOAT16:
        (<list>key.extras).append(dtype)
    return write_tag(key, dtype.byteorder, dtype.type_num)


cdef int write_operand(Writer* key, operand) except -1:
    """An array is known by its layout, and anything else by its type."""
    if not cnp.PyArray_Check(operand):
        return write_tag(key, b"T", <size_t>Py_TYPE(operand))
    cdef cnp.ndarray array = <cnp.ndarray>operand
    write_dtype(key, array.descr)
    write_tag(key, b"A", array.ndim)
    write(key, array.shape, array.ndim * sizeof(cnp.npy_intp))
    return write(key, array.strides, array.ndim * sizeof(cnp.npy_intp))


cdef int write_value(Writer* key, value, int depth) except -1:
    """By type and bits: 1, 1.0 and True all differ, and so do 0.0 and -0.0."""
    cdef int overflow = 0
    cdef int64_t whole
    cdef double real
    cdef Py_ssize_t count = 0
    cdef const char* text
    if not key.cacheable:
        return 0
    kind = type(value)
    if kind is int:
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        write_tag(key, b"i", overflow)
        if overflow:
            (<list>key.extras).append(value)
        return write(key, &whole, sizeof(whole))
    if value is None or kind is bool:
        return write_tag(key, b"b", -1 if value is None else value is True)
    if (kind is tuple or kind is list) and depth < MAX_DEPTH:
        write_tag(key, b"(", len(value))
        for entry in value:
            write_value(key, entry, depth + 1)
    elif kind is str and (<str>value).isascii():
        text = PyUnicode_AsUTF8AndSize(value, &count)
        write_tag(key, b"s", count)
        write(key, text, count)
    elif kind is float:
        real = value
        write_tag(key, b"f", 0)
        write(key, &real, sizeof(real))
    elif kind is complex:
        write_tag(key, b"c", 0)
        write_value(key, (value.real, value.imag), 0)
    elif isinstance(value, cnp.dtype):
        write_tag(key, b"d", 0)
        write_dtype(key, value)
    elif kind is Hashed:
        write_tag(key, b"h", 0)
        (<list>key.extras).append((<Hashed>value).key)
    elif kind is bytes or kind is str or kind is range or isinstance(value, type):
        write_tag(key, b"o", 0)
        (<list>key.extras).append((kind, value))
    elif (
        (kind is cnp.ndarray or isinstance(value, np.generic))
        and value.nbytes <= MAX_ATTRIBUTE_BYTES and not value.dtype.hasobject
    ):
        write_tag(key, b"a", kind is cnp.ndarray)
        (<list>key.extras).append((value.dtype, value.shape, value.tobytes()))
    else:
        key.cacheable = False
    return 0


cdef object built(build, operands, attributes, context):
    return build(operands, attributes) if context is None else build(operands, attributes, context)


@cython.final
cdef class PlanCache:
    """Keeps at least the last `capacity` plans used, and at most twice as many.

    Every change is one dict operation or assignment under the GIL, so threads need no lock; at
    worst two of them build the same plan.
    """

    def __init__(self, Py_ssize_t capacity):
        self.capacity, self.recent, self.older = capacity, {}, {}

    def __len__(self):
        return len(self.recent) + len(self.older)

    cpdef object get(self, object build, tuple operands, object attributes, object context=None):
        """`build(operands, attributes)`, which may depend on nothing else. `build` must outlive
        the cache. A `context`, which is no part of the key, is its third argument."""
        cdef Writer writer
        cdef list extras = []
        writer.used, writer.extras, writer.cacheable = 0, <void*>extras, True
        write_tag(&writer, b"B", <size_t><void*>build)
        write_tag(&writer, b"(", len(operands))
        for operand in operands:
            write_operand(&writer, operand)
        write_value(&writer, attributes, 0)
        if not writer.cacheable:
            return built(build, operands, attributes, context)
        key = PyBytes_FromStringAndSize(writer.buffer, writer.used)
        if extras:
            key = (key, *extras)
        plan = self.recent.get(key)
        if plan is None:
            plan = self.older.pop(key, None)
            if plan is None:
                plan = built(build, operands, attributes, context)
            if len(self.recent) >= self.capacity:
                self.recent, self.older = {}, self.recent
            self.recent[key] = plan
        return plan


PLANS = PlanCache(512)
