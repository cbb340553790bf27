"""Concatenates narrow arrays of the same layout, as a single move from several buffers.

A move has one source, so this one is planned as if the pieces were one array, whose first axis has
a fake stride that no real array has. Each call then patches the pieces' real distances into the
move's tables. This makes every zip and shuffle loop available; a separate move for each piece takes
1.4 to 10 times as long.
"""

cimport cython

import numpy as np

from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.loop_types cimport Tile
from erased._kernels.move.move_step cimport MoveStep
from erased._kernels.runtime.pool cimport KERNEL_BYTES
from erased._kernels.runtime.step cimport OK, Call
from erased._kernels.move.tiled_copy cimport LISTED, SOURCE

cdef enum:
    PIECE_BITS = 48  # the fake stride is 2 to this power
    MAX_PIECES = 64
    TABLES_AREA = KERNEL_BYTES >> 1


cdef inline Py_ssize_t real_offset(Py_ssize_t pretended, const size_t* starts) noexcept nogil:
    """Convert an offset that uses the fake stride to a real one from the first piece's start."""
    cdef Py_ssize_t piece = pretended + (1LL << PIECE_BITS - 1) >> PIECE_BITS
    return pretended - (piece << PIECE_BITS) + (starts[piece] - starts[0])


@cython.final
cdef class InterleaveStep(MoveStep):
    cdef list pieces
    cdef Py_ssize_t[:, ::1] places  # each piece's buffer and offset

    cdef const Py_ssize_t* patched(
        self, Py_ssize_t** spare, const Py_ssize_t* table, Py_ssize_t count, const size_t* starts
    ) noexcept nogil:
        for index in range(count):
            spare[0][index] = real_offset(table[index], starts)
        spare[0] += count
        return spare[0] - count

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef size_t starts[MAX_PIECES]
        cdef Py_ssize_t* spare = <Py_ssize_t*>(workspace + TABLES_AREA)
        cdef Tile tile = self.move.tile
        for piece in range(self.places.shape[0]):
            starts[piece] = <size_t>call.buffers[self.places[piece, 0]] + self.places[piece, 1]
        tile.column_source = self.patched(
            &spare, tile.column_source, tile.column_source - tile.column_dest, starts
        )
        tile.fetch.offsets = self.patched(&spare, tile.fetch.offsets, tile.fetch.runs, starts)
        if self.move.shuffle_tables is not None:
            tile.shuffle.offsets = self.patched(
                &spare, tile.shuffle.offsets, tile.shuffle.vectors * tile.shuffle.windows, starts
            )
        self.move.run_with(
            &tile, locate(self.dest, call.buffers), <char*>starts[0], first, stop, workspace
        )
        return OK


def interleave(View dest, list pieces, int axis):
    """Return one step that concatenates `pieces` along `axis`, or None if they do not suit it."""
    cdef View piece, first = pieces[0]
    for piece in pieces:
        if (piece.shape, piece.strides) != (first.shape, first.strides):
            return None
    is_small = first.span() >> PIECE_BITS - 3 == 0
    if not (1 < len(pieces) <= MAX_PIECES and is_small) or dest.strides[axis] < 0:
        return None
    shape = (len(pieces), *first.shape)
    cdef InterleaveStep step = InterleaveStep(
        dest.restrided(shape, (dest.strides[axis] * first.shape[axis], *dest.strides)),
        first.restrided(shape, (1LL << PIECE_BITS, *first.strides)),
    )
    # Only the column tables are patched, so the axis of pieces must lie wholly within a tile's
    # columns.
    if step.move.kind < LISTED or step.move.aligns:
        return None
    columns = [axis for axis in step.move.columns.axes[:step.move.columns.count]]
    for place in range(step.move.nest.rank):
        if step.move.nest.stride(place, SOURCE) >> PIECE_BITS > 0 and (
            place not in columns or step.move.nest.tile(place) < len(pieces)
        ):
            return None
    step.pieces = pieces
    step.places = np.array([(piece.buffer, piece.offset) for piece in pieces], np.intp)
    return step
