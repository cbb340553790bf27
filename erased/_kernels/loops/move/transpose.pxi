# Move loops that transpose in registers. Columns are adjacent in the destination, and runs of rows
# are adjacent in the source. A block at an edge is moved back to overlap its neighbour.


cdef extern from "simd/transpose.h" nogil:
    ctypedef struct Square:
        char* lines
    void transpose(
        char* dest, const Py_ssize_t* row_dest, const char* source, const Py_ssize_t* column_source,
        int width, int vector_bytes,
    )

cdef enum:
    COLLIDING_STRIDE = 256  # multiples of this map to only a few sets of L1


cdef inline void transpose_run(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t first,
    Py_ssize_t stop, int width, int vector_bytes,
) noexcept nogil:
    cdef Py_ssize_t high = SHUFFLE_BYTES // width, wide = vector_bytes // width, row, column = 0
    cdef Py_ssize_t starts[CACHE_LINE]  # a copy, which the compiler can keep in registers
    cdef const Py_ssize_t* row_dest = tile.row_dest
    cdef const Py_ssize_t* column_source = tile.column_source
    cdef char* to
    source += tile.row_source[first] - first * width
    while column < columns:
        column = min(column, columns - wide)
        to, row = dest + column * width, first
        for lane in range(wide):
            starts[lane] = column_source[column + lane]
        while row < stop - high:
            transpose(to, row_dest + row, source + row * width, starts, width, vector_bytes)
            row += high
        row = stop - high
        transpose(to, row_dest + row, source + row * width, starts, width, vector_bytes)
        column += wide


cdef inline void transpose_lines(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t first,
    Py_ssize_t stop, int width,
) noexcept nogil:
    """Transpose squares of whole cache lines. Each is touched once, so set conflicts are free."""
    cdef Py_ssize_t side = CACHE_LINE // width, high = SHUFFLE_BYTES // width, row, column = 0
    cdef Py_ssize_t starts[CACHE_LINE]
    cdef Square square
    cdef const Py_ssize_t* row_dest = tile.row_dest
    cdef const Py_ssize_t* column_source = tile.column_source
    source += tile.row_source[first] - first * width
    for lane in range(side):
        starts[lane] = lane * CACHE_LINE
    while column < columns:
        column, row = min(column, columns - side), first
        while row < stop:
            row = min(row, stop - side)
            for lane in range(side):
                copy_line(
                    square.lines + starts[lane], source + row * width + column_source[column + lane]
                )
            for piece in range(CACHE_LINE // SHUFFLE_BYTES):
                for part in range(CACHE_LINE // VECTOR_BYTES):
                    transpose(
                        dest + column * width + part * VECTOR_BYTES, row_dest + row + piece * high,
                        square.lines + piece * SHUFFLE_BYTES,
                        starts + part * (VECTOR_BYTES // width), width, VECTOR_BYTES,
                    )
            row += side
        column += side


cdef inline bint collides(const Tile* tile) noexcept nogil:
    """Return whether both the rows and the columns map to only a few sets of L1."""
    return not (tile.row_dest[1] | tile.column_source[1]) % COLLIDING_STRIDE


cdef inline void move_transposed(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int width,
) noexcept nogil:
    cdef Py_ssize_t first = 0, run = min(rows, tile.row_run)
    if min(columns, run) * width < SHUFFLE_BYTES:  # a thin tile at the edge
        move_listed(dest, source, tile, columns, rows, width, True)
        return
    while first < rows:
        if width <= 4 and min(columns, run) * width >= CACHE_LINE and collides(tile):
            transpose_lines(dest, source, tile, columns, first, first + run, width)
        # Narrower items would read from more lines at once than a set of the cache holds.
        elif VECTOR_BYTES >= 64 and columns * width >= 64 and width >= 8:
            transpose_run(dest, source, tile, columns, first, first + run, width, 64)
        elif VECTOR_BYTES >= 32 and columns * width >= 32:
            transpose_run(dest, source, tile, columns, first, first + run, width, 32)
        else:
            transpose_run(dest, source, tile, columns, first, first + run, width, 16)
        first += run


cdef inline void stream_columns(
    Target dest, const char* source, const Py_ssize_t* row_dest, const Py_ssize_t* column_source,
    Py_ssize_t rows, Fetch* fetch, int width,
) noexcept nogil:
    """Transpose one cache line of each row, and stream it straight from registers to memory."""
    cdef Py_ssize_t high = SHUFFLE_BYTES // width, wide = VECTOR_BYTES // width, row = 0
    cdef Py_ssize_t starts[CACHE_LINE]
    cdef Py_ssize_t places[SHUFFLE_BYTES]
    cdef char lines[SHUFFLE_BYTES * CACHE_LINE]
    for lane in range(CACHE_LINE // width):
        starts[lane] = column_source[lane]
    for lane in range(high):
        places[lane] = lane * CACHE_LINE
    while row < rows:
        row = min(row, rows - high)
        for part in range(CACHE_LINE // VECTOR_BYTES):
            transpose(
                lines + part * VECTOR_BYTES, places, source + row * width, starts + part * wide,
                width, VECTOR_BYTES,
            )
        for lane in range(high):
            fetch_line(fetch)
            stream_line(dest + row_dest[row + lane], lines + lane * CACHE_LINE)
        row += high


cdef inline void copy_columns(
    Target dest, const char* source, const Tile* tile, Py_ssize_t first_column,
    Py_ssize_t stop_column, Py_ssize_t first_row, Py_ssize_t stop_row, int width,
) noexcept nogil:
    for row in range(first_row, stop_row if first_column < stop_column else 0):
        prefetch(dest + tile.row_dest[min(row + ROWS_AHEAD, stop_row - 1)] + first_column * width)
        for column in range(first_column, stop_column):
            memcpy(
                dest + tile.row_dest[row] + column * width,
                source + row * width + tile.column_source[column], width,
            )


cdef inline void stream_transposed(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows,
    int width,
) noexcept nogil:
    """Transpose one run of rows with streaming stores.

    The rows must be whole cache lines apart, and either all or none of them lie end to end.
    """
    if rows * width <= SHUFFLE_BYTES or <size_t>dest % width:
        move_transposed(dest, source, tile, columns, rows, width)
        return
    cdef Py_ssize_t per_line = CACHE_LINE // width
    cdef Py_ssize_t head = min(columns, (-<Py_ssize_t>dest & (CACHE_LINE - 1)) // width)
    cdef Py_ssize_t tail = (columns - head) % per_line, body_end = columns - tail, column
    # Where rows lie end to end, one line holds a row's tail and the next row's head.
    cdef bint straddles = head and tile.row_dest[1] == columns * width
    cdef Py_ssize_t straddling[CACHE_LINE]
    cdef Fetch fetch = tile.fetch
    for column in range(per_line if straddles else 0):
        straddling[column] = (
            tile.column_source[body_end + column] if column < tail
            else tile.column_source[column - tail] + width  # the next row
        )
    cdef Py_ssize_t stop = body_end + per_line if straddles else body_end
    column = head
    while column < stop:
        stream_columns(
            dest + column * width, source, tile.row_dest,
            tile.column_source + column if column < body_end else &straddling[0],
            rows if column < body_end else rows - 1, &fetch, width,
        )
        column += per_line
    copy_columns(dest, source, tile, 0, head, 0, 1 if straddles else rows, width)
    copy_columns(dest, source, tile, body_end, columns, rows - 1 if straddles else 0, rows, width)
    while fetch.runs:
        fetch_line(&fetch)
