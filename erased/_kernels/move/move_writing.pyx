"""Decides how a move's tiles are written: directly, streamed, or staged in the workspace."""

from libc.stdlib cimport llabs

from erased._kernels.move.tiled_copy cimport (
    DEST, LISTED, RUNS, SHUFFLED, SOURCE, STEPPED, TRANSPOSED, ZIPPED, Side, is_open, list_offsets
)
from erased._kernels.runtime.loop_types cimport CACHE_LINE, MoveLoop
from erased._kernels.runtime.machine cimport find_loop, tuning
from erased._kernels.runtime.nest cimport Nest, after_swap

cdef enum:
    # Rows that collide can use only one part in this many of the last-level cache.
    COLLIDING_SHARE = 4
    CACHE_WAYS = 8  # this many rows fit in one cache set without evicting each other
    # A shorter row is mostly partial cache lines, which cannot be streamed.
    STREAMED_ROW_BYTES = 256
    STAGE_BYTES = 1 << 18  # the largest tile that can be staged in the workspace

# How a tile's rows lie in the destination.
cdef struct Rows:
    Py_ssize_t length  # in bytes
    bint dense  # each row is contiguous
    bint lined_up  # the rows are whole cache lines apart
    bint end_to_end  # each row starts where the previous one ends
    bint collide  # the rows map to only a few cache sets


cdef int plan_writing(Move move, bint staged, bint far, double traffic) except -1:
    cdef Py_ssize_t rows = move.rows.size, columns = 1
    move.row_tables = bytearray(3 * rows * sizeof(Py_ssize_t))
    cdef Py_ssize_t* table = <Py_ssize_t*><char*>move.row_tables
    list_offsets(move.nest, &move.rows, DEST, table, rows)
    list_offsets(move.nest, &move.rows, SOURCE, table + rows, rows)
    move.tile.row_dest, move.tile.row_source = table, table + rows
    move.staged_rows = table + 2 * rows
    cdef bint streams = staged and choose_writes(move, far, traffic)

    if move.kind == SHUFFLED:
        columns = move.tile.shuffle.period
    elif move.kind == ZIPPED:
        columns = move.nest.extent(0)
    elif move.kind in (LISTED, TRANSPOSED):
        columns = move.columns.size + CACHE_LINE * move.aligns  # a shifted tile is longer
    move.column_tables = bytearray(2 * columns * sizeof(Py_ssize_t))
    table = <Py_ssize_t*><char*>move.column_tables
    list_offsets(move.nest, &move.columns, DEST, table, columns)
    list_offsets(move.nest, &move.columns, SOURCE, table + columns, columns)
    move.tile.column_dest, move.tile.column_source = table, table + columns
    if streams:
        move.fetch_table = move.nest.footprint(&move.tile.fetch, SOURCE, move.tile.width)
        visit_in_source_order(move)
    return 0


cdef Rows describe_rows(Move move) noexcept:
    cdef Py_ssize_t row, step = move.tile.width
    cdef Py_ssize_t gap = move.tile.row_dest[1] if move.rows.size > 1 else 0
    cdef Rows rows = Rows(move.columns.size * move.tile.width, True, True, True, False)
    for axis in move.columns.axes[:move.columns.count]:
        rows.dense &= move.nest.stride(axis, DEST) == step
        step *= move.nest.tile(axis)
    for row in range(move.rows.size):
        rows.lined_up &= move.tile.row_dest[row] % CACHE_LINE == 0
        rows.end_to_end &= move.tile.row_dest[row] == row * rows.length
    rows.collide = (
        move.kind == TRANSPOSED and move.rows.size > CACHE_WAYS and gap % CRITICAL_STRIDE == 0
    )
    return rows


cdef bint should_stream(Move move, Rows rows, bint far, double traffic) noexcept:
    """Return whether streaming stores pay. `far` says that the job is beyond the caches."""
    if rows.length < STREAMED_ROW_BYTES and not (move.rows.size > 1 and rows.end_to_end):
        return False
    if move.tile.shuffle.source_step < 0 and move.kind in (SHUFFLED, STEPPED):
        # From one tile of a line to the next, our prefetches would run against the processor's.
        return far and is_open(move.nest, &move.columns)
    # Rows that collide defeat the caches and the prefetcher sooner.
    return far or (rows.collide and COLLIDING_SHARE * traffic > tuning.stream_bytes)


cdef bint choose_writes(Move move, bint far, double traffic) except -1:
    """Choose between direct, streamed and staged writes. Return whether they are streamed."""
    cdef Rows rows = describe_rows(move)
    cdef bint streams = rows.dense and should_stream(move, rows, far, traffic)
    cdef bint aligns = (
        streams and rows.lined_up and move.columns.count == 1
        and not is_open(move.nest, &move.columns) and rows.length % CACHE_LINE == 0
        and CACHE_LINE % move.tile.width == 0 and move.shuffle_tables is None
    )
    cdef bint from_registers = (
        move.kind == TRANSPOSED and not rows.collide and move.tile.row_run == move.rows.size
        and (aligns or (rows.lined_up and rows.end_to_end))
    )
    cdef Py_ssize_t row, pitch = rows.length
    if streams and (move.kind == RUNS or from_registers):
        move.kernel = f"streamed {move.kernel}"
    elif (streams or rows.collide) and rows.length * move.rows.size <= STAGE_BYTES:
        move.flush = <MoveLoop>find_loop("streamed runs" if streams else "runs")
        if aligns or rows.collide or not rows.end_to_end:
            pitch += CACHE_LINE  # leaves space to shift a row, and spreads rows over cache sets
        for row in range(move.rows.size):
            (<Py_ssize_t*>move.staged_rows)[row] = row * pitch
    else:
        return False
    move.aligns = aligns
    return streams


cdef void visit_in_source_order(Move move) noexcept:
    """Reorder the nest to read the source sequentially. Streaming stores suit any order."""
    cdef Nest nest = move.nest
    for axis in range(1, nest.rank):
        while axis and 0 < llabs(nest.stride(axis, SOURCE)) < llabs(nest.stride(axis - 1, SOURCE)):
            nest.swap(axis, axis - 1)
            follow_swap(&move.columns, axis)
            follow_swap(&move.rows, axis)
            axis -= 1


cdef inline void follow_swap(Side* side, int axis) noexcept:
    side.last = after_swap(side.last, axis)
    for place in range(side.count):
        side.axes[place] = after_swap(side.axes[place], axis)
