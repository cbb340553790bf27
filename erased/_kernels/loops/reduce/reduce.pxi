# The reduce kernel's inner loops. The order of combination is written out, so it is the same at
# every SIMD level.

from libc.string cimport memcpy

from erased._kernels.runtime.loop_types cimport CACHE_LINE, FOLDED_BYTES, LANE_BYTES, LEAF_BYTES
from erased._kernels.runtime.processor cimport prefetch

include "scalars/combine.pxi"
include "simd/simd.pxi"

cdef enum:
    # The prefetch distance: reading this much takes about as long as a cache miss.
    BYTES_AHEAD = 1024
    # Rows up to this size need software prefetch; twice this if they are not adjacent.
    SHORT_ROW_BYTES = 2048


cdef inline number term(int how, const number* at) noexcept nogil:
    """Load one element as the reduction counts it: squared, without its sign, or unchanged."""
    if how in (MAX_SIZE, MIN_SIZE):  # doubling shifts the sign out
        return combine(SUM, at[0], at[0])
    return combine(PROD, at[0], at[0]) if how == SUM_SQUARES else at[0]


cdef inline int later(int how) noexcept nogil:
    """Return the op that combines partial results, to which `term` has already been applied."""
    if how == SUM_SQUARES:
        return SUM
    return MAX if how == MAX_SIZE else MIN if how == MIN_SIZE else how


cdef inline number two_terms(int how, const number* at, Py_ssize_t gap) noexcept nogil:
    return combine(how, term(how, at), term(how, at + gap))


cdef inline number four_terms(int how, const number* at, Py_ssize_t gap) noexcept nogil:
    return combine(how, two_terms(how, at, gap), two_terms(how, at + 2 * gap, gap))


cdef inline number eight_terms(int how, const number* at, Py_ssize_t gap) noexcept nogil:
    return combine(how, four_terms(how, at, gap), four_terms(how, at + 4 * gap, gap))


cdef inline void fetch_ahead(const char* at) noexcept nogil:
    """Prefetch enough for eight vector loads. The hardware prefetcher stops at each page's end."""
    prefetch(at + BYTES_AHEAD)
    prefetch(at + BYTES_AHEAD + CACHE_LINE)
    prefetch(at + BYTES_AHEAD + 2 * CACHE_LINE)
    prefetch(at + BYTES_AHEAD + 3 * CACHE_LINE)


cdef inline Pair with_terms(
    int how, const Pair* totals, const number* x, int repeated
) noexcept nogil:
    """Return `totals` combined with one more vector of a row, or that vector if it is NULL.

    A row's last load overlaps the previous one. Its first `repeated` lanes are left out, unless the
    op is idempotent.
    """
    cdef number lanes[LANE_BYTES]
    cdef Pair result
    if totals != NULL:
        memcpy(lanes, totals, LANE_BYTES)
    for lane in range(<int>(LANE_BYTES // sizeof(number))):
        if totals == NULL:
            lanes[lane] = term(how, x + lane)
        else:
            lanes[lane] = combine(how, lanes[lane], term(how, x + lane))
    memcpy(&result, lanes, LANE_BYTES)
    if repeated and how not in (MAX, MIN, MAX_SIZE, MIN_SIZE):
        return spliced(totals[0], result, repeated * sizeof(number))
    return result


cdef inline ordered better(int how, ordered a, ordered b) noexcept nogil:
    """Return the maximum or minimum without handling NaN, which takes one instruction."""
    return b if ((b > a) if how == MAX else (b < a)) else a


cdef inline void take_lines(
    int how, ordered* best, ordered* alarm, const ordered* x, bint fresh
) noexcept nogil:
    """Fold four cache lines into `best`, and add them to `alarm`, which any NaN makes NaN."""
    cdef int lanes = CACHE_LINE // sizeof(ordered)
    cdef ordered a, b, c, d, found
    fetch_ahead(<const char*>x)
    for lane in range(lanes):
        a, b, c, d = x[lane], x[lanes + lane], x[2 * lanes + lane], x[3 * lanes + lane]
        found = better(how, better(how, a, b), better(how, c, d))
        best[lane] = found if fresh else better(how, best[lane], found)
        if ordered in floating:
            alarm[lane] = (a + b) + (c + d) if fresh else alarm[lane] + ((a + b) + (c + d))


cdef inline bint extreme_leaf(
    int how, ordered* out, const ordered* x, Py_ssize_t count
) noexcept nogil:
    """Act as `fold_leaf` for a maximum or minimum, but in any order, on whole cache lines.

    Return False if the order might affect the result, which it can for a NaN or a zero.
    """
    cdef ordered best[CACHE_LINE]
    cdef ordered alarm[CACHE_LINE]
    cdef int lane, lanes = CACHE_LINE // sizeof(ordered), doubts = 0
    cdef Py_ssize_t at = 4 * lanes - <size_t>x % CACHE_LINE // sizeof(ordered)
    take_lines(how, best, alarm, x, True)
    while at + 4 * lanes < count:
        take_lines(how, best, alarm, x + at, False)
        at += 4 * lanes
    take_lines(how, best, alarm, x + count - 4 * lanes, False)
    if ordered in floating:
        for lane in range(lanes):
            best[lane] += alarm[lane] - alarm[lane]
    for lane in range(lanes // 4):
        out[lane] = four_terms(how, best + lane, lanes // 4)
    if ordered in floating:
        for lane in range(lanes // 4):
            doubts |= not ((out[lane] > 0) | (out[lane] < 0))
    return not doubts


cdef inline void fold_leaf(int how, number* out, const number* x, Py_ssize_t count) noexcept nogil:
    """Reduce a piece of a row, of at least eight vectors, to FOLDED_BYTES in a fixed order."""
    cdef int lane, lanes = LANE_BYTES // sizeof(number)
    cdef number totals[LANE_BYTES]
    cdef Py_ssize_t at = 8 * lanes
    fetch_ahead(<const char*>x)
    for lane in range(lanes):
        totals[lane] = eight_terms(how, x + lane, lanes)
    while at + 8 * lanes <= count:
        fetch_ahead(<const char*>(x + at))
        for lane in range(lanes):
            totals[lane] = combine(how, totals[lane], eight_terms(how, x + at + lane, lanes))
        at += 8 * lanes
    while at + 2 * lanes <= count:
        prefetch(<const char*>(x + at) + BYTES_AHEAD)
        for lane in range(lanes):
            totals[lane] = combine(how, totals[lane], two_terms(how, x + at + lane, lanes))
        at += 2 * lanes
    if at + lanes <= count:
        for lane in range(lanes):
            totals[lane] = combine(how, totals[lane], term(how, x + at + lane))
        at += lanes
    cdef Pair all_lanes
    if at < count:
        memcpy(&all_lanes, totals, LANE_BYTES)
        all_lanes = with_terms(how, &all_lanes, x + count - lanes, at + lanes - count)
        memcpy(totals, &all_lanes, LANE_BYTES)
    for lane in range(lanes // 2):
        out[lane] = combine(how, totals[lane], totals[lanes // 2 + lane])


cdef inline void along(
    int how, number* out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t row, left, count, leaf = LEAF_BYTES // sizeof(number)
    cdef Py_ssize_t folded = FOLDED_BYTES // sizeof(number)
    cdef const number* at
    cdef bint in_order = how not in (MAX, MIN)
    for row in range(rows):
        at, left = <const number*>(x + row * stride), columns
        while left:
            count = left if left < 2 * leaf else leaf
            if number in ordered:  # once a leaf needs the fixed order, the next are likely to
                in_order = in_order or not extreme_leaf(how, out, at, count)
            if in_order:
                fold_leaf(how, out, at, count)
            out += folded
            at += count
            left -= count


cdef inline void across_four(
    int how, number* out, const number* x, Py_ssize_t gap, Py_ssize_t columns, bint accumulate
) noexcept nogil:
    """Reduce four rows to one, prefetching the next four if too short for the hardware to."""
    cdef Py_ssize_t start = 0, column
    cdef int lane, lanes = CACHE_LINE // sizeof(number)
    cdef number total
    cdef bint is_short = columns * sizeof(number) <= (SHORT_ROW_BYTES << (gap != columns))
    while is_short and start + lanes <= columns:
        prefetch(x + 4 * gap + start)
        prefetch(x + 5 * gap + start)
        prefetch(x + 6 * gap + start)
        prefetch(x + 7 * gap + start)
        for lane in range(lanes):
            total = four_terms(how, x + start + lane, gap)
            out[start + lane] = combine(how, out[start + lane], total) if accumulate else total
        start += lanes
    for column in range(start, columns):
        total = four_terms(how, x + column, gap)
        out[column] = combine(how, out[column], total) if accumulate else total


cdef inline number plus_four(
    int how, number total, const number* at, Py_ssize_t gap
) noexcept nogil:
    total = combine(how, combine(how, total, term(how, at)), term(how, at + gap))
    return combine(how, combine(how, total, term(how, at + 2 * gap)), term(how, at + 3 * gap))


cdef inline void across_in_order(
    int how, number* out, const number* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns,
    bint accumulate,
) noexcept nogil:
    """Add the rows strictly one after another, as NumPy does."""
    cdef Py_ssize_t column, gap = stride // <Py_ssize_t>sizeof(number), row = not accumulate
    cdef const number* at
    cdef number total
    for column in range(0 if accumulate else columns):
        out[column] = term(how, x + column)
    while row + 8 <= rows:
        for column in range(columns):
            at = x + row * gap + column
            total = plus_four(how, out[column], at, gap)
            out[column] = plus_four(how, total, at + 4 * gap, gap)
        row += 8
    while row < rows:
        for column in range(columns):
            out[column] = combine(how, out[column], term(how, x + row * gap + column))
        row += 1


cdef inline void across(
    int how, number* out, const number* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns,
    bint accumulate,
) noexcept nogil:
    cdef Py_ssize_t column, gap = stride // <Py_ssize_t>sizeof(number), row = 0
    if not accumulate:
        if rows >= 4:
            across_four(how, out, x, gap, columns, False)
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
        across_four(how, out, x + row * gap, gap, columns, True)
        row += 4
    while row < rows:
        for column in range(columns):
            out[column] = combine(how, out[column], term(how, x + row * gap + column))
        row += 1
