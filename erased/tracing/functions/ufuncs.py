"""What NumPy's ufuncs, and so Python's operators, mean on traced arrays."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy._core import umath  # whose names no profiler rebinds

from erased import ops
from erased.dtypes import name_of
from erased.op_table import FLOAT, NUMBER, OPS
from erased.ops.intake import is_weak
from erased.tracing.recorder import untraceable
from erased.tracing.traced import (
    FUNCTIONS,
    METHODS,
    UFUNCS,
    Traced,
    as_result,
    invoke,
    lift,
    overwrite,
)

_NUMPY_NAMES = {
    "negate": "negative", "abs": "absolute", "mod": "remainder", "atan2": "arctan2",
    "round": "rint", "conj": "conjugate", "is_nan": "isnan", "is_inf": "isinf",
    "is_finite": "isfinite", "bitwise_not": "invert", "shift_left": "left_shift",
    "shift_right": "right_shift", "clamp": "clip",
}  # fmt: skip


def _power(x: Any, y: Any) -> Any:
    """Small constant powers are products, within the same 2 ULP."""
    if isinstance(x, Traced) and type(y) in (int, float):
        kind = name_of(x.dtype)
        if y == 2 and kind in (NUMBER if type(y) is int else FLOAT):
            return ops.multiply(x, x)
        if y == 3 and kind in FLOAT:
            return ops.multiply(ops.multiply(x, x), x)
        if y == 0.5 and kind in FLOAT:
            return ops.sqrt(x)
    return ops.pow(x, y)


def _logical(op: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: op(
        *[ops.not_equal(x, 0) if isinstance(x, Traced) else _truth(x, xs) for x in xs]
    )


def _truth(x: Any, operands: Sequence[Any]) -> Any:
    return ops.not_equal(lift(x, next(y for y in operands if isinstance(y, Traced))), 0)


def _inexact(x: Traced) -> Any:
    return x if x.dtype.kind not in "biu" else ops.convert(x, np.result_type(x.dtype, np.float16))


def _square(x: Traced) -> Any:
    x = ops.convert(x, "int8") if x.dtype == bool else x  # type: ignore[assignment]
    return ops.multiply(x, x)


def _conjugate(x: Traced) -> Any:
    return ops.convert(x, "int8") if x.dtype == bool else ops.conj(x)


def _reducing(name: str) -> Callable[..., Any]:
    return lambda x, axis=0, **options: FUNCTIONS[name](x, axis, **options)


UFUNCS.update({_NUMPY_NAMES.get(name, name): getattr(ops, name) for name in OPS})
UFUNCS.update(
    power=_power,
    matmul=ops.matmul,
    square=_square,
    conjugate=_conjugate,
    positive=ops.copy,
    rint=lambda x: ops.round(_inexact(x)),
    fabs=lambda x: ops.abs(_inexact(x)),
    reciprocal=lambda x: (ops.trunc_divide if x.dtype.kind in "iu" else ops.divide)(1, x),
    logical_and=_logical(ops.bitwise_and),
    logical_or=_logical(ops.bitwise_or),
    logical_xor=_logical(ops.bitwise_xor),
    logical_not=_logical(ops.bitwise_not),
)
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
UFUNCS.update({f"{ufunc}.reduce": _reducing(name) for ufunc, name in _REDUCTIONS.items()})


_SCIPY = {"erf": "erf", "expit": "logistic", "expm1": "expm1", "log1p": "log1p", "round": "round"}


def _find_rule(ufunc: np.ufunc, name: str) -> Callable[..., Any]:
    """Any library can give a ufunc any name, so it must be the very one that the name means."""
    if name in UFUNCS and getattr(umath, ufunc.__name__, None) is ufunc:
        return UFUNCS[name]
    if name in _SCIPY and getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is ufunc:
        op = getattr(ops, _SCIPY[name])
        return lambda x: op(ops.convert(x, ufunc.resolve_dtypes((x.dtype, None))[0]))
    raise untraceable(f"the ufunc {name}", "docs/programs.md lists what can; call it outside")


def _apply_ufunc(
    first: Traced, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
    rule = _find_rule(ufunc, name)
    (out,) = options.pop("out", (None,))
    if not any(isinstance(x, Traced) for x in inputs):
        inputs = [
            x if is_weak(x) and len(inputs) > 1 and x is not inputs[0] else lift(x, first)
            for x in inputs
        ]
    if options and "." not in name:
        raise untraceable(f"np.{name} with {', '.join(options)}=", "use np.where or .astype")
    result = as_result(invoke(f"np.{name}", rule, inputs, options))
    if out is None or (isinstance(out, Traced) and out._immutable and out is inputs[0]):
        return result  # `+=` on a scalar makes a new one
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise untraceable(f"storing {result.dtype} in {out.dtype}", "NumPy refuses it too")
    stored = ops.broadcast_to(ops.convert(result, out.dtype), out.shape)
    return overwrite(out, stored)


METHODS["__array_ufunc__"] = _apply_ufunc
