"""What NumPy's functions and an ndarray's methods mean on traced arrays.

Each rule takes only the arguments that it follows faithfully, under NumPy's names.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from erased import ops
from erased._kernels.python.layout import as_integers
from erased.dtypes import as_dtype, name_of, rounded
from erased.errors import ShapeError
from erased.lowering.checks import as_axes, as_axis, is_axis_of_scalar
from erased.op_table import HALF
from erased.ops.intake import is_weak
from erased.tracing.recorder import source_line, untraceable
from erased.tracing.traced import (
    FUNCTIONS,
    METHODS,
    UFUNCS,
    Traced,
    as_result,
    as_view,
    lift,
    like_source,
)

Rule = TypeVar("Rule", bound=Callable[..., Any])
_ROUND_KEEPS_INTEGERS = np.lib.NumpyVersion(np.__version__) < "2.4.0"  # later ones copy


def rule(*aliases: str) -> Callable[[Rule], Rule]:
    """Register `_name` for `np.name`, for the method if an ndarray has one, and for `aliases`."""

    def register(function: Rule) -> Rule:
        for name in (function.__name__[1:], *aliases):
            FUNCTIONS[name] = function
            if callable(getattr(np.ndarray, name, None)):
                METHODS[name] = function
        return function

    return register


def _lifted(*operands: Any) -> list[Any]:
    like = next((x for x in operands if isinstance(x, Traced)), None)
    if like is None:
        raise untraceable("traced data in this argument", "name it in fuse(static=...)")
    return [lift(x, like) for x in operands]


def _define_reduction(name: str, op: Callable[..., Any], *aliases: str) -> None:
    def widening(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
        return as_result(op(a, axis, keepdims, dtype))

    def plain(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        return as_result(op(a, axis, keepdims))

    function: Callable[..., Any] = widening if name in ("sum", "prod") else plain
    function.__name__ = f"_{name}"
    rule(*aliases)(function)


for _name in ("sum", "prod", "all", "any"):
    _define_reduction(_name, getattr(ops, f"reduce_{_name}"))
_define_reduction("max", ops.reduce_max, "amax")
_define_reduction("min", ops.reduce_min, "amin")
_define_reduction("argmax", ops.argmax)
_define_reduction("argmin", ops.argmin)


def _moment_dtypes(a: Any, dtype: Any) -> tuple[Any, Any]:
    """A mean's dtype, and the one that it is computed in."""
    result = as_dtype(dtype if dtype is not None else "f8" if a.dtype.kind in "biu" else a.dtype)
    return result, np.float32 if name_of(result) in HALF else result


def _count(a: Any, axis: Any) -> int:
    return math.prod([a.shape[n] for n in as_axes(axis, a.ndim, f"{source_line()}: axis")])


def _as(x: Any, dtype: Any) -> Any:
    return x if x.dtype == dtype else ops.convert(x, dtype)


@rule()
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    result, working = _moment_dtypes(a, dtype)
    return as_result(_as(ops.reduce_sum(a, axis, keepdims, working) / _count(a, axis), result))


@rule()
def _var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    result, working = _moment_dtypes(a, dtype)
    deviation = a - _mean(a, axis, working, keepdims=True)
    if deviation.dtype.kind == "c":
        deviation, result = ops.abs(deviation), np.finfo(result).dtype if dtype is None else result
    total = ops.reduce_sum_squares(deviation, axis, keepdims)
    ddof = ddof.item() if issubclass(type(ddof), np.generic) else ddof  # type: ignore[attr-defined]
    return as_result(_as(total / max(_count(a, axis) - ddof, 0), result))


@rule()
def _std(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(_var(*arguments, **options))


@rule()
def _cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return ops.cumsum(a, axis, dtype=dtype)


@rule()
def _cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return ops.cumprod(a, axis, dtype=dtype)


def _view(op: Callable[..., Any], a: Any, *attributes: Any) -> Any:
    return as_view(op(a, *attributes), a)


@rule()
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        raise untraceable(f"order={order!r}, which depends on strides,", 'use "C" or "F"')
    return _view(ops.reshape, a, shape, order)


@rule()
def _ravel(a: Any, order: str = "C") -> Any:
    return _reshape(a, -1, order)


@rule("permute_dims")
def _transpose(a: Any, axes: Any = None) -> Any:
    return _view(ops.transpose, a, range(a.ndim)[::-1] if axes is None else axes)


@rule()
def _swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    perm, (i, j) = list(range(a.ndim)), (as_axis(n, a.ndim, source_line()) for n in (axis1, axis2))
    perm[i], perm[j] = j, i
    return _transpose(a, perm)


@rule()
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    sources, places = (as_axes(axes, a.ndim, source_line()) for axes in (source, destination))
    perm = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        perm.insert(place, axis)
    return _transpose(a, perm)


@rule()
def _squeeze(a: Any, axis: Any = None) -> Any:
    axis = None if is_axis_of_scalar(axis, a.ndim) else axis
    axes = [n for n in as_axes(axis, a.ndim, source_line()) if axis is not None or a.shape[n] == 1]
    if any(a.shape[n] != 1 for n in axes):
        raise ShapeError(
            f"{source_line()}: squeeze needs axes of extent 1; got {axis} of {a.shape}"
        )
    return _reshape(a, [extent for n, extent in enumerate(a.shape) if n not in axes])


@rule()
def _expand_dims(a: Any, axis: Any) -> Any:
    rank, extents = a.ndim + len(as_integers(axis, source_line())), iter(a.shape)
    axes = as_axes(axis, rank, source_line())
    return _reshape(a[...], [1 if n in axes else next(extents) for n in range(rank)])


@rule()
def _broadcast_to(array: Any, shape: Any) -> Any:
    return as_view(ops.broadcast_to(array, shape), array, read_only=True)  # type: ignore[arg-type]


@rule()
def _astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    return x if not copy and x.dtype == dtype else like_source(ops.convert(x, dtype), x)  # type: ignore[arg-type]


@rule()
def _copy(a: Any, order: str = "K") -> Any:
    # Values never change, so a copy only has to stop being a view.
    return ops.copy(a, order) if order in ("C", "F") else ops.reshape(a, a.shape)


@rule()
def _where(condition: Any, x: Any, y: Any) -> Any:
    return ops.select(condition, x, y)


@rule()
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if isinstance(a, Traced) and a.dtype.kind in "iu":  # NumPy lets a Python bound pass the range
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if low is None:
        return as_result(_copy(a)) if high is None else np.minimum(a, high)
    return np.maximum(a, low) if high is None else as_result(ops.clamp(a, low, high))  # type: ignore[arg-type]


@rule("around")
def _round(a: Any) -> Any:
    result: Any = as_result(ops.round(a))  # type: ignore[arg-type]
    return as_view(result, a) if a.dtype.kind in "iu" and _ROUND_KEEPS_INTEGERS else result


@rule()
def _real(val: Any) -> Any:
    return _view(ops.real, val)


@rule()
def _imag(val: Any) -> Any:
    return _view(ops.imag, val)


@rule("concat")
def _concatenate(arrays: Sequence[Any], axis: Any = 0) -> Any:
    if axis is None:
        arrays, axis = [_ravel(x) for x in _lifted(*arrays)], 0
    return ops.concatenate(_lifted(*arrays), axis)


@rule()
def _stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return ops.stack(_lifted(*arrays), axis)


def _between(a: Any, axis: int, start: Any, stop: Any) -> Any:
    return a[(slice(None),) * as_axis(axis, a.ndim, source_line()) + (slice(start, stop),)]


@rule()
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    extent, cuts = ary.shape[as_axis(axis, ary.ndim, source_line())], indices_or_sections
    if np.ndim(cuts) == 0:
        cuts = int(cuts)
        if cuts < 1 or extent % cuts:
            raise ShapeError(
                f"{source_line()}: split needs a count that divides {extent}; got {cuts}"
            )
        cuts = [extent // cuts * n for n in range(1, cuts)]
    return [_between(ary, axis, *ends) for ends in itertools.pairwise([0, *cuts, extent])]


@rule()
def _flip(m: Any, axis: Any = None) -> Any:
    return _view(ops.reverse, m, axis) if m.ndim or axis is not None else m[()]


@rule()
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return ops.reshape(_roll(_ravel(a), shift, 0), a.shape)
    a = _copy(a)
    for places, along in np.broadcast(shift, axis):
        cut = -int(places) % max(1, a.shape[as_axis(along, a.ndim, source_line())])
        a = ops.concatenate([_between(a, along, cut, None), _between(a, along, 0, cut)], along)
    return a


@rule()
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    if mode != "constant" or np.ndim(constant_values):
        raise untraceable("np.pad with another mode, or several values,", "use np.concatenate")
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    if widths.min(initial=0) < 0:
        raise ShapeError(
            f"{source_line()}: np.pad needs widths that are not negative; got {pad_width}"
        )
    return ops.pad(
        array, ops.convert(lift(constant_values, array), array.dtype), *widths.T.tolist()
    )


def _as_matrix(m: Any) -> Any:
    return ops.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@rule()
def _tril(m: Any, k: int = 0) -> Any:
    return ops.tril(_as_matrix(m), k)


@rule()
def _triu(m: Any, k: int = 0) -> Any:
    return ops.triu(_as_matrix(m), k)


@rule()
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    return as_result(ops.take(a, indices, axis))  # type: ignore[arg-type]


@rule()
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return ops.take_along_axis(arr, indices, axis)


@rule()
def _dot(a: Any, b: Any) -> Any:
    a, b = _lifted(a, b)
    if not a.ndim or not b.ndim:
        return a * b
    return as_result(ops.dot_general(a, b, (-1, -min(2, b.ndim))))  # type: ignore[arg-type]


@rule()
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    axes = (range(-int(axes), 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    a, b = _lifted(a, b)
    return ops.dot_general(a, b, axes)


@rule()
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    dtype = as_dtype(a.dtype if dtype is None else dtype)
    fill = lift(rounded(fill_value, dtype)[()] if is_weak(fill_value) else fill_value, a)
    return ops.broadcast_to(_as(fill, dtype), a.shape if shape is None else shape)


@rule("empty_like")
def _zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 0, dtype, shape=shape)


@rule()
def _ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 1, dtype, shape=shape)


def _spread(arguments: tuple[Any, ...]) -> Any:
    """A shape or axes that a method takes as one argument or as several."""
    return arguments[0] if len(arguments) == 1 else arguments


FUNCTIONS.update(shape=lambda a: a.shape, ndim=lambda a: a.ndim, size=lambda a: a.size)
METHODS.update(
    reshape=lambda a, *shape, order="C": _reshape(a, _spread(shape), order),
    transpose=lambda a, *axes: _transpose(a, _spread(axes) if axes else None),
    copy=lambda a, order="K": like_source(_copy(a, order), a),
    flatten=lambda a, order="C": _copy(_ravel(a, order)),
    conj=lambda a: UFUNCS["conjugate"](a) if a.dtype.kind in "cV" else a,
    conjugate=lambda a: METHODS["conj"](a),
    T=_transpose,
    mT=lambda a: _swapaxes(a, -1, -2),
    real=_real,
    imag=_imag,
)
