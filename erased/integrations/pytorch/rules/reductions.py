"""Reductions and scans."""

import functools
import math
from typing import Any

from erased import ops
from erased.integrations.pytorch.rules.use import (
    FLOAT64,
    Shape,
    Use,
    axes_of,
    cast,
    decline_halves,
    is_float,
    rule,
    widened,
)


def count_of(x: Any, axes: Shape) -> int:
    """Return how many elements are reduced into each result."""
    return math.prod([x.shape[axis] for axis in axes])


def mean_of(x: Any, axes: Shape) -> Any:
    """Return the mean over `axes`, which are kept with extent 1."""
    return ops.reduce_sum(x, axes, True) / count_of(x, axes)


def centre_of(x: Any, axes: Shape) -> Any:
    """Return a mean that is exact when all values are equal, as torch's Welford mean is."""
    if not x.size:
        return mean_of(x, axes)
    rough = ops.reduce_sum(x * (1 / count_of(x, axes)), axes, True)  # this sum cannot overflow
    return ops.select(ops.is_finite(rough), rough + mean_of(x - rough, axes), rough)


def _shaped(use: Use, x: Any) -> Any:
    """Reshape a result that has kept its reduced axes to the shape that eager mode gave."""
    return x if x.shape == use.shape else ops.reshape(x, use.shape)


@rule("sum sum.dim_IntList")
def _sum(use: Use, x: Any, dims: Any = None, keepdim: bool = False, **_dtype: Any) -> Any:
    if use.dtype.kind == "b":
        return ops.reduce_any(x, axes_of(x, dims), keepdim)
    return ops.reduce_sum(cast(x, use.dtype), axes_of(x, dims), keepdim)


@rule("prod prod.dim_int")
def _product(use: Use, x: Any, dim: Any = None, keepdim: bool = False, **_dtype: Any) -> Any:
    decline_halves(use.dtype)
    return ops.reduce_prod(use.operand(x), axes_of(x, dim), keepdim)


@rule("mean mean.dim")
def _mean(use: Use, x: Any, dims: Any = None, _keepdim: bool = False, **_dtype: Any) -> Any:
    return _shaped(use, mean_of(use.factor(x), axes_of(x, dims)))


def _reducing(name: str, _: Use, x: Any, dims: Any = None, keepdim: bool = False) -> Any:
    return ops.call(name, x, axes=axes_of(x, dims), keepdims=keepdim)


def _testing(name: str, use: Use, x: Any, dims: Any = None, keepdim: bool = False) -> Any:
    """Apply `all` or `any`, for which an empty list of dims means no axes rather than all."""
    return x != 0 if dims in ([], ()) else _reducing(name, use, x, dims, keepdim)


def _searching(name: str, _: Use, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return ops.call(name, x, axis=dim if x.ndim else None, keepdims=keepdim)


def _with_position(kind: str, *args: Any) -> Any:
    return _reducing(f"reduce_{kind}", *args), _searching(f"arg{kind}", *args)


for _kind in ("max", "min"):
    rule(f"a{_kind} {_kind}")(functools.partial(_reducing, f"reduce_{_kind}"))
    rule(f"arg{_kind}")(functools.partial(_searching, f"arg{_kind}"))
    rule(f"{_kind}.dim")(functools.partial(_with_position, _kind))
for _kind in ("all", "any"):
    rule(f"{_kind} {_kind}.dim {_kind}.dims")(functools.partial(_testing, f"reduce_{_kind}"))


@rule("var_mean.correction")
def _variance_and_mean(
    use: Use, x: Any, dims: Any = None, correction: Any = None, keepdim: bool = False
) -> Any:
    x, axes = cast(x, FLOAT64), axes_of(x, dims)
    mean = centre_of(x, axes) if use.dtype == FLOAT64 else mean_of(x, axes)
    freedom = ops.maximum(count_of(x, axes) - (1.0 if correction is None else correction), 0.0)[()]
    return ops.reduce_sum_squares(x - mean, axes, keepdim) / freedom, _shaped(use, mean)


rule("var.correction")(lambda *args, **options: _variance_and_mean(*args, **options)[0])
rule("std.correction")(lambda *args, **options: ops.sqrt(_variance_and_mean(*args, **options)[0]))


@rule("linalg_vector_norm")
def _norm(
    use: Use, x: Any, order: float = 2, dims: Any = None, keepdim: bool = False, **_dtype: Any
) -> Any:
    x, axes = use.operand(x), axes_of(x, dims)
    if order and all(x.shape[n] == 1 for n in axes):  # so no power overflows, as in eager mode
        order = 1
    if order == 2:
        return ops.sqrt(ops.reduce_sum_squares(x, axes, keepdim))
    if math.isinf(order):
        return (ops.reduce_max if order > 0 else ops.reduce_min)(abs(x), axes, keepdim)
    if order in (0, 1):
        return ops.reduce_sum(abs(x) if order else x != 0, axes, keepdim)
    return ops.reduce_sum(abs(x) ** order, axes, keepdim) ** (1 / order)


def _scanning(name: str, use: Use, x: Any, dim: int, **_dtype: Any) -> Any:
    """Apply a scan. As in torch, float32 accumulates in float64."""
    is_single = is_float(use.dtype) and widened(use.dtype) == use.dtype
    x = cast(use.operand(x), FLOAT64) if is_single else use.operand(x)
    return ops.call(name, x, axis=dim) if x.ndim else x


for _name in ("cumsum", "cumprod"):
    rule(_name)(functools.partial(_scanning, _name))
