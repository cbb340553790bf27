"""A contraction as one list of axes, each with its strides in both factors and in the result."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from erased.layout import View

A, B, C = range(3)
M, N, K, BATCH = "M", "N", "K", "batch"
_TINY_PRODUCTS = 64  # multiplications in one matrix product


class Axis:
    """An extent, and a stride in a, b and c. Its `kind` follows from which strides are zero."""

    __slots__ = ("extent", "kind", "strides")

    def __init__(self, extent: int, strides: tuple[int, int, int]) -> None:
        self.extent, self.strides = extent, strides
        a, b, c = strides
        self.kind = K if not c else M if not b else N if not a else BATCH

    def into(self, stride: int) -> "Axis":
        """Return this axis with another stride in the result."""
        return Axis(self.extent, (self.strides[A], self.strides[B], stride))


class Contraction(NamedTuple):
    """The loops of a product. `views` give only the places and dtypes of a, b and c, and `conj`
    says which factors to conjugate."""

    views: tuple[View, View, View]
    axes: list[Axis]
    conj: tuple[bool, bool]

    def of_kind(self, kind: str) -> list[Axis]:
        """Return the axes of one kind."""
        return [axis for axis in self.axes if axis.kind == kind]

    @property
    def is_tiny(self) -> bool:
        """True if each matrix product is so small that it must keep its bits at any SIMD level."""
        return size_of(axis for axis in self.axes if axis.kind != BATCH) <= _TINY_PRODUCTS

    def size(self, operand: int) -> int:
        """Return how many distinct elements an operand has."""
        return math.prod([axis.extent for axis in self.axes if axis.strides[operand]])

    def view(self, operand: int, axes: Sequence[Axis]) -> View:
        """Return the view of an operand along these axes, outermost first."""
        strides = tuple([axis.strides[operand] for axis in axes])
        return self.views[operand].restrided(tuple([axis.extent for axis in axes]), strides)

    def swapped(self) -> "Contraction":
        """Return the same product, with its factors in the other order."""
        a, b, c = self.views
        axes = [Axis(x.extent, (x.strides[B], x.strides[A], x.strides[C])) for x in self.axes]
        return Contraction((b, a, c), axes, (self.conj[1], self.conj[0]))


def size_of(axes: Iterable[Axis]) -> int:
    """Return the product of the axes' extents."""
    return math.prod([axis.extent for axis in axes])


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """Drop the axes of extent 1, and merge those that are one evenly spaced axis in a, b and c."""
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
    """Sort axes by an operand's strides, innermost first. Those that it lacks come last."""
    return sorted(axes, key=lambda axis: abs(axis.strides[operand]) or math.inf)
