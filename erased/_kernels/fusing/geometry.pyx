"""Layout and overlap tests on ndarrays, fast enough to run at every op."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyObject

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        void* subtype, void* dtype, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )

cdef enum:
    MAX_RANK = 64
    NO_MEMORY = 64  # a dummy address: aligned for any dtype, and not NULL, or NumPy would allocate
    MAX_TRIES = 256  # bounds the overlap search; views of one array need a few tries per axis


# The axes, of either array, that share a stride. Together they add `stride * c` to the difference
# between two elements' addresses.
cdef struct Term:
    Py_ssize_t stride, low, high  # `c` is from `low` to `high`
    Py_ssize_t least, most  # the range of the sum of this term and all those with shorter strides


cdef bint same_view(cnp.ndarray a, cnp.ndarray b) noexcept:
    return a.data == b.data and same_layout(a, b)


cdef bint same_layout(cnp.ndarray a, cnp.ndarray b) noexcept:
    if a.ndim != b.ndim or cnp.PyArray_TYPE(a) != cnp.PyArray_TYPE(b):
        return False
    for axis in range(a.ndim):
        if a.shape[axis] != b.shape[axis]:
            return False
        if a.shape[axis] > 1 and a.strides[axis] != b.strides[axis]:
            return False
    return True


cdef int add_terms(Term* terms, int count, cnp.ndarray array, int sign) noexcept:
    """Merge an array's axes into `terms`, sorted by increasing stride. Return the new count."""
    cdef Py_ssize_t stride, reach
    cdef int place
    for axis in range(array.ndim):
        stride, reach = array.strides[axis], sign * (array.shape[axis] - 1)
        if stride < 0:
            stride, reach = -stride, -reach
        if not stride or not reach:
            continue
        place = 0
        while place < count and terms[place].stride < stride:
            place += 1
        if place == count or terms[place].stride != stride:
            for later in range(count, place, -1):
                terms[later] = terms[later - 1]
            terms[place], count = Term(stride, 0, 0, 0, 0), count + 1
        terms[place].low += min(reach, 0)
        terms[place].high += max(reach, 0)
    return count


cdef inline Py_ssize_t floor_divide(Py_ssize_t a, Py_ssize_t b) noexcept:
    return a // b - (a % b < 0)  # C's division, and b is positive


cdef bint reaches(Term* terms, int count, Py_ssize_t low, Py_ssize_t high, int* tries) noexcept:
    """Return whether the terms can sum to a value from `low` to `high`, or the tries run out."""
    if not count:
        return low <= 0 <= high
    cdef Term* term = &terms[count - 1]
    cdef Py_ssize_t least = term.least - term.stride * term.low
    cdef Py_ssize_t most = term.most - term.stride * term.high
    cdef Py_ssize_t c, first = max(term.low, -floor_divide(most - low, term.stride))
    for c in range(first, min(term.high, floor_divide(high - least, term.stride)) + 1):
        tries[0] += 1
        if tries[0] > MAX_TRIES or reaches(
            terms, count - 1, low - c * term.stride, high - c * term.stride, tries
        ):
            return True
    return False


cdef bint may_meet(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef Term terms[2 * MAX_RANK]
    cdef Py_ssize_t least = 0, most = 0, gap = <Py_ssize_t>b.data - <Py_ssize_t>a.data
    cdef int tries = 0, count = add_terms(terms, add_terms(terms, 0, a, 1), b, -1)
    for index in range(count):
        least += terms[index].stride * terms[index].low
        most += terms[index].stride * terms[index].high
        terms[index].least, terms[index].most = least, most
    return reaches(
        terms, count, gap - cnp.PyArray_ITEMSIZE(a) + 1, gap + cnp.PyArray_ITEMSIZE(b) - 1, &tries
    ) and cnp.PyArray_SIZE(a) != 0 and cnp.PyArray_SIZE(b) != 0


cdef bint is_nested(cnp.ndarray array) noexcept:
    cdef Term terms[MAX_RANK]
    cdef Py_ssize_t reach = 0, elements = 1
    for index in range(add_terms(terms, 0, array, 1)):
        if terms[index].stride <= reach:
            return False
        reach += terms[index].stride * (terms[index].high - terms[index].low)
        elements *= terms[index].high - terms[index].low + 1
    return elements == cnp.PyArray_SIZE(array)  # fewer, if two axes have one stride, or none


cdef ByteRange span_of(cnp.ndarray array) noexcept:
    cdef ByteRange span = ByteRange(array.data, array.data + cnp.PyArray_ITEMSIZE(array))
    cdef Py_ssize_t reach
    for axis in range(array.ndim):
        reach = array.strides[axis] * max(array.shape[axis] - 1, 0)
        span = ByteRange(span.start + min(reach, 0), span.end + max(reach, 0))
    return span


cdef PyObject* root_of(cnp.ndarray array) noexcept:
    cdef PyObject* root = <PyObject*>array
    cdef PyObject* base = cnp.PyArray_BASE(array)
    while base != NULL and cnp.PyArray_Check(<object>base):
        root, base = base, cnp.PyArray_BASE(<cnp.ndarray>base)
    return root


cdef bint is_numpys_memory(cnp.ndarray array) noexcept:
    return cnp.PyArray_CHKFLAGS(<cnp.ndarray>root_of(array), cnp.NPY_ARRAY_OWNDATA)


cdef cnp.ndarray new_array(cnp.ndarray like, char* data):
    cdef cnp.dtype dtype = like.descr
    Py_INCREF(dtype)  # NumPy steals it
    return PyArray_NewFromDescr(
        <void*>cnp.ndarray, <void*>dtype, like.ndim, like.shape, like.strides, data, 0, NULL,
    )


cpdef cnp.ndarray meta(cnp.dtype dtype, tuple shape, tuple strides):
    """Return an ndarray of this layout, with strides in bytes, that has no memory."""
    cdef cnp.npy_intp extents[MAX_RANK]
    cdef cnp.npy_intp steps[MAX_RANK]
    for axis in range(min(len(shape), <int>MAX_RANK)):
        extents[axis], steps[axis] = shape[axis], strides[axis]
    Py_INCREF(dtype)
    return PyArray_NewFromDescr(
        <void*>cnp.ndarray, <void*>dtype, len(shape), extents, steps, <void*>NO_MEMORY, 0, NULL,
    )
