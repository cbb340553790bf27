"""Shortcuts for the C functions behind `scipy.ndimage`'s filters.

SciPy's own Python is rewritten as any other, so it has checked the arguments, and has made a
separable filter one call for each axis. It sums in float64, and casts after each call. Integer
results repeat that to the bit, unless narrower arithmetic is exact. A shortcut raises
`NotImplementedError` for a call that is left to SciPy.
"""

import functools
import math
import operator
import platform
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from erased._kernels.fusing.calls import made_by, put_off
from erased.dtypes import Array, DType
from erased.fusing import filter_ops
from erased.fusing.filter_ops import TAME, holds, limits
from erased.graph.filters import MAX_TURNS
from erased.layout import Shape

_MODES = "nearest", "wrap", "reflect", "mirror", "constant"  # by SciPy's codes
_FLOAT32, _FLOAT64 = np.dtype("f4"), np.dtype("f8")
_EPSILON = 2.0**-52  # within which SciPy takes weights for equal, or for zero
_MAX_PAIRED = 41  # taps, which with their weights fit in one formula
_MAX_RANKED, _MAX_TERMS, _MAX_WHOLE_WEIGHTS, _MAX_WEIGHTS = 27, 256, 32, 4096
# Elsewhere, SciPy's compiler may have fused its multiplications, and a cast that overflows differs.
_KNOWS_SCIPYS_BITS = platform.machine().lower() in ("x86_64", "amd64")
_remembered = functools.lru_cache(256)


def _require(condition: Any) -> None:
    if not condition:
        raise NotImplementedError


@_remembered
def _narrowest(*numbers: float) -> DType | None:
    fitting = [x for x in map(np.dtype, ("u2", "i2", "i4", "i8")) if holds(x, *numbers)]
    return fitting[0] if fitting and max(map(abs, numbers)) < 2**53 else None


@_remembered
def _low_widths(shape: Shape, window: Shape, origins: Shape, is_line: bool) -> Shape:
    turns = MAX_TURNS if is_line else 1  # beyond that, SciPy's own borders are irregular
    axes = list(zip(shape, window, origins, strict=True))
    _require(all(0 <= n // 2 + at < n <= turns * max(1, extent - 1) for extent, n, at in axes))
    return tuple([n // 2 + origin for _, n, origin in axes])


def _border(
    x: Array, out: Array, window: Shape, mode: int, fill: Any, origins: Any, is_line: bool = False
) -> Any:
    """Check the arrays, and return a `Border`'s fields. SciPy goes line by line, so it is its own
    business what an overlap gives, unless each line is overwritten by its own result."""
    _require(x.shape == out.shape and {x.dtype.char, out.dtype.char} <= set("?bBhHiIlLqQfd"))
    _require(is_line if x is out else not np.may_share_memory(x, out))
    _require(isinstance(fill, Real))
    low = _low_widths(x.shape, window, tuple(map(operator.index, origins)), is_line)
    return _MODES[mode], float(fill) if _MODES[mode] == "constant" else 0.0, low


def _line(x: Array, out: Array, size: int, axis: int, mode: int, fill: Any, origin: int) -> Any:
    """Return the window and the border of a filter along one axis."""
    before, after = (0,) * axis, (0,) * (x.ndim - 1 - axis)
    window = (*(1,) * axis, operator.index(size), *(1,) * len(after))
    return window, _border(x, out, window, mode, fill, (*before, origin, *after), True)


def _stored(op: Callable[..., Any], out: Array, x: Array, *arguments: Any) -> None:
    _require(put_off(op, x, *arguments, out=out) is not NotImplemented)


def _terms(weights: list[float], is_line: bool) -> tuple[str, list[float], list[float]]:
    """Return the order in which SciPy sums, its terms' weights, and those of the taps it reads."""
    if not is_line:
        read = [w for w in weights if abs(w) > _EPSILON]
        return "".join(["01"[abs(w) > _EPSILON] for w in weights]), read, read
    half, middle = weights[: len(weights) // 2], weights[len(weights) // 2]
    for order, sign in (("add", 1), ("subtract", -1)) if len(weights) % 2 else ():
        if all(abs(a - sign * b) <= _EPSILON for a, b in zip(half, weights[::-1], strict=False)):
            return order, [middle, *half], [*half, middle, *[sign * w for w in half[::-1]]]
    return "last", [weights[-1], *weights[:-1]], weights


@_remembered
def _arithmetic(
    data: bytes, is_line: bool, source: DType, result: DType, fill: float
) -> tuple[Any, ...]:
    """Return the op for these weights, its operand of weights, and its last attributes."""
    weights = np.frombuffer(data).tolist()
    order, terms, taps = _terms(weights, is_line)
    _require(terms and all(abs(w) < TAME for w in weights) and result.kind != "b")
    is_whole = len(terms) <= _MAX_WHOLE_WEIGHTS and all(
        w == int(w) and abs(w) < 2**15 for w in terms
    )
    working: DType = _FLOAT64
    fits = False
    if result.kind == "f":
        # Sums that cancel keep float64, but for a plain difference, which is exact then.
        is_stable = min(taps) >= 0 or sorted(filter(None, taps)) == [-1, 1]
        is_in_range = (
            all(not w or abs(w) > 1 / TAME for w in terms) and not TAME < abs(fill) < math.inf
        )
        if result == _FLOAT32 and np.can_cast(source, _FLOAT32) and is_stable and is_in_range:
            working = _FLOAT32
        # Pairs save multiplications, but in float32 their sums could overflow.
        is_paired = (
            order in ("add", "subtract") and working == _FLOAT64 and len(taps) <= _MAX_PAIRED
        )
        if not (is_whole or is_paired) and len(taps) == len(weights):
            terms, order = taps, "any"
    else:
        _require(source.kind != "f" and abs(fill) < TAME)
        ends, (least, most) = (*limits(source), fill), limits(result)
        low, high = (math.fsum([f([w * end for end in ends]) for w in taps]) for f in (min, max))
        fits = least - 0.5 < low and high < min(most + 0.5, 2**52)
        exact = _narrowest(low, high, *ends, *terms) if is_whole else None
        if exact is not None and (fits or max(-low, high) < 2**31):
            working = exact
        else:
            _require(_KNOWS_SCIPYS_BITS and (fits or result.kind == "i" or result.itemsize < 4))
            is_whole = False
    _require(len(terms) <= _MAX_TERMS or order == "any")
    op = filter_ops.CORRELATE_FLOATS if result.kind == "f" else filter_ops.CORRELATE
    whole = tuple(map(int, terms)) if is_whole else ()
    return op, np.array(terms, working), order, whole, working, result, fits


def _correlated(
    x: Array, weights: Array, out: Array, window: Shape, border: Any, is_line: bool
) -> None:
    _require(weights.dtype == _FLOAT64 and weights.size <= _MAX_WEIGHTS)
    op, operand, *rest = _arithmetic(weights.tobytes(), is_line, x.dtype, out.dtype, border[1])
    _stored(op, out, x, operand.copy(), window, border, *rest)  # a trial needs its own weights


def correlate1d(x: Array, weights: Array, axis: int, out: Array, *border: Any) -> None:
    """`_nd_image.correlate1d`."""
    window, fields = _line(x, out, len(weights), axis, *border)
    _correlated(x, weights, out, window, fields, True)


def correlate(x: Array, weights: Array, out: Array, mode: int, fill: Any, origins: Any) -> None:
    """`_nd_image.correlate`."""
    border = _border(x, out, weights.shape, mode, fill, origins)
    _correlated(x, weights, out, weights.shape, border, False)


def _check_items(x: Array, out: Array, fill: float) -> None:
    """SciPy passes each item through float64. What its running sums and searches make of NaN and
    infinity depends on where those lie, so floats are looked at first, unless one of these
    filters is to make them."""
    _require(np.can_cast(x.dtype, out.dtype) and (x.dtype.kind == "f" or x.itemsize < 8))
    _require(abs(fill) < TAME if x.dtype.kind == "f" else holds(x.dtype, fill))
    makers = filter_ops.ALONG, filter_ops.MEAN_OF_FLOATS, filter_ops.RANKED
    if x.dtype.kind == "f" and made_by(x) not in makers:
        _require(put_off(filter_ops.CHECK_TAME, x) is not NotImplemented)


def uniform_filter1d(x: Array, size: int, axis: int, out: Array, *border: Any) -> None:
    """`_nd_image.uniform_filter1d`."""
    window, fields = _line(x, out, size, axis, *border)
    _check_items(x, out, fields[1])
    if out.dtype.kind == "f":
        return _stored(
            filter_ops.MEAN_OF_FLOATS, out, x, "sum", window, fields, out.dtype, out.dtype
        )
    working = _narrowest(*[size * end for end in limits(x.dtype)])
    _require(working is not None and x.dtype.kind != "b")
    return _stored(filter_ops.ALONG, out, x, "sum", window, fields, working, out.dtype)


def min_or_max_filter1d(x: Array, size: int, axis: int, out: Array, *rest: Any) -> None:
    """`_nd_image.min_or_max_filter1d`."""
    (window, fields), op = _line(x, out, size, axis, *rest[:3]), "lesser" if rest[3] else "greater"
    _require(holds(x.dtype, fields[1]))
    _check_items(x, out, fields[1])
    _stored(filter_ops.ALONG, out, x, op, window, fields, x.dtype, out.dtype)


def rank_filter(
    x: Array, rank: int, footprint: Array, out: Array, mode: int, fill: Any, origins: Sequence[int]
) -> None:
    """`_nd_image.rank_filter`."""
    border = _border(x, out, footprint.shape, mode, fill, origins)
    count = int(np.count_nonzero(footprint))
    rank = int(rank) % count
    _require(count <= (_MAX_RANKED if 0 < rank < count - 1 else _MAX_TERMS))
    _require(footprint.size <= _MAX_WEIGHTS and holds(x.dtype, border[1]))
    _check_items(x, out, border[1])
    marks = "".join(["01"[bool(mark)] for mark in footprint.ravel().tolist()])
    _stored(filter_ops.RANKED, out, x, footprint.shape, border, marks, rank, out.dtype)


def min_or_max_filter(x: Array, footprint: Array, structure: Any, out: Array, *rest: Any) -> None:
    """`_nd_image.min_or_max_filter`."""
    _require(structure is None)
    rank_filter(x, 0 if rest[3] else -1, footprint, out, *rest[:3])


# These only look at their small arguments, and run as they are. That is quicker, and an integer
# filter's results depend on the last bits of its weights.
HELPERS = """
    _gaussian_kernel1d _normalize_sequence _extend_mode_to_code _check_axes _invalid_origin
    _expand_origin _expand_mode _expand_footprint
""".split()
# How each uses its arguments. The last letter makes a call that SciPy keeps an unknown one.
SHORTCUTS: dict[Callable[..., None], str] = {
    correlate1d: "vrrvrrx", correlate: "vrvrrx", uniform_filter1d: "vrrvrrx",
    min_or_max_filter1d: "vrrvrrrx", rank_filter: "vrrvrrx", min_or_max_filter: "vrrvrrrx",
}  # fmt: skip
