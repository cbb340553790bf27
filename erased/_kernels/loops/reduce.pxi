# The reduce kernel's inner loops. The order of combination is written out, so it is the same at
# every SIMD level.

from erased._kernels.loops.interface cimport CACHE_LINE, FOLDED_BYTES, LANE_BYTES, LEAF_BYTES
from erased._kernels.platform cimport prefetch

include "combine.pxi"

cdef enum:
    SEARCH_BLOCK = 128
    BYTES_AHEAD = 1024


cdef inline number term(int how, const number* at) noexcept nogil:
    return combine(PROD, at[0], at[0]) if how == SUM_SQUARES else at[0]


cdef inline number two_terms(int how, const number* at, Py_ssize_t gap) noexcept nogil:
    return combine(how, term(how, at), term(how, at + gap))


cdef inline number four_terms(int how, const number* at, Py_ssize_t gap) noexcept nogil:
    return combine(how, two_terms(how, at, gap), two_terms(how, at + 2 * gap, gap))


cdef inline number eight_terms(int how, const number* at, Py_ssize_t gap) noexcept nogil:
    return combine(how, four_terms(how, at, gap), four_terms(how, at + 4 * gap, gap))


cdef inline void fetch_ahead(const char* at) noexcept nogil:
    """For each eight loads. The processor's own prefetcher stops at the end of each page."""
    prefetch(at + BYTES_AHEAD)
    prefetch(at + BYTES_AHEAD + CACHE_LINE)
    prefetch(at + BYTES_AHEAD + 2 * CACHE_LINE)
    prefetch(at + BYTES_AHEAD + 3 * CACHE_LINE)


cdef inline void fold_leaf(int how, number* out, const number* x, Py_ssize_t count) noexcept nogil:
    cdef int lane, lanes = LANE_BYTES // sizeof(number)
    cdef number totals[LANE_BYTES]
    cdef Py_ssize_t at
    if count >= 8 * lanes:
        fetch_ahead(<const char*>x)
        for lane in range(lanes):
            totals[lane] = eight_terms(how, x + lane, lanes)
        at = 8 * lanes
        while at + 8 * lanes <= count:
            fetch_ahead(<const char*>(x + at))
            for lane in range(lanes):
                totals[lane] = combine(how, totals[lane], eight_terms(how, x + at + lane, lanes))
            at += 8 * lanes
    else:
        for lane in range(lanes):
            totals[lane] = term(how, x + lane)
        at = lanes
    while at + 2 * lanes <= count:
        prefetch(<const char*>(x + at) + BYTES_AHEAD)
        for lane in range(lanes):
            totals[lane] = combine(how, totals[lane], two_terms(how, x + at + lane, lanes))
        at += 2 * lanes
    if at + lanes <= count:
        for lane in range(lanes):
            totals[lane] = combine(how, totals[lane], term(how, x + at + lane))
        at += lanes
    cdef int repeated = at + lanes - count  # the last load steps back, and its old lanes sit out
    cdef number joined
    if at < count:
        for lane in range(lanes):
            joined = combine(how, totals[lane], term(how, x + count - lanes + lane))
            totals[lane] = joined if lane >= repeated else totals[lane]
    for lane in range(lanes // 2):
        out[lane] = combine(how, totals[lane], totals[lanes // 2 + lane])


cdef inline void along(
    int how, number* out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t row, left, count, leaf = LEAF_BYTES // sizeof(number)
    cdef const number* at
    if columns * sizeof(number) == 2 * LANE_BYTES:
        for row in range(rows):
            prefetch(x + row * stride + 2 * BYTES_AHEAD)
            fold_leaf(how, out, <const number*>(x + row * stride), 2 * LANE_BYTES // sizeof(number))
            out += FOLDED_BYTES // sizeof(number)
        return
    for row in range(rows):
        at, left = <const number*>(x + row * stride), columns
        while left:
            count = left if left < 2 * leaf else leaf
            fold_leaf(how, out, at, count)
            out += FOLDED_BYTES // sizeof(number)
            at += count
            left -= count


cdef inline void across(
    int how, number* out, const number* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns,
    bint accumulate,
) noexcept nogil:
    cdef Py_ssize_t column, gap = stride // <Py_ssize_t>sizeof(number), row = 0
    if not accumulate:
        if rows >= 4:
            for column in range(columns):
                out[column] = four_terms(how, x + column, gap)
            row = 4
        elif rows >= 2:
            for column in range(columns):
                out[column] = two_terms(how, x + column, gap)
            row = 2
        else:
            for column in range(columns):
                out[column] = term(how, x + column)
            row = 1
    while row + 4 <= rows:
        for column in range(columns):
            out[column] = combine(how, out[column], four_terms(how, x + row * gap + column, gap))
        row += 4
    while row < rows:
        for column in range(columns):
            out[column] = combine(how, out[column], term(how, x + row * gap + column))
        row += 1


cdef inline bint matches(ordered x, ordered extreme) noexcept nogil:
    """Where any value is NaN, so is the extreme."""
    if ordered in floating:
        return (x == extreme) | (x != x)
    else:
        return x == extreme


cdef inline Py_ssize_t find(const ordered* x, ordered extreme, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t start = 0
    cdef int index, first, candidate
    while start < count:
        first = SEARCH_BLOCK
        for index in range(<int>min(<Py_ssize_t>SEARCH_BLOCK, count - start)):
            candidate = index if matches(x[start + index], extreme) else SEARCH_BLOCK
            first = candidate if candidate < first else first
        if first < SEARCH_BLOCK:
            return start + first
        start += SEARCH_BLOCK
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


cdef inline void scan(
    int how, number* out, Py_ssize_t out_stride, const number* x, Py_ssize_t stride,
    Py_ssize_t rows, Py_ssize_t columns, number* carry, bint fresh,
) noexcept nogil:
    cdef Py_ssize_t row, column
    cdef Py_ssize_t out_gap = out_stride // <Py_ssize_t>sizeof(number)
    cdef Py_ssize_t gap = stride // <Py_ssize_t>sizeof(number)
    cdef number total
    if fresh:
        for column in range(columns):
            out[column] = carry[column] = x[column]
    if columns * sizeof(number) < LANE_BYTES:  # a chain in a register beats one through memory
        for column in range(columns):
            total = carry[column]
            for row in range(fresh, rows):
                total = combine(how, total, x[row * gap + column])
                out[row * out_gap + column] = total
            carry[column] = total
        return
    for row in range(fresh, rows):
        for column in range(columns):
            total = combine(how, carry[column], x[row * gap + column])
            out[row * out_gap + column] = carry[column] = total
