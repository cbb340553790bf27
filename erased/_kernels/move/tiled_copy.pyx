"""Runs a planned copy, tile by tile.

A tile has columns, which follow the destination's fastest axes, and rows, which follow the
source's. Either side may be several short axes, through a table of offsets.
"""

cimport cython

from erased._kernels.runtime.fetch cimport fetch_from
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport NO_AXIS, Cursor

cdef enum:
    STREAMS = 4

# An iterator over tiles that can alternate between several parts of its range. The processor
# prefetches each part separately, so four parts read memory up to 1.5 times as fast as one.
cdef struct Streams:
    Cursor cursors[STREAMS]
    int parts
    int turn
    Py_ssize_t rounds  # how many are left; after them, the last part continues alone


cdef inline Cursor* start_streams(
    Streams* streams, Nest nest, Py_ssize_t first, Py_ssize_t stop, bint interleaves
) noexcept nogil:
    cdef int part
    streams.parts = STREAMS if interleaves and stop - first >= STREAMS else 1
    streams.turn, streams.rounds = 0, (stop - first) // STREAMS
    for part in range(streams.parts):
        nest.seek(&streams.cursors[part], first + part * streams.rounds)
    return &streams.cursors[0]


cdef inline Cursor* next_tile(Streams* streams, Nest nest) noexcept nogil:
    """Advance to the next tile and return its cursor, which invalidates the previous one."""
    nest.advance(&streams.cursors[streams.turn])
    if streams.turn + 1 < streams.parts:
        streams.turn += 1
    elif streams.rounds > 1:
        streams.turn = 0
        streams.rounds -= 1
    return &streams.cursors[streams.turn]


cdef inline Py_ssize_t side_length(Nest nest, Cursor* cursor, Side* side) noexcept nogil:
    return 1 if side.last == NO_AXIS else side.inner * nest.length(cursor, side.last)


@cython.final
cdef class Move:
    """A planned copy, for any pair of addresses."""

    cdef void run_with(
        self, const Tile* tile, char* dest, const char* source, Py_ssize_t first, Py_ssize_t stop,
        char* workspace,
    ) noexcept nogil:
        cdef Cursor cursor
        cdef Py_ssize_t _tile
        if self.flush != NULL or self.tile.fetch.runs:
            self.stream(tile, dest, source, first, stop, workspace)
            return
        self.nest.seek(&cursor, first)
        for _tile in range(first, stop):
            self.loop(
                dest + self.nest.offset(&cursor, DEST), source + self.nest.offset(&cursor, SOURCE),
                tile, side_length(self.nest, &cursor, &self.columns),
                side_length(self.nest, &cursor, &self.rows),
            )
            self.nest.advance(&cursor)

    cdef void stream(
        self, const Tile* tile, char* dest, const char* source, Py_ssize_t first, Py_ssize_t stop,
        char* workspace,
    ) noexcept nogil:
        """Move tiles [first, stop), staging them in the workspace or streaming them."""
        cdef Streams streams
        cdef Cursor* cursor = start_streams(&streams, self.nest, first, stop, self.kind == RUNS)
        cdef Tile into_stage = tile[0], outgoing = tile[0]
        cdef Py_ssize_t columns, rows, start, shift = 0, _tile
        cdef char* to
        cdef const char* at
        if self.flush != NULL:
            into_stage.row_dest = outgoing.row_source = self.staged_rows
        for _tile in range(first, stop):
            columns = side_length(self.nest, cursor, &self.columns)
            rows = side_length(self.nest, cursor, &self.rows)
            to = dest + self.nest.offset(cursor, DEST)
            at = source + self.nest.offset(cursor, SOURCE)
            if self.aligns:  # each boundary between two tiles moves back to a cache line's start
                start = cursor.start[self.columns.last]
                shift = (<size_t>to & (CACHE_LINE - 1)) // self.tile.width
                if start + columns < self.nest.extent(self.columns.last):
                    columns -= shift
                if start:
                    to -= shift * self.tile.dest_step
                    at -= shift * self.tile.source_step
                    columns += shift
            cursor = next_tile(&streams, self.nest)
            outgoing.fetch = fetch_from(
                tile.fetch,
                source + self.nest.offset(cursor, SOURCE) - shift * self.tile.source_step,
            )
            if self.flush == NULL:
                self.loop(to, at, &outgoing, columns, rows)
            else:
                self.loop(workspace, at, &into_stage, columns, rows)
                self.flush(to, workspace, &outgoing, columns, rows)

    cdef str describe(self):
        staging = ""
        if self.flush != NULL:
            staging = ", staged" if self.flush == find_loop("runs") else ", staged and streamed"
        items = f"{self.tile.width}-byte items"
        return f"{self.nest.describe()}, {items}, kernel '{self.kernel}'{staging}"
