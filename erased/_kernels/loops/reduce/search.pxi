# Loops that find the positions of extremes, and that stop `all` and `any` early.

from libc.string cimport memset

from erased._kernels.runtime.loop_types cimport Positions


cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(uint64_t bits) nogil

cdef enum:
    SEARCH_BYTES = 256  # `all` and `any` test whether to stop after every two runs of this size
    UNBRANCHED_VECTORS = 16  # scanning this many vectors is quicker than one mispredicted branch


cdef inline bint matches(ordered x, ordered extreme) noexcept nogil:
    """Return whether `x` is the extreme. A NaN always is, since any NaN makes the extreme NaN."""
    if ordered in floating:
        return (x == extreme) | (x != x)
    else:
        return x == extreme


cdef inline int first_match(
    const ordered* x, ordered extreme, int vectors, integer* mask_like
) noexcept nogil:
    """Return the first lane that matches in any of one or four vectors, or the number of lanes."""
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
    """Return the first position of `extreme`.

    `integer` is as wide as the values, so that masks line up with their lanes.
    """
    cdef Py_ssize_t start = 0, at
    cdef int lane, lanes = LANE_BYTES // sizeof(ordered)
    cdef bint in_vectors = count >= lanes
    if ordered in floating:
        in_vectors &= extreme == extreme
    if in_vectors and count <= UNBRANCHED_VECTORS * lanes:
        at = count - lanes
        while at > 0:
            lane = first_match(x + at, extreme, 1, mask_like)
            start = at + lane if lane < lanes else start
            at -= lanes
        lane = first_match(x, extreme, 1, mask_like)
        return lane if lane < lanes else start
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


cdef inline bint beats(int how, ordered new, ordered old) noexcept nogil:
    return (new > old) if how == MAX else (new < old)


cdef inline Pair spread_over_lanes(int how, const floating* x) noexcept nogil:
    """Return a vector whose every lane has the maximum, or the minimum, of the lanes of `x`."""
    cdef floating halves[2][LANE_BYTES]
    cdef Pair whole, even, odd
    cdef int width = 16
    memcpy(&whole, x, LANE_BYTES)
    for _round in range(3 if floating is float else 2):
        even, odd = evens(whole, whole, width), odds(whole, whole, width)
        memcpy(halves[0], &even, LANE_BYTES)
        memcpy(halves[1], &odd, LANE_BYTES)
        for lane in range(<int>(LANE_BYTES // sizeof(floating))):
            halves[0][lane] = better(how, halves[0][lane], halves[1][lane])
        memcpy(&whole, halves[0], LANE_BYTES)
        width //= 2
    return whole


cdef inline bint arg_along(
    int how, floating* extremes, int64_t* found, const char* x, Py_ssize_t rows, Py_ssize_t stride,
    Py_ssize_t columns, integer* mask_like,
) noexcept nogil:
    """Find each row's extreme and its first position, in one pass. Each lane remembers the piece of
    four vectors in which it last improved. Return False if a NaN may have spoilt the results."""
    cdef floating best[LANE_BYTES]
    cdef floating top[LANE_BYTES]
    cdef floating alarms[LANE_BYTES]
    cdef floating pieces[LANE_BYTES]  # positions, which floats hold exactly within a tile
    cdef integer marks[LANE_BYTES]
    cdef int lane, lanes = LANE_BYTES // sizeof(floating)
    cdef floating a, b, c, d, rival
    cdef Py_ssize_t at, last = columns - 4 * lanes
    cdef uint64_t firsts
    cdef const floating* row
    cdef Pair folded
    for lane in range(lanes):
        alarms[lane] = 0
    for index in range(rows):
        row, at = <const floating*>(x + index * stride), 0
        for lane in range(lanes):
            best[lane], pieces[lane] = row[lane], 0
        while at < columns:
            at = min(at, last)
            prefetch(<const char*>(row + at) + 2 * BYTES_AHEAD)
            prefetch(<const char*>(row + at) + 2 * BYTES_AHEAD + CACHE_LINE)
            for lane in range(lanes):
                a, b = row[at + lane], row[at + lanes + lane]
                c, d = row[at + 2 * lanes + lane], row[at + 3 * lanes + lane]
                rival = better(how, better(how, a, b), better(how, c, d))
                alarms[lane] += (a + b) + (c + d)
                pieces[lane] = <floating>at if beats(how, rival, best[lane]) else pieces[lane]
                best[lane] = better(how, rival, best[lane])
            at += 4 * lanes
        folded = spread_over_lanes(how, best)
        memcpy(top, &folded, LANE_BYTES)
        for lane in range(lanes):
            pieces[lane] = pieces[lane] if best[lane] == top[lane] else <floating>last
        folded = spread_over_lanes(MIN, pieces)
        memcpy(pieces, &folded, LANE_BYTES)
        extremes[index], found[index] = top[0], <int64_t>pieces[0]
    # A pass of its own, so that no row waits for the one before it.
    for index in range(rows):
        row, firsts = <const floating*>(x + index * stride) + found[index], 0
        for at in reversed(range(4)):
            for lane in range(lanes):
                marks[lane] = <integer>-1 if row[at * lanes + lane] == extremes[index] else 0
            firsts = firsts << lanes | mark_bits(marks, sizeof(floating))
        found[index] += trailing_zeros(firsts | 1ULL << 4 * lanes - 1)
    for lane in range(lanes):
        if alarms[lane] != alarms[lane]:
            return False
    return True


cdef inline void find_nans(
    floating* extremes, const floating* x, int rows, Py_ssize_t gap, Py_ssize_t columns,
    integer* marks,
) noexcept nogil:
    cdef floating value
    cdef integer is_nan
    for row in reversed(range(rows)):
        for column in range(columns):
            value = x[row * gap + column]
            is_nan = <integer>-1 if value != value else 0
            marks[column] = marks[column] & ~is_nan | <integer>row & is_nan
            extremes[column] += value if value != value else <floating>0


cdef inline bint search_four(
    int how, ordered* extremes, integer* marks, const ordered* x, Py_ssize_t first, Py_ssize_t last,
    Py_ssize_t gap, Py_ssize_t columns, bint fresh,
) noexcept nogil:
    """Update each column's extreme and its row number from four rows, starting at `first`.

    Rows past `last` repeat it, which is harmless since it cannot beat itself. Return whether any of
    the rows may hold a NaN.
    """
    cdef const ordered* at[4]
    cdef ordered a, b, c, d, best, rival
    cdef integer yes = <integer>-1, nans = 0, past_a, past_b, past_c, row, wins
    at[0], at[1] = x + first * gap, x + min(first + 1, last) * gap
    at[2], at[3] = x + min(first + 2, last) * gap, x + min(first + 3, last) * gap
    for column in range(columns):
        a, b, c, d = at[0][column], at[1][column], at[2][column], at[3][column]
        if ordered in floating:  # infinities can raise a false alarm
            rival = (a + b) + (c + d)
            nans += 1 if rival != rival else 0
        rival = better(how, better(how, a, b), better(how, c, d))
        past_a = yes if a != rival else 0
        past_b = (yes if b != rival else 0) & past_a
        past_c = (yes if c != rival else 0) & past_b
        row = <integer>first - past_a - past_b - past_c
        if fresh:
            extremes[column], marks[column] = rival, row
        else:
            best = extremes[column]
            wins = yes if beats(how, rival, best) else 0
            marks[column] = max(marks[column], <integer>(row & wins))
            extremes[column] = better(how, rival, best)
    return nans != 0


cdef inline void arg_across(
    int how, ordered* extremes, Positions found, const ordered* x, int rows, Py_ssize_t stride,
    Py_ssize_t columns, integer* marks,
) noexcept nogil:
    """Find each column's extreme and the first row that holds it.

    `integer` is as wide as the values, so that row numbers and masks line up with their lanes.
    """
    cdef Py_ssize_t first, gap = stride // <Py_ssize_t>sizeof(ordered)
    cdef bint nans = search_four(how, extremes, marks, x, 0, rows - 1, gap, columns, True)
    for first in range(4, rows, 4):
        nans |= search_four(how, extremes, marks, x, first, rows - 1, gap, columns, False)
    if ordered in floating:
        if nans:
            find_nans(extremes, x, rows, gap, columns, marks)
    if found.step == 1:
        for column in range(columns):
            found.data[column] = found.start + marks[column]
    else:
        for column in range(columns):
            found.data[column] = found.start + marks[column] * found.step


cdef inline void contest(
    int how, ordered* best, int64_t* best_positions, const ordered* values,
    const int64_t* positions, Py_ssize_t count,
) noexcept nogil:
    cdef ordered old, new
    cdef int64_t old_position, position
    cdef bint ahead, tied, wins
    for index in range(count):
        old, new = best[index], values[index]
        old_position, position = best_positions[index], positions[index]
        ahead, tied = beats(how, new, old), new == old
        if ordered in floating:
            ahead |= (new != new) & (old == old)
            tied |= (new != new) & (old != old)
        wins = ahead | (tied & (position < old_position))
        best[index] = new if wins else old
        best_positions[index] = position if wins else old_position


cdef inline void settle_rows(
    int how, Target out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil:
    """Act as `along` on bytes, but stop each row once it is known whether the result is zero."""
    cdef Py_ssize_t start, leaves = max(1, columns // LEAF_BYTES)
    cdef const uint8_t* at
    cdef uint8_t result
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
