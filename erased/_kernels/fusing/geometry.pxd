cimport numpy as cnp
from cpython.ref cimport PyObject

cdef struct ByteRange:
    char* start
    char* end

cdef bint same_view(cnp.ndarray a, cnp.ndarray b) noexcept
cdef bint same_layout(cnp.ndarray a, cnp.ndarray b) noexcept
# Return whether two arrays share a byte. Also true if that is too costly to decide.
cdef bint may_meet(cnp.ndarray a, cnp.ndarray b) noexcept
# Return whether each stride steps over all the axes with smaller strides, so that no element is
# repeated.
cdef bint is_nested(cnp.ndarray array) noexcept

cdef ByteRange span_of(cnp.ndarray array) noexcept
# Return the last ndarray in the array's chain of bases, which keeps its memory alive.
cdef PyObject* root_of(cnp.ndarray array) noexcept
# Return whether NumPy allocated the array's memory. Other memory, such as a mapped file, may have a
# second address.
cdef bint is_numpys_memory(cnp.ndarray array) noexcept

# Return an array with `like`'s layout at `data`, which it does not keep alive. If `data` is NULL,
# allocate new memory.
cdef cnp.ndarray new_array(cnp.ndarray like, char* data)
cpdef cnp.ndarray meta(cnp.dtype dtype, tuple shape, tuple strides)


cdef extern from "numpy/arrayobject.h":
    PyObject* PyDataType_METADATA(cnp.dtype dtype)


cdef inline bint is_bare(cnp.dtype dtype) noexcept:
    """Return whether a dtype has no fields and no metadata. `==` ignores metadata, but NumPy passes
    it on to results.
    """
    return PyDataType_METADATA(dtype) == NULL and not cnp.PyDataType_HASFIELDS(dtype)


cdef inline bint spans_meet(ByteRange a, ByteRange b) noexcept:
    return a.start < b.end and b.start < a.end


cdef inline bint span_holds(ByteRange outer, ByteRange inner) noexcept:
    return outer.start <= inner.start and inner.end <= outer.end


cdef inline char* value_of_scalar(scalar) noexcept:
    """Return the address of a NumPy number's value, which follows the object's header."""
    return <char*><PyObject*>scalar + sizeof(PyObject)
