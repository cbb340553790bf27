"""Windows that slide over an array's last axes, as in convolutions and pooling."""

import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from erased._kernels.runtime.extent import most
from erased.checks import Axes, as_integer
from erased.errors import ShapeError
from erased.geometry.index_maps import IndexMap, affine
from erased.layout import Shape, as_integers

Padding: TypeAlias = int | Sequence[int | Sequence[int]]


class Phase(NamedTuple):
    """The windows along one axis of a spread array whose same taps meet its elements."""

    places: tuple[int, int, int]  # the first window, how many there are, and their step
    taps: tuple[int, int, int]  # likewise
    elements: tuple[int, int, int]  # the first one met, the step for a window, and that for a tap


class Sliding(NamedTuple):
    """How windows of `shape` slide. The array has `spread - 1` fills put between its elements, and
    `low` and `high` around them. A window's elements are `dilation` apart."""

    shape: Shape
    strides: Shape
    low: Shape
    high: Shape
    dilation: Shape
    spread: Shape

    @property
    def pads(self) -> bool:
        """True unless the windows lie in the array as it is."""
        return any(self.low + self.high) or max(self.spread, default=1) > 1

    @property
    def padding(self) -> tuple[tuple[int, int], ...]:
        """The (low, high) of each axis."""
        return tuple(zip(self.low, self.high, strict=True))

    def padded(self, extents: Shape) -> Shape:
        """Return the shape of an array once it is spread and padded."""
        first = len(extents) - len(self.shape)
        axes = zip(extents[first:], self.low, self.high, self.spread, strict=True)
        spans = [low + high + most(0, (n - 1) * step + 1) for n, low, high, step in axes]
        return (*extents[:first], *spans)

    def counts(self, extents: Shape) -> Shape:
        """Return how many windows fit along each of an array's last axes."""
        spans = self.padded(extents)[len(extents) - len(self.shape) :]
        axes = zip(spans, self.shape, self.dilation, self.strides, strict=True)
        return tuple(
            [most(0, (span - (n - 1) * gap - 1) // step + 1) for span, n, gap, step in axes]
        )

    def unspread(self) -> "Sliding":
        """Return the padding that the `phases` need, of the array with nothing between."""
        low, high = (
            tuple([most(0, -(-n // step)) for n, step in zip(side, self.spread, strict=True)])
            for side in (self.low, self.high)
        )
        return self._replace(low=low, high=high, spread=(1,) * len(low))

    def phases(self, extents: Shape) -> Iterator[tuple[Phase, ...]]:
        """Yield each combination of the axes' phases."""
        axes: list[list[Phase]] = []
        for n, count in enumerate(self.counts(extents)):
            step, gap, spread = self.strides[n], self.dilation[n], self.spread[n]
            period, skip = spread // math.gcd(spread, step), spread // math.gcd(spread, gap)
            axes.append(phases := [])
            for place in [place for place in range(period) if place < count]:
                reached = [place * step + tap * gap - self.low[n] for tap in range(skip)]
                tap = next((k for k, at in enumerate(reached) if not at % spread), None)
                taps = (
                    (0, 0, 1)
                    if tap is None
                    else (tap, most(0, -((tap - self.shape[n]) // skip)), skip)
                )
                elements = reached[taps[0]] // spread, period * step // spread, skip * gap // spread
                phases.append(Phase((place, -((place - count) // period), period), taps, elements))
        return itertools.product(*axes)

    def view(self, extents: Shape) -> IndexMap:
        """Return the windows of the padded array, which have the last axes of the view."""
        rank, first = len(self.shape), len(extents) - len(self.shape)
        terms = [{axis: 1} for axis in range(first)] + [
            {first + n: self.strides[n], first + rank + n: self.dilation[n]} for n in range(rank)
        ]
        shape = (*extents[:first], *self.counts(extents), *self.shape)
        return affine(shape, (0,) * len(extents), terms)


def _each(value: Any, rank: int, where: str) -> Sequence[Any]:
    if not isinstance(value, tuple | list | range) and not getattr(value, "ndim", 0):
        return [value] * rank
    if len(value) != rank:
        raise ShapeError(f"{where} needs a number, or {rank} entries, one per axis; got {value!r}")
    return list(value)


def positives(value: Axes, rank: int, where: str) -> Shape:
    """Check a positive number for each axis, or one for all."""
    numbers = tuple([as_integer(n, where) for n in _each(value, rank, where)])
    if any(not 0 < n <= sys.maxsize for n in numbers):
        raise ShapeError(f"{where} needs positive numbers; got {value!r}")
    return numbers


def sliding(
    extents: Shape, shape: Shape, strides: Axes, padding: Padding, dilation: Axes, spread: Axes,
    name: str,
) -> Sliding:  # fmt: skip
    """Check how windows of `shape` slide over the last axes of an array of `extents`."""
    rank, where = len(shape), f"{name}: padding"
    is_pair = rank == 1 and isinstance(padding, tuple | list) and len(padding) == 2
    pairs = [
        as_integers(_each(entry, 2, where), where)
        for entry in ([padding] if is_pair else _each(padding, rank, where))
    ]
    found = Sliding(
        shape, positives(strides, rank, f"{name}: strides"),
        tuple([low for low, _ in pairs]), tuple([high for _, high in pairs]),
        positives(dilation, rank, f"{name}: dilation"),
        positives(spread, rank, f"{name}: input_dilation"),
    )  # fmt: skip
    if any(n < 0 for n in found.padded(extents)):
        raise ShapeError(f"{where} {padding!r} crops more than shape {extents} has")
    return found
