"""The private ops that stand for `scipy.ndimage`'s C functions. `ndimage.py` chooses their
attributes, in which a `border` is a `Border`'s fields."""

import functools
from typing import Any

import numpy as np

from erased.dtypes import DType
from erased.graph import filters
from erased.graph.filters import Border
from erased.graph.values import Value, apply, convert, kernel, requiring, scalar
from erased.graph.windows import reduced_along
from erased.layout import Shape
from erased.ops.definition import Definition
from erased.primitives.reduction import reduce

TAME = 2.0**100  # no sum of such numbers overflows


@functools.cache
def limits(dtype: DType) -> tuple[int, int]:
    """Return the least and the greatest of an integer dtype, or of bool."""
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def holds(dtype: DType, *numbers: float) -> bool:
    """Return whether a dtype has these very numbers, and they are tame."""
    if dtype.kind == "f":
        return all(abs(x) < TAME and float(dtype.type(x)) == x for x in numbers)
    low, high = limits(dtype)
    return all(low <= x <= high and x == int(x) for x in numbers)


def _check_tame(x: Value) -> Value:
    """Fail unless all of `x` is tame. The result, one byte, means nothing."""
    is_small = apply("less", apply("abs", x), scalar(TAME, x.dtype))
    is_tame = kernel(reduce("all", is_small, None, True, None, "filter"), is_small)
    return requiring(convert(is_tame, np.dtype("u1")), is_tame)


def _cast(x: Value, dtype: DType, fits: bool) -> Value:
    """Convert as C does on x86-64, where what does not fit goes through int32 or int64."""
    if fits or dtype.kind == "f" or x.dtype.kind != "f":
        return convert(x, dtype)
    through = np.dtype("i8" if dtype.itemsize == 8 else "i4")
    least = np.iinfo(through).min
    is_inside = apply("less", apply("abs", x), scalar(-least, x.dtype))
    return convert(apply("select", is_inside, convert(x, through), scalar(least, through)), dtype)


def _extended(x: Value, working: DType, window: Shape, border: Any) -> Value:
    """Extend and convert `x`, in whichever order copies less and keeps the fill."""
    border = Border(*border)
    if border.mode == "constant" and not holds(x.dtype, border.fill):
        x = convert(x, working)
    return convert(filters.extended(x, window, border), working)


def _correlate(
    x: Value, weights: Value, window: Shape, border: Any, order: str, whole: Any, working: DType,
    dtype: DType, fits: bool,
) -> Value:  # fmt: skip
    """`order` is "any"; "add" or "subtract", for pairs of taps around the first; "last" for that
    tap first; or a footprint of 0s and 1s. `whole` has the weights if they are small integers."""
    if order == "any":
        total = filters.correlated(_extended(x, working, window, border), window, weights)
        return convert(total, dtype)
    if whole:  # each tap is then converted in registers
        is_held = border[0] != "constant" or holds(x.dtype, border[1])
        taps = filters.taps_of(
            _extended(x, x.dtype if is_held else working, window, border), window
        )
        taps = [convert(tap, working) for tap in taps]
    else:
        taps = filters.taps_of(_extended(x, working, window, border), window)
    if order in ("add", "subtract"):
        middle = len(taps) // 2
        taps = [taps[middle], *[apply(order, taps[n], taps[-1 - n]) for n in range(middle)]]
    elif order == "last":
        taps = [taps[-1], *taps[:-1]]
    else:
        taps = [tap for tap, mark in zip(taps, order, strict=True) if mark == "1"]
    return _cast(filters.weighted_sum(taps, whole or weights), dtype, fits)


def _along(x: Value, op: str, window: Shape, border: Any, working: DType, dtype: DType) -> Value:
    """The "lesser", "greater" or mean ("sum") of windows along one axis."""
    taps = max(window)
    axis = window.index(taps)
    wide = _extended(x, working, window, border)
    total = reduced_along(op, wide, axis, taps, 1, x.shape[axis], 1)
    if op != "sum":
        return convert(total, dtype)
    if working.kind == "f":
        return convert(apply("divide", total, scalar(taps, working)), dtype)
    division = "floor_divide" if working.kind == "u" else "trunc_divide"
    return convert(apply(division, total, scalar(taps, working)), dtype)


def _ranked(x: Value, window: Shape, border: Any, footprint: str, rank: int, dtype: DType) -> Value:
    marks = [mark == "1" for mark in footprint]
    return convert(
        filters.ranked(_extended(x, x.dtype, window, border), window, marks, rank), dtype
    )


# These give SciPy's very bits, and so `fuse` may take them at sizes where it later goes back.
EXACT = CHECK_TAME, CORRELATE, ALONG, RANKED = [
    Definition(rule).function for rule in (_check_tame, _correlate, _along, _ranked)
]
ROUNDED = CORRELATE_FLOATS, MEAN_OF_FLOATS = [Definition(x).function for x in (_correlate, _along)]
