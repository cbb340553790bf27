"""Reductions, moments and scans."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased._kernels.runtime.extent import most
from erased.checks import as_axes
from erased.dtypes import as_dtype, name_of
from erased.op_table import working_dtype
from erased.tracing.functions.forms import Integers, Scalar
from erased.tracing.functions.rules import (
    as_type,
    for_accumulating,
    lifted,
    rule,
    stored,
    unsupported,
)
from erased.tracing.stand_ins import FUNCTIONS, StandIn, as_result

_JOINS = {"sum": ops.add, "prod": ops.multiply, "max": ops.maximum, "min": ops.minimum}


def neutral(name: str, dtype: np.dtype[Any]) -> Any:
    """Return the identity element of the reduction `name` in `dtype`."""
    if name not in ("max", "min") or dtype.kind == "b":
        return dtype.type(name in ("prod", "all", "min"))
    if dtype.kind not in "iu":
        return dtype.type(-np.inf if name == "max" else np.inf)
    return dtype.type(np.iinfo(dtype).min if name == "max" else np.iinfo(dtype).max)


def _mask_for(a: Any, where: Any) -> Any:
    mask = a._lift(where)
    if mask.dtype != bool:
        raise unsupported("a `where` that is not bool")
    return ops.broadcast_to(mask, a.shape)


def _reduced(name: str, a: Any, axis: Any, keepdims: bool, options: dict[str, Any]) -> Any:
    """Apply the reduction `name`. `options` holds NumPy's `dtype`, `initial` and `where`."""
    where, initial = options.pop("where"), options.pop("initial", None)
    a = for_accumulating(a, options.get("dtype"))
    if where is not True:
        if name in ("max", "min") and initial is None:
            raise unsupported("`where` without `initial`")
        a = ops.select(_mask_for(a, where), a, neutral(name, a.dtype))
    result = getattr(ops, f"reduce_{name}")(a, axis, keepdims, **options)
    if initial is not None:
        result = _JOINS[name](result, ops.reshape(stored(initial, result.dtype, a), ()))
    return as_result(result)


def _define_reduction(name: str, *aliases: str) -> None:
    def widening(
        a: Any, axis: Integers = None, dtype: Any = None, *, keepdims: bool = False,
        initial: Scalar = None, where: Any = True,
    ) -> Any:  # fmt: skip
        options = {"dtype": dtype, "initial": initial, "where": where}
        return _reduced(name, a, axis, keepdims, options)

    def extreme(
        a: Any,
        axis: Integers = None,
        *,
        keepdims: bool = False,
        initial: Scalar = None,
        where: Any = True,
    ) -> Any:
        return _reduced(name, a, axis, keepdims, {"initial": initial, "where": where})

    def logical(a: Any, axis: Integers = None, *, keepdims: bool = False, where: Any = True) -> Any:
        return _reduced(name, a, axis, keepdims, {"where": where})

    function: Callable[..., Any] = (
        widening if name in ("sum", "prod") else extreme if name in _JOINS else logical
    )
    function.__name__ = f"_{name}"
    rule(*aliases)(function)


for _name in ("sum", "prod", "all", "any"):
    _define_reduction(_name)
_define_reduction("max", "amax")
_define_reduction("min", "amin")


@rule()
def _argmax(a: Any, axis: Integers = None, *, keepdims: bool = False) -> Any:
    return as_result(ops.argmax(a, axis, keepdims))


@rule()
def _argmin(a: Any, axis: Integers = None, *, keepdims: bool = False) -> Any:
    return as_result(ops.argmin(a, axis, keepdims))


@rule()
def _ptp(a: Any, axis: Integers = None, *, keepdims: bool = False) -> Any:
    return np.subtract(a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims))


@rule()
def _count_nonzero(a: Any, axis: Integers = None, *, keepdims: bool = False) -> Any:
    return as_result(ops.reduce_sum(as_type(a, bool), axis, keepdims))


def _moment_dtypes(a: Any, dtype: Any) -> tuple[Any, Any]:
    """Return the result dtype of a mean or variance, and the dtype that it is computed in."""
    result = as_dtype(dtype if dtype is not None else "f8" if a.dtype.kind in "biu" else a.dtype)
    return result, working_dtype(name_of(result)) or result


def _count(a: Any, axis: Any, keepdims: bool, where: Any, dtype: Any) -> Any:
    if where is True:
        return math.prod([a.shape[n] for n in as_axes(axis, a.ndim, "axis")])
    return ops.convert(ops.reduce_sum(_mask_for(a, where), axis, keepdims), dtype)


@rule()
def _mean(
    a: Any, axis: Integers = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    result, working = _moment_dtypes(a, dtype)
    total = _reduced("sum", a, axis, keepdims, {"dtype": working, "where": where})
    count = _count(a, axis, keepdims, where, total.dtype)
    return as_result(as_type(ops.divide(total, count), result))


@rule()
def _var(
    a: Any, axis: Integers = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False,
    where: Any = True, correction: float | None = None,
) -> Any:  # fmt: skip
    result, working = _moment_dtypes(a, dtype)
    if result.kind in "biu":
        raise unsupported(f"a variance in {result}")
    deviation: Any = ops.subtract(a, _mean(a, axis, working, keepdims=True, where=where))
    if deviation.dtype.kind == "c":
        deviation, result = ops.abs(deviation), np.finfo(result).dtype if dtype is None else result
    if where is not True:
        deviation = ops.select(where, deviation, 0)
    total = ops.reduce_sum_squares(deviation, axis, keepdims)
    ddof = ddof if correction is None else correction
    ddof = ddof if isinstance(ddof, StandIn) else np.asarray(ddof).item()
    count = _count(a, axis, keepdims, where, total.dtype) - ddof
    count = ops.maximum(count, 0) if isinstance(count, StandIn) else most(count, 0)
    return as_result(as_type(ops.divide(total, count), result))


@rule()
def _std(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(FUNCTIONS["var"](*arguments, **options))


@rule()
def _average(a: Any, axis: Integers = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    a, weights = lifted(a, weights)
    dtype = np.result_type(a.dtype, weights.dtype, *["f8"] * (a.dtype.kind in "biu"))
    if weights.shape != a.shape:
        (along,) = as_axes(axis, a.ndim, "axis")
        if weights.shape != (a.shape[along],):
            raise unsupported("weights of this shape")
        weights = ops.reshape(weights, [-1 if n == along else 1 for n in range(a.ndim)])
    weights = as_type(weights, dtype)
    total: Any = ops.reduce_sum(weights, axis, keepdims)
    one = ops.floor_divide(1, ops.convert(total != 0, "int8"))  # raises on a zero sum, like NumPy
    weighed = ops.reduce_sum(ops.multiply(a, weights), axis, keepdims)
    return as_result(ops.divide(weighed, ops.multiply(total, one)))


@rule()
def _cumsum(a: Any, axis: Integers = None, dtype: Any = None) -> Any:
    return ops.cumsum(for_accumulating(a, dtype), axis, dtype=dtype)


@rule()
def _cumprod(a: Any, axis: Integers = None, dtype: Any = None) -> Any:
    return ops.cumprod(for_accumulating(a, dtype), axis, dtype=dtype)


@rule()
def _cumulative_sum(
    x: Any, *, axis: Integers = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    if axis is None and x.ndim > 1:
        raise unsupported("cumulative_sum with no axis")
    sums = _cumsum(x, axis, dtype)
    if not include_initial:
        return sums
    (along,) = as_axes(axis, sums.ndim, "axis")
    return ops.pad(sums, 0, [int(n == along) for n in range(sums.ndim)], [0] * sums.ndim)
