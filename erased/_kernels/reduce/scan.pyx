"""Scans. Each runs strictly in order, so vectors and threads work across independent scans."""

cimport cython
from libc.stdlib cimport llabs

from erased._kernels.move.packer cimport Packer, new_packer
from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.loop_types cimport CACHE_LINE, LANE_BYTES, Grid, ScanLoop
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport Cursor, Nest, ceil_div, new_nest
from erased._kernels.runtime.step cimport OK, Call, Step

cdef enum:  # the nest's operands
    DEST
    SOURCE
    ORDER  # moves along the scanned axis alone

cdef enum:
    BLOCK_BYTES = 16384  # a tile and its results fit in L1
    ROW_BYTES = 8192  # the largest row of a tile, and so the largest carry
    PACKED_ROW_BYTES = 128  # enough independent chains to hide an addition's latency
    LEAST_SHARED_BYTES = 1024  # rows are not cut into narrower strips than this to feed threads
    ENOUGH_UNITS = 8  # how many strips to aim for, so that threads can share them
    FEW_SCANS = 4  # how many scans the scalar loop interleaves
    CHAINED_BYTES = 4  # narrower items are better transposed, to fill vectors
    LONG_CHAIN = 8  # shorter scans are better transposed too
    SMALL_TILE_BYTES = 1024  # below this, packing many scans is quicker than reading tiles in place

cdef double BYTE_COST = 0.06, CHAIN_COST = 0.4  # nanoseconds, for a byte and for an element


@cython.final
cdef class ScanStep(Step):
    """Computes running results of `loop` along `axis`. Other arguments are as for `ReduceStep`."""

    cdef View dest, source
    cdef Nest nest  # the scanned axis comes first
    cdef Packer loader, storer  # None where the loop works in place
    cdef ScanLoop loop
    cdef str op
    cdef bint chained  # whether each scan, rather than each row, is contiguous in a block
    cdef Py_ssize_t itemsize, scan_tiles
    cdef unsigned long long ragged

    def __init__(
        self, str loop, Py_ssize_t itemsize, View dest, View source, int axis, loads, stores
    ):
        self.op, self.itemsize, self.dest, self.source = loop, itemsize, dest, source
        self.loop = <ScanLoop>find_loop(f"scan {loop}")
        order = [other == axis for other in range(len(dest.shape))]
        cdef Nest nest = new_nest(dest.shape, (dest.strides, source.strides, order))
        self.nest = nest
        nest.simplify(SOURCE, ORDER)
        cdef bint fastest = nest.stride(0, ORDER)
        for place in reversed(range(1, nest.rank)):
            if nest.stride(place, ORDER):
                nest.swap(place, place - 1)

        self.cost = itemsize * BYTE_COST
        self.chained = fastest and itemsize >= CHAINED_BYTES and nest.extent(0) >= LONG_CHAIN
        for axis in range(1, nest.rank):  # a few chains would write too little of each cache line
            if nest.stride(axis, DEST) == itemsize and nest.extent(axis) * itemsize > CACHE_LINE:
                self.chained = False
        if loads or stores or not self.tile_in_place():
            self.tile_for_packing(fastest, max(itemsize, source.itemsize))
            axes = list(range(nest.rank)) if self.chained else [*range(1, nest.rank), 0]
            self.loader = new_packer(nest, SOURCE, source.itemsize, axes, False, loads)
            self.storer = new_packer(nest, DEST, dest.itemsize, axes, True, stores)
            self.cost += self.loader.cost + self.storer.cost
        if self.chained or nest.tile_size() // nest.tile(0) * itemsize < LANE_BYTES:
            self.cost += CHAIN_COST
        self.cost *= nest.size
        self.ragged = nest.ragged_axes()
        self.scan_tiles = ceil_div(nest.extent(0), nest.tile(0))
        self.units = nest.tile_count() // self.scan_tiles

    cdef bint tile_in_place(self) noexcept:
        cdef Nest nest = self.nest
        cdef Py_ssize_t row_bytes = self.itemsize, scans
        if nest.rank > 1 and nest.stride(1, DEST) == nest.stride(1, SOURCE) == self.itemsize:
            row_bytes = max(
                <int>LEAST_SHARED_BYTES, nest.size // nest.extent(0) * row_bytes // ENOUGH_UNITS
            )
            row_bytes = min(row_bytes, <int>ROW_BYTES)
            row_bytes = nest.grow(1, row_bytes // self.itemsize, CACHE_LINE) * self.itemsize
        elif nest.size // nest.extent(0) <= FEW_SCANS or (
            self.chained and llabs(nest.stride(0, DEST)) < llabs(nest.stride(1, DEST))
        ):
            if nest.rank > 1:
                scans = ROW_BYTES // self.itemsize // nest.extent(0) // FEW_SCANS * FEW_SCANS
                row_bytes *= nest.grow(1, max(<int>FEW_SCANS, scans), FEW_SCANS)
        else:
            return False
        nest.grow(0, BLOCK_BYTES // row_bytes)
        return nest.tile_size() * self.itemsize >= SMALL_TILE_BYTES or nest.tile_size() == nest.size

    cdef void tile_for_packing(self, bint fastest, Py_ssize_t widest) noexcept:
        cdef Nest nest = self.nest
        cdef Py_ssize_t capacity = BLOCK_BYTES // widest, scans = nest.size // nest.extent(0)
        cdef Py_ssize_t row_bytes = PACKED_ROW_BYTES if fastest else LEAST_SHARED_BYTES
        if self.chained:
            row_bytes = FEW_SCANS * widest
        nest.reset_tile()
        cdef Py_ssize_t limit = capacity // nest.grow(
            0, capacity // min(scans, row_bytes // widest), 16
        )
        for axis in range(1, nest.rank):
            if nest.grow(axis, limit, 16) < nest.extent(axis):
                break
            limit //= nest.extent(axis)

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef char* carry = workspace + 2 * BLOCK_BYTES
        cdef char* block = workspace + 3 * BLOCK_BYTES
        cdef Py_ssize_t rows, columns, _tile
        cdef Cursor cursor
        cdef int variant
        cdef Grid dest, source, packed
        cdef int second = self.nest.rank > 1
        self.nest.seek(&cursor, first * self.scan_tiles)
        for _tile in range((stop - first) * self.scan_tiles):
            rows, columns = self.nest.length(&cursor, 0), 1
            for axis in range(1, self.nest.rank):
                columns *= self.nest.length(&cursor, axis)
            dest = Grid(
                locate(self.dest, call.buffers) + self.nest.offset(&cursor, DEST),
                self.nest.stride(0, DEST), self.nest.stride(second, DEST),
            )
            source = Grid(
                locate(self.source, call.buffers) + self.nest.offset(&cursor, SOURCE),
                self.nest.stride(0, SOURCE), self.nest.stride(second, SOURCE),
            )
            if self.loader is None:
                self.loop(&dest, &source, rows, columns, carry, cursor.start[0] == 0)
            else:
                variant = self.nest.variant(&cursor, self.ragged)
                packed = Grid(block, columns * self.itemsize, self.itemsize)
                if self.chained:
                    packed = Grid(block, self.itemsize, rows * self.itemsize)
                source = Grid(
                    <char*>self.loader.load(
                        source.data, variant, rows * columns, workspace, BLOCK_BYTES
                    ),
                    packed.stride, packed.step,
                )
                if self.storer.is_block:
                    packed.data = dest.data
                self.loop(&packed, &source, rows, columns, carry, cursor.start[0] == 0)
                if not self.storer.is_block:
                    self.storer.store(
                        dest.data, block, variant, rows * columns, workspace, BLOCK_BYTES
                    )
            self.nest.advance(&cursor)
        return OK

    def describe(self):
        reading = "in place" if self.loader is None else self.loader.describe()
        return f"scan [{self.op}]: {self.nest.describe()} (the last scanned), read {reading}"
