"""Chooses the tile of a product, and which operands to pack.

A sum's bits follow its tiles, so no threshold here may come from the caches or the threads.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from erased._kernels.dot.product_step import (
    LEAST_LANE_BYTES,
    MOST_RAGGED,
    PACK_LIMIT,
    ProductOperand,
    ProductStep,
)  # fmt: skip
from erased.dtypes import dtype_named, name_of
from erased.formulas.loops import conversion_loops
from erased.op_table import COMPLEX, INTEGER, signless_dtype
from erased.primitives.arena import CACHE_LINE
from erased.products.contraction import A, Axis, B, C, K, M, N, in_order_of, size_of
from erased.products.vectorisation import Vectorisation, is_narrow, run_length

_STRIP_BYTES = 256  # of the vectorised axes, that the loop holds in registers
_RUN_BYTES = 256  # of each large operand's memory, so that whole cache lines are used
_SMALL_RATIO = 64  # an operand so much smaller than the largest stays in cache
_TILE_BYTES = 32768  # of all three operands, so that the packs stay in L1
_FEW_STREAMS = 8  # so few rows can be read in turn without packing
_PAIRED_N = 4  # how much of N a paired loop holds in registers
_REUSED = 16  # with N and K both this large, multiplying is the limit and not memory
# The tile is then this large, so that a strip of `a` stays in L1, and the three blocks in L2.
_M_TILE_BYTES, _K_TILE, _N_TILE = 1280, 128, 192
_NEAR_BYTES = 32768  # a tile of `b` that spans no more is in L1 as it lies
_COLLIDING_BYTES = 128  # rows an odd number of lines apart use every set of a cache
_MAX_PLACES = 4096  # entries in one of the loop's tables of offsets
FEW_UNITS, _UNIT_COST = 8, 8000  # a job of fewer tiles is cut further, down to these nanoseconds


@functools.cache
def _converting(source: str, target: str) -> list[str]:
    """Return the loops that convert an operand. Integers of one width need none."""
    same = source in INTEGER and signless_dtype(source) == signless_dtype(target)
    return [] if same else conversion_loops(source, target)


@functools.cache
def _signs(loop_dtype: str, conj: tuple[bool, bool]) -> bytes:
    """Return the signs that combine a complex loop's sums with b's real and imaginary parts."""
    if loop_dtype not in COMPLEX:
        return b""
    a, b = (-1 if flag else 1 for flag in conj)
    dtype = dtype_named(loop_dtype)
    return (
        np.repeat([complex(1, a), complex(-a * b, b)], CACHE_LINE // dtype.itemsize)
        .astype(dtype)
        .tobytes()
    )


class ProductTiling:
    """Chooses a length for each of `axes`, which has K first. An axis is known by its place there.

    A product that is `in_place` has all of K and N in each tile, so it reads before it writes.
    """

    def __init__(self, choice: Vectorisation, loop_dtype: str, in_place: bool = False) -> None:
        self.product, self.loop_dtype, self.in_place = choice.product, loop_dtype, in_place
        self.itemsize, self.is_shared = dtype_named(loop_dtype).itemsize, choice.kind == M
        self.sizes = [self.product.size(n) for n in (A, B, C)]
        self.largest = self.sizes.index(max(self.sizes))
        self.cost, self.is_tiny, k = choice.cost, self.product.is_tiny, self.product.of_kind(K)
        k = k if self.is_tiny else in_order_of(max((A, B), key=self.product.size), k)
        others = in_order_of(self.largest, [x for x in self.product.axes if x.kind != K])
        self.axes: list[Axis] = k + others
        places = {axis: n for n, axis in enumerate(self.axes)}
        self.vectorised = [places[axis] for axis in choice.axes]
        self.k_axes = list(range(len(k)))
        # A vectorised axis that was split off K looks like N, if `a` is broadcast along it.
        self.n_axes = [places[x] for x in others if x.kind == N and x not in choice.axes]
        self.orders = [
            [places[x] for x in in_order_of(n, self.axes) if x.strides[n]] for n in (A, B, C)
        ]
        self.tile = [1] * len(self.axes)

    def size(self, places: Sequence[int]) -> int:
        return math.prod([self.tile[n] for n in places])

    def total(self, places: Sequence[int]) -> int:
        return size_of(self.axes[n] for n in places)

    def grow(self, places: Sequence[int], elements: int) -> None:
        """Make the tile hold a run of about so many elements along these axes."""
        for n in places:
            extent, inner = self.axes[n].extent, self.size(self._vectorised_within(n))
            if elements < extent:
                unit = -(-CACHE_LINE // (inner * self.itemsize)) if n in self.vectorised else 1
                unit = 6 if n in self.n_axes and elements > 6 else unit
                even = -(-extent // -(-extent // max(1, elements)))
                length = even + -even % unit
                while n in self.vectorised and length < extent and 0 < extent % length < unit:
                    length += unit  # so that the last tile fills a vector too
                self.tile[n] = max(self.tile[n], min(length, extent))
                return
            self.tile[n], elements = extent, elements // extent

    def _vectorised_within(self, place: int) -> list[int]:
        return self.vectorised[: self.vectorised.index(place)] if place in self.vectorised else []

    def choose(self, shrink: int) -> None:
        """Set the tile. `shrink` divides each length that it aims at."""
        k, n = self.total(self.k_axes), self.total(self.n_axes)
        is_reused = min(k, n) >= _REUSED
        vector_bytes, k_goal, n_goal = _STRIP_BYTES, _K_TILE, _N_TILE
        if not self.is_shared:
            # One long row converts as it lies, with no copy first.
            converts = self.product.views[B].itemsize != self.itemsize and k >= _K_TILE
            k_goal, n_goal = (2 * _K_TILE, 1) if converts else (_FEW_STREAMS, _PAIRED_N)
        elif is_reused:
            vector_bytes, n_goal = _M_TILE_BYTES, _N_TILE // (1 + (self.loop_dtype in COMPLEX))
        self.grow(self.vectorised, max(CACHE_LINE, vector_bytes // shrink) // self.itemsize)
        if self.is_shared and not is_reused and k > _REUSED and self._is_contiguous(A):
            k_goal = _FEW_STREAMS
        self.grow(self.k_axes, k if self.in_place or self.is_tiny else k_goal // shrink)
        self.grow(self.n_axes, n if self.in_place else n_goal // shrink)
        for operand, order in enumerate(self.orders):
            if self.sizes[operand] * _SMALL_RATIO > self.sizes[self.largest]:
                self.grow(order, _RUN_BYTES // shrink // self.product.views[operand].itemsize)
        goal = _TILE_BYTES // shrink
        for n in self.orders[self.largest]:  # then fill it, along the largest operand's memory
            fixed = sum([self.size(order) for order in self.orders if n not in order])
            each = sum([self.size(order) for order in self.orders if n in order]) // self.tile[n]
            self.grow([n], (goal // self.itemsize - fixed) // each)
            if self.tile[n] < self.axes[n].extent:
                break
        self._share_out()

    def fitted(self, k_tile: int = 0) -> ProductStep | None:
        """Return the step of the largest tile that fits. `k_tile` fixes a lone K axis's length."""
        for shrink in (1, 2, 4, 8, 32, 256, _TILE_BYTES):
            self.tile = [1] * len(self.axes)
            self.choose(shrink)
            if k_tile and len(self.k_axes) == 1:
                self.tile[0] = min(k_tile, self.axes[0].extent)
            ragged = [n for n, axis in enumerate(self.axes) if axis.extent % self.tile[n]]
            for n in ragged[MOST_RAGGED:]:
                self.tile[n] = 1
            if step := self.step():
                return step
        return None

    def units(self) -> int:
        """Return how many tiles the result has."""
        return math.prod([-(-self.axes[n].extent // self.tile[n]) for n in self.orders[C]])

    def _share_out(self) -> None:
        """Halve the longest side of the result's tile, until threads have enough tiles."""
        sides = self.orders[C] if not self.in_place else set(self.orders[C]) - set(self.n_axes)
        while sides:
            units, longest = self.units(), max(sides, key=self.tile.__getitem__)
            length = self.tile[longest]
            if units >= FEW_UNITS or self.cost < 2 * units * _UNIT_COST:
                return
            self.tile[longest] = 1
            self.grow([longest], -(-length // 2))
            if self.tile[longest] >= length:
                return

    def _is_contiguous(self, operand: int) -> bool:
        axes, itemsize = (
            [self.axes[n] for n in self.vectorised],
            self.product.views[operand].itemsize,
        )
        return run_length(axes, operand, itemsize) >= self.size(self.vectorised)

    def step(self) -> ProductStep | None:
        """Return the step for the current tile, or None if the workspace cannot hold it."""
        whole = [self.tile[n] == self.axes[n].extent for n in self.vectorised]
        inner = self.vectorised[: whole.index(False) + 1] if False in whole else self.vectorised
        taken = {*inner, *self.k_axes, *self.n_axes}
        outer = [n for n in range(len(self.axes)) if n not in taken]
        if max(map(self.size, (self.k_axes, self.n_axes, outer))) > _MAX_PLACES:
            return None
        kind, operands, used = self.kind_of_loop(inner), [], 0
        for number, view in enumerate(self.product.views):
            kinds = name_of(view.dtype), self.loop_dtype
            loops = _converting(*(kinds[::-1] if number == C else kinds))
            pitches, length = None, 0
            if loops or self.needs_packing(number, inner, kind):
                pitches, length = self._pitches(number, inner, outer)
            block = length * max(self.itemsize, view.itemsize)
            block += -block % CACHE_LINE + CACHE_LINE * bool(block)
            used += block * (1 + len(loops))
            operands.append(
                ProductOperand(self.product.view(number, self.axes[::-1]), pitches, loops, block)
            )
        if used > PACK_LIMIT:
            return None
        return ProductStep(
            f"{kind} product {self.loop_dtype}", self.itemsize,
            tuple([axis.extent for axis in reversed(self.axes)]), operands, self.tile,
            (inner, self.k_axes, self.n_axes, outer), _signs(self.loop_dtype, self.product.conj),
            self.cost,
        )  # fmt: skip

    def kind_of_loop(self, inner: list[int]) -> str:
        if not self.is_shared:
            return "paired"
        return "narrow" if is_narrow(M, self.size(inner) * self.itemsize) else "shared"

    def _span(self, operand: int) -> int:
        return sum(
            [(n - 1) * abs(x.strides[operand]) for n, x in zip(self.tile, self.axes, strict=True)]
        )

    def needs_packing(self, operand: int, inner: list[int], kind: str) -> bool:
        is_far = self._span(operand) > _NEAR_BYTES
        if operand == B and self.is_shared:
            along_k = self.k_axes and self.axes[self.k_axes[0]].strides[B] == self.itemsize
            return is_far and not along_k and self.size(inner) * self.itemsize > _STRIP_BYTES
        last = (self.axes[inner[-1]].extent - 1) % self.tile[inner[-1]] + 1 if inner else 1
        if self.size(inner[:-1]) * last * self.itemsize < LEAST_LANE_BYTES and kind != "narrow":
            return True
        if run_length([self.axes[n] for n in inner], operand, self.itemsize) < self.size(inner):
            return True
        if operand == C:
            is_summed_in_turns = self.size(self.k_axes) < self.total(self.k_axes)
            return is_summed_in_turns or self.in_place
        is_reused = min(self.size(self.k_axes), self.size(self.n_axes)) >= _REUSED
        return is_far and is_reused and self.is_shared

    def order_of_shared_pack(self) -> list[int]:
        return self.orders[B]

    def _pitches(self, operand: int, inner: list[int], outer: list[int]) -> tuple[list[int], int]:
        """Return a packed block's strides and length. Each vectorised run starts a cache line."""
        pitches, length = [0] * len(self.axes), 1
        if operand == B and self.is_shared:
            inner, rest = [], self.order_of_shared_pack()
        else:
            rest = [n for n in self.k_axes + self.n_axes + outer if self.axes[n].strides[operand]]
        for n in inner:
            pitches[n], length = length, length * self.tile[n]
        if operand != B or not self.is_shared:
            length += -length % (CACHE_LINE // self.itemsize)
        for n in rest:
            length += (CACHE_LINE // self.itemsize) * (
                length * self.itemsize % _COLLIDING_BYTES == 0
            )
            pitches[n], length = length, length * self.tile[n]
        return pitches, length
