"""Helpers for rules, the functions that express NumPy's functions in terms of `erased.ops`.

A rule's parameters have NumPy's names, and it takes only those that it implements faithfully.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from erased import ops
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.checks import as_axis
from erased.dtypes import DType, name_of, rounded
from erased.tracing.functions.forms import checking
from erased.tracing.recorder import untraceable
from erased.tracing.stand_ins import FUNCTIONS, METHODS, VIEWS, StandIn

Rule = TypeVar("Rule", bound=Callable[..., Any])
# Methods whose arguments, or whose meaning, are not those of the function of the same name.
_OWN_METHODS = ("reshape", "transpose", "copy")


def rule(*aliases: str, views: bool = False) -> Callable[[Rule], Rule]:
    """Register `_name` for `np.name`, for the method if an ndarray has one, and for `aliases`."""

    def register(function: Rule) -> Rule:
        checked = checking(function)

        def with_out(*args: Any, out: Any = None, **options: Any) -> Any:
            result = checked(*args, **options)
            return result if out is None else delivered(result, out)

        own = function.__name__[1:]
        for name in (own, *aliases) if hasattr(np, own) else aliases:
            FUNCTIONS[name] = with_out
            if callable(getattr(np.ndarray, name, None)) and name not in _OWN_METHODS:
                METHODS[name] = with_out
            if views:
                VIEWS.add(name)
        return function

    return register


def unsupported(what: str) -> Exception:
    """Return the error for a form of a call that cannot be traced, and that only NumPy can run."""
    return untraceable(what, "er.fuse without strict= runs it")


def delivered(result: Any, out: Any) -> Any:
    """Write `result` to `out`, which must be a stand-in of its dtype and shape. Return `out`."""
    if not isinstance(out, StandIn) or (result.dtype, result.shape) != (out.dtype, out.shape):
        raise unsupported("an `out` of another shape or dtype, or from outside,")
    out._overwrite(result)
    return out


def lifted(*operands: Any) -> list[Any]:
    """Return all the operands as stand-ins. At least one must be a stand-in already."""
    like = next((x for x in operands if isinstance(x, StandIn)), None)
    if like is None:
        raise untraceable("traced data in this argument", "name it in fuse(static=...)")
    return [like._lift(x) for x in operands]


def as_type(x: Any, dtype: Any) -> Any:
    """Convert `x` to `dtype`, or return `x` itself if it already has that dtype."""
    return x if x.dtype == dtype else ops.convert(x, dtype)


def for_accumulating(a: Any, dtype: Any) -> Any:
    """Convert floats to `dtype` first, as `astype` would, if they are to accumulate as integers."""
    is_narrowed = dtype is not None and a.dtype.kind not in "biu" and np.dtype(dtype).kind in "iu"
    return as_type(a, dtype) if is_narrowed else a


def as_inexact(x: Any) -> Any:
    """Convert bools and integers to the float dtype that a ufunc would choose."""
    return x if x.dtype.kind not in "biu" else ops.convert(x, np.result_type(x.dtype, np.float16))


def stored(value: Any, dtype: DType, like: Any) -> Any:
    """Return, as a stand-in, what assigning `value` to an array of `dtype` would store."""
    value = like._number(value)
    if not name_of(dtype) and getattr(value, "dtype", None) != dtype:
        raise unsupported(f"storing this in an array of {dtype}")
    if isinstance(value, np.generic | int | float | complex) and not isinstance(value, StandIn):
        item = np.empty((), dtype)
        with DefaultFloatMode(), np.errstate(all="ignore"):
            item[()] = value
        return like._lift(item[()])
    if isinstance(value, list | tuple):
        return like._lift(rounded(value, dtype))
    is_number, is_scalar = value.__class__ in (int, float), getattr(value, "_is_scalar", False)
    value = like._lift(value)
    if value.dtype.kind == "c" and dtype.kind not in "cb":
        raise unsupported("storing complex numbers in a real array")
    if dtype.kind in "iu" and (is_number or is_scalar) and not np.can_cast(value.dtype, dtype):
        return ops.convert(value, dtype, True)
    return as_type(value, dtype)


def between(a: Any, axis: int, start: Any, stop: Any, step: Any = None) -> Any:
    """Slice `a` along one axis."""
    return a[(slice(None),) * as_axis(axis, a.ndim, "axis") + (slice(start, stop, step),)]


def along(x: Any, axis: int, rank: int) -> Any:
    """Reshape a vector to `rank` axes, so that it runs along `axis`."""
    return x.reshape([-1 if n == axis else 1 for n in range(rank)])
