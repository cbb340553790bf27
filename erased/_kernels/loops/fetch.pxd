# Prefetching the next tile while this one is written out, so that reads and writes overlap.

from erased._kernels.platform cimport prefetch_far

cdef enum:
    FETCHED_TOGETHER = 256  # bytes

# A walk over the cache lines of a tile: `runs` pieces of `run_bytes`, at `offsets` from its start.
cdef struct Fetch:
    const Py_ssize_t* offsets
    Py_ssize_t runs
    Py_ssize_t run_bytes
    size_t start
    size_t at
    size_t stop


cdef inline Fetch fetch_from(Fetch footprint, const char* start) noexcept nogil:
    footprint.start, footprint.at, footprint.stop = <size_t>start, 0, 0
    return footprint


cdef inline void fetch_line(Fetch* fetch) noexcept nogil:
    if fetch.at >= fetch.stop:
        if fetch.runs == 0:
            return
        fetch.at = fetch.start + fetch.offsets[0]
        fetch.stop = fetch.at + fetch.run_bytes
        fetch.at &= ~<size_t>63
        fetch.offsets += 1
        fetch.runs -= 1
    prefetch_far(<const char*>fetch.at)
    fetch.at += 64


cdef inline void fetch_bytes(size_t at, Py_ssize_t count) noexcept nogil:
    cdef size_t stop = at + count
    while at < stop:
        prefetch_far(<const char*>at)
        prefetch_far(<const char*>at + 64)
        prefetch_far(<const char*>at + 128)
        prefetch_far(<const char*>at + 192)
        at += FETCHED_TOGETHER
