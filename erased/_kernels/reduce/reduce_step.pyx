"""The reduce kernel.

Each tile is folded to one result for each kept element, and tiles' results are combined pairwise,
so that error grows with log n along every axis. Tiles, lanes and groups depend on the layout alone,
never on the threads, the SIMD level or the machine, and so neither do a result's bits.
"""

import math

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from erased._kernels.elementwise.elementwise_step cimport ElementwiseStep
from erased._kernels.elementwise.feed cimport new_feed
from erased._kernels.move.packer cimport new_packer
from erased._kernels.reduce.fold cimport ROWS_PER_PASS, WIDE_ROW_BYTES, is_narrow, new_folder
from erased._kernels.reduce.fused_fold cimport new_fused_fold
from erased._kernels.runtime.view cimport locate
from erased._kernels.runtime.loop_types cimport CACHE_LINE, AcrossLoop
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport NO_AXIS, ceil_div, new_nest, round_up
from erased._kernels.runtime.pool cimport KERNEL_BYTES
from erased._kernels.reduce.reduce_tiles cimport INPUT, OUTPUT, POSITION, ReduceTiling
from erased._kernels.runtime.step cimport OK

cdef enum:
    ENOUGH_UNITS = 64  # for threads to share; with fewer results, the reduced axes are split too
    GROUP_BYTES = 1 << 16  # of input, for each partial result that is kept
    PARTIALS_RATIO = 64  # and at least this many times the partial result's size

cdef double BYTE_COST = 0.02, RESULT_COST = 1  # nanoseconds


cdef class ReduceStep(Step):
    """Reduces `source`, which is not empty, along the axes where `dest` has extent 1.

    `loops` and `later` are "<op> <dtype>" for the first pass and the others; they work on items of
    `itemsize`, which the loops that are named in `loads` and `stores` convert from and to.
    `settles` is True for `any` and False for `all`. A float32 sum `in_order` whose reduced axes are
    the slow ones adds its rows in sequence, and so has NumPy's bits.
    """

    def __init__(
        self, str loops, str later, Py_ssize_t itemsize, View dest, View source, loads, stores,
        positions=None, settles=None, bint in_order=False,
    ):
        self.op, self.itemsize, self.dest, self.source = loops, itemsize, dest, source
        self.settles = NEVER if settles is None else settles
        self.ordered = positions is not None
        strides = [source.strides, dest.broadcast(source.shape).strides]
        cdef Nest nest = new_nest(source.shape, strides + [positions] * self.ordered)
        self.nest = nest
        nest.simplify(INPUT, POSITION if self.ordered else -1)
        cdef ReduceTiling tiling = ReduceTiling.__new__(ReduceTiling)
        tiling.nest, tiling.ordered, tiling.settles = nest, self.ordered, settles is not None
        tiling.itemsize = itemsize
        tiling.source_itemsize, tiling.dest_itemsize = source.itemsize, dest.itemsize
        tiling.choose(bool(loads))
        self.reduced_rank, self.row_axis = tiling.reduced_rank, tiling.row_axis
        self.tile_results, self.ragged = tiling.part(False), nest.ragged_axes()
        self.folder = new_folder(loops, later, itemsize, settles is not None)
        self.folder.along, self.folder.in_quarters = tiling.along, tiling.in_quarters
        if in_order and not tiling.along:
            self.folder.in_order = <AcrossLoop>find_loop(f"across in order {loops}")

        reduced, kept = list(range(self.reduced_rank)), list(range(self.reduced_rank, nest.rank))
        self.storer = new_packer(nest, OUTPUT, dest.itemsize, kept, True, stores)
        self.cost = nest.size * (itemsize * BYTE_COST) + dest.size * self.storer.cost
        if not tiling.in_place:
            axes = reduced + kept if tiling.along else kept + reduced
            self.loading = axes, loads
            self.loader = new_packer(nest, INPUT, source.itemsize, axes, False, loads)
            self.cost += nest.size * self.loader.cost
        if tiling.along and not is_narrow(tiling.part(True), itemsize):
            self.cost += dest.size * RESULT_COST
        self.choose_groups()

    cdef void choose_groups(self) noexcept:
        cdef Nest nest = self.nest
        self.reduced_tiles = 1
        for axis in range(self.reduced_rank):
            self.reduced_tiles *= ceil_div(nest.extent(axis), nest.tile(axis))
        self.kept_tiles = nest.tile_count() // self.reduced_tiles
        self.partial_bytes = self.tile_results * self.itemsize
        if self.ordered:
            self.partial_bytes = round_up(self.partial_bytes, 8) + 8 * self.tile_results
        cdef Py_ssize_t least_bytes = max(<int>GROUP_BYTES, PARTIALS_RATIO * self.partial_bytes)
        self.regroup(max(
            ceil_div(self.reduced_tiles, ceil_div(ENOUGH_UNITS, self.kept_tiles)),
            min(self.reduced_tiles, ceil_div(least_bytes, nest.tile_size() * self.itemsize)),
        ))

    cpdef void regroup(self, Py_ssize_t group_tiles) noexcept:
        """Make each unit of work combine `group_tiles` tiles into one partial result."""
        if self.folder.in_order != NULL:
            group_tiles = self.reduced_tiles
        self.group_tiles, self.groups = group_tiles, ceil_div(self.reduced_tiles, group_tiles)
        self.units = self.groups * self.kept_tiles
        self.scratch_bytes = self.units * self.partial_bytes if self.groups > 1 else 0

    def summation_order(self):
        cdef Py_ssize_t reduced, kept, row_bytes
        cdef bint is_dense
        cdef set folds = set()
        for lengths in self.nest.tile_shapes():
            reduced = math.prod(lengths[:self.reduced_rank])
            kept = math.prod(lengths[self.reduced_rank:])
            row_bytes = (reduced if self.folder.along else kept) * self.itemsize
            is_dense = self.loader is not None or self.row_axis == NO_AXIS or (
                self.nest.stride(self.row_axis, INPUT) == row_bytes
            )
            folds.add((reduced, is_dense and (
                is_narrow(reduced, self.itemsize) if self.folder.along
                else row_bytes < WIDE_ROW_BYTES and reduced > ROWS_PER_PASS
            )))
        axes = [(self.nest.extent(x), self.nest.tile(x)) for x in range(self.reduced_rank)]
        if len(dict(folds)) < len(folds):  # the order depends on which tile a result is in
            return None
        return self.folder.along, self.folder.in_quarters, self.group_tiles, axes, folds

    def feed_from(self, ElementwiseStep producer, terms):
        """Have `producer` compute each tile of the dense input. Return whether that can be done.
        If there are `terms` for its formula, the tiles that suit are folded from registers."""
        cdef Feed feed = new_feed(producer, self.nest, INPUT)
        pitch = round_up(self.partial_bytes, CACHE_LINE)
        self.feed_area = RESULT_AREA + (3 + (<object>self.reduced_tiles).bit_length()) * pitch
        if feed is None or self.feed_area + feed.workspace_bytes > KERNEL_BYTES:
            return False
        for axis in range(self.nest.rank):
            self.nest.set_stride(axis, INPUT, feed.strides[axis])
        if self.loader is not None:
            axes, loads = self.loading
            self.loader = new_packer(self.nest, INPUT, self.source.itemsize, axes, False, loads)
        self.feed, self.cost = feed, self.cost + producer.cost
        self.fused = terms and new_fused_fold(feed, self.folder, self.reduced_rank, terms)
        return True

    cdef int run(self, Call* call) noexcept nogil:
        cdef Cursor cursor
        cdef Py_ssize_t tile
        cdef char* result
        cdef int status = Step.run(self, call)
        if status:
            return status
        for tile in range(self.kept_tiles if self.groups > 1 else 0):
            self.nest.seek(&cursor, tile * self.reduced_tiles)
            result = self.combine(
                call.scratch + tile * self.groups * self.partial_bytes, self.kept_length(&cursor),
                call.workspace,
            )
            self.store(call, &cursor, result, call.workspace)
        return OK

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor, start
        cdef Py_ssize_t unit, kept_tile, skipped
        cdef char* result
        for unit in range(first, stop):
            if self.groups == 1:
                if unit == first or self.reduced_tiles > 1:
                    self.nest.seek(&cursor, unit * self.reduced_tiles)
                if self.reduced_tiles == 1 and self.storer.is_block and not self.ordered:
                    result = locate(self.dest, call.buffers) + self.nest.offset(&cursor, OUTPUT)
                    self.fold_tile(call, &cursor, result, False, workspace)
                    continue
                memcpy(&start, &cursor, self.nest.rank * sizeof(Py_ssize_t))
                result = self.accumulate(call, &cursor, self.reduced_tiles, workspace)
                self.store(call, &start, result, workspace)
                continue
            # Neighbouring units share rows of the input, so that a thread's share is one piece.
            kept_tile, skipped = unit % self.kept_tiles, unit // self.kept_tiles * self.group_tiles
            self.nest.seek(&cursor, kept_tile * self.reduced_tiles + skipped)
            result = self.accumulate(
                call, &cursor, min(self.group_tiles, self.reduced_tiles - skipped), workspace
            )
            memcpy(
                call.scratch
                + (kept_tile * self.groups + unit // self.kept_tiles) * self.partial_bytes,
                result, self.partial_bytes,
            )
        return OK

    cdef Py_ssize_t kept_length(self, Cursor* cursor) noexcept nogil:
        cdef Py_ssize_t kept = 1
        cdef int axis
        for axis in range(self.reduced_rank, self.nest.rank):
            kept *= self.nest.length(cursor, axis)
        return kept

    cdef Block load(self, Call* call, Cursor* cursor, char* workspace) noexcept nogil:
        cdef Block block
        cdef int axis
        if self.feed is None:
            block.data = locate(self.source, call.buffers) + self.nest.offset(cursor, INPUT)
        else:
            block.data = workspace + self.feed_area
            self.feed.fill(call, cursor, workspace + self.feed_area)
        block.kept, block.reduced = self.kept_length(cursor), 1
        for axis in range(self.reduced_rank):
            block.reduced *= self.nest.length(cursor, axis)
        block.stride = (block.reduced if self.folder.along else block.kept) * self.itemsize
        if self.loader is not None:
            block.data = self.loader.load(
                block.data, self.nest.variant(cursor, self.ragged), block.kept * block.reduced,
                workspace + LOAD_AREA, BLOCK_BYTES,
            )
        elif self.row_axis != NO_AXIS:
            block.stride = self.nest.stride(self.row_axis, INPUT)
        return block

    cdef void fold_tile(
        self, Call* call, Cursor* cursor, char* out, bint continues, char* workspace
    ) noexcept nogil:
        """Fold a tile into `out`, or add its rows to that in order if it `continues`. Then move
        the cursor on."""
        cdef Block block
        if self.fused is None or not self.fused.fold(
            call, cursor, out, continues, workspace + LOAD_AREA, workspace + FOLD_AREA
        ):
            block = self.load(call, cursor, workspace)
            if continues:
                self.folder.in_order(out, block.data, block.reduced, block.stride, block.kept, True)
            else:
                self.folder.fold(out, block, workspace + FOLD_AREA)
        self.nest.advance(cursor)

    cdef bint is_settled(self, const char* results, Py_ssize_t kept) noexcept nogil:
        cdef uint64_t result = 0
        for index in range(kept):
            memcpy(&result, results + index * self.itemsize, self.itemsize)
            if (result != 0) != self.settles:
                return False
        return True

    cdef char* accumulate(
        self, Call* call, Cursor* cursor, Py_ssize_t tiles, char* workspace
    ) noexcept nogil:
        """Add tiles pairwise. A stack holds one result for each set bit in the count of tiles."""
        cdef Py_ssize_t pitch = round_up(self.partial_bytes, CACHE_LINE), done, carries
        cdef char* bottom = workspace + RESULT_AREA
        cdef char* top = bottom - pitch
        cdef Py_ssize_t kept = self.kept_length(cursor)
        for done in range(1, tiles + 1):
            if done > 1 and self.folder.in_order != NULL:
                self.fold_tile(call, cursor, top, True, workspace)
                continue
            top += pitch
            self.fold_tile(call, cursor, top, False, workspace)
            if self.settles != NEVER and self.folder.along and self.is_settled(top, kept):
                return top
            carries = done if done < tiles else 0
            while carries % 2 == 0 and top != bottom:
                self.folder.merge(top - pitch, top, kept)
                top -= pitch
                carries //= 2
        return bottom

    cdef char* combine(self, char* partials, Py_ssize_t kept, char* workspace) noexcept nogil:
        cdef Py_ssize_t count = self.groups, half
        while count > 1:
            half = count // 2
            count -= half
            for index in range(half):
                self.folder.merge(
                    partials + index * self.partial_bytes,
                    partials + (count + index) * self.partial_bytes, kept,
                )
        return partials

    cdef void store(self, Call* call, Cursor* cursor, char* result, char* workspace) noexcept nogil:
        self.storer.store(
            locate(self.dest, call.buffers) + self.nest.offset(cursor, OUTPUT), result,
            self.nest.variant(cursor, self.ragged), self.kept_length(cursor),
            workspace + LOAD_AREA, BLOCK_BYTES,
        )

    def describe(self):
        reading = "in place" if self.loader is None else self.loader.describe()
        feeding = "fed by" if self.fused is None else "fed from registers by"
        return (
            f"reduce [{self.op}] {'along' if self.folder.along else 'across'} rows"
            f"{' in order' if self.folder.in_order != NULL else ''}: "
            f"{self.nest.describe()} (the last {self.reduced_rank} reduced), read {reading}, "
            f"{self.groups} partial result(s)"
        ) + ("" if self.feed is None else f"\n     {feeding} {self.feed.producer.describe()}")
