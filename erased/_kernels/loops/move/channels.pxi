# Move loops for short, repeating patterns: channels, flips and small steps.


cdef extern from *:
    # Items need not be aligned to their width, which may be that of several elements.
    """
    typedef uint8_t Loose1;
    typedef uint16_t Loose2 __attribute__((aligned(1)));
    typedef uint32_t Loose4 __attribute__((aligned(1)));
    typedef uint64_t Loose8 __attribute__((aligned(1)));
    """
    ctypedef uint8_t Loose1
    ctypedef uint16_t Loose2
    ctypedef uint32_t Loose4
    ctypedef uint64_t Loose8

cdef enum:
    MAX_ZIPPED = 8
    REVERSED_BYTES_AHEAD = 1024  # the processor does not foresee the jump to a line's end

ctypedef fused loose:
    Loose1
    Loose2
    Loose4
    Loose8


cdef inline void zip_line(
    Target line, const char* source, const Py_ssize_t* starts, Py_ssize_t count, int channels,
    loose* like,
) noexcept nogil:
    cdef const loose* planes[MAX_ZIPPED]
    for channel in range(channels):
        planes[channel] = <const loose*>(source + starts[channel])
    cdef Py_ssize_t done = 0
    if channels == 3:
        done = zip_three(line, <const char**>planes, count, sizeof(loose))
    for i in range(done, count):
        for channel in range(channels):
            (<loose*>line)[channels * i + channel] = planes[channel][i]


cdef inline void move_zipped(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int channels, loose* like,
) noexcept nogil:
    for row in range(rows):
        zip_line(
            dest + tile.row_dest[row], source + tile.row_source[row], tile.column_source,
            columns // channels, channels, like,
        )


cdef inline void unzip_line(
    Target a, Target b, Target c, Target d, const loose* x, Py_ssize_t count, int channels
) noexcept nogil:
    cdef Py_ssize_t done = 0, lanes = 32 // sizeof(loose)
    cdef char planes[4][32]
    while CAN_UNZIP(channels, sizeof(loose)) and done + lanes <= count:
        unzip(planes, <const char*>(x + channels * done), channels, sizeof(loose))
        copy32(a + done * sizeof(loose), planes[0])
        copy32(b + done * sizeof(loose), planes[1])
        if channels > 2:
            copy32(c + done * sizeof(loose), planes[2])
        if channels > 3:
            copy32(d + done * sizeof(loose), planes[3])
        done += lanes
    for i in range(done, count):
        (<loose*>a)[i], (<loose*>b)[i] = x[channels * i], x[channels * i + 1]
        if channels > 2:
            (<loose*>c)[i] = x[channels * i + 2]
        if channels > 3:
            (<loose*>d)[i] = x[channels * i + 3]


cdef inline void move_unzipped(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int channels, loose* like,
) noexcept nogil:
    cdef const Py_ssize_t* starts
    for line in range(rows // channels):
        starts = tile.row_dest + line * channels
        unzip_line(
            dest + starts[0], dest + starts[1], dest + starts[2 % channels],
            dest + starts[3 % channels], <const loose*>(source + tile.row_source[line * channels]),
            columns, channels,
        )


cdef inline void halve_line(Target out, const loose* x, Py_ssize_t count) noexcept nogil:
    for i in range(count):
        (<loose*>out)[i] = x[2 * i]


cdef inline void move_halved(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    loose* like,
) noexcept nogil:
    """Copy every other item, which the compiler vectorises because the step is a constant."""
    for row in range(rows):
        halve_line(
            dest + tile.row_dest[row], <const loose*>(source + tile.row_source[row]), columns
        )


cdef inline void move_reversed(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows
) noexcept nogil:
    """Reverse lines of items whose width divides 16. A line's last vector steps back."""
    cdef Py_ssize_t width = tile.width, count = columns * width, at, column
    cdef uint8_t order[SHUFFLE_BYTES]
    cdef char* to
    cdef const char* end
    for at in range(SHUFFLE_BYTES):
        order[at] = at ^ (SHUFFLE_BYTES - width)
    cdef Pair result, mask = load_pair(order, order)
    for row in range(rows):
        to, end = dest + tile.row_dest[row], source + tile.row_source[row] + width
        if count < SHUFFLE_BYTES:  # a short tile at the edge
            for column in range(columns):
                memcpy(to + column * width, end - (column + 1) * width, width)
            continue
        prefetch(end + REVERSED_BYTES_AHEAD)
        at = 0
        while at + 32 < count:
            result = pick_bytes(no_bytes(), load_pair(end - at - 16, end - at - 32), mask)
            store_pair(to + at, result)
            at += 32
        at = max(count - 32, 0)
        result = pick_bytes(no_bytes(), load_pair(end - at - 16, end - count), mask)
        store_halves(to + at, to + count - 16, result)


cdef inline void shuffle_patterns(
    Target dest, const char* source, const Shuffle* shuffle, Py_ssize_t repeats, int windows
) noexcept nogil:
    """Write `repeats` copies of the shuffle pattern.

    Each pass over the line, which stays in L1, does two vectors of the pattern.
    """
    cdef Py_ssize_t dest_step = shuffle.vectors * SHUFFLE_BYTES, _repeat
    cdef Py_ssize_t step = shuffle.period // shuffle.group * shuffle.source_step
    cdef Pair masks[SHUFFLE_BYTES]
    cdef Py_ssize_t lows[SHUFFLE_BYTES]
    cdef Py_ssize_t highs[SHUFFLE_BYTES]
    cdef Pair result
    cdef int vector, window, entry
    cdef char* to
    cdef const char* at
    for vector in range(0, shuffle.vectors, 2):
        for window in range(windows):
            entry = vector * windows + window
            lows[window], highs[window] = shuffle.offsets[entry], shuffle.offsets[entry + windows]
            masks[window] = load_pair(
                shuffle.masks + entry * SHUFFLE_BYTES,
                shuffle.masks + (entry + windows) * SHUFFLE_BYTES,
            )
        to, at = dest + vector * SHUFFLE_BYTES, source
        for _repeat in range(repeats):
            result = no_bytes()
            for window in range(windows):
                result = pick_bytes(
                    result, load_pair(at + lows[window], at + highs[window]), masks[window]
                )
            store_pair(to, result)
            to += dest_step
            at += step


cdef inline void move_shuffled(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int windows,
) noexcept nogil:
    cdef const Shuffle* shuffle = &tile.shuffle
    cdef Py_ssize_t row, column, repeats = columns // shuffle.period
    cdef Py_ssize_t last = columns - shuffle.period  # where a pattern that ends the line starts
    cdef char* to
    cdef const char* at
    for row in range(rows):
        to, at = dest + tile.row_dest[row], source + tile.row_source[row]
        if last < 0:  # a short tile at the edge
            for column in range(columns):
                memcpy(to + column * tile.width, at + tile.column_source[column], tile.width)
            continue
        shuffle_patterns(to, at, shuffle, repeats, windows)
        if repeats * shuffle.period < columns:
            at += last // shuffle.group * shuffle.source_step
            shuffle_patterns(to + last * tile.width, at, shuffle, 1, windows)


cdef inline void move_slid(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows
) noexcept nogil:
    """Slide one shuffle along each row. A store leaves a few wrong bytes for the next to cover."""
    cdef const Shuffle* shuffle = &tile.shuffle
    cdef Py_ssize_t advance = shuffle.period * tile.width, byte, _pair
    cdef Py_ssize_t step = shuffle.period // shuffle.group * shuffle.source_step
    cdef Py_ssize_t repeats = (columns - 1) // shuffle.period
    # A flipped row is read backward, and the processor does not foresee the jump to the next.
    cdef Py_ssize_t ahead = tile.row_source[1] if rows > 1 else ITEMS_AHEAD * step
    cdef Pair result, mask = load_pair(shuffle.masks, shuffle.masks)
    cdef char* to
    cdef const char* at
    for row in range(rows):
        to, at = dest + tile.row_dest[row], source + tile.row_source[row] + shuffle.offsets[0]
        for _pair in range(repeats >> 1):
            prefetch(at + ahead)
            result = pick_bytes(no_bytes(), load_pair(at, at + step), mask)
            store_halves(to, to + advance, result)
            to += 2 * advance
            at += 2 * step
        if repeats & 1:
            result = pick_bytes(no_bytes(), load_pair(at, at), mask)
            store_halves(to, to, result)
            to += advance
            at += step
        for byte in range(columns * tile.width - repeats * advance):
            to[byte] = at[shuffle.masks[byte]]
