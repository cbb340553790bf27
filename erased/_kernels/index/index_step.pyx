"""The index kernel: gather and scatter.

The part of a window that is contiguous on both sides is an item. Every other axis, of the batch or
of the window, belongs to one nest, whose tiles are blocks of items.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset

from erased._kernels.move.packer cimport Packer
from erased._kernels.index.indices cimport BLOCK_BYTES, MAX_BLOCK, index_packer
from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.loop_types cimport Component, Items, ItemsLoop, OffsetsLoop
from erased._kernels.runtime.machine cimport find_loop, is_far, optional_loop, tuning
from erased._kernels.move.move_planner cimport width_class
from erased._kernels.runtime.nest cimport Cursor, Nest, ceil_div, new_nest
from erased._kernels.runtime.step cimport OK, Call, Step
from erased._kernels.runtime.tables cimport new_table

cdef enum:  # the nest's operands; the coordinates of windows that may be cut off follow
    OTHER  # a gather's result, or a scatter's updates
    INDICES
    OPERAND
    ORDER  # has a non-zero stride along the axes where two items may share an address

cdef enum:  # a thread's workspace
    LOAD_AREA = 0
    OFFSETS_AREA = 2 * BLOCK_BYTES
    PLACES_AREA = 3 * BLOCK_BYTES
    STARTS_AREA = 4 * BLOCK_BYTES

cdef enum:
    TILE_BYTES = 1 << 17  # bounds a block of wide items, so that threads have enough to share
    # Aim for this many blocks in a nest; rows that share indices reuse the first block's offsets.
    FEW_BLOCKS = 32
    LEAST_BLOCK = 256  # the fewest items that amortise a block's set-up
    PREFETCH_BYTES = 3072  # how many bytes of prefetches to keep in flight
    MAX_AHEAD = 32  # the most items to prefetch ahead: about the misses a core can have outstanding
    WIDE_ITEM = 32  # from this many bytes, updating an item costs more than filtering it by address
    LONG_WINDOW = 48  # a window of at least this many items is worth a block of its own

# Identifies the block whose offsets are in the workspace, so that the next can reuse them. When
# indexing an inner axis, every row has the same offsets.
cdef struct Resolved:
    Py_ssize_t indices
    Py_ssize_t count

cdef double ITEM_COST = 0.8, BYTE_COST = 0.05  # nanoseconds


cdef inline Py_ssize_t items_ahead(Py_ssize_t width) noexcept:
    return max(2, min(PREFETCH_BYTES // width, <int>MAX_AHEAD))


cdef class IndexStep(Step):
    """The base of gather and scatter steps.

    In `prepare`, each entry of `axes` is an extent followed by a stride for each of the nest's
    operands, outermost axis first. Each entry of `components` has the fields of a `Component`.
    `width` is an item's size in bytes.
    """

    cdef View operand, indices, other
    cdef Nest nest
    cdef Packer packer
    cdef ItemsLoop loop
    cdef OffsetsLoop add_offsets
    cdef Py_ssize_t[:, ::1] tables  # for each of the nest's operands, its offsets within a tile
    cdef Component* components
    cdef object component_memory
    cdef int component_count
    cdef Py_ssize_t width, low, span
    cdef unsigned long long ragged
    cdef bint direct  # whether the loop can use the indices as they are, without computing offsets
    cdef bint cuts  # whether a window can lie partly outside the operand
    cdef bint one_vector  # whether all of a block's items share their index vector
    cdef bint by_address  # whether a scatter's threads each take a range of the operand
    cdef str kernel
    cdef Items common  # what all blocks share

    cdef int prepare(
        self, View operand, View indices, View other, list axes, list components, Py_ssize_t width,
        bint clamps, bint in_order,
    ) except -1:
        self.operand, self.indices, self.other = operand, indices, other
        self.width = width
        columns = list(zip(*axes))
        cdef Nest nest = new_nest(columns[0], columns[1:])
        self.nest = nest
        if in_order:
            nest.merge()
        else:
            nest.simplify(OTHER)
        cdef Py_ssize_t block = max(1, min(TILE_BYTES // width, <int>MAX_BLOCK))
        block = min(block, max(<int>LEAST_BLOCK, nest.size // FEW_BLOCKS))
        self.cuts = nest.operands > ORDER + 1
        self.one_vector = nest.extent(0) >= LONG_WINDOW and not (
            self.cuts or nest.stride(0, INDICES)
        )
        self.packer = index_packer(nest, INDICES, indices, True) if self.one_vector else None
        if self.one_vector:
            nest.fill_tile(min(block, nest.extent(0)))
        elif not in_order and len(components) == 1 and self.has_short_windows():
            nest.grow(1, LEAST_BLOCK)  # a pass for each place in a window needs no offsets
        else:
            nest.fill_tile(block)
        if not self.one_vector:
            self.ragged = nest.ragged_axes()
            self.packer = index_packer(nest, INDICES, indices, True)
        self.loop = <ItemsLoop>find_loop(self.kernel)
        self.add_offsets = <OffsetsLoop>find_loop("offsets clamped" if clamps else "offsets marked")

        self.component_count = len(components)
        self.component_memory = bytearray(len(components) * sizeof(Component))
        self.components = <Component*><char*>self.component_memory
        for n, (offset, stride, last, wrap, coordinate) in enumerate(components):
            self.components[<int>n] = Component(offset, stride, last, wrap, coordinate)
        self.span = operand.span()
        for extent, stride in zip(operand.shape, operand.strides):
            self.low += (extent - 1) * min(stride, 0)
        self.list_offsets()
        self.common.places, self.common.count = &self.tables[<int>OTHER, 0], nest.tile_size()
        self.common.width, self.common.dense = width, True
        for index in range(self.common.count):
            self.common.dense &= self.tables[<int>OTHER, index] == index * width

        # With one plain component, the loop can take the indices as they are.
        self.direct = self.component_count == 1 and not (self.cuts or self.one_vector)
        for axis in range(nest.rank):
            self.direct &= nest.tile(axis) == 1 or nest.stride(axis, OPERAND) == 0
        if self.direct:
            self.common.bound = self.components[0].last + 1
            self.common.stride = self.components[0].stride
        # Prefetch if the indexed range exceeds the cache. Where each row is indexed on its own,
        # that range is one row.
        reach = sum([last * abs(stride) for _, stride, last, _, _ in components])
        if reach > tuning.cache_bytes or (self.one_vector and self.span > tuning.cache_bytes):
            self.common.ahead = items_ahead(width)
        self.cost = nest.size * (ITEM_COST + self.packer.cost + width * BYTE_COST)
        return 0

    cdef bint has_short_windows(self) noexcept:
        """Return whether the innermost axis is within a window, and the next has many indices."""
        cdef Nest nest = self.nest
        return (
            nest.rank > 1 and nest.extent(1) >= LONG_WINDOW and not self.cuts
            and nest.stride(0, INDICES) == 0 and nest.stride(1, OPERAND) == 0
        )

    cdef int list_offsets(self) except -1:
        """Tabulate each operand's offsets within a tile.

        Those of OPERAND are biased by its span, so that none is negative.
        """
        cdef Py_ssize_t size = self.nest.tile_size()
        self.tables = new_table(self.nest.operands, size)
        self.tables[<int>OPERAND, 0] = self.span
        for operand in range(self.nest.operands):
            self.nest.list_offsets(&self.tables[operand, 0], size, operand, NULL, self.nest.rank)
        return 0

    cdef inline Items block(self, Call* call, Cursor* cursor) noexcept nogil:
        cdef Items items = self.common
        items.other = locate(self.other, call.buffers) + self.nest.offset(cursor, OTHER)
        if self.ragged or self.one_vector:
            items.count = self.nest.tile_length(cursor)
        return items

    cdef inline const int64_t* load(
        self, Call* call, Cursor* cursor, int component, Py_ssize_t count, char* workspace
    ) noexcept nogil:
        cdef const char* block = locate(self.indices, call.buffers)
        block += self.nest.offset(cursor, INDICES) + self.components[component].offset
        return <const int64_t*>(block if self.packer.is_block else self.packer.load(
            block, self.nest.variant(cursor, self.ragged), count, workspace + LOAD_AREA, BLOCK_BYTES
        ))

    cdef void resolve(
        self, Items* items, Call* call, Cursor* cursor, char* workspace, Resolved* last
    ) noexcept nogil:
        """Set each item's start to its byte offset in the operand, or a negative one if outside."""
        cdef int64_t* offsets = <int64_t*>(workspace + OFFSETS_AREA)
        cdef const Py_ssize_t* within = &self.tables[<int>OPERAND, 0]
        cdef Py_ssize_t count = 1 if self.one_vector else items.count
        cdef Resolved this = Resolved(self.nest.offset(cursor, INDICES), items.count)
        cdef int coordinate
        items.operand = (
            locate(self.operand, call.buffers) + self.nest.offset(cursor, OPERAND) - self.span
        )
        items.starts, items.bound, items.stride = offsets, 2 * self.span, 1
        if this.indices != last.indices or this.count != last.count or self.cuts:
            last[0] = this
            for index in range(count):
                offsets[index] = within[index]
            for n in range(self.component_count):
                coordinate = self.components[n].coordinate
                self.add_offsets(
                    <char*>offsets, self.load(call, cursor, n, count, workspace), count,
                    &self.components[n], &self.tables[coordinate, 0] if coordinate else NULL,
                    self.nest.offset(cursor, coordinate),
                )
        if self.one_vector:
            items.starts = <const int64_t*>within
            items.bound = 0 if offsets[0] < 0 else items.bound
            items.operand += 0 if offsets[0] < 0 else offsets[0] - within[0]

    cdef inline void run_block(
        self, ItemsLoop loop, Items* items, Call* call, Cursor* cursor, char* workspace,
        Resolved* last, bint zeroes,
    ) noexcept nogil:
        cdef Py_ssize_t done = 0
        if self.direct:
            items.operand = locate(self.operand, call.buffers) + self.nest.offset(cursor, OPERAND)
            items.starts = self.load(call, cursor, 0, items.count, workspace)
            done = loop(items, 0)
        if done < items.count:
            self.resolve(items, call, cursor, workspace, last)
            done = loop(items, done)
        while done < items.count:
            if zeroes:
                memset(items.other + items.places[done], 0, self.width)
            done = loop(items, done + 1)

    def describe(self):
        return (
            f"index [{self.kernel}]: {self.nest.describe()}, {self.width}-byte items, "
            f"indices read {self.packer.describe()}{', prefetching' if self.common.ahead else ''}"
        )


@cython.final
cdef class GatherStep(IndexStep):
    """Reads items of `operand` into `dest`. Items out of range are clamped, or read as zero."""

    cdef ItemsLoop streaming_loop  # if set, for blocks that start on a multiple of 16 bytes

    def __init__(
        self, View operand, View indices, View dest, list axes, list components, Py_ssize_t width,
        bint clamps,
    ):
        self.kernel = f"gather {width_class(width)}"
        self.prepare(operand, indices, dest, axes, components, width, clamps, False)
        self.units = self.nest.tile_count()
        traffic = <double>dest.size * dest.itemsize + indices.size * indices.itemsize + self.span
        if self.common.dense and is_far(traffic) and is_far(4.0 * dest.size * dest.itemsize):
            wide = width > 24 and width % 16 == 0
            self.streaming_loop = <ItemsLoop>optional_loop(
                f"streamed gather {'wide' if wide else width}"
            )

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor
        cdef Items items
        cdef Resolved last = Resolved(0, 0)
        cdef Py_ssize_t _tile
        cdef ItemsLoop loop
        self.nest.seek(&cursor, first)
        for _tile in range(first, stop):
            items, loop = self.block(call, &cursor), self.loop
            if self.streaming_loop != NULL and <size_t>items.other % 16 == 0:
                loop = self.streaming_loop
            self.run_block(loop, &items, call, &cursor, workspace, &last, True)
            self.nest.advance(&cursor)
        return OK


@cython.final
cdef class ScatterStep(IndexStep):
    """Combines items of `updates` into `operand` with `loop`, in the order of `axes`.

    If `loop` is None, items are overwritten. Threads divide the outer axes along which no two items
    collide. If there are none, each thread takes a range of the operand's addresses and picks its
    own items from every block. That needs `disjoint`: any two items either coincide or do not
    overlap. Either way, duplicates keep their serial order.
    """

    cdef Py_ssize_t ordered_tiles  # how many consecutive tiles must run in order, on one thread

    def __init__(
        self, loop, View operand, View indices, View updates, list axes, list components,
        Py_ssize_t width, bint clamps, bint disjoint,
    ):
        self.kernel = loop or f"set {width_class(width)}"
        self.prepare(operand, indices, updates, axes, components, width, clamps, True)
        cdef Py_ssize_t tiles = 1
        self.ordered_tiles = 1
        for axis in range(self.nest.rank):
            tiles *= ceil_div(self.nest.extent(axis), self.nest.tile(axis))
            if self.nest.stride(axis, ORDER):
                self.ordered_tiles = tiles
        self.units = tiles // self.ordered_tiles
        # Filtering by address costs about as much as updating a narrow item that is in cache.
        self.by_address = self.units == 1 and disjoint and (
            width >= WIDE_ITEM or self.span > tuning.stream_bytes
        )
        if self.by_address:
            self.units = max(1, min(self.span // width, width))
            # Each thread reads a scattered subset of the updates.
            self.common.ahead = items_ahead(width)

    cdef int run(self, Call* call) noexcept nogil:
        cdef int threads = self.threads(call.threads)
        if self.by_address:
            return self.spread(call, 0, threads, 1, threads)
        return Step.run(self, call)

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor
        cdef Items items
        cdef Resolved last = Resolved(0, 0)
        cdef Py_ssize_t _tile, low = 0, high = self.span, share, shift
        if self.by_address:
            share = ceil_div(self.span, self.threads(call.threads))
            low, high, first, stop = first * share, stop * share, 0, 1
        self.nest.seek(&cursor, first * self.ordered_tiles)
        for _tile in range((stop - first) * self.ordered_tiles):
            items = self.block(call, &cursor)
            if low == 0 and high >= self.span:
                self.run_block(self.loop, &items, call, &cursor, workspace, &last, False)
            else:
                self.resolve(&items, call, &cursor, workspace, &last)
                shift = items.operand - locate(self.operand, call.buffers) - self.low
                keep_between(&items, low - shift, high - shift, workspace)
                self.loop(&items, 0)
            self.nest.advance(&cursor)
        return OK


cdef void keep_between(
    Items* items, Py_ssize_t low, Py_ssize_t high, char* workspace
) noexcept nogil:
    """Keep only the items that start in [low, high).

    The loop is branch-free, because random indices would defeat prediction.
    """
    cdef int64_t* starts = <int64_t*>(workspace + STARTS_AREA)
    cdef Py_ssize_t* places = <Py_ssize_t*>(workspace + PLACES_AREA)
    cdef const int64_t* all_starts = items.starts
    cdef const Py_ssize_t* all_places = items.places
    cdef Py_ssize_t kept = 0
    cdef int64_t start
    for index in range(items.count):
        start = all_starts[index]
        starts[kept], places[kept] = start, all_places[index]
        kept += <size_t>(start - low) < <size_t>(high - low)
    items.starts, items.places, items.count, items.dense = starts, places, kept, False
