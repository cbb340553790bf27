"""Reductions, moments and scans."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased.dtypes import as_dtype, name_of
from erased.lowering.checks import as_axes
from erased.op_table import working_dtype
from erased.tracing.functions.rules import as_type, rule
from erased.tracing.recorder import source_line
from erased.tracing.traced import Traced, as_result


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
    return result, working_dtype(name_of(result)) or result


def _count(a: Any, axis: Any) -> int:
    return math.prod([a.shape[n] for n in as_axes(axis, a.ndim, f"{source_line()}: axis")])


@rule()
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    result, working = _moment_dtypes(a, dtype)
    return as_result(as_type(ops.reduce_sum(a, axis, keepdims, working) / _count(a, axis), result))


@rule()
def _var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    result, working = _moment_dtypes(a, dtype)
    deviation = a - _mean(a, axis, working, keepdims=True)
    if deviation.dtype.kind == "c":
        deviation, result = ops.abs(deviation), np.finfo(result).dtype if dtype is None else result
    total = ops.reduce_sum_squares(deviation, axis, keepdims)
    ddof = ddof if isinstance(ddof, Traced) else np.asarray(ddof).item()
    return as_result(as_type(total / max(_count(a, axis) - ddof, 0), result))


@rule()
def _std(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(_var(*arguments, **options))


@rule()
def _cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return ops.cumsum(a, axis, dtype=dtype)


@rule()
def _cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return ops.cumprod(a, axis, dtype=dtype)
