# Looking for where the extremes are, and for the byte that settles `all` or `any`.

from libc.string cimport memset


cdef extern from "simd.h" nogil:
    int first_mark(const void* marks)

cdef enum:
    SEARCH_BYTES = 256  # between two tests of whether to stop


cdef inline bint matches(ordered x, ordered extreme) noexcept nogil:
    """Where any value is NaN, so is the extreme."""
    if ordered in floating:
        return (x == extreme) | (x != x)
    else:
        return x == extreme


cdef inline int first_match(
    const ordered* x, ordered extreme, int vectors, integer* mask_like
) noexcept nogil:
    """The first lane that matches in any of one or four vectors, or the number of lanes."""
    cdef integer marks[LANE_BYTES]
    cdef int lane, lanes = LANE_BYTES // sizeof(ordered)
    for lane in range(lanes):
        marks[lane] = <integer>-1 if x[lane] == extreme else 0
        if vectors == 4:
            marks[lane] |= <integer>-1 if x[lanes + lane] == extreme else 0
            marks[lane] |= <integer>-1 if x[2 * lanes + lane] == extreme else 0
            marks[lane] |= <integer>-1 if x[3 * lanes + lane] == extreme else 0
    return first_mark(marks) // sizeof(ordered)


cdef inline Py_ssize_t find(
    const ordered* x, ordered extreme, Py_ssize_t count, integer* mask_like
) noexcept nogil:
    """`integer` is as wide as the values, so that it shares their lanes."""
    cdef Py_ssize_t start = 0
    cdef int lane, lanes = LANE_BYTES // sizeof(ordered)
    cdef bint in_vectors = count >= lanes
    if ordered in floating:
        in_vectors &= extreme == extreme
    if in_vectors:
        while start + 4 * lanes < count and first_match(x + start, extreme, 4, mask_like) == lanes:
            start += 4 * lanes
        while start < count:
            start = min(start, count - lanes)
            lane = first_match(x + start, extreme, 1, mask_like)
            if lane < lanes:
                return start + lane
            start += lanes
    for start in range(count):
        if matches(x[start], extreme):
            return start
    return 0  # another thread changed the input


cdef inline void find_across(
    int64_t* found, const ordered* x, const ordered* extremes, Py_ssize_t rows, Py_ssize_t stride,
    Py_ssize_t columns, ordered* marks,
) noexcept nogil:
    """Row numbers are kept in the values' own type, so that they share their lanes."""
    cdef Py_ssize_t column, gap = stride // <Py_ssize_t>sizeof(ordered), row = rows
    cdef ordered mark, upper, lower
    cdef const ordered* at
    for column in range(columns):
        marks[column] = 0
    while row > 0:
        row = max(row - 2, 0)
        upper, lower, at = <ordered>row, <ordered>(row + (rows > 1)), x + row * gap
        gap = gap if rows > 1 else 0
        for column in range(columns):
            mark = marks[column]
            mark = lower if matches(at[gap + column], extremes[column]) else mark
            marks[column] = upper if matches(at[column], extremes[column]) else mark
    for column in range(columns):
        found[column] = <int32_t>marks[column]


cdef inline void contest(
    int how, ordered* best, int64_t* best_positions, const ordered* values,
    const int64_t* positions, Py_ssize_t count,
) noexcept nogil:
    cdef ordered old, new
    cdef int64_t old_position, position
    cdef bint better, tied, wins
    for index in range(count):
        old, new = best[index], values[index]
        old_position, position = best_positions[index], positions[index]
        better, tied = (new > old) if how == MAX else (new < old), new == old
        if ordered in floating:
            better |= (new != new) & (old == old)
            tied |= (new != new) & (old != old)
        wins = better | (tied & (position < old_position))
        best[index] = new if wins else old
        best_positions[index] = position if wins else old_position


cdef inline void settle_rows(
    int how, Target out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil:
    """As `along` on bytes, but each row stops once it is known whether the result is zero."""
    cdef Py_ssize_t start, leaves = max(1, columns // LEAF_BYTES)
    cdef const uint8_t* at
    cdef uint8_t result
    if columns < 2 * SEARCH_BYTES:
        along(how, <uint8_t*>out, x, rows, stride, columns)
        return
    for row in range(rows):
        start, result = 0, how == MIN
        while start < columns and (result != 0) == (how == MIN):
            start = min(start, columns - 2 * SEARCH_BYTES)
            at = <const uint8_t*>x + row * stride + start
            for lane in range(LANE_BYTES):
                result = combine(how, result, combine(
                    how, eight_terms(how, at + lane, LANE_BYTES),
                    eight_terms(how, at + SEARCH_BYTES + lane, LANE_BYTES),
                ))
            start += 2 * SEARCH_BYTES
        memset(out + row * leaves * FOLDED_BYTES, result, leaves * FOLDED_BYTES)
