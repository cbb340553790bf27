"""Max pooling, as an element-wise formula over one slice for each position in the window."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from erased import ops
from erased.integrations.pytorch.rules.indexing import scattered
from erased.integrations.pytorch.rules.use import (
    INT64,
    Declined,
    Use,
    broadcast,
    cast,
    is_float,
    rule,
)

_LARGEST_WINDOW = 9


def _pair(numbers: Sequence[int]) -> Sequence[int]:
    return numbers[0], numbers[-1]


@rule("max_pool2d_with_indices")
def _max_pool(
    use: Use, x: Any, window: Sequence[int], steps: Sequence[int] = (), pads: Sequence[int] = (0,),
    gaps: Sequence[int] = (1,), _ceil_mode: bool = False,
) -> Any:  # fmt: skip
    """Return each window's maximum, and the index of its last NaN or else its first maximum."""
    window, steps, pads, gaps = map(_pair, (window, steps or window, pads, gaps))
    if math.prod(window) > _LARGEST_WINDOW or max(gaps) > 1 or not is_float(use.dtype):
        raise Declined("its window is large, has gaps, or is of integers")
    lead, width, counts = [0] * (x.ndim - 2), x.shape[-1], use.shape[-2:]
    spans = [(n - 1) * step + 1 for n, step in zip(counts, steps, strict=True)]
    after = [max(0, spans[n] + window[n] - 1 - pads[n] - x.shape[n - 2]) for n in (0, 1)]
    lowest = cast(-math.inf, use.dtype)
    x = ops.pad(x, lowest, [*lead, *pads], lead + after) if any([*pads, *after]) else x

    rows, columns = (
        use.builder.call("iota", shape=counts, dtype=INT64, axis=n) * steps[n] - pads[n]
        for n in (0, 1)
    )
    corners = rows * width + columns
    first = ops.maximum(rows, 0) * width + ops.maximum(columns, 0)
    best, index, parts = lowest, first, []
    for row, column in itertools.product(*map(range, window)):
        stops = [*x.shape[:-2], row + spans[0], column + spans[1]]
        parts.append(part := ops.slice(x, [*lead, row, column], stops, [1] * len(lead) + [*steps]))
        wins = (part > best) | ops.is_nan(part)
        best = ops.select(wins, part, best)
        index = ops.select(wins, corners + (row * width + column), index)
    return functools.reduce(ops.maximum, parts), index


@rule("max_pool2d_with_indices_backward")
def _max_pool_backward(use: Use, grad: Any, _x: Any, *options: Any) -> Any:
    planes = math.prod(use.shape[:-2])
    zeros = broadcast(use.builder, cast(0, use.dtype), (planes, math.prod(use.shape[-2:])))
    grad, indices = (ops.reshape(x, (planes, math.prod(x.shape[-2:]))) for x in (grad, options[-1]))
    return ops.reshape(scattered(use, zeros, 1, indices, grad, adds=True), use.shape)
