# Copying one item, whatever its width.

from libc.string cimport memcpy

from erased._kernels.runtime.fetch cimport Fetch, fetch_line
from erased._kernels.runtime.loop_types cimport CACHE_LINE, More, Target
from erased._kernels.runtime.processor cimport prefetch

include "simd/simd.pxi"

cdef enum:
    ALIGNED_COPY_BYTES = 256  # from this size, an extra first store that aligns the rest pays off
    LONG_COPY_BYTES = 8192  # from this size, x86-64-v4 uses memcpy
    PAGE_MASK = 4095


cdef inline void copy_item(
    char* dest, const char* source, Py_ssize_t width, int unit, bint exact
) noexcept nogil:
    """Copy one item of `width` bytes, in pieces of `unit` that may overlap.

    `unit` is the largest power of two, up to 32, within `width`; `exact` says that they are equal.
    """
    cdef Py_ssize_t at = 0
    if unit < 32:
        memcpy(dest, source, unit)
        if not exact:
            memcpy(dest + width - unit, source + width - unit, unit)
    elif exact:
        copy32(dest, source)
    else:  # not memcpy, whose `rep movsb` is ten times slower on Zen 3 for some alignments
        while at + 64 < width:
            copy_line(dest + at, source + at)
            at += 64
        if at + 32 < width:
            copy32(dest + at, source + at)
        copy32(dest + width - 32, source + width - 32)


cdef inline void copy_bytes(char* dest, const char* source, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t lead = -<Py_ssize_t>dest & (CACHE_LINE - 1)
    if VECTOR_BYTES == 64 and count >= LONG_COPY_BYTES and (dest - source) & PAGE_MASK > CACHE_LINE:
        memcpy(dest, source, count)  # on these CPUs, it does not read the lines that it replaces
    elif count >= ALIGNED_COPY_BYTES:
        copy_line(dest, source)
        copy_item(dest + lead, source + lead, count - lead, 32, False)
    elif count >= 32:
        copy_item(dest, source, count, 32, False)
    elif count >= 16:
        copy_item(dest, source, count, 16, False)
    elif count:
        memcpy(dest, source, count)


cdef inline void stream_bytes(
    char* dest, const char* source, Py_ssize_t count, Fetch* fetches, Py_ssize_t fetch_count
) noexcept nogil:
    """Copy whole cache lines with streaming stores, and the partial ends with ordinary ones.

    Each of `fetches` advances by a line for each line written, so that reads and writes overlap.
    """
    cdef Py_ssize_t at = min(count, -<Py_ssize_t>dest & (CACHE_LINE - 1))
    # A cache miss on the partial last line would stall the stream.
    if <size_t>(dest + count) & (CACHE_LINE - 1):
        prefetch(dest + count)
    copy_bytes(dest, source, at)
    while at + CACHE_LINE <= count:
        for index in range(fetch_count):
            fetch_line(&fetches[index])
        stream_line(dest + at, source + at)
        at += CACHE_LINE
    copy_bytes(dest + at, source + at, count - at)
