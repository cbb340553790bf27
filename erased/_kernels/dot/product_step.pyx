"""The product kernel: any contraction of two arrays, a tile at a time.

A unit of work is one tile of the result, summed over K in order, so threads change no bits.
An operand is used where it lies, through tables of offsets, or else packed by the move kernel.
"""

cimport cython
from libc.stdlib cimport llabs
from libc.string cimport memset

import functools

import numpy as np

from erased._kernels.dot.contraction cimport C
from erased._kernels.dot.vectorisation cimport least_vector_bytes
from erased._kernels.move.packer cimport new_packer
from erased._kernels.runtime.fetch cimport Fetch, fetch_from
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.machine cimport find_loop, tuning
from erased._kernels.runtime.nest cimport Cursor, blank_nest, ceil_div
from erased._kernels.runtime.product_types cimport PACE_BYTES, Offsets
from erased._kernels.runtime.step cimport OK, Call
from erased._kernels.runtime.tables cimport Table, new_table
from erased._kernels.runtime.view cimport locate

# The tile that a packed block holds now, so that a tile is not packed twice in a row.
cdef struct Held:
    const char* tile
    int variant
    const char* block


@functools.cache
def signs_for(str dtype, tuple conj):
    """Return the signs that combine a loop's sums with a complex b's two parts."""
    a, b = [-1 if flag else 1 for flag in conj]
    signs = np.array([complex(1, a), complex(-a * b, b)] * (dtype[0] == "c"), dtype)
    return signs.repeat(CACHE_LINE // signs.itemsize).tobytes()


@cython.final
@cython.no_gc
cdef class ProductOperand:
    """A factor or the result of a product, and how it is packed."""


cdef ProductStep new_product_step(
    str kind, Contraction product, list operands, const Py_ssize_t* tile, const Places* groups,
    Py_ssize_t packed_bytes, double cost,
):
    cdef ProductStep step = ProductStep.__new__(ProductStep)
    cdef ProductOperand operand
    cdef Nest nest = blank_nest(product.rank, len(operands))
    cdef Offsets strides[MAX_AXES]  # along each axis, in the blocks of the packed operands
    step.kernel = f"{kind} product {product.loop_dtype}"
    signs = signs_for(product.loop_dtype, product.conj)
    step.a, step.b, step.c = operands
    step.nest, step.cost, step.loop = nest, cost, <ProductLoop>find_loop(step.kernel)
    step.owners = owners = [signs]
    step.k_rank, step.k_tiles = groups[1].count, 1
    for axis in range(product.rank):
        nest.set_axis(axis, product.axes[axis].extent, product.axes[axis].strides)
        nest.set_tile(axis, tile[axis])
        step.k_tiles *= ceil_div(nest.extent(axis), tile[axis]) if axis < step.k_rank else 1
        strides[axis] = Offsets(
            stride_in_tile(step.a, nest, axis, product.itemsize),
            stride_in_tile(step.b, nest, axis, product.itemsize),
            stride_in_tile(step.c, nest, axis, product.itemsize),
        )
    step.ragged, step.units = nest.ragged_axes(), nest.tile_count() // step.k_tiles
    for operand in operands:
        if operand.block_bytes:
            axes = [axis for axis in operand.block_axes.at[:operand.block_axes.count]]
            operand.packer = new_packer(
                nest, operand.number, operand.view.itemsize, axes, operand.number == C,
                operand.conversions, [operand.pitches[<int>x] for x in axes],
            )
    cdef Product* loops = step.products
    for lengths in nest.tile_shapes():
        loops.signs, loops.lane_bytes = signs, product.itemsize
        loops.k_offsets = list_offsets(owners, groups[1], lengths, strides, &loops.k_count)
        loops.columns = list_offsets(owners, groups[2], lengths, strides, &loops.column_count)
        loops.outers = list_offsets(owners, groups[3], lengths, strides, &loops.outer_count)
        for place in groups[0].at[:groups[0].count]:
            loops.lane_bytes *= <Py_ssize_t>lengths[place]
        if loops.lane_bytes < least_vector_bytes and kind != "narrow":
            # What lay in the other lanes of the packs could be subnormal, and so slow.
            loops.lane_bytes, step.zeroed_bytes = least_vector_bytes, packed_bytes
        loops += 1
    for operand in operands[:C + (step.k_tiles == 1)]:
        plan_fetch(step, operand)
    return step


cdef Py_ssize_t stride_in_tile(
    ProductOperand operand, Nest nest, int axis, Py_ssize_t itemsize
) noexcept:
    if operand.block_bytes:
        return operand.pitches[axis] * itemsize
    return nest.stride(axis, operand.number)


cdef const Offsets* list_offsets(
    list owners, Places axes, list lengths, const Offsets* strides, Py_ssize_t* count
) except NULL:
    cdef Py_ssize_t index, done = 1
    count[0] = 1
    for axis in axes.at[:axes.count]:
        count[0] *= <Py_ssize_t>lengths[axis]
    owners.append(memory := new_table(count[0], sizeof(Offsets) // sizeof(Py_ssize_t)))
    cdef Offsets* table = <Offsets*>(<Table>memory).entries
    for axis in axes.at[:axes.count]:
        for index in range(done * (<Py_ssize_t>lengths[axis] - 1)):
            table[done + index] = Offsets(
                table[index].a + strides[axis].a, table[index].b + strides[axis].b,
                table[index].c + strides[axis].c,
            )
        done *= <Py_ssize_t>lengths[axis]
    return table


cdef int plan_fetch(ProductStep step, ProductOperand operand) except -1:
    """If an operand is large, arrange to prefetch its next tile while this one is multiplied."""
    cdef Product* loops = &step.products[0]
    cdef Py_ssize_t work = loops.outer_count * loops.column_count * loops.k_count
    cdef Py_ssize_t itemsize = operand.view.itemsize, span = itemsize
    cdef Fetch* fetch = &step.footprints.fetches[step.footprints.count]
    for axis in range(step.nest.rank):
        span += (step.nest.extent(axis) - 1) * llabs(step.nest.stride(axis, operand.number))
    if span > tuning.cache_bytes:
        work *= max(loops.lane_bytes, <int>CACHE_LINE)
        step.owners.append(step.nest.footprint(fetch, operand.number, itemsize))
        step.footprints.paces[step.footprints.count] = (
            fetch.runs * (fetch.run_bytes + CACHE_LINE) * PACE_BYTES // work
        )
        step.fetched[step.footprints.count] = operand.number
        step.footprints.count += 1
    return 0


cdef inline char* tile_of(
    ProductOperand operand, Nest nest, Call* call, Cursor* cursor
) noexcept nogil:
    return locate(operand.view, call.buffers) + nest.offset(cursor, operand.number)


cdef Py_ssize_t block_length(ProductOperand operand, Nest nest, Cursor* cursor) noexcept nogil:
    """Return the number of elements in the packed block of the tile at `cursor`."""
    cdef Py_ssize_t length = 1
    cdef int axis
    for axis in range(nest.rank):
        length += (nest.length(cursor, axis) - 1) * operand.pitches[axis]
    return length


cdef void fetch_tiles(ProductStep step, Ahead* ahead, Call* call, Cursor* cursor) noexcept nogil:
    cdef const char* tile
    cdef int stream
    for stream in range(ahead.count):
        tile = (
            tile_of(step.a, step.nest, call, cursor) if step.fetched[stream] == 0
            else tile_of(step.b, step.nest, call, cursor) if step.fetched[stream] == 1
            else tile_of(step.c, step.nest, call, cursor)
        )
        if <size_t>tile != ahead.fetches[stream].start:
            ahead.fetches[stream] = fetch_from(step.footprints.fetches[stream], tile)


cdef inline const char* load(
    ProductOperand operand, Nest nest, Call* call, Cursor* cursor, int variant, char* workspace,
    Held* held,
) noexcept nogil:
    cdef const char* tile = tile_of(operand, nest, call, cursor)
    if operand.packer is None:
        return tile
    if held.tile != tile or held.variant != variant:
        held.tile, held.variant = tile, variant
        held.block = operand.packer.load(
            tile, variant, block_length(operand, nest, cursor), workspace + operand.pack,
            operand.block_bytes,
        )
    return held.block


@cython.final
cdef class ProductStep(Step):
    """Multiplies two operands into a third. `tiled_product` makes one."""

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
            sums = dest = tile_of(self.c, self.nest, call, &cursor)
            if self.c.packer is not None:
                sums = workspace + self.c.pack
            if ahead.count:
                fetch_tiles(self, &ahead, call, &following)
                self.nest.advance(&following)
            self.loop(
                sums, load(self.a, self.nest, call, &cursor, variant, workspace, &held_a),
                load(self.b, self.nest, call, &cursor, variant, workspace, &held_b),
                &self.products[variant], k_tile > 0, &ahead,
            )
            k_tile += 1
            if k_tile == self.k_tiles:
                k_tile = 0
                if self.c.packer is not None:
                    self.c.packer.store(
                        dest, sums, variant, block_length(self.c, self.nest, &cursor),
                        sums + self.c.block_bytes, self.c.block_bytes,
                    )
            self.nest.advance(&cursor)
        return OK

    def summation_order(self):
        k_axes = [(self.nest.extent(axis), self.nest.tile(axis)) for axis in range(self.k_rank)]
        if len(dict(k_axes)) < len(k_axes):  # equal extents could be in either order
            return None
        return self.kernel.startswith("shared"), k_axes  # that loop uses FMA

    def describe(self):
        packs = "".join([
            f", {name} {(<ProductOperand>operand).packer.describe()}"
            for name, operand in zip(("a", "b", "the result"), (self.a, self.b, self.c))
            if (<ProductOperand>operand).packer is not None
        ])
        return f"dot [{self.kernel}]: {self.nest.describe()}{packs}"
