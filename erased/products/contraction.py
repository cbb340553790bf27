"""A contraction as one list of axes, each with its strides in both factors and in the result."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from erased.layout import View

A, B, C = range(3)
ROWS, COLUMNS, BATCH, DEPTH = "rows", "columns", "batch", "depth"
_TINY_PRODUCTS = 64


class Axis:
    """Its `kind` follows its strides, so a factor lacks an axis that it only repeats along."""

    __slots__ = ("extent", "kind", "strides")

    def __init__(self, extent: int, strides: tuple[int, int, int]) -> None:
        self.extent, self.strides = extent, strides
        a, b, c = strides
        self.kind = DEPTH if not c else ROWS if not b else COLUMNS if not a else BATCH

    def into(self, stride: int) -> "Axis":
        """With another stride in the result."""
        return Axis(self.extent, (self.strides[A], self.strides[B], stride))


class Joint(NamedTuple):
    """The `views` give only the operands' places and dtypes. `conj` is for the two factors."""

    views: tuple[View, View, View]
    axes: list[Axis]
    conj: tuple[bool, bool]

    def of_kind(self, kind: str) -> list[Axis]:
        """In their order."""
        return [axis for axis in self.axes if axis.kind == kind]

    @property
    def is_tiny(self) -> bool:
        """Whether each matrix product is so small that it keeps its bits at every SIMD level."""
        return size_of(axis for axis in self.axes if axis.kind != BATCH) <= _TINY_PRODUCTS

    def size(self, operand: int) -> int:
        """How many distinct elements it has."""
        return math.prod([axis.extent for axis in self.axes if axis.strides[operand]])

    def view(self, operand: int, axes: Sequence[Axis]) -> View:
        """An operand along these axes, outermost first."""
        strides = tuple([axis.strides[operand] for axis in axes])
        return self.views[operand].restrided(tuple([axis.extent for axis in axes]), strides)

    def swapped(self) -> "Joint":
        """The same product, with its factors in the other order."""
        a, b, c = self.views
        axes = [Axis(x.extent, (x.strides[B], x.strides[A], x.strides[C])) for x in self.axes]
        return Joint((b, a, c), axes, (self.conj[1], self.conj[0]))


def size_of(axes: Iterable[Axis]) -> int:
    """The product of their extents."""
    return math.prod([axis.extent for axis in axes])


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """Without those of one element, and with those that every operand walks as one joined."""
    kept: list[Axis] = []
    for axis in sorted(
        [x for x in axes if x.extent > 1], key=lambda x: (x.kind, *map(abs, x.strides))
    ):
        if kept and axis.strides == tuple([n * kept[-1].extent for n in kept[-1].strides]):
            kept[-1] = Axis(kept[-1].extent * axis.extent, kept[-1].strides)
        else:
            kept.append(axis)
    return kept


def in_order_of(operand: int, axes: Iterable[Axis]) -> list[Axis]:
    """Innermost in its memory first, and last those that it lacks."""
    return sorted(axes, key=lambda axis: abs(axis.strides[operand]) or math.inf)
