"""Pooling, and its gradients."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from erased import ops
from erased.integrations.pytorch.rules.indexing import scattered
from erased.integrations.pytorch.rules.use import (
    Declined,
    Shape,
    Use,
    broadcast,
    cast,
    each_axis,
    is_float,
    rule,
)

_LARGEST_SEARCH = 169  # the index of a maximum takes a few ops for each place in the window


class _Pooled(NamedTuple):
    """So many `windows` along one axis of `extent` elements."""

    extent: int
    windows: int
    taps: int
    step: int
    low: int
    gap: int = 1

    @property
    def high(self) -> int:
        """How far the last window reaches past the end, which `ceil_mode` may raise."""
        return (
            (self.windows - 1) * self.step + (self.taps - 1) * self.gap + 1 - self.low - self.extent
        )


def _axes(
    use: Use, fine: Shape, coarse: Shape, window: Sequence[int], steps: Sequence[int], *rest: Any
) -> list[_Pooled]:
    if not is_float(use.dtype):
        raise Declined("it pools integers")
    rank = _rank(use)
    options = [each_axis(x, rank) for x in (window, steps or window, *rest)]
    return list(map(_Pooled, fine[-rank:], coarse[-rank:], *options))


def _rank(use: Use) -> int:
    return 3 if "3d" in use.op.name() else 2


def _reduced(x: Any, op: str, axes: Sequence[_Pooled]) -> Any:
    _, _, taps, steps, _, gaps = zip(*axes, strict=True)
    padding = [(axis.low, axis.high) for axis in axes]
    return ops.reduce_window(x, op, taps, steps, padding, gaps)


def _starts(use: Use, axes: Sequence[_Pooled]) -> list[Any]:
    """Return where each window starts along each axis, in shapes that broadcast together."""
    return [
        use.builder.call("arange", n=axis.windows)[(..., *[None] * later)] * axis.step - axis.low
        for later, axis in zip(reversed(range(len(axes))), axes, strict=True)
    ]


@rule("max_pool2d_with_indices max_pool3d_with_indices")
def _max_pool(
    use: Use, x: Any, window: Sequence[int], steps: Sequence[int] = (), pads: Sequence[int] = (0,),
    gaps: Sequence[int] = (1,), _ceil_mode: bool = False,
) -> Any:  # fmt: skip
    """Return each window's maximum, and the index of its last NaN or else its first maximum."""
    axes = _axes(use, x.shape, use.shape, window, steps, pads, gaps)
    if math.prod([axis.taps for axis in axes]) > _LARGEST_SEARCH:
        raise Declined("its window is large")
    lead, lowest, padded = [0] * (x.ndim - len(axes)), cast(-math.inf, use.dtype), x
    lows, highs = [axis.low for axis in axes], [axis.high for axis in axes]
    if any(n != 0 for n in lows + highs):
        padded = ops.pad(x, lowest, lead + lows, lead + highs)

    def flat(places: Sequence[Any]) -> Any:
        pairs = zip(axes[1:], places[1:], strict=True)
        return functools.reduce(lambda n, pair: n * pair[0].extent + pair[1], pairs, places[0])

    starts = _starts(use, axes)
    inside = [ops.select(n < 0, n % axis.gap, n) for n, axis in zip(starts, axes, strict=True)]
    best, index, corners = lowest, flat(inside), flat(starts)
    for place in itertools.product(*[range(0, x.taps * x.gap, x.gap) for x in axes]):
        cuts = [
            slice(n, n + (x.windows - 1) * x.step + 1, x.step)
            for n, x in zip(place, axes, strict=True)
        ]
        part = padded[(..., *cuts)]
        wins = (part > best) | ops.is_nan(part)
        best = ops.select(wins, part, best)
        index = ops.select(wins, corners + flat(place), index)
    return _reduced(x, "max", axes), index


@rule("max_pool2d_with_indices_backward max_pool3d_with_indices_backward")
def _max_pool_backward(use: Use, grad: Any, _x: Any, *options: Any) -> Any:
    first = -_rank(use)
    planes = math.prod(use.shape[:first])
    zeros = broadcast(use.builder, cast(0, use.dtype), (planes, math.prod(use.shape[first:])))
    grad, indices = (
        ops.reshape(x, (planes, math.prod(x.shape[first:]))) for x in (grad, options[-1])
    )
    return ops.reshape(scattered(use, zeros, 1, indices, grad, adds=True), use.shape)


def _divisor(use: Use, axes: Sequence[_Pooled], counts_padding: bool, given: int | None) -> Any:
    """Return how many elements each window averages. What `ceil_mode` adds is never counted."""
    margins = [axis.low * counts_padding for axis in axes]
    if given or all(x.low <= n and x.high <= n for x, n in zip(axes, margins, strict=True)):
        return use.factor(given or math.prod([axis.taps for axis in axes]))
    lengths = [
        ops.minimum(start + axis.taps, axis.extent + margin) - ops.maximum(start, -margin)
        for start, axis, margin in zip(_starts(use, axes), axes, margins, strict=True)
    ]
    return use.factor(functools.reduce(operator.mul, lengths))


@rule("avg_pool2d avg_pool3d")
def _average_pool(
    use: Use, x: Any, window: Sequence[int], steps: Sequence[int] = (), pads: Sequence[int] = (0,),
    _ceil_mode: bool = False, counts_padding: bool = True, divisor: int | None = None,
) -> Any:  # fmt: skip
    axes = _axes(use, x.shape, use.shape, window, steps, pads)
    return _reduced(use.operand(x), "sum", axes) / _divisor(use, axes, counts_padding, divisor)


@rule("avg_pool2d_backward avg_pool3d_backward")
def _average_pool_backward(
    use: Use, grad: Any, x: Any, window: Sequence[int], steps: Sequence[int], pads: Sequence[int],
    _ceil_mode: bool, counts_padding: bool, divisor: int | None,
) -> Any:  # fmt: skip
    """Put each window's share at its start. An element then sums the starts that reach it."""
    axes = _axes(use, x.shape, grad.shape, window, steps, pads)
    shares, lead = (
        use.operand(grad) / _divisor(use, axes, counts_padding, divisor),
        [0] * (x.ndim - len(axes)),
    )
    lows, highs = [x.taps - 1 - x.low for x in axes], [x.taps - 1 - x.high for x in axes]
    spread = ops.pad(shares, 0, lead + lows, lead + highs, lead + [x.step - 1 for x in axes])
    return ops.reduce_window(spread, "sum", [axis.taps for axis in axes])


def _even_window(fine: Shape, coarse: Shape) -> list[int]:
    pairs = list(zip(fine[-2:], coarse[-2:], strict=True))
    if any(count == 0 or extent % count != 0 for extent, count in pairs):
        raise Declined("its windows differ in size")
    if any(type(extent // count) is not int for extent, count in pairs):
        raise Declined("the size of its windows is symbolic")
    return [extent // count for extent, count in pairs]


@rule("_adaptive_avg_pool2d")
def _adaptive_pool(use: Use, x: Any, _shape: Any) -> Any:
    return _average_pool(use, x, _even_window(x.shape, use.shape))


@rule("_adaptive_avg_pool2d_backward")
def _adaptive_pool_backward(use: Use, grad: Any, x: Any) -> Any:
    window = _even_window(x.shape, grad.shape)
    return _average_pool_backward(use, grad, x, window, (), (0,), False, True, None)
