"""Sorts many short rows. A tile is moved into blocks, in which a vector has one item of each of
several rows; a network sorts those; and they are moved to the result."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport log2
from libc.string cimport memset

from erased._kernels.move.move_planner cimport plan_move
from erased._kernels.move.tiled_copy cimport Move
from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.nest cimport MAX_RAGGED, Cursor, Nest, ceil_div, new_nest, round_up
from erased._kernels.runtime.sort_types cimport NETWORK_ROWS, Network, Restore
from erased._kernels.runtime.step cimport OK, Call, Step
from erased._kernels.runtime.view cimport View

from erased._kernels.runtime.machine import loop_module

cdef enum:
    DEST, SOURCE
    TILE_BYTES = 24 << 10
    RUN_BYTES = 128, MAX_TILE_BYTES = 640 << 10  # where the rows lie side by side

cdef double LEVEL_COST = 0.006, MOVE_COST = 0.12  # nanoseconds for each byte
cdef Py_ssize_t LANE_BYTES = loop_module("sort").LANE_BYTES


@cython.final
cdef class BlockMoves:
    """Moves one shape of tile: its whole blocks, and then one that has idle lanes."""

    cdef tuple owners
    cdef PyObject* moves[2][2]  # for each operand; NULL if there is nothing to move
    cdef Py_ssize_t whole, blocks, rows


@cython.final
cdef class NetworkStep(Step):
    """Sorts `source` into `dest`, along their last axis."""

    cdef Nest nest  # over the rows
    cdef View dest, source
    cdef list owners
    cdef PyObject* variants[1 << MAX_RAGGED]
    cdef Network network
    cdef Restore restore
    cdef Py_ssize_t length, lanes, block_bytes
    cdef Py_ssize_t steps[2]  # along a row
    cdef str name

    def __init__(self, View dest, View source, str kind):
        self.dest, self.source, self.name = dest, source, f"network {kind}"
        self.network = <Network>find_loop(self.name)
        self.restore = <Restore>optional_loop(f"restore {kind}") if kind[0] == "f" else NULL
        self.lanes = LANE_BYTES // dest.itemsize
        *shape, self.length = dest.shape
        *dest_strides, self.steps[<int>DEST] = dest.strides
        *strides, self.steps[<int>SOURCE] = source.strides
        cdef Nest nest = new_nest(shape, [dest_strides, strides])
        self.nest, self.block_bytes = nest, round_up(self.length, NETWORK_ROWS) * LANE_BYTES
        nest.simplify(SOURCE)
        # The lanes take the nearest axis that fills them, or else the longest.
        cdef int axis, best = 0
        for axis in range(nest.rank):
            if nest.extent(best) < min(nest.extent(axis), 2 * self.lanes):
                best = axis
        if best:
            nest.swap(0, best)
        cdef Py_ssize_t blocks = max(1, TILE_BYTES // self.block_bytes)
        if dest.itemsize in (nest.stride(0, DEST), nest.stride(0, SOURCE)):
            blocks = max(blocks, min(RUN_BYTES // LANE_BYTES, MAX_TILE_BYTES // self.block_bytes))
        nest.grow(0, blocks * self.lanes, self.lanes)
        self.owners = [self.moves_for(lengths[0]) for lengths in nest.tile_shapes()]
        for variant, moves in enumerate(self.owners):
            self.variants[<int>variant] = <PyObject*>moves
        self.units = nest.tile_count()
        self.cost = <double>self.units * ceil_div(nest.tile(0), self.lanes) * self.block_bytes * (
            MOVE_COST + LEVEL_COST * log2(self.length) ** 2 / 2
        )

    cdef BlockMoves moves_for(self, Py_ssize_t rows):
        cdef BlockMoves found = BlockMoves.__new__(BlockMoves)
        cdef Py_ssize_t size = self.dest.itemsize, lanes = self.lanes
        found.rows, found.whole, found.blocks = rows, rows // lanes, ceil_div(rows, lanes)
        found.owners, packed = (), (self.block_bytes, LANE_BYTES, size)
        shapes = (found.whole, self.length, lanes), (1, self.length, rows % lanes)
        for operand in range(2):
            apart = self.nest.stride(0, operand)
            strides = (apart * lanes, self.steps[operand], apart)
            sides = (packed, strides) if operand == SOURCE else (strides, packed)
            for part, shape in enumerate(shapes):
                if 0 not in shape:
                    move = plan_move(shape, sides[0], sides[1], size, False)
                    found.owners += (move,)
                    found.moves[operand][<int>part] = <PyObject*>move
        return found

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor
        cdef char* dest
        cdef char* source
        cdef unsigned long long ragged = self.nest.extent(0) % self.nest.tile(0) != 0
        cdef Py_ssize_t _unit
        self.nest.seek(&cursor, first)
        for _unit in range(first, stop):
            dest = <char*><size_t>call.buffers[self.dest.buffer] + self.dest.c_offset
            source = <char*><size_t>call.buffers[self.source.buffer] + self.source.c_offset
            self.sort_tile(
                <BlockMoves>self.variants[self.nest.variant(&cursor, ragged)],
                dest + self.nest.offset(&cursor, DEST), source + self.nest.offset(&cursor, SOURCE),
                workspace,
            )
            self.nest.advance(&cursor)
        return OK

    cdef void sort_tile(
        self, BlockMoves tile, char* dest, const char* source, char* blocks
    ) noexcept nogil:
        cdef Py_ssize_t dest_step = self.nest.stride(0, DEST), step = self.nest.stride(0, SOURCE)
        cdef Py_ssize_t row, rest = tile.whole * self.block_bytes, done = tile.whole * self.lanes
        cdef int part
        memset(blocks + rest, 0, tile.blocks * self.block_bytes - rest)
        for part in range(2):
            if tile.moves[<int>SOURCE][part] != NULL:
                (<Move>tile.moves[<int>SOURCE][part]).run_all(
                    blocks + part * rest, source + part * done * step
                )
        cdef bint is_special = self.network(blocks, self.length, tile.blocks)
        for part in range(2):
            if tile.moves[<int>DEST][part] != NULL:
                (<Move>tile.moves[<int>DEST][part]).run_all(
                    dest + part * done * dest_step, blocks + part * rest
                )
        for row in range(tile.rows * is_special):
            self.restore(
                dest + row * dest_step, self.steps[<int>DEST], source + row * step,
                self.steps[<int>SOURCE], self.length,
            )

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return ceil_div(self.nest.tile(0), self.lanes) * self.block_bytes

    def describe(self):
        return f"sort [{self.name}] of rows of {self.length}: {self.nest.describe()}"
