# Prefetching the next tile while this one is written out, so that reads and writes overlap.

from erased._kernels.platform cimport prefetch_far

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
