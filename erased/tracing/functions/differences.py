"""Finite differences."""

from typing import Any

import numpy as np

from erased.checks import as_axes
from erased.tracing.functions.forms import TracedArray
from erased.tracing.functions.rules import as_type, between, rule, unsupported


@rule()
def _diff(
    a: TracedArray, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> Any:
    if n < 0 or not a.ndim:
        raise unsupported("this difference")
    if n and (prepend is not None or append is not None):
        edge = list(a.shape)
        edge[axis] = 1
        parts = [a._lift(x) for x in (prepend, a, append) if x is not None]
        a = np.concatenate([x if x.ndim else np.broadcast_to(x, edge) for x in parts], axis)
    for _ in range(n):
        later, earlier = between(a, axis, 1, None), between(a, axis, None, -1)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _slope(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    def at(start: int, stop: int | None) -> Any:
        return between(f, axis, start, stop)

    inner = (at(2, None) - at(0, -2)) / (2.0 * spacing)
    if edge_order == 1:
        first, last = (at(1, 2) - at(0, 1)) / spacing, (at(-1, None) - at(-2, -1)) / spacing
    else:
        first = -1.5 / spacing * at(0, 1) + 2.0 / spacing * at(1, 2) + -0.5 / spacing * at(2, 3)
        last = (
            0.5 / spacing * at(-3, -2) + -2.0 / spacing * at(-2, -1) + 1.5 / spacing * at(-1, None)
        )
    return np.concatenate([as_type(x, f.dtype) for x in (first, inner, last)], axis)


@rule()
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    axes = as_axes(axis, f.ndim, "axis")
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    if (
        f.dtype == bool or edge_order not in (1, 2) or not axes or any(map(np.ndim, spacings))
        or any(f.shape[n] <= edge_order for n in axes)
    ):  # fmt: skip
        raise unsupported("this gradient")
    f = as_type(f, "f8") if f.dtype.kind in "iu" else f
    slopes = [_slope(f, *pair, edge_order) for pair in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)
