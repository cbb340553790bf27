cimport cython
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    BUFFER_WORDS = 128  # a usual key fits, and so stays on the stack
    NOTED_KEYS = 1024

# A cache key under construction.
cdef struct Writer:
    int64_t words[BUFFER_WORDS]
    Py_ssize_t used
    uint64_t digest
    void* extras  # a list of the words that did not fit, and of objects compared by equality
    bint cacheable

# Borrowed arguments. A tuple of them would cost a tenth of a small call.
cdef struct Objects:
    PyObject** items
    Py_ssize_t count

ctypedef tuple (*ArgumentsOf)(object owner)


cdef inline Objects items_of(sequence) noexcept:
    """Borrow the items of a tuple or a list."""
    return Objects(PySequence_Fast_ITEMS(sequence), PySequence_Fast_GET_SIZE(sequence))


cdef inline tuple as_tuple(Objects objects):
    return tuple([<object>objects.items[index] for index in range(objects.count)])


@cython.final
cdef class PlanCache:
    cdef dict recent, older
    cdef Py_ssize_t capacity, misses
    cdef PlanCache structures
    cdef Py_ssize_t noted[NOTED_KEYS]

    cpdef object get(self, build, tuple operands, attributes, context=*)
    cdef object get_call(
        self, build, Objects inputs, out, Objects attributes, details, tuple roles
    )
    cdef object get_lazily(
        self, build, owner, tuple operands, attributes, ArgumentsOf arguments_of, tuple roles,
        double runs, bint* is_new,
    )
    cdef object renewed(
        self, Writer* key, stale, build, owner, tuple args, tuple roles, double runs
    )
    cpdef object bind(self, build, owner, tuple args, tuple roles)
    cdef object bound(self, build, owner, tuple args, tuple roles, bint* was_replayed)
    cdef bint admits(self, Writer* key) noexcept
    cdef object find(self, Writer* key)
    cdef object keep(self, Writer* key, plan)
    cdef int add(self, digest, entry) except -1
