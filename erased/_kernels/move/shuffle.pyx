"""Plans 16-byte shuffles for a short, repeating move (channels, flips, small steps)."""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memset

from erased._kernels.runtime.loop_types cimport SHUFFLE_BYTES

cdef enum:
    PICK_NONE = 0x80
    MAX_VECTORS = 2 * MAX_GROUP_BYTES  # in a pattern
    PAGE_BYTES = 4096


cdef bint place_window(
    Py_ssize_t* start, const Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width
) noexcept:
    """Move a 16-byte load back until it lies between nearby items, so that it cannot fault.

    Return False if there is no such position.
    """
    cdef Py_ssize_t low = start[0], high = start[0], item, source
    for item in range(2 * shuffle.group):  # the first group and the last hold the extremes
        source = sources[
            item if item < shuffle.group else shuffle.period - 2 * shuffle.group + item
        ]
        if llabs(source - start[0]) < PAGE_BYTES // 2:
            low, high = min(low, source), max(high, source + width)
    start[0] = min(start[0], high - SHUFFLE_BYTES)
    return start[0] >= low


cdef int cover(
    Py_ssize_t* offsets, uint8_t* masks, int vector, const Shuffle* shuffle,
    const Py_ssize_t* sources, Py_ssize_t width,
) noexcept:
    """Find the loads for one vector of the pattern. Return how many, or 0 if one is unsafe."""
    cdef Py_ssize_t wanted[SHUFFLE_BYTES]
    cdef Py_ssize_t start, found = PY_SSIZE_T_MAX
    cdef int byte, position, windows = 0, left = SHUFFLE_BYTES
    for byte in range(SHUFFLE_BYTES):
        position = vector * SHUFFLE_BYTES + byte
        wanted[byte] = sources[position // <int>width] + position % <int>width
    memset(masks, PICK_NONE, SHUFFLE_BYTES * SHUFFLE_BYTES)
    while left:
        start = found
        for byte in range(SHUFFLE_BYTES):
            start = min(start, wanted[byte])
        if not place_window(&start, shuffle, sources, width):
            return 0
        for byte in range(SHUFFLE_BYTES):
            if wanted[byte] < start + SHUFFLE_BYTES:
                masks[windows * SHUFFLE_BYTES + byte] = wanted[byte] - start
                wanted[byte] = found
                left -= 1
        offsets[windows] = start
        windows += 1
    for byte in range(windows, SHUFFLE_BYTES):  # spare windows load again, and pick nothing
        offsets[byte] = offsets[0]
    return windows


cdef object plan_shuffle(Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width):
    cdef Py_ssize_t offsets[MAX_VECTORS][SHUFFLE_BYTES]
    cdef uint8_t masks[MAX_VECTORS][SHUFFLE_BYTES * SHUFFLE_BYTES]
    cdef int vector, windows
    shuffle.vectors, shuffle.windows = shuffle.period * width // SHUFFLE_BYTES, 0
    for vector in range(shuffle.vectors):
        windows = cover(offsets[vector], masks[vector], vector, shuffle, sources, width)
        if windows == 0 or (windows - 1) * width >= SHUFFLE_BYTES:  # more loads than items
            return None
        shuffle.windows = max(shuffle.windows, windows)

    cdef Py_ssize_t offset_bytes = shuffle.windows * sizeof(Py_ssize_t)
    cdef Py_ssize_t mask_bytes = shuffle.windows * SHUFFLE_BYTES
    cdef bytearray owner = bytearray(shuffle.vectors * (offset_bytes + mask_bytes))
    cdef char* tables = owner
    shuffle.offsets = <Py_ssize_t*>tables
    shuffle.masks = <uint8_t*>tables + shuffle.vectors * offset_bytes
    for vector in range(shuffle.vectors):
        memcpy(tables + vector * offset_bytes, offsets[vector], offset_bytes)
        memcpy(<char*>shuffle.masks + vector * mask_bytes, masks[vector], mask_bytes)
    return owner


cdef object plan_slide(Shuffle* shuffle, const Py_ssize_t* sources, Py_ssize_t width):
    cdef Py_ssize_t group = shuffle.group, step = shuffle.source_step
    cdef Py_ssize_t groups = SHUFFLE_BYTES // (group * width), low = 0, high = width, item
    for item in range(group):
        low, high = min(low, sources[item]), max(high, sources[item] + width)
    cdef Py_ssize_t span = high - low + (groups - 1) * llabs(step)
    if groups == 0 or SHUFFLE_BYTES % (group * width) == 0:
        return None
    if not span <= SHUFFLE_BYTES <= span + llabs(step):
        return None
    cdef Py_ssize_t start = low if step > 0 else high - SHUFFLE_BYTES
    cdef bytearray owner = bytearray(sizeof(Py_ssize_t) + SHUFFLE_BYTES)
    cdef Py_ssize_t* offsets = <Py_ssize_t*><char*>owner
    cdef uint8_t* mask = <uint8_t*>(offsets + 1)
    offsets[0] = start
    for byte in range(groups * group * width):
        item = byte // width
        mask[byte] = item // group * step + sources[item % group] + byte % width - start
    shuffle.period, shuffle.vectors, shuffle.windows = groups * group, 1, 1
    shuffle.offsets, shuffle.masks = offsets, mask
    return owner
