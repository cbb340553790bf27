# Prefetching the next tile while this one is written out, so that reads and writes overlap.

from erased._kernels.runtime.processor cimport prefetch_far

# An iterator over a tile's cache lines. The tile is `runs` contiguous pieces of `run_bytes` each,
# at `offsets` from `start`.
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
    """Prefetch the tile's next cache line, if any is left."""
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


# The memory that will be needed next. A slow loop prefetches as many bytes of source and
# destination as it computes, a few lines at a time. Cheap loops do not, since they would only wait
# for them.
cdef struct Lookahead:
    size_t source
    size_t dest
    Py_ssize_t left  # bytes

cdef enum:
    STRIP = 32  # elements that a slow op computes between two rounds of prefetching


cdef inline bint look_ahead(Lookahead* ahead, int count) noexcept nogil:
    """Prefetch the next `count` bytes of source and destination. Return False if none were left."""
    if ahead == NULL or ahead.left <= 0:
        return False
    cdef size_t source = ahead.source, dest = ahead.dest
    for line in range(count // 64):
        prefetch_far(<const char*>source + 64 * line)
        prefetch_far(<const char*>dest + 64 * line)
    ahead.source, ahead.dest, ahead.left = source + count, dest + count, ahead.left - count
    return True
