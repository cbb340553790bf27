"""Chooses the tile of a product, and which operands to pack.

A sum's bits follow its tiles, so no threshold here may come from the caches or the threads.
"""

cimport cython
from libc.stdlib cimport llabs

import functools

from erased._kernels.dot.contraction cimport (
    A, B, C, K, M, N, Axis, Contraction, Places, add, first_places, has, kind_of
)
from erased._kernels.dot.product_step cimport ProductOperand, ProductStep, new_product_step
from erased._kernels.dot.vectorisation cimport is_narrow, least_vector_bytes
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.nest cimport MAX_AXES, MAX_RAGGED, ceil_div, round_up
from erased._kernels.runtime.pool cimport KERNEL_BYTES
from erased._kernels.runtime.view cimport View

from erased.dtypes import name_of
from erased.formulas.loops import conversion_loops
from erased.op_table import INTEGER, signless_dtype

cdef enum:
    STRIP_BYTES = 256  # of the vectorised axes, that the loop holds in registers
    RUN_BYTES = 256  # of each large operand's memory, so that whole cache lines are used
    SMALL_RATIO = 64  # an operand so much smaller than the largest stays in cache
    TILE_BYTES = 32768  # of all three operands, so that the packs stay in L1
    FEW_STREAMS = 8  # so few rows can be read in turn without packing
    PAIRED_N = 4  # how much of N a paired loop holds in registers
    SHARED_N = 6  # and how much any other loop does
    REUSED = 16  # with N and K both this large, multiplying is the limit and not memory
    # The tile is then this large, so that a strip of `a` stays in L1, and the three blocks in L2.
    M_TILE_BYTES = 1280, K_TILE = 128, N_TILE = 192
    NEAR_BYTES = 32768  # a tile of `b` that spans no more is in L1 as it lies
    COLLIDING_BYTES = 128  # rows an odd number of lines apart use every set of a cache
    MAX_OFFSETS = 4096  # entries in one of the loop's tables
    FEW_UNITS = 8, UNIT_COST = 8000  # fewer tiles are cut further, down to these nanoseconds

cdef int[7] SHRINKS = [1, 2, 4, 8, 32, 256, TILE_BYTES]


@functools.cache
def conversions(dtype, str loop_dtype, bint is_result):
    """Return the loops that convert an operand. Integers of one width need none."""
    source, target = (loop_dtype, name_of(dtype)) if is_result else (name_of(dtype), loop_dtype)
    same = source in INTEGER and signless_dtype(source) == signless_dtype(target)
    return [] if same else conversion_loops(source, target)


cdef ProductStep tiled_product(Vectorisation choice, Py_ssize_t k_tile, bint in_place=False):
    cdef ProductTiling tiling = ProductTiling.__new__(ProductTiling)
    cdef int shrink, ragged
    tiling.start(choice, in_place)
    for shrink in SHRINKS:
        for place in range(tiling.product.rank):
            tiling.tile[place] = 1
        tiling.choose(shrink)
        if k_tile and tiling.k_axes.count == 1:
            tiling.tile[0] = min(k_tile, tiling.axes[0].extent)
        ragged = 0
        for place in range(tiling.product.rank):
            ragged += tiling.axes[place].extent % tiling.tile[place] != 0
            if ragged > MAX_RAGGED and tiling.axes[place].extent % tiling.tile[place]:
                tiling.tile[place] = 1
        if (step := tiling.step()) is not None:
            return step
    return None


@cython.final
@cython.no_gc
cdef class ProductTiling:
    """Chooses a length for each axis of `product`, which has K first."""

    cdef Contraction product
    cdef Axis* axes
    cdef Py_ssize_t tile[MAX_AXES]
    cdef Places vectorised, k_axes, n_axes
    cdef Places orders[3]  # each operand's axes, innermost first
    cdef int largest
    cdef Py_ssize_t itemsize
    cdef double cost
    cdef bint is_shared, is_tiny, in_place

    cdef int start(self, Vectorisation choice, bint in_place) except -1:
        cdef Contraction given = choice.product
        cdef Places vectorised = choice.axes, order
        cdef int places[MAX_AXES]
        self.in_place = in_place
        self.itemsize, self.cost, self.is_shared = given.itemsize, choice.cost, choice.kind == M
        self.is_tiny, order = given.is_tiny(), given.of_kind(K)
        for operand in range(3):
            if given.size(operand) > given.size(self.largest):
                self.largest = operand
        if not self.is_tiny:
            order = given.in_order_of(B if given.size(B) > given.size(A) else A, order)
        self.k_axes = first_places(order.count)
        cdef Places others = given.in_order_of(self.largest, given.of_kind(K, True))
        self.product = given.on(given.views)
        self.axes, self.product.rank = self.product.axes, given.rank
        for place in range(given.rank):
            old = order.at[place] if place < order.count else others.at[place - order.count]
            self.axes[place], places[old] = given.axes[old], place
            # A vectorised axis that was split off K looks like N, if `a` is broadcast along it.
            if kind_of(&self.axes[place]) == N and not has(&vectorised, old):
                add(&self.n_axes, place)
        for old in vectorised.at[:vectorised.count]:
            add(&self.vectorised, places[old])
        for operand in range(3):
            order = self.product.in_order_of(operand, first_places(given.rank))
            while order.count and not self.axes[order.at[order.count - 1]].strides[operand]:
                order.count -= 1
            self.orders[operand] = order
        return 0

    cdef Py_ssize_t size(self, Places places) noexcept:
        cdef Py_ssize_t size = 1
        for place in places.at[:places.count]:
            size *= self.tile[place]
        return size

    cdef void grow(self, Places places, Py_ssize_t elements) noexcept:
        """Make the tile hold a run of about so many elements along these axes."""
        for place in places.at[:places.count]:
            self.grow_axis(place, elements)
            if elements < self.axes[place].extent:
                return
            elements //= self.axes[place].extent

    cdef void grow_axis(self, int place, Py_ssize_t elements) noexcept:
        cdef Py_ssize_t extent = self.axes[place].extent, unit = 1, length
        cdef Places within = self.vectorised
        cdef bint is_vectorised = has(&within, place)
        if is_vectorised:
            within.count = 0
            while within.at[within.count] != place:
                within.count += 1
            unit = ceil_div(CACHE_LINE, self.size(within) * self.itemsize)
        elif has(&self.n_axes, place) and elements > SHARED_N:
            unit = SHARED_N
        length = round_up(ceil_div(extent, ceil_div(extent, max(1, elements))), unit)
        while is_vectorised and length < extent and 0 < extent % length < unit:
            length += unit  # so that the last tile fills a vector too
        self.tile[place] = max(self.tile[place], min(length, extent))

    cdef void choose(self, int shrink) noexcept:
        """Set the tile. `shrink` divides each length that it aims at."""
        cdef Contraction product = self.product
        cdef Py_ssize_t k = <Py_ssize_t>product.size_of(self.k_axes), fixed, each
        cdef Py_ssize_t n = <Py_ssize_t>product.size_of(self.n_axes)
        cdef Py_ssize_t vector_bytes = STRIP_BYTES, k_goal = K_TILE, n_goal = N_TILE
        cdef bint is_reused = min(k, n) >= REUSED
        if not self.is_shared:
            # One long row converts as it lies, with no copy first.
            converts = product.width(B) != self.itemsize and k >= K_TILE
            k_goal, n_goal = 2 * K_TILE if converts else FEW_STREAMS, 1 if converts else PAIRED_N
        elif is_reused:
            vector_bytes, n_goal = M_TILE_BYTES, N_TILE // (1 + (product.loop_dtype[0] == "c"))
        self.grow(self.vectorised, max(<int>CACHE_LINE, vector_bytes // shrink) // self.itemsize)
        if self.is_shared and not is_reused and k > REUSED and (
            product.run_length(self.vectorised, A, product.width(A)) >= self.size(self.vectorised)
        ):
            k_goal = FEW_STREAMS
        self.grow(self.k_axes, k if self.in_place or self.is_tiny else k_goal // shrink)
        self.grow(self.n_axes, n if self.in_place else n_goal // shrink)
        for operand in range(3):
            if <double>product.size(operand) * SMALL_RATIO > product.size(self.largest):
                self.grow(self.orders[operand], RUN_BYTES // shrink // product.width(operand))
        # Then fill it, along the largest operand's memory.
        for place in self.orders[self.largest].at[:self.orders[self.largest].count]:
            fixed = each = 0
            for operand in range(3):
                if self.axes[place].strides[operand]:
                    each += self.size(self.orders[operand]) // self.tile[place]
                else:
                    fixed += self.size(self.orders[operand])
            self.grow_axis(place, (TILE_BYTES // shrink // self.itemsize - fixed) // each)
            if self.tile[place] < self.axes[place].extent:
                break
        self.share_out()

    cdef Py_ssize_t units(self) noexcept:
        """Return how many tiles the result has."""
        cdef Py_ssize_t units = 1
        for place in self.orders[<int>C].at[:self.orders[<int>C].count]:
            units *= ceil_div(self.axes[place].extent, self.tile[place])
        return units

    cdef void share_out(self) noexcept:
        """Halve the longest side of the result's tile, until threads have enough tiles."""
        cdef int longest = 0
        cdef Py_ssize_t length
        while self.units() < FEW_UNITS and self.cost >= 2 * self.units() * UNIT_COST:
            length = 0
            for place in self.orders[<int>C].at[:self.orders[<int>C].count]:
                if self.tile[place] > length and not (self.in_place and has(&self.n_axes, place)):
                    longest, length = place, self.tile[place]
            if not length:
                return
            self.tile[longest] = 1
            self.grow_axis(longest, ceil_div(length, 2))
            if self.tile[longest] >= length:
                return

    cdef ProductStep step(self):
        """Return the step for the current tile, or None if the workspace cannot hold it."""
        cdef Places groups[4]  # the axes that one vector spans, K, N, and the rest
        cdef ProductOperand operand
        cdef Py_ssize_t used = 0, length
        cdef list operands = []
        groups[0], groups[1], groups[2] = first_places(0), self.k_axes, self.n_axes
        for place in self.vectorised.at[:self.vectorised.count]:
            add(&groups[0], place)
            if self.tile[place] < self.axes[place].extent:
                break
        groups[3] = first_places(0)
        for other in range(self.k_axes.count, self.product.rank):
            if not (has(&groups[0], other) or has(&groups[2], other)):
                add(&groups[3], other)
        if max(self.size(groups[1]), self.size(groups[2]), self.size(groups[3])) > MAX_OFFSETS:
            return None
        narrow = self.is_shared and is_narrow(M, self.size(groups[0]) * self.itemsize)
        for number in range(3):
            operands.append(operand := ProductOperand.__new__(ProductOperand))
            operand.view, operand.number = <View>self.product.views[number], number
            operand.conversions = conversions(
                operand.view.dtype, self.product.loop_dtype, number == C
            )
            if operand.conversions or self.needs_packing(number, groups[0], narrow):
                length = self.lay_out_block(operand, groups)
                length *= max(self.itemsize, operand.view.itemsize)
                operand.block_bytes = round_up(length, CACHE_LINE) + CACHE_LINE
            operand.pack = used
            used += operand.block_bytes * (1 + len(operand.conversions))
        if used > KERNEL_BYTES:
            return None
        kind = "narrow" if narrow else "shared" if self.is_shared else "paired"
        return new_product_step(kind, self.product, operands, self.tile, groups, used, self.cost)

    cdef bint needs_packing(self, int operand, Places inner, bint narrow) noexcept:
        cdef Py_ssize_t span = 0, shortest = self.size(inner)
        for place in range(self.product.rank):
            span += (self.tile[place] - 1) * llabs(self.axes[place].strides[operand])
        if operand == B and self.is_shared:
            along_k = self.k_axes.count and self.axes[0].strides[1] == self.itemsize
            return span > NEAR_BYTES and not along_k and shortest * self.itemsize > STRIP_BYTES
        if inner.count:
            last = inner.at[inner.count - 1]
            shortest //= self.tile[last]
            shortest *= (self.axes[last].extent - 1) % self.tile[last] + 1
        if shortest * self.itemsize < least_vector_bytes and not narrow:
            return True
        if self.product.run_length(inner, operand, self.itemsize) < self.size(inner):
            return True
        if operand == C:  # it is packed if it is summed in turns
            return self.size(self.k_axes) < self.product.size_of(self.k_axes) or self.in_place
        is_reused = min(self.size(self.k_axes), self.size(self.n_axes)) >= REUSED
        return span > NEAR_BYTES and is_reused and self.is_shared

    cdef Py_ssize_t lay_out_block(self, ProductOperand operand, const Places* groups) noexcept:
        """Set a packed block's strides, and return its length. Each vector starts a cache line."""
        cdef Py_ssize_t length = 1, line = CACHE_LINE // self.itemsize
        cdef bint is_broadcast = operand.number == B and self.is_shared
        cdef Places rest = first_places(0)
        if not is_broadcast:
            for place in groups[0].at[:groups[0].count]:
                operand.pitches[place], length = length, length * self.tile[place]
                add(&operand.block_axes, place)
            length = round_up(length, line)
        for group in groups[1:3 + (not is_broadcast)]:
            for place in group.at[:group.count]:
                if self.axes[place].strides[operand.number]:
                    add(&rest, place)
        if is_broadcast:
            rest = self.orders[<int>B]
        for place in rest.at[:rest.count]:
            length += line * (length * self.itemsize % COLLIDING_BYTES == 0)
            operand.pitches[place], length = length, length * self.tile[place]
            add(&operand.block_axes, place)
        return length
