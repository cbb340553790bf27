# Reduces short rows, eight at a time. The eight share the loop overhead, which would otherwise
# dominate, and the shuffles that fold their lanes. `like` only selects the element type.

from erased._kernels.runtime.loop_types cimport WORD_BYTES

cdef enum:
    TOGETHER = 8  # rows at a time; their 4-byte results fill one vector

cdef struct Four:
    Pair a
    Pair b
    Pair c
    Pair d


cdef inline void take_four(
    int how, Four* totals, bint fresh, const number* x, const Py_ssize_t* starts, int repeated
) noexcept nogil:
    totals.a = with_terms(how, <Pair*>NULL if fresh else &totals.a, x + starts[0], repeated)
    totals.b = with_terms(how, <Pair*>NULL if fresh else &totals.b, x + starts[1], repeated)
    totals.c = with_terms(how, <Pair*>NULL if fresh else &totals.c, x + starts[2], repeated)
    totals.d = with_terms(how, <Pair*>NULL if fresh else &totals.d, x + starts[3], repeated)


cdef inline Pair folded(int how, Pair a, Pair b, int width, const number* like) noexcept nogil:
    """Fold two vectors into one, by combining each two adjacent items of `width` bytes."""
    cdef Pair even = evens(a, b, width), odd = odds(a, b, width)
    cdef number lanes[LANE_BYTES]
    memcpy(lanes, &odd, LANE_BYTES)
    return with_terms(later(how), &even, lanes, 0)


cdef inline void fold_eight(
    int how, char* out, const number* x, const Py_ssize_t* starts, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t lanes = LANE_BYTES // sizeof(number), at = lanes
    cdef int word = max(<int>WORD_BYTES, <int>sizeof(number))
    cdef const char* ahead = <const char*>x + BYTES_AHEAD + TOGETHER * count * sizeof(number)
    cdef Four upper, lower
    fetch_ahead(ahead)
    take_four(how, &upper, True, x, starts, 0)
    take_four(how, &lower, True, x, starts + 4, 0)
    while at + lanes <= count:
        fetch_ahead(ahead + TOGETHER * at * sizeof(number))
        take_four(how, &upper, False, x + at, starts, 0)
        take_four(how, &lower, False, x + at, starts + 4, 0)
        at += lanes
    if at < count:
        fetch_ahead(ahead + TOGETHER * at * sizeof(number))
        take_four(how, &upper, False, x + count - lanes, starts, at + lanes - count)
        take_four(how, &lower, False, x + count - lanes, starts + 4, at + lanes - count)
    # Each fold halves what is left of a row. Rows keep their order, and the halves combine last.
    cdef Pair results[4]
    results[0] = folded(how, upper.a, upper.b, word, x)
    results[1] = folded(how, upper.c, upper.d, word, x)
    results[2] = folded(how, lower.a, lower.b, word, x)
    results[3] = folded(how, lower.c, lower.d, word, x)
    if word < 16:
        results[0] = folded(how, results[0], results[1], 4 if word == 4 else 16, x)
        results[1] = folded(how, results[2], results[3], 4 if word == 4 else 16, x)
    if word < 8:
        results[0] = folded(how, results[0], results[1], 16, x)
    memcpy(out, &results[0], LANE_BYTES)
    if word >= 8:
        memcpy(out + LANE_BYTES, &results[1], LANE_BYTES)
    if word == 16:
        memcpy(out + 2 * LANE_BYTES, &results[2], 2 * LANE_BYTES)


cdef inline void along_short(
    int how, char* out, const number* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil:
    """Reduce each row to one word, eight rows at a time.

    The last group overlaps the previous one. With fewer than eight rows, the last row is repeated.
    """
    cdef Py_ssize_t row = 0, gap = stride // <Py_ssize_t>sizeof(number)
    cdef Py_ssize_t word = max(<int>WORD_BYTES, <int>sizeof(number))
    cdef Py_ssize_t last = max(rows - TOGETHER, 0)
    cdef Py_ssize_t starts[TOGETHER]
    cdef char surplus[4 * LANE_BYTES]
    cdef char* results = out if rows >= TOGETHER else &surplus[0]
    for index in range(TOGETHER):
        starts[index] = min(index, rows - 1) * gap
    while row < rows:
        row = min(row, last)
        fold_eight(how, results + row * word, x + row * gap, starts, columns)
        row += TOGETHER
    if results != out:
        memcpy(out, results, rows * word)


cdef inline number few_terms(int how, const number* at, Py_ssize_t gap, int count) noexcept nogil:
    if count == 3:
        return combine(how, two_terms(how, at, gap), term(how, at + 2 * gap))
    return two_terms(how, at, gap) if count == 2 else four_terms(how, at, gap)


cdef inline void narrow_by(
    int how, number* out, const number* x, Py_ssize_t rows, int width
) noexcept nogil:
    cdef Py_ssize_t row, start = 0, lanes = LANE_BYTES // sizeof(number)
    cdef number columns[4 * LANE_BYTES]
    while CAN_UNZIP(width, sizeof(number)) and start + lanes <= rows:
        prefetch(<const char*>(x + width * start) + 2 * BYTES_AHEAD)
        prefetch(<const char*>(x + width * start) + 2 * BYTES_AHEAD + CACHE_LINE)
        unzip(columns, <const char*>(x + width * start), width, sizeof(number))
        for row in range(lanes):
            out[start + row] = few_terms(how, columns + row, lanes, width)
        start += lanes
    for row in range(start, rows):
        out[row] = few_terms(how, x + width * row, 1, width)


cdef inline void narrow(
    int how, number* out, const number* x, Py_ssize_t rows, int width
) noexcept nogil:
    if width == 2:
        narrow_by(how, out, x, rows, 2)
    elif width == 3:
        narrow_by(how, out, x, rows, 3)
    else:
        narrow_by(how, out, x, rows, 4)
