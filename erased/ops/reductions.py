"""Reductions and scans."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from erased.dtypes import Array, DType, as_dtype, name_of
from erased.graph import views
from erased.graph.values import Reduction, Value, convert, kernel
from erased.lowering.checks import Axes, as_axes, as_axis, as_flag, is_axis_of_scalar
from erased.op_table import COMPLEX, HALF, UNSIGNED
from erased.ops.definition import Context, Definition, defines
from erased.ops.promotion import INT64, UINT64
from erased.plans.reduction import (
    ACCUMULATING,
    lower_reduce,
    lower_scan,
    reduced_dtype,
    reduced_shape,
)


def _accumulated(x: Value, dtype: Any) -> tuple[Value, DType]:
    """The input and the dtype of a sum or product.

    A kernel widens for itself, but cannot narrow.
    """
    if dtype is None:
        widened = UINT64 if name_of(x.dtype) in UNSIGNED else INT64
        return x, widened if x.dtype.kind in "biu" else x.dtype
    dtype = as_dtype(dtype)
    return (x if np.can_cast(x.dtype, dtype) else convert(x, dtype)), dtype


def reduction(
    op: str, x: Value, axes: Any, keepdims: bool, dtype: Any = None, name: str = ""
) -> Value:
    """`ReducePlan`'s `op`, with NumPy's result dtype."""
    name = name or f"reduce_{op}"
    axes = None if is_axis_of_scalar(axes, x.ndim) else axes
    axes = tuple(sorted(as_axes(axes, x.ndim, f"{name}: axes")))
    if op in ACCUMULATING:
        x, dtype = _accumulated(x, dtype)
    result = reduced_dtype(op, x.dtype, dtype, name)
    shape = reduced_shape(op, x.shape, axes, keepdims, name)
    squares = x.how == "multiply" and x.args[0] is x.args[1] if x.kind == "map" else False
    if op == "sum" and squares and result == x.dtype and name_of(result) not in COMPLEX + HALF:
        op, x = "sum_squares", x.args[0]
    return kernel(
        result,
        shape,
        (x,),
        (op, axes, shape, result),
        lambda dests, sources, _: lower_reduce(op, dests[0], sources[0], axes),
        free_axes=min(axes, default=0),
        reduction=Reduction(op, axes),
    )


def _define(function: Callable[..., Array]) -> Definition:
    name = function.__name__
    op = name.removeprefix("reduce_")
    return defines(function)(
        lambda x, axes, keepdims, dtype=None: reduction(op, x, axes, keepdims, dtype, name)
    )


def reduce_sum(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The sum over `axes`, by default all.

    Bool and small integers widen, unless `dtype` is given.
    """
    return _sum.call((x,), (axes, keepdims, dtype), out, ctx)


def reduce_prod(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The product over `axes`. Bool and small integers widen, unless `dtype` is given."""
    return _prod.call((x,), (axes, keepdims, dtype), out, ctx)


def reduce_sum_squares(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The sum of `x * x` over `axes`, for real `x`.

    Small integers widen, unless `dtype` is given.
    """
    return _sum_squares.call((x,), (axes, keepdims, dtype), out, ctx)


def reduce_max(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The greatest element over `axes`. NaN wins."""
    return _max.call((x,), (axes, keepdims), out, ctx)


def reduce_min(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The least element over `axes`. NaN wins."""
    return _min.call((x,), (axes, keepdims), out, ctx)


def reduce_all(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """Whether every element over `axes` is non-zero."""
    return _all.call((x,), (axes, keepdims), out, ctx)


def reduce_any(
    x: Any,
    axes: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """Whether any element over `axes` is non-zero."""
    return _any.call((x,), (axes, keepdims), out, ctx)


def argmax(
    x: Any,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The first position of the greatest element along `axis`, or in C order over all. NaN wins."""
    return _argmax.call((x,), (axis, keepdims), out, ctx)


def argmin(
    x: Any,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """The first position of the least element along `axis`, or in C order over all. NaN wins."""
    return _argmin.call((x,), (axis, keepdims), out, ctx)


_sum, _prod, _sum_squares = map(_define, (reduce_sum, reduce_prod, reduce_sum_squares))
_max, _min, _all, _any = map(_define, (reduce_max, reduce_min, reduce_all, reduce_any))
_argmax, _argmin = map(_define, (argmax, argmin))


def _scan(op: str, x: Value, axis: Any, reverse: bool, dtype: Any) -> Value:
    if axis is None or is_axis_of_scalar(axis, x.ndim):
        x, axis = views.reshaped(x, (x.size,)), 0
    axis, reverse = as_axis(axis, x.ndim, f"cum{op}: axis"), as_flag(reverse, f"cum{op}: reverse")
    x, dtype = _accumulated(x, dtype)
    return kernel(
        reduced_dtype(op, x.dtype, dtype, f"cum{op}"),
        x.shape,
        (x,),
        ("scan", op, axis, reverse, dtype),
        lambda dests, sources, _: lower_scan(op, dests[0], sources[0], axis, reverse),
        free_axes=axis,
    )


def cumsum(
    x: Any,
    axis: int | None,
    reverse: bool = False,
    dtype: Any = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """Inclusive running sums along `axis`, from its end if `reverse`."""
    return _cumsum.call((x,), (axis, reverse, dtype), out, ctx)


def cumprod(
    x: Any,
    axis: int | None,
    reverse: bool = False,
    dtype: Any = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """Inclusive running products along `axis`, from its end if `reverse`."""
    return _cumprod.call((x,), (axis, reverse, dtype), out, ctx)


_cumsum = defines(cumsum)(functools.partial(_scan, "sum"))
_cumprod = defines(cumprod)(functools.partial(_scan, "prod"))
