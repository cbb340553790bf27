# What the product kernel gives its inner loops. Offsets count bytes.

from erased._kernels.runtime.fetch cimport Fetch, fetch_line
from erased._kernels.runtime.loop_types cimport CACHE_LINE, Target

# The offsets of one index of a product's tile, in its two factors and its result.
cdef struct Offsets:
    Py_ssize_t a
    Py_ssize_t b
    Py_ssize_t c

# c[outer, column, :] = the sum over the depth of a[outer, depth, :] * b[outer, depth, column]. The
# last axis is `lane_bytes` long. Some loops take b to have it too.
cdef struct Product:
    const Offsets* outers
    const Offsets* k_offsets
    const Offsets* columns
    Py_ssize_t outer_count
    Py_ssize_t k_count
    Py_ssize_t column_count
    Py_ssize_t lane_bytes
    const char* signs  # two lines of complex numbers, which say what to conjugate

cdef enum:
    AHEAD_STREAMS = 3
    PACE_BYTES = 1 << 20
    TURN_BYTES = 4096  # of work; shorter turns at prefetching would cost more than they save

# Tiles to prefetch as a loop goes: a `pace` of bytes of each, for every PACE_BYTES of its work.
cdef struct Ahead:
    Fetch fetches[AHEAD_STREAMS]
    Py_ssize_t paces[AHEAD_STREAMS]
    Py_ssize_t done
    int count

# It adds to `c` if it `accumulates`. Its work is the bytes of the vectors that it multiplies.
ctypedef void (*ProductLoop)(
    Target c, const char* a, const char* b, const Product* product, bint accumulates, Ahead* ahead
) noexcept nogil


cdef inline void fetch_for(Ahead* ahead, Py_ssize_t work_bytes) noexcept nogil:
    ahead.done += work_bytes
    if ahead.count and ahead.done >= TURN_BYTES:
        fetch_turn(ahead)


cdef inline void fetch_turn(Ahead* ahead) noexcept nogil:
    cdef Fetch fetch
    cdef int stream
    for stream in range(ahead.count):
        fetch = ahead.fetches[stream]
        for _line in range(1 + ahead.done * ahead.paces[stream] // (CACHE_LINE * PACE_BYTES)):
            fetch_line(&fetch)
        ahead.fetches[stream] = fetch
    ahead.done = 0
