"""A convolution is a product of its kernel and a view of its input's windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from erased.checks import Axes, as_integer
from erased.errors import ShapeError
from erased.geometry.windows import Padding, Sliding, sliding
from erased.layout import Layout, Shape, Shaped, View, constant_view, dense_layout, memory_order
from erased.primitives.base import Allocate, Part, Primitive
from erased.primitives.movement import Copy, Pad
from erased.products.dot import Dot, product_dtype

_MAX_SPATIAL_AXES = 3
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


def _stepped(view: View, axis: int, start: int, count: int, step: int) -> View:
    shape, strides = list(view.shape), list(view.strides)
    shape[axis], strides[axis] = count, step * strides[axis]
    return view.restrided(tuple(shape), tuple(strides), start * view.strides[axis] * bool(count))


@dataclass(frozen=True)
class Convolution(Primitive):
    """Slides a kernel of (out channels, channels / groups, *taps) over (batch, channels, *space)."""

    windows: Sliding
    groups: int

    def _is_pointwise(self) -> bool:
        return math.prod(self.windows.shape) == 1 and not self.windows.pads

    def order_for(self, sources: Sequence[View], is_result: bool) -> Sequence[int]:
        """Other convolutions may follow, so a temporary has its channels last."""
        if is_result or self._is_pointwise():
            return memory_order(sources[:1], self.shape)
        return channels_last(len(self.shape))

    def _padded(self, x: View, windows: Sliding, allocate: Allocate) -> tuple[View, list[Part]]:
        """Return the padded input with its channels last, and the work that makes it."""
        is_planar = x.shape[1] > 1 and x.strides[1] != x.itemsize and not self._is_pointwise()
        if not (windows.pads or is_planar):
            return x, []
        shape = windows.padded(x.shape)
        padded = allocate(dense_layout(x.dtype, shape, channels_last(len(shape))))
        if not windows.pads:
            return padded, [(Copy(x.dtype, shape), [padded], [x])]
        gaps = (0, 0, *[step - 1 for step in windows.spread])
        pad = Pad(x.dtype, shape, (0, 0, *windows.low), (0, 0, *windows.high), gaps)
        return padded, [(pad, [padded], [x, constant_view(np.zeros((), x.dtype))])]

    def parts(self, dests: list[View], sources: list[View], allocate: Allocate) -> list[Part]:
        (dest,), (x, kernel) = dests, sources
        if not dest.size:
            return []
        if not (1 < math.prod(self.windows.spread) <= _MAX_PHASES and x.size):
            padded, parts = self._padded(x, self.windows, allocate)
            return [*parts, self._product(self.windows.view(x.shape).over(padded), kernel, dest)]
        close = self.windows.unspread()
        padded, parts = self._padded(x, close, allocate)
        for phases in self.windows.phases(x.shape):
            windows, taps, places = padded, kernel, dest
            for axis, phase in enumerate(phases, 2):
                places = _stepped(places, axis, *phase.places)
                taps = _stepped(taps, axis, *phase.taps)
                start, step, gap = phase.elements
                windows = windows.restrided(
                    (
                        *windows.shape[:axis],
                        places.shape[axis],
                        *windows.shape[axis + 1 :],
                        taps.shape[axis],
                    ),
                    (*_stepped(windows, axis, 0, 1, step).strides, gap * padded.strides[axis]),
                    (start + close.low[axis - 2]) * padded.strides[axis] * bool(taps.shape[axis]),
                )
            parts.append(self._product(windows, taps, places))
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
