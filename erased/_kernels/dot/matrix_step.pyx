"""The matrix kernel: large products, convolutions, and matrices times vectors.

A unit of work is one tile of the result, summed over K in order. Each sum is a chain of
multiply-adds for each tile of K, so neither the threads nor the tiles of M and N change its bits.
The formula that follows the product, if any, then runs on the tile while that is in cache.
"""

cimport cython

from erased._kernels.runtime.nest cimport Cursor
from erased._kernels.runtime.step cimport OK, Call, run_steps
from erased._kernels.runtime.view cimport ARENA, CONSTANTS, FIRST_OPERAND, MAX_BUFFERS

cdef enum:
    A, B, C


@cython.final
cdef class TileSteps:
    """What is done for one shape of tile."""


cdef inline char* tile_of(MatrixStep step, Call* call, Cursor* cursor, int operand) noexcept nogil:
    return <char*>(
        <size_t>call.buffers[step.places[operand, 0]] + step.places[operand, 1]
        + step.nest.offset(cursor, operand)
    )


@cython.final
cdef class MatrixStep(Step):
    """Multiplies two operands. `matrix_step` makes one."""

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef char* buffers[MAX_BUFFERS]
        cdef char** tiles = &buffers[<int>FIRST_OPERAND]
        cdef char* blocks[3]
        cdef char* held[2]  # the tiles that are packed now, so that none is twice in a row
        cdef void* held_steps = NULL
        cdef void* steps = NULL
        cdef MatrixTile tile
        cdef Cursor cursor
        cdef Call inner = call[0]
        cdef Py_ssize_t _unit, k_tile
        cdef int operand
        held[0] = held[1] = NULL
        buffers[<int>CONSTANTS], buffers[<int>ARENA] = NULL, workspace
        inner.buffers, inner.workspace, inner.threads = buffers, workspace, 1
        inner.lookahead, inner.next_watch = NULL, 0
        self.nest.seek(&cursor, first * self.k_tiles)
        for _unit in range(first, stop):
            for operand in range(<int>C, self.nest.operands):
                tiles[operand] = tile_of(self, call, &cursor, operand)
            for k_tile in range(self.k_tiles):
                steps = self.variants[self.nest.variant(&cursor, self.ragged)]
                tiles[<int>A] = tile_of(self, call, &cursor, A)
                tiles[<int>B] = tile_of(self, call, &cursor, B)
                if self.areas[<int>A] != IN_PLACE and (steps != held_steps or tiles[0] != held[0]):
                    run_steps((<TileSteps>steps).packs_a, &inner)
                if self.areas[<int>B] != IN_PLACE and (steps != held_steps or tiles[1] != held[1]):
                    run_steps((<TileSteps>steps).packs_b, &inner)
                held[0], held[1], held_steps = tiles[0], tiles[1], steps
                for operand in range(3):
                    blocks[operand] = (
                        tiles[operand] if self.areas[operand] == IN_PLACE
                        else workspace + self.areas[operand]
                    )
                self.nest.advance(&cursor)
                tile = (<TileSteps>steps).tile
                if self.fetches_next:
                    tile.a_ahead = tile_of(self, call, &cursor, A) - tiles[<int>A]
                self.loop(blocks[<int>C], blocks[<int>A], blocks[<int>B], &tile, k_tile > 0)
            run_steps((<TileSteps>steps).finish, &inner)
        return OK

    def summation_order(self):
        return self.order

    def describe(self):
        cdef TileSteps steps = self.tile_steps[0]
        parts = [f"dot [{self.name}]: {self.nest.describe()}"]
        parts += ["a packed once"] * (self.views[A].buffer == CONSTANTS and not steps.packs_a)
        parts += ["a packed"] * bool(steps.packs_a) + ["b packed"] * bool(steps.packs_b)
        return ", ".join(parts) + "".join([f"\n     then {x.describe()}" for x in steps.finish])
