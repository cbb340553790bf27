# What the product kernel gives its inner loops. Offsets count bytes.

from erased._kernels.runtime.fetch cimport Fetch, fetch_line
from erased._kernels.runtime.loop_types cimport CACHE_LINE, Target

# The offsets of one index of a product's tile, in its two factors and its result.
cdef struct Offsets:
    Py_ssize_t a
    Py_ssize_t b
    Py_ssize_t c

# One tile of a product: c[outer, column, :] = the sum over k of a[outer, k, :] * b[outer, k,
# column]. The last axis is vectorised, and is `lane_bytes` long. In the "paired" loops, b has that
# axis too.
cdef struct Product:
    const Offsets* outers
    const Offsets* k_offsets
    const Offsets* columns
    Py_ssize_t outer_count
    Py_ssize_t k_count
    Py_ssize_t column_count
    Py_ssize_t lane_bytes
    const char* signs  # two cache lines of complex signs, which select what is conjugated

# A product with a short K, whose result is contiguous along M. Its axes are those below.
cdef struct ShortProduct:
    Py_ssize_t extents[4]
    Offsets strides[4]

cdef enum:
    OUTER_AXIS, M_AXIS, N_AXIS, K_AXIS
    QUAD = 4, MAX_SHORT_K = 15
    STAMPED_K = 8  # each K up to this has a loop of its own, with its terms in registers

ctypedef void (*ShortLoop)(
    Target c, const char* a, const char* b, const ShortProduct* product
) noexcept nogil

cdef enum:
    AHEAD_STREAMS = 3
    PACE_BYTES = 1 << 20
    # Bytes of work between rounds of prefetching; less would cost more than it saves.
    TURN_BYTES = 4096

# Tiles to prefetch while a loop runs: `paces[n]` bytes of tile n for every PACE_BYTES of work.
cdef struct Ahead:
    Fetch fetches[AHEAD_STREAMS]
    Py_ssize_t paces[AHEAD_STREAMS]
    Py_ssize_t done
    int count

# Computes a product's tile, adding it to `c` if `accumulates`. For prefetching, its work is counted
# as the bytes of the vectors that it multiplies.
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
