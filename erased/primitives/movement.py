"""Primitives that only move data. They take any dtype without object references."""

from collections.abc import Sequence
from dataclasses import dataclass

from erased.checks import Axes, as_axis, per_axis, same_dtype
from erased.errors import ArityError, ShapeError
from erased.geometry import index_maps as views
from erased.layout import Shape, Shaped, View
from erased.primitives import assembly
from erased.primitives.base import Allocate, Primitive, Steps


@dataclass(frozen=True)
class Copy(Primitive):
    """Its operand, or the part that `walk` picks, in memory of its own."""

    order: Shape | None = None
    walk: views.Walk | None = None

    @property
    def memory_order(self) -> Shape | None:
        return self.order

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.move(dests[0], self.walk.over(sources[0]) if self.walk else sources[0])


@dataclass(frozen=True)
class Pad(Primitive):
    """Takes an array, and a 0-d fill of its dtype."""

    low: Shape
    high: Shape
    interior: Shape

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.pad(dests[0], sources[0], sources[1], self.low, self.interior)


def pad(x: Shaped, low: Axes, high: Axes, interior: Axes | None, name: str) -> Pad:
    """A negative `low` or `high` crops."""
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
class Concatenate(Primitive):
    """Takes any number of arrays."""

    axis: int

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.concatenate(dests[0], sources, self.axis)


def concatenate(xs: Sequence[Shaped], axis: int, name: str) -> Concatenate:
    """End to end along `axis`."""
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
    """Zeros, with its operand in the part that `walk` picks."""

    walk: views.Walk

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return assembly.fill_with(dests[0]) + assembly.move(self.walk.over(dests[0]), sources[0])
