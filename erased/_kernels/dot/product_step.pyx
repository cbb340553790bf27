"""The product kernel: any contraction of two arrays, a tile at a time.

A unit of work is one tile of the result, summed over K in order, so threads change no bits.
An operand is used where it lies, through tables of offsets, or else packed by the move kernel.
"""

cimport cython
from libc.string cimport memset

from erased._kernels.move.packer cimport Packer, new_packer
from erased._kernels.runtime.fetch cimport Fetch, fetch_from
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.machine cimport find_loop, tuning
from erased._kernels.runtime.nest cimport MAX_AXES, MAX_RAGGED, Cursor, Nest, ceil_div, new_nest
from erased._kernels.runtime.pool cimport KERNEL_BYTES
from erased._kernels.runtime.product_types cimport (
    AHEAD_STREAMS, PACE_BYTES, Ahead, Offsets, Product, ProductLoop
)
from erased._kernels.runtime.step cimport OK, Call, Step
from erased._kernels.runtime.view cimport View, locate

from erased._kernels.runtime.machine import SIMD_LEVEL

cdef enum:
    A, B, C

# The tile that a packed block holds now, so that a tile is not packed twice in a row.
cdef struct Held:
    const char* tile
    int variant
    const char* block

PACK_LIMIT, MOST_RAGGED = KERNEL_BYTES, MAX_RAGGED
HAS_NARROW_LOOPS = SIMD_LEVEL == "x86-64-v4"
LEAST_LANE_BYTES = CACHE_LINE if HAS_NARROW_LOOPS else CACHE_LINE // 2  # that any other loop takes


@cython.final
cdef class ProductOperand:
    """A factor or the result, whose `view` has the nest's axes, outermost first.

    If it is packed, then `pitches` are its block's strides in elements, innermost axis first, and
    the loops in `conversions` convert to or from that block.
    """

    cdef View view
    cdef list pitches, conversions
    cdef Packer packer
    cdef Py_ssize_t steps[MAX_AXES]  # in the block's elements
    cdef Py_ssize_t pack, block_bytes  # in the workspace
    cdef int number

    def __init__(self, View view, list pitches, list conversions, Py_ssize_t block_bytes):
        self.view, self.pitches, self.conversions = view, pitches, conversions
        self.block_bytes = block_bytes

    cdef char* tile(self, Nest nest, Call* call, Cursor* cursor) noexcept nogil:
        return locate(self.view, call.buffers) + nest.offset(cursor, self.number)

    cdef Py_ssize_t length(self, Nest nest, Cursor* cursor) noexcept nogil:
        """Return the number of elements in the packed block of the tile at `cursor`."""
        cdef Py_ssize_t length = 1
        cdef int axis
        for axis in range(nest.rank):
            length += (nest.length(cursor, axis) - 1) * self.steps[axis]
        return length


@cython.final
cdef class ProductStep(Step):
    """Multiplies two `operands` into the third, with the inner `loop` on items of `itemsize`.

    `groups` has the numbers of the vectorised axes, of the K axes, of the N axes and of the rest.
    Those numbers, and `tile`, count from the innermost axis. K is innermost. `Product` explains
    `signs`.
    """

    cdef ProductOperand a, b, c
    cdef Nest nest
    cdef ProductLoop loop
    cdef Product products[1 << MAX_RAGGED]  # for each variant of the tile
    cdef list owners
    cdef str kernel
    cdef readonly list k_axes  # the extent and the tile's length along each
    cdef Py_ssize_t k_tiles, zeroed_bytes
    cdef unsigned long long ragged
    cdef Ahead footprints
    cdef int fetched[AHEAD_STREAMS]

    def __init__(
        self, str loop, Py_ssize_t itemsize, tuple shape, list operands, list tile, tuple groups,
        bytes signs, double cost,
    ):
        cdef ProductOperand operand
        cdef Nest nest = new_nest(shape, [(<ProductOperand>x).view.strides for x in operands])
        self.a, self.b, self.c = operands
        self.nest, self.kernel, self.cost = nest, loop, cost
        self.loop = <ProductLoop>find_loop(loop)
        for axis, length in enumerate(tile):
            nest.set_tile(axis, length)
        self.ragged, self.k_tiles, self.owners = nest.ragged_axes(), 1, [signs]
        for axis in groups[1]:
            self.k_tiles *= ceil_div(nest.extent(axis), nest.tile(axis))
        self.k_axes = [(nest.extent(axis), nest.tile(axis)) for axis in groups[1]]
        self.units = nest.tile_count() // self.k_tiles

        cdef Py_ssize_t used = 0
        strides = []
        for number, operand in enumerate(operands):
            operand.number = number
            if operand.pitches is None:
                strides.append([nest.stride(axis, number) for axis in range(len(tile))])
                continue
            strides.append([pitch * itemsize for pitch in operand.pitches])
            for axis, pitch in enumerate(operand.pitches):
                operand.steps[<int>axis] = pitch
            axes = [x for pitch, x in sorted(zip(operand.pitches, range(len(tile)))) if pitch]
            operand.packer = new_packer(
                nest, number, operand.view.itemsize, axes, number == C, operand.conversions,
                [operand.pitches[axis] for axis in axes],
            )
            operand.pack = used
            used += operand.block_bytes * (1 + len(operand.conversions))
        self.list_places(groups, strides, itemsize, signs, used)
        self.plan_fetches(operands)

    cdef int list_places(self, tuple groups, list strides, itemsize, bytes signs, used) except -1:
        cdef Product* product
        for variant, lengths in enumerate(self.nest.tile_shapes()):
            product = &self.products[<int>variant]
            product.signs = signs
            product.k_offsets = self.places(groups[1], lengths, strides, &product.k_count)
            product.columns = self.places(groups[2], lengths, strides, &product.column_count)
            product.outers = self.places(groups[3], lengths, strides, &product.outer_count)
            product.lane_bytes = itemsize
            for axis in groups[0]:
                product.lane_bytes *= <Py_ssize_t>lengths[axis]
            if product.lane_bytes < LEAST_LANE_BYTES and not self.kernel.startswith("narrow"):
                # What lay in the other lanes of the packs could be subnormal, and so slow.
                product.lane_bytes, self.zeroed_bytes = LEAST_LANE_BYTES, used
        return 0

    cdef const Offsets* places(
        self, axes, list lengths, list strides, Py_ssize_t* count
    ) except NULL:
        cdef Py_ssize_t index, done = 1
        cdef Offsets step
        count[0] = 1
        for axis in axes:
            count[0] *= <Py_ssize_t>lengths[axis]
        self.owners.append(table := bytearray(count[0] * sizeof(Offsets)))
        cdef Offsets* places = <Offsets*><char*>table
        for axis in axes:
            step = Offsets(strides[A][axis], strides[B][axis], strides[C][axis])
            for index in range(done * (<Py_ssize_t>lengths[axis] - 1)):
                places[done + index] = Offsets(
                    places[index].a + step.a, places[index].b + step.b, places[index].c + step.c
                )
            done *= <Py_ssize_t>lengths[axis]
        return places

    cdef int plan_fetches(self, list operands) except -1:
        """Arrange to prefetch each large operand's next tile while this one is multiplied."""
        cdef Product* product = &self.products[0]
        cdef Py_ssize_t work = product.outer_count * product.column_count * product.k_count
        cdef ProductOperand operand
        cdef Fetch* fetch
        work *= max(product.lane_bytes, <int>CACHE_LINE)
        for operand in operands[:C + (self.k_tiles == 1)]:
            if operand.view.span() > tuning.cache_bytes:
                fetch = &self.footprints.fetches[self.footprints.count]
                itemsize = operand.view.itemsize
                self.owners.append(self.nest.footprint(fetch, operand.number, itemsize))
                self.footprints.paces[self.footprints.count] = (
                    fetch.runs * (fetch.run_bytes + CACHE_LINE) * PACE_BYTES // work
                )
                self.fetched[self.footprints.count] = operand.number
                self.footprints.count += 1
        return 0

    cdef void fetch_tiles(self, Ahead* ahead, Call* call, Cursor* cursor) noexcept nogil:
        cdef const char* tile
        cdef int stream
        for stream in range(ahead.count):
            tile = (
                self.a.tile(self.nest, call, cursor) if self.fetched[stream] == A
                else self.b.tile(self.nest, call, cursor) if self.fetched[stream] == B
                else self.c.tile(self.nest, call, cursor)
            )
            if <size_t>tile != ahead.fetches[stream].start:
                ahead.fetches[stream] = fetch_from(self.footprints.fetches[stream], tile)

    cdef const char* load(
        self, ProductOperand operand, Call* call, Cursor* cursor, int variant, char* workspace,
        Held* held,
    ) noexcept nogil:
        cdef const char* tile = operand.tile(self.nest, call, cursor)
        if operand.packer is None:
            return tile
        if held.tile != tile or held.variant != variant:
            held.tile, held.variant = tile, variant
            held.block = operand.packer.load(
                tile, variant, operand.length(self.nest, cursor), workspace + operand.pack,
                operand.block_bytes,
            )
        return held.block

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor, following
        cdef Held held_a = Held(NULL, 0, NULL), held_b = held_a
        cdef Ahead ahead = self.footprints
        cdef Py_ssize_t _tile, k_tile = 0
        cdef int variant
        cdef char* dest
        cdef char* sums
        memset(workspace, 0, self.zeroed_bytes)
        self.nest.seek(&cursor, first * self.k_tiles)
        if ahead.count:
            self.nest.seek(&following, first * self.k_tiles + 1)
        for _tile in range((stop - first) * self.k_tiles):
            variant = self.nest.variant(&cursor, self.ragged)
            sums = dest = self.c.tile(self.nest, call, &cursor)
            if self.c.packer is not None:
                sums = workspace + self.c.pack
            if ahead.count:
                self.fetch_tiles(&ahead, call, &following)
                self.nest.advance(&following)
            self.loop(
                sums, self.load(self.a, call, &cursor, variant, workspace, &held_a),
                self.load(self.b, call, &cursor, variant, workspace, &held_b),
                &self.products[variant], k_tile > 0, &ahead,
            )
            k_tile += 1
            if k_tile == self.k_tiles:
                k_tile = 0
                if self.c.packer is not None:
                    self.c.packer.store(
                        dest, sums, variant, self.c.length(self.nest, &cursor),
                        sums + self.c.block_bytes, self.c.block_bytes,
                    )
            self.nest.advance(&cursor)
        return OK

    def summation_order(self):
        if len(dict(self.k_axes)) < len(self.k_axes):  # equal extents could be in either order
            return None
        return self.kernel.startswith(("shared", "panel")), self.k_axes  # those loops use FMA

    def describe(self):
        packs = "".join([
            f", {name} {(<ProductOperand>operand).packer.describe()}"
            for name, operand in zip(("a", "b", "the result"), (self.a, self.b, self.c))
            if (<ProductOperand>operand).packer is not None
        ])
        return f"dot [{self.kernel}]: {self.nest.describe()}{packs}"
