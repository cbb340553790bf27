"""Primitives that only move data. They take any dtype without object references."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from erased.checks import Axes, as_axis, per_axis, same_dtype
from erased.errors import ArityError, ShapeError
from erased.geometry.boxes import Box, Interval, shape_of
from erased.geometry.index_maps import IndexMap
from erased.layout import Shape, Shaped, View, memory_order
from erased.primitives import assembly
from erased.primitives.base import Allocate, Needs, Primitive, Steps


@dataclass(frozen=True)
class Copy(Primitive):
    """Copies its operand to memory of its own. A plan class may copy only the `view` of it."""

    order: Shape | None = None
    view: IndexMap | None = dataclasses.field(default=None, repr=False)
    can_tile = True

    def order_for(self, sources: Sequence[View], is_result: bool) -> Shape | None:
        return self.order

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        return [box]

    def seams(self, operands: Sequence[Shape]) -> dict[int, list[int]]:
        return {}

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.move(dests[0], self.view.over(sources[0]) if self.view else sources[0])


@dataclass(frozen=True)
class _Assembled(Primitive):
    keeps_order: bool = dataclasses.field(default=False, repr=False, kw_only=True)
    can_tile = True

    def keeping_order(self) -> Self:
        """Return the same, with its axes in its largest operand's order, and not in C order."""
        return dataclasses.replace(self, keeps_order=True)

    def order_for(self, sources: Sequence[View], is_result: bool) -> Sequence[int] | None:
        if not self.keeps_order:
            return None
        return memory_order([max(sources, key=lambda view: view.size)], self.shape)


@dataclass(frozen=True)
class Pad(_Assembled):
    """Surrounds an array with a 0-d fill of its dtype, and puts `interior` fills in each gap."""

    low: Shape
    high: Shape
    interior: Shape

    @property
    def whole_axes(self) -> Sequence[int]:
        return [axis for axis, gap in enumerate(self.interior) if gap]

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        inside = [
            Interval(0, extent) if gap else interval.within(low, extent)
            for interval, low, extent, gap in zip(
                box, self.low, operands[0], self.interior, strict=True
            )
        ]
        source = tuple([x for x in inside if x and x.stop])
        if len(source) < len(box):
            return [None, ()]
        return [source, () if shape_of(source) != shape_of(box) or self.whole_axes else None]

    def seams(self, operands: Sequence[Shape]) -> dict[int, list[int]]:
        return {axis: [low, low + operands[0][axis]] for axis, low in enumerate(self.low)}

    def cropped(self, box: Box) -> "Pad":
        axes = zip(self.low, box, self.interior, strict=True)
        low = [low if gap else max(0, low - x.start) for low, x, gap in axes]
        return dataclasses.replace(self, low=tuple(low))

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.pad(dests[0], sources[0], sources[1], self.low, self.interior)


def pad(x: Shaped, low: Axes, high: Axes, interior: Axes | None, name: str) -> Pad:
    """Check a pad, in which a negative `low` or `high` crops."""
    shape, rank = x.shape, len(x.shape)
    low, high = per_axis(low, rank, f"{name}: low"), per_axis(high, rank, f"{name}: high")
    interior = (0,) * rank if interior is None else per_axis(interior, rank, f"{name}: interior")
    if min(interior, default=0) < 0:
        raise ShapeError(f"{name}: interior must not be negative; got {interior}")
    padded = [low[a] + high[a] + n + (n and n - 1) * interior[a] for a, n in enumerate(shape)]
    if min(padded, default=0) < 0:
        raise ShapeError(f"{name}: low {low} and high {high} crop more than shape {shape} has")
    return Pad(x.dtype, tuple(padded), low, high, interior)


@dataclass(frozen=True)
class Concatenate(_Assembled):
    """Puts any number of arrays end to end along `axis`."""

    axis: int

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        axis, starts = self.axis, self.seams(operands)[self.axis]
        parts = [
            box[axis].within(start, stop - start) for start, stop in itertools.pairwise(starts)
        ]
        return [part and (*box[:axis], part, *box[axis + 1 :]) for part in parts]

    def seams(self, operands: Sequence[Shape]) -> dict[int, list[int]]:
        return {self.axis: [0, *itertools.accumulate([shape[self.axis] for shape in operands])]}

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.concatenate(dests[0], sources, self.axis)


def concatenate(xs: Sequence[Shaped], axis: int, name: str) -> Concatenate:
    """Check that the arrays differ only in their extents along `axis`."""
    if not xs:
        raise ArityError(f"{name} needs at least one array; got none")
    first = xs[0].shape
    axis = as_axis(axis, len(first), f"{name}: axis")
    before, after = first[:axis], first[axis + 1 :]
    for index, x in enumerate(xs):
        if len(x.shape) != len(first) or x.shape[:axis] != before or x.shape[axis + 1 :] != after:
            raise ShapeError(
                f"{name}: input {index} needs shape {first}, but for axis {axis}; got {x.shape}"
            )
        same_dtype(x.dtype, xs[0].dtype, f"{name}: input {index}")
    return Concatenate(xs[0].dtype, (*before, sum([x.shape[axis] for x in xs]), *after), axis)


@dataclass(frozen=True)
class Embed(Primitive):
    """Makes an array of zeros, with its operand in `view`."""

    view: IndexMap

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.fill_with(dests[0]) + assembly.move(self.view.over(dests[0]), sources[0])
