cimport numpy as cnp
from cpython.ref cimport PyObject

cdef struct ByteRange:
    char* start
    char* end

cdef bint same_view(cnp.ndarray a, cnp.ndarray b) noexcept
cdef bint same_layout(cnp.ndarray a, cnp.ndarray b) noexcept
# Whether they share a byte, or it is too costly to tell.
cdef bint may_meet(cnp.ndarray a, cnp.ndarray b) noexcept
# Whether each axis steps over all the shorter ones, so that no element comes twice.
cdef bint is_nested(cnp.ndarray array) noexcept

cdef ByteRange span_of(cnp.ndarray array) noexcept
# The last ndarray in its chain of bases, which keeps its memory alive.
cdef PyObject* root_of(cnp.ndarray array) noexcept
# Whether NumPy allocated it. Other memory, such as a mapped file, may have a second address.
cdef bint is_numpys_memory(cnp.ndarray array) noexcept

# An array with `like`'s layout at `data`, which it does not keep alive; or, for NULL, in new
# memory.
cdef cnp.ndarray new_array(cnp.ndarray like, char* data)
cpdef cnp.ndarray meta(cnp.dtype dtype, tuple shape, tuple strides)


cdef extern from "numpy/arrayobject.h":
    PyObject* PyDataType_METADATA(cnp.dtype dtype)


cdef inline bint is_bare(cnp.dtype dtype) noexcept:
    """Whether it holds no metadata, which `==` overlooks and NumPy passes on to results."""
    return PyDataType_METADATA(dtype) == NULL and not cnp.PyDataType_HASFIELDS(dtype)


cdef inline bint spans_meet(ByteRange a, ByteRange b) noexcept:
    return a.start < b.end and b.start < a.end


cdef inline bint span_holds(ByteRange outer, ByteRange inner) noexcept:
    return outer.start <= inner.start and inner.end <= outer.end


cdef inline char* value_of_scalar(scalar) noexcept:
    """A NumPy number keeps its value right after the object's header."""
    return <char*><PyObject*>scalar + sizeof(PyObject)
