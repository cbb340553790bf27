"""Tracing of ufunc calls, with `out=`, `where=` and `dtype=`, and of methods such as `reduce`."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy._core import umath  # whose names no profiler rebinds

from erased import ops
from erased.ops.intake import is_weak
from erased.tracing.functions.forms import checking
from erased.tracing.functions.masks import can_fail
from erased.tracing.functions.rules import as_type, for_accumulating, lifted, unsupported
from erased.tracing.functions.special import SCIPY_UFUNCS
from erased.tracing.functions.subscripts import combine_at
from erased.tracing.stand_ins import FUNCTIONS, METHODS, UFUNCS, StandIn, as_result
from erased.tracing.traced import invoke

_REDUCTIONS = {
    "add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "logical_and": "all",
    "logical_or": "any",
}  # fmt: skip
_SCANS = {"add": "cumsum", "multiply": "cumprod", "maximum": "cummax", "minimum": "cummin"}
_NUMBERS = int, float, complex
_OUTER_IS_WEAK = np.add.outer(1.0, np.float32(1)).dtype == np.float32  # as in later NumPys


def _reduce(name: str, x: Any, axis: Any = 0, **options: Any) -> Any:
    if options.get("dtype", np) is None:
        del options["dtype"]
    return FUNCTIONS[name](x, axis, **options)


def _accumulate(name: str, x: Any, axis: int | None = 0, **options: Any) -> Any:
    if axis is None or not x.ndim:
        raise unsupported("accumulating with no axis")
    x = for_accumulating(x, options.get("dtype"))
    return getattr(ops, name)(x, axis, **{k: v for k, v in options.items() if v is not None})


for _ufunc, _name in _REDUCTIONS.items():
    UFUNCS[f"{_ufunc}.reduce"] = functools.partial(_reduce, _name)
for _ufunc, _name in _SCANS.items():
    UFUNCS[f"{_ufunc}.accumulate"] = functools.partial(checking(_accumulate), _name)
    UFUNCS[f"{_ufunc}.at"] = functools.partial(combine_at, _ufunc)


def _find_rule(ufunc: np.ufunc, name: str) -> Callable[..., Any]:
    """Return the rule for a ufunc, checking that it really is NumPy's or SciPy's.

    The name alone is not enough, since any library can give a ufunc any name.
    """
    if name in UFUNCS and getattr(umath, ufunc.__name__, None) is ufunc:
        return UFUNCS[name]
    if (
        name in SCIPY_UFUNCS
        and getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is ufunc
    ):
        return lambda *xs: SCIPY_UFUNCS[name](*_as_loop_of(ufunc, xs, None))
    raise unsupported(f"the ufunc {name}")


def as_results(results: Any) -> Any:
    """Apply `as_result` to a ufunc's result, or to each of a tuple of results."""
    return tuple(map(as_result, results)) if type(results) is tuple else as_result(results)


def store_result(result: Any, out: Any, where: Any = True) -> Any:
    """Write a ufunc's result to `out`, by the same-kind casting rule, and return `out`."""
    if not isinstance(out, StandIn) or not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise unsupported(f"storing {result.dtype} in this array of {out.dtype}")
    result = as_type(out._lift(result), out.dtype)
    if where is not True:
        if out._lift(where).dtype != bool:
            raise unsupported("a `where` that is not bool")
        result = ops.select(where, result, out)
    out._overwrite(result if result.shape == out.shape else ops.broadcast_to(result, out.shape))
    return out


def _apply_ufunc(
    first: Any, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    if method == "outer" and _OUTER_IS_WEAK and any(x.__class__ in _NUMBERS for x in inputs):
        method = "__call__"
    elif method == "outer":
        a, b = lifted(*inputs)
        inputs, method = (a.reshape(a.shape + (1,) * b.ndim), b), "__call__"
    name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
    rule = _find_rule(ufunc, name)
    out, *others = options.pop("out", (None,))
    if not any(isinstance(x, StandIn) for x in inputs):
        inputs = [
            x if is_weak(x) and len(inputs) > 1 and x is not inputs[0] else first._lift(x)
            for x in inputs
        ]
    where = options.pop("where", True) if method == "__call__" else True
    if method == "__call__" and (dtype := options.pop("dtype", None)) is not None:
        inputs = _as_loop_of(ufunc, inputs, np.dtype(dtype))
    elif method == "__call__" and all(getattr(x, "dtype", None) == np.bool_ for x in inputs):
        inputs = _as_loop_of(ufunc, inputs, None)  # NumPy often runs bools in an int8 loop
    if others or (where is not True and (out is None or can_fail(name, inputs))):
        raise unsupported(f"np.{name} with this `out` or `where`")
    result = as_results(invoke(f"np.{name}", rule, inputs, options))
    if out is None or (isinstance(out, StandIn) and out._is_scalar and out is inputs[0]):
        return result  # `+=` on a scalar makes a new one
    if method != "__call__" and (result.dtype, result.shape) != (out.dtype, out.shape):
        raise unsupported(f"np.{name} with an `out` of another dtype or shape")
    return store_result(result, out, where)


def _as_loop_of(ufunc: np.ufunc, inputs: Sequence[Any], dtype: Any) -> list[Any]:
    """Convert the inputs to the dtypes of the loop that NumPy picks for the result `dtype`."""
    kinds = [
        x.__class__ if x.__class__ in (int, float) else y.dtype
        for x, y in zip(inputs, lifted(*inputs), strict=True)
    ]
    signature = (*[None] * ufunc.nin, *[dtype] * ufunc.nout)
    dtypes = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout), signature=signature)
    pairs = zip(lifted(*inputs), dtypes, kinds, strict=False)
    return [
        x if x.dtype == dtype else ops.convert(x, dtype, kind is int) for x, dtype, kind in pairs
    ]


METHODS["__array_ufunc__"] = _apply_ufunc
