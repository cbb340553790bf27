"""Reductions of sliding windows, as stencils: element-wise ops on shifted views."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from erased.checks import Axes, one_of
from erased.dtypes import DType, dtype_named, numeric_name
from erased.errors import ShapeError, UnsupportedOpError
from erased.geometry.index_maps import affine
from erased.geometry.windows import Padding, Sliding, positives, sliding
from erased.graph import views
from erased.graph.values import Value, apply, convert, kernel, scalar
from erased.layout import Layout, Shaped
from erased.op_table import COMPLEX, INEXACT, working_dtype
from erased.primitives.movement import pad
from erased.primitives.reduction import reduce

_OPS = {"sum": "add", "max": "maximum", "min": "minimum"}
_WITHOUT_NAN = {"greater": "max", "lesser": "min"}
_MAX_TAPS = 9  # of one formula
_RADIX = 4  # a longer window is made of windows of this length
_LEAST_OVERLAP = 4  # windows that share each element so few times are each reduced alone


def window_sliding(
    x: Shaped, shape: Axes, strides: Axes, padding: Padding, dilation: Axes, name: str
) -> Sliding:
    """Check the windows of a reduction. A `shape` with few entries is for the last axes."""
    is_listed = isinstance(shape, tuple | list | range) or int(getattr(shape, "ndim", 0))
    rank = len(cast(Sequence[int], shape) if is_listed else x.shape)
    if rank > len(x.shape):
        raise ShapeError(f"{name}: shape needs at most {len(x.shape)} entries; got {shape!r}")
    return sliding(
        x.shape, positives(shape, rank, f"{name}: shape"), strides, padding, dilation, 1, name
    )


def _identity(op: str, dtype: DType) -> Any:
    if op == "sum" or dtype.kind == "b":
        return op == "min"
    low, high = (
        (-math.inf, math.inf)
        if dtype.name in INEXACT
        else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return low if op == "max" else high


def shifted(
    x: Value, starts: dict[int, int], counts: dict[int, int], steps: dict[int, int]
) -> Value:
    """Slice some axes of `x`, which are the keys."""
    axes = range(x.ndim)
    shape, offset = tuple(map(counts.get, axes, x.shape)), tuple([starts.get(a, 0) for a in axes])
    return views.mapped(x, affine(shape, offset, [{a: steps.get(a, 1)} for a in axes]))


def _pair(op: str, a: Value, b: Value) -> Value:
    if op in _OPS or a.dtype.kind != "f":
        return apply(_OPS[_WITHOUT_NAN.get(op, op)], a, b)
    return apply("select", apply("less", a, b), *((a, b) if op == "lesser" else (b, a)))


def combined(op: str, terms: Sequence[Value]) -> Value:
    """Fold arrays in order, by "sum", "max" or "min". Those that have no NaN may use "greater" and
    "lesser", which are quicker."""
    return functools.reduce(functools.partial(_pair, op), terms)


def reduced_along(
    op: str, x: Value, axis: int, taps: int, gap: int, count: int, step: int
) -> Value:
    """Reduce `count` windows along one axis, `step` apart, in a time that grows as log(taps)."""
    if taps > _MAX_TAPS and (taps <= _LEAST_OVERLAP * step or count <= _LEAST_OVERLAP):
        terms = [{a: step, x.ndim: gap} if a == axis else {a: 1} for a in range(x.ndim)]
        shape = (*x.shape[:axis], count, *x.shape[axis + 1 :], taps)
        windows = views.mapped(x, affine(shape, (0,) * x.ndim, terms))
        return kernel(
            reduce(_WITHOUT_NAN.get(op, op), windows, -1, False, None, "reduce_window"), windows
        )
    parts, first = [], 0
    if taps > _MAX_TAPS:
        first = taps - taps % _RADIX
        short = reduced_along(op, x, axis, _RADIX, gap, x.shape[axis] - (_RADIX - 1) * gap, 1)
        parts.append(reduced_along(op, short, axis, taps // _RADIX, _RADIX * gap, count, step))
    parts += [shifted(x, {axis: n * gap}, {axis: count}, {axis: step}) for n in range(first, taps)]
    return combined(op, parts)


def reduce_window(op: str, x: Value, windows: Sliding, dtype: DType, name: str) -> Value:
    """Reduce each window into `dtype`. All but the smallest go an axis at a time."""
    one_of(op, _OPS, f"{name}: op", UnsupportedOpError)
    kind = numeric_name(dtype, f"{name}: x")
    if kind in (("bool",) if op == "sum" else COMPLEX):
        raise UnsupportedOpError(f"{name}: {op} is not defined for {kind}")
    first, counts = x.ndim - len(windows.shape), windows.counts(x.shape)
    axes, shape, lead = range(first, x.ndim), (*x.shape[:first], *counts), (0,) * first
    fill = scalar(_identity(op, x.dtype), x.dtype)
    Layout(x.dtype, windows.padded(x.shape))  # which refuses an overflow
    if not math.prod(shape):
        return views.broadcast(convert(fill, dtype), shape, name)
    if windows.pads:
        padding = pad(x, lead + windows.low, lead + windows.high, None, name)
        x = kernel(padding.keeping_order(), x, fill)
    working = dtype_named(working_dtype(kind)) if op == "sum" else dtype
    if math.prod(windows.shape) <= _RADIX:
        sizes, steps = (dict(zip(axes, each, strict=True)) for each in (counts, windows.strides))
        starts = [
            range(0, n * gap, gap) for n, gap in zip(windows.shape, windows.dilation, strict=True)
        ]
        corners = [dict(zip(axes, at, strict=True)) for at in itertools.product(*starts)]
        terms = [convert(shifted(x, corner, sizes, steps), working) for corner in corners]
        return convert(combined(op, terms), dtype)
    x = convert(x, working)
    for along in zip(axes, windows.shape, windows.dilation, counts, windows.strides, strict=True):
        x = reduced_along(op, x, *along)
    return convert(x, dtype)
