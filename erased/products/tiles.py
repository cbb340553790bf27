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
from erased._kernels.runtime.step import Step
from erased.dtypes import dtype_named, name_of
from erased.formulas.expression import conversions
from erased.op_table import COMPLEX, INTEGER, signless_dtype
from erased.primitives.arena import CACHE_LINE
from erased.products.contraction import COLUMNS, DEPTH, ROWS, A, Axis, B, C, in_order_of, size_of
from erased.products.vectorisation import Lanes, is_narrow, run_length

_STRIP_BYTES = 256  # of lanes, that the loop has in registers
_RUN_BYTES = 256  # of each large operand's memory, so that whole cache lines are used
_SMALL_RATIO = 64  # an operand so much smaller than the largest stays in cache
_TILE_BYTES = 32768  # of all three operands, so that the packs stay in L1
_FEW_STREAMS = 8  # rows that can be read in turn where they lie
_PAIRED_COLUMNS = 4  # that a paired loop has in registers
_REUSED = 16  # so many columns, and so much depth, make multiplying the limit and not memory
# Then a strip of `a` stays in L1, and the three blocks in L2.
_WIDE_LANE_BYTES, _DEEP, _WIDE = 1280, 128, 192
_NEAR_BYTES = 32768  # a tile of `b` that spans no more is in L1 as it lies
_COLLIDING_BYTES = 128  # rows an odd number of lines apart use every set of a cache
_MAX_PLACES = 4096  # in a table
FEW_UNITS, _UNIT_COST = 8, 8000  # a job of fewer tiles is cut further, down to these nanoseconds


@functools.cache
def _converting(source: str, target: str) -> list[str]:
    """Integers of one width need no loop."""
    same = source in INTEGER and signless_dtype(source) == signless_dtype(target)
    return [] if same else [f"convert {types}" for types, _ in conversions(source, target)]


@functools.cache
def _signs(loop_dtype: str, conj: tuple[bool, bool]) -> bytes:
    """What to multiply by: the sum with b's real part, and the swapped sum with its other."""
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
    """Axes are told apart by their places in `axes`, which has the depth first.

    One that is `in_place` reads all the depth of a tile before it writes any of its columns.
    """

    def __init__(self, lanes: Lanes, loop_dtype: str, in_place: bool = False) -> None:
        self.joint, self.loop_dtype, self.in_place = lanes.joint, loop_dtype, in_place
        self.itemsize, self.is_shared = dtype_named(loop_dtype).itemsize, lanes.kind == ROWS
        self.sizes = [self.joint.size(n) for n in (A, B, C)]
        self.largest = self.sizes.index(max(self.sizes))
        self.cost, self.is_tiny, depth = lanes.cost, self.joint.is_tiny, self.joint.of_kind(DEPTH)
        depth = depth if self.is_tiny else in_order_of(max((A, B), key=self.joint.size), depth)
        others = in_order_of(self.largest, [x for x in self.joint.axes if x.kind != DEPTH])
        self.axes: list[Axis] = depth + others
        places = {axis: n for n, axis in enumerate(self.axes)}
        self.lanes = [places[axis] for axis in lanes.axes]
        self.depth = list(range(len(depth)))
        # Lanes that were split off the depth look like columns, if `a` repeats along it.
        self.columns = [places[x] for x in others if x.kind == COLUMNS and x not in lanes.axes]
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
            extent, inner = self.axes[n].extent, self.size(self._lanes_within(n))
            if elements < extent:
                unit = -(-CACHE_LINE // (inner * self.itemsize)) if n in self.lanes else 1
                unit = 6 if n in self.columns and elements > 6 else unit
                even = -(-extent // -(-extent // max(1, elements)))
                length = even + -even % unit
                while n in self.lanes and length < extent and 0 < extent % length < unit:
                    length += unit  # so that the last tile fills a vector too
                self.tile[n] = max(self.tile[n], min(length, extent))
                return
            self.tile[n], elements = extent, elements // extent

    def _lanes_within(self, place: int) -> list[int]:
        return self.lanes[: self.lanes.index(place)] if place in self.lanes else []

    def choose(self, shrink: int) -> None:
        """`shrink` divides every goal."""
        depth, columns = self.total(self.depth), self.total(self.columns)
        is_reused = min(depth, columns) >= _REUSED
        lanes, deep, wide = _STRIP_BYTES, _DEEP, _WIDE
        if not self.is_shared:
            # One long row converts as it lies, with no copy first.
            converts = self.joint.views[B].itemsize != self.itemsize and depth >= _DEEP
            deep, wide = (2 * _DEEP, 1) if converts else (_FEW_STREAMS, _PAIRED_COLUMNS)
        elif is_reused:
            lanes, wide = _WIDE_LANE_BYTES, _WIDE // (1 + (self.loop_dtype in COMPLEX))
        self.grow(self.lanes, max(CACHE_LINE, lanes // shrink) // self.itemsize)
        if self.is_shared and not is_reused and depth > _REUSED and self._runs_along_lanes(A):
            deep = _FEW_STREAMS
        self.grow(self.depth, depth if self.in_place or self.is_tiny else deep // shrink)
        self.grow(self.columns, columns if self.in_place else wide // shrink)
        for operand, order in enumerate(self.orders):
            if self.sizes[operand] * _SMALL_RATIO > self.sizes[self.largest]:
                self.grow(order, _RUN_BYTES // shrink // self.joint.views[operand].itemsize)
        goal = _TILE_BYTES // shrink
        for n in self.orders[self.largest]:  # then fill it, along the largest operand's memory
            fixed = sum([self.size(order) for order in self.orders if n not in order])
            each = sum([self.size(order) for order in self.orders if n in order]) // self.tile[n]
            self.grow([n], (goal // self.itemsize - fixed) // each)
            if self.tile[n] < self.axes[n].extent:
                break
        self._share_out()

    def fitted(self) -> Step | None:
        """The step of the largest tile that fits."""
        for shrink in (1, 2, 4, 8, 32, 256, _TILE_BYTES):
            self.tile = [1] * len(self.axes)
            self.choose(shrink)
            ragged = [n for n, axis in enumerate(self.axes) if axis.extent % self.tile[n]]
            for n in ragged[MOST_RAGGED:]:
                self.tile[n] = 1
            if step := self.step():
                return step
        return None

    def units(self) -> int:
        """How many tiles the result has."""
        return math.prod([-(-self.axes[n].extent // self.tile[n]) for n in self.orders[C]])

    def _share_out(self) -> None:
        """Halves the longest side of the result's tile, until threads have enough tiles."""
        sides = self.orders[C] if not self.in_place else set(self.orders[C]) - set(self.columns)
        while sides:
            units, longest = self.units(), max(sides, key=self.tile.__getitem__)
            length = self.tile[longest]
            if units >= FEW_UNITS or self.cost < 2 * units * _UNIT_COST:
                return
            self.tile[longest] = 1
            self.grow([longest], -(-length // 2))
            if self.tile[longest] >= length:
                return

    def _runs_along_lanes(self, operand: int) -> bool:
        axes, itemsize = [self.axes[n] for n in self.lanes], self.joint.views[operand].itemsize
        return run_length(axes, operand, itemsize) >= self.size(self.lanes)

    def step(self) -> Step | None:
        """None if the tile is too large."""
        whole = [self.tile[n] == self.axes[n].extent for n in self.lanes]
        lanes = self.lanes[: whole.index(False) + 1] if False in whole else self.lanes
        taken = {*lanes, *self.depth, *self.columns}
        outer = [n for n in range(len(self.axes)) if n not in taken]
        if max(map(self.size, (self.depth, self.columns, outer))) > _MAX_PLACES:
            return None
        kind, operands, used = self.kind_of_loop(lanes), [], 0
        for number, view in enumerate(self.joint.views):
            kinds = name_of(view.dtype), self.loop_dtype
            loops = _converting(*(kinds[::-1] if number == C else kinds))
            pitches, length = None, 0
            if loops or self.needs_packing(number, lanes, kind):
                pitches, length = self._pitches(number, lanes, outer)
            block = length * max(self.itemsize, view.itemsize)
            block += -block % CACHE_LINE + CACHE_LINE * bool(block)
            used += block * (1 + len(loops))
            operands.append(
                ProductOperand(self.joint.view(number, self.axes[::-1]), pitches, loops, block)
            )
        if used > PACK_LIMIT:
            return None
        return ProductStep(
            f"{kind} product {self.loop_dtype}", self.itemsize,
            tuple([axis.extent for axis in reversed(self.axes)]), operands, self.tile,
            (lanes, self.depth, self.columns, outer), _signs(self.loop_dtype, self.joint.conj),
            self.cost,
        )  # fmt: skip

    def kind_of_loop(self, lanes: list[int]) -> str:
        if not self.is_shared:
            return "paired"
        return "narrow" if is_narrow(ROWS, self.size(lanes) * self.itemsize) else "shared"

    def _span(self, operand: int) -> int:
        return sum(
            [(n - 1) * abs(x.strides[operand]) for n, x in zip(self.tile, self.axes, strict=True)]
        )

    def needs_packing(self, operand: int, lanes: list[int], kind: str) -> bool:
        is_far = self._span(operand) > _NEAR_BYTES
        if operand == B and self.is_shared:
            along_depth = self.depth and self.axes[self.depth[0]].strides[B] == self.itemsize
            return is_far and not along_depth and self.size(lanes) * self.itemsize > _STRIP_BYTES
        last = (self.axes[lanes[-1]].extent - 1) % self.tile[lanes[-1]] + 1 if lanes else 1
        if self.size(lanes[:-1]) * last * self.itemsize < LEAST_LANE_BYTES and kind != "narrow":
            return True
        if run_length([self.axes[n] for n in lanes], operand, self.itemsize) < self.size(lanes):
            return True
        if operand == C:
            is_summed_in_turns = self.size(self.depth) < self.total(self.depth)
            return is_summed_in_turns or self.in_place
        is_reused = min(self.size(self.depth), self.size(self.columns)) >= _REUSED
        return is_far and is_reused and self.is_shared

    def order_of_shared_pack(self) -> list[int]:
        return self.orders[B]

    def _pitches(self, operand: int, lanes: list[int], outer: list[int]) -> tuple[list[int], int]:
        """Of its block, and that block's length. Each run of lanes starts on a cache line."""
        pitches, length = [0] * len(self.axes), 1
        if operand == B and self.is_shared:
            lanes, rest = [], self.order_of_shared_pack()
        else:
            rest = [n for n in self.depth + self.columns + outer if self.axes[n].strides[operand]]
        for n in lanes:
            pitches[n], length = length, length * self.tile[n]
        if operand != B or not self.is_shared:
            length += -length % (CACHE_LINE // self.itemsize)
        for n in rest:
            length += (CACHE_LINE // self.itemsize) * (
                length * self.itemsize % _COLLIDING_BYTES == 0
            )
            pitches[n], length = length, length * self.tile[n]
        return pitches, length
