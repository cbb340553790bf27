# The move kernel's inner loops. Parameters after `rows` are compile-time constants.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs

from erased._kernels.runtime.loop_types cimport SHUFFLE_BYTES, Shuffle, Tile

include "move/items.pxi"

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    ROWS_AHEAD = 3  # streaming this many rows takes about as long as a cache miss
    ITEMS_AHEAD = 128  # copying this many items takes about as long as a cache miss
    # The partial lines at a row's ends, which get extra prefetches since only whole lines trigger
    # one.
    RAGGED_LINES = 2


cdef inline void move_strided(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int unit, bint exact,
) noexcept nogil:
    cdef Py_ssize_t width = tile.width, dest_step = tile.dest_step, step = tile.source_step
    cdef Py_ssize_t row, _column, near_step = step if llabs(step) <= CACHE_LINE else 0
    cdef char* to
    cdef const char* at
    for row in range(rows):
        to, at = dest + tile.row_dest[row], source + tile.row_source[row]
        for _column in range(columns >> 2):
            if unit <= 8:
                prefetch(at + ITEMS_AHEAD * near_step)
            copy_item(to, at, width, unit, exact)
            copy_item(to + dest_step, at + step, width, unit, exact)
            copy_item(to + 2 * dest_step, at + 2 * step, width, unit, exact)
            copy_item(to + 3 * dest_step, at + 3 * step, width, unit, exact)
            to += 4 * dest_step
            at += 4 * step
        for _column in range(columns & 3):
            copy_item(to, at, width, unit, exact)
            to += dest_step
            at += step


cdef inline void move_overlapped(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows, int unit
) noexcept nogil:
    """Transpose items of an odd width, each by one move of `unit` bytes, which is too many.

    Columns are adjacent in the destination, so the next item overwrites the excess. Rows are
    adjacent in the source, so the excess can be read. The last of each is copied exactly.
    """
    cdef Py_ssize_t width = tile.width, step = tile.source_step, row, loose, _column
    cdef char* to
    cdef const char* at
    for row in range(rows):
        to, at = dest + tile.row_dest[row], source + tile.row_source[row]
        loose = columns - 1 if row + 1 < rows else 0
        for _column in range(loose >> 2):
            memcpy(to, at, unit)
            memcpy(to + width, at + step, unit)
            memcpy(to + 2 * width, at + 2 * step, unit)
            memcpy(to + 3 * width, at + 3 * step, unit)
            to += 4 * width
            at += 4 * step
        for _column in range(loose & ~3, columns):
            copy_item(to, at, width, unit // 2, False)
            to += width
            at += step


cdef inline void move_listed(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int unit, bint exact,
) noexcept nogil:
    cdef const Py_ssize_t* column_dest = tile.column_dest
    cdef const Py_ssize_t* column_source = tile.column_source
    cdef Py_ssize_t row, column, width = tile.width
    cdef char* to
    cdef const char* at
    for row in range(rows):
        to, at = dest + tile.row_dest[row], source + tile.row_source[row]
        for column in range(columns):
            copy_item(to + column_dest[column], at + column_source[column], width, unit, exact)


cdef inline void move_runs(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    bint streaming,
) noexcept nogil:
    """Copy rows that are contiguous on both sides. When streaming, adjacent rows are merged."""
    cdef Py_ssize_t count, first, row = 0, length = columns * tile.width
    cdef Fetch fetch = tile.fetch
    cdef char* ahead
    while row < rows:
        first, count = row, length
        row += 1
        if not streaming:
            copy_bytes(dest + tile.row_dest[first], source + tile.row_source[first], count)
            continue
        while (
            row < rows
            and tile.row_dest[row] == tile.row_dest[first] + count
            and tile.row_source[row] == tile.row_source[first] + count
        ):
            row += 1
            count += length
        if row + ROWS_AHEAD < rows:  # a ragged end that missed the cache would hold up the stream
            ahead = dest + tile.row_dest[row + ROWS_AHEAD]
            if (<size_t>ahead | length) & (CACHE_LINE - 1):
                prefetch(ahead)
                prefetch(ahead + length - 1)
        stream_bytes(dest + tile.row_dest[first], source + tile.row_source[first], count, &fetch, 1)
        for _line in range(RAGGED_LINES):
            fetch_line(&fetch)


cdef inline void repeat_item(word* pattern, const char* item) noexcept nogil:
    """Fill 32 bytes of `pattern` with copies of `item`."""
    cdef word value
    memcpy(&value, item, sizeof(word))
    for lane in range(<Py_ssize_t>(32 // sizeof(word))):
        pattern[lane] = value


cdef inline void move_repeated(
    word* dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows
) noexcept nogil:
    """Fill each row with one repeated item. Rows are at least 32 bytes, except at a tile's edge."""
    cdef word pattern[32]
    cdef Py_ssize_t row, lane, at, last = columns * sizeof(word) - 32
    cdef char* to
    for row in range(rows):
        to = <char*>dest + tile.row_dest[row]
        if last < 0:  # a short tile at the edge
            for lane in range(columns):
                memcpy(to + lane * sizeof(word), source + tile.row_source[row], sizeof(word))
            continue
        repeat_item(pattern, source + tile.row_source[row])
        for at in range(0, last, 32):
            copy32(to + at, <char*>pattern)
        copy32(to + last, <char*>pattern)


cdef inline void move_spread(
    word* dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows
) noexcept nogil:
    """Repeat each item across a group of 17 to 64 bytes. The next group overwrites any excess."""
    cdef word pattern[32]
    cdef Py_ssize_t group = tile.shuffle.group, step = tile.shuffle.source_step, row, lane, _item
    cdef Py_ssize_t group_bytes = group * sizeof(word), second = max(group_bytes - 32, 0)
    cdef char* to
    cdef const char* at
    for row in range(rows):
        to, at = <char*>dest + tile.row_dest[row], source + tile.row_source[row]
        for _item in range(columns // group - 1):
            repeat_item(pattern, at)
            copy32(to, <char*>pattern)
            if second:
                copy32(to + second, <char*>pattern)
            to += group_bytes
            at += step
        for lane in range(group):
            memcpy(to + lane * sizeof(word), at, sizeof(word))


cdef inline void stream_block(
    Target dest, const char* source, Py_ssize_t count, Fetch* fetches, Py_ssize_t fetch_count
) noexcept nogil:
    """Call `stream_bytes`, specialised so that one or two `fetches` stay in registers."""
    cdef Fetch held[2]
    for index in range(fetch_count if <size_t>dest & (CACHE_LINE - 1) else 0):
        for _line in range(RAGGED_LINES + 1):
            fetch_line(&fetches[index])
    if fetch_count == 1 or fetch_count == 2:
        held[0], held[1] = fetches[0], fetches[fetch_count - 1]
        if fetch_count == 1:
            stream_bytes(dest, source, count, held, 1)
        else:
            stream_bytes(dest, source, count, held, 2)
            fetches[1] = held[1]
        fetches[0] = held[0]
    else:
        stream_bytes(dest, source, count, fetches, fetch_count)
