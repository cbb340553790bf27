"""A convolution is a product of its kernel and a view of its input's windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from erased.checks import Axes, as_integer
from erased.dtypes import name_of
from erased.errors import ShapeError
from erased.geometry.windows import Padding, Sliding, sliding
from erased.layout import Layout, Shape, Shaped, View, constant_view, dense_layout, memory_order
from erased.op_table import NATIVE_FLOAT
from erased.primitives.base import Allocate, Part, Primitive
from erased.primitives.movement import Copy, Pad
from erased.products.dot import Dot, product_dtype
from erased.products.winograd import tile_side, winograd_parts

_MAX_SPATIAL_AXES = 3
_LEAST_PLANAR_ROW, _LONG_ROW = 12, 512
_MAX_PHASES = 64  # of a spread input, each of which is a product that skips the zeros between
BATCH, GROUP, INNER, OUTER, FIRST_PLACE = range(5)  # labels; those of the taps follow the places'


def channels_last(rank: int) -> Shape:
    """Return the order of axes in which a convolution reads and writes fastest."""
    return 0, *range(2, rank), 1


def _split(view: View, axis: int, groups: int) -> View:
    """Make two axes of one: the group, and the channel within it."""
    count, step = view.shape[axis] // groups, view.strides[axis]
    return view.restrided(
        (*view.shape[:axis], groups, count, *view.shape[axis + 1 :]),
        (*view.strides[:axis], step * count, step, *view.strides[axis + 1 :]),
    )


@dataclass(frozen=True)
class Convolution(Primitive):
    """Slides (out channels, channels / groups, *taps) over (batch, channels, *space)."""

    windows: Sliding
    groups: int

    def _is_pointwise(self) -> bool:
        return math.prod(self.windows.shape) == 1 and not self.windows.pads

    def _is_planar(self, x: View) -> bool:
        """Return whether it is depthwise, and best done along the rows of its input's planes."""
        return (
            x.shape[1] == self.shape[1] == self.groups and name_of(x.dtype) in NATIVE_FLOAT
            and {*self.windows.strides, *self.windows.spread} == {1}
            and x.strides[-1] == x.itemsize and self.shape[-1] >= _LEAST_PLANAR_ROW
        )  # fmt: skip

    def order_for(self, sources: Sequence[View], is_result: bool) -> Sequence[int]:
        """Other convolutions may follow, so a temporary has its channels last."""
        if is_result or self._is_pointwise() or self._is_planar(sources[0]):
            return memory_order(sources[:1], self.shape)
        return channels_last(len(self.shape))

    def _padded(self, x: View, windows: Sliding, allocate: Allocate) -> tuple[View, list[Part]]:
        """Return the padded input, and the work that makes it. A product has its channels last."""
        stays, shape = self._is_planar(x), windows.padded(x.shape)
        is_apart = x.shape[1] > 1 and x.strides[1] != x.itemsize
        if not windows.pads and (stays or self._is_pointwise() or not is_apart):
            return x, []
        order = range(len(shape)) if stays else channels_last(len(shape))
        padded = allocate(dense_layout(x.dtype, shape, order))
        if not windows.pads:
            return padded, [(Copy(x.dtype, shape), [padded], [x])]
        gaps = (0, 0, *[step - 1 for step in windows.spread])
        pad = Pad(x.dtype, shape, (0, 0, *windows.low), (0, 0, *windows.high), gaps)
        return padded, [(pad, [padded], [x, constant_view(np.zeros((), x.dtype))])]

    def parts(self, dests: list[View], sources: list[View], allocate: Allocate) -> list[Part]:
        (dest,), (x, kernel), windows = dests, sources, self.windows
        if not dest.size:
            return []
        if 1 < math.prod(windows.spread) <= _MAX_PHASES and x.size:
            return self._in_phases(x, kernel, dest, allocate)
        is_plain = {*windows.strides, *windows.dilation, *windows.spread, self.groups} == {1}
        if is_plain and x.dtype == self.dtype and (m := tile_side(kernel, dest)):
            high = [n + -count % m for n, count in zip(windows.high, dest.shape[2:], strict=True)]
            padded, parts = self._padded(x, windows._replace(high=tuple(high)), allocate)
            return parts + winograd_parts(padded, kernel, dest, m, allocate)
        padded, parts = self._padded(x, windows, allocate)
        unfolded = windows.view(x.shape).over(padded)
        if not (self._is_planar(x) and windows.pads and dest.shape[-1] < _LONG_ROW):
            return [*parts, self._product(unfolded, kernel, dest)]
        # A plane of short rows is one long row, whose results in the margins are then dropped.
        rank = len(dest.shape)
        steps = [step // x.itemsize for step in padded.strides[2:]]
        length = 1 + sum([(n - 1) * step for n, step in zip(dest.shape[2:], steps, strict=True)])
        shape = (*dest.shape[:2], *[1] * (rank - 3), length)
        sums = allocate(dense_layout(self.dtype, shape, range(rank)))
        row = unfolded.restrided((*shape, *windows.shape), unfolded.strides)
        kept = sums.restrided(dest.shape, (*sums.strides[:2], *[n * sums.itemsize for n in steps]))
        return [
            *parts,
            self._product(row, kernel, sums),
            (Copy(self.dtype, dest.shape), [dest], [kept]),
        ]

    def _in_phases(self, x: View, kernel: View, dest: View, allocate: Allocate) -> list[Part]:
        close = self.windows.unspread()
        padded, parts = self._padded(x, close, allocate)
        for phases in self.windows.phases(x.shape):
            taps, places, steps, gaps, shift = kernel, dest, [], [], 0
            for axis, phase in enumerate(phases, 2):
                places, taps = places.sliced(axis, *phase.places), taps.sliced(axis, *phase.taps)
                start, step, gap = phase.elements
                shift += (start + close.low[axis - 2]) * padded.strides[axis]
                steps.append(step * padded.strides[axis])
                gaps.append(gap * padded.strides[axis])
            shape = (*x.shape[:2], *places.shape[2:], *taps.shape[2:])
            unfolded = padded.restrided(shape, (*padded.strides[:2], *steps, *gaps), shift)
            parts.append(self._product(unfolded, taps, places))
        return parts

    def _product(self, windows: View, kernel: View, dest: View) -> Part:
        rank = len(self.windows.shape)
        places = tuple(range(FIRST_PLACE, FIRST_PLACE + rank))
        taps = tuple(range(FIRST_PLACE + rank, FIRST_PLACE + 2 * rank))
        labels = (
            (BATCH, GROUP, INNER, *places, *taps), (GROUP, OUTER, INNER, *taps),
            (BATCH, GROUP, OUTER, *places),
        )  # fmt: skip
        factors = [_split(windows, 1, self.groups), _split(kernel, 0, self.groups)]
        dest = _split(dest, 1, self.groups)
        return Dot(self.dtype, dest.shape, labels), [dest], factors


def convolution(
    x: Shaped, kernel: Shaped, strides: Axes, padding: Padding, dilation: Axes,
    input_dilation: Axes, groups: int, dtype: DTypeLike | None, name: str,
) -> Convolution:  # fmt: skip
    """Check a convolution of operands that have one dtype."""
    result, groups = product_dtype(x.dtype, dtype, name), as_integer(groups, f"{name}: groups")
    if not 1 <= len(x.shape) - 2 <= _MAX_SPATIAL_AXES or len(kernel.shape) != len(x.shape):
        raise ShapeError(
            f"{name} needs x of (batch, channels, *space) and a kernel of (out channels, channels "
            f"/ groups, *space), with 1 to 3 axes of space; got {x.shape} and {kernel.shape}"
        )
    if groups < 1 or kernel.shape[0] % groups or kernel.shape[1] * groups != x.shape[1]:
        raise ShapeError(
            f"{name}: with groups={groups}, the kernel needs {x.shape[1]} / groups channels, and "
            f"a multiple of groups of out channels; got {kernel.shape}"
        )
    if not all(kernel.shape[2:]):
        raise ShapeError(f"{name}: the kernel needs an element along each axis; got {kernel.shape}")
    windows = sliding(x.shape, kernel.shape[2:], strides, padding, dilation, input_dilation, name)
    Layout(x.dtype, windows.padded(x.shape))  # which refuses an overflow
    shape = (x.shape[0], kernel.shape[0], *windows.counts(x.shape))
    return Convolution(result, shape, windows, groups)
