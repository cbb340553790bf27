"""What each of NumPy's ufuncs, and so each of Python's operators, means on stand-ins."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased.dtypes import name_of
from erased.op_table import FLOAT, INEXACT, NUMBER, OPS
from erased.tracing.functions.rules import as_inexact, as_type, lifted, unsupported
from erased.tracing.stand_ins import UFUNCS, StandIn

_NUMPY_NAMES = {
    "negate": "negative", "abs": "absolute", "mod": "remainder", "atan2": "arctan2",
    "round": "rint", "conj": "conjugate", "is_nan": "isnan", "is_inf": "isinf",
    "is_finite": "isfinite", "bitwise_not": "invert", "shift_left": "left_shift",
    "shift_right": "right_shift", "clamp": "clip",
}  # fmt: skip


def _power(x: Any, y: Any) -> Any:
    """Return `x ** y`, by cheaper ops for a few constant exponents, within `pow`'s 2 ULP."""
    if isinstance(x, StandIn) and type(y) in (int, float):
        kind = name_of(x.dtype)
        if y == 2 and kind in (NUMBER if type(y) is int else FLOAT):
            return ops.multiply(x, x)
        if y == 3 and kind in FLOAT:
            return ops.multiply(ops.multiply(x, x), x)
        if y == 0.5 and kind in INEXACT:
            return ops.sqrt(x)
        if y == -1 and kind in FLOAT:
            return ops.divide(1, x)
    return ops.pow(x, y)


def _logical(op: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: op(*[as_type(x, bool) for x in lifted(*xs)])


def _square(x: Any) -> Any:
    x = ops.convert(x, "int8") if x.dtype == bool else x
    return ops.multiply(x, x)


def _conjugate(x: Any) -> Any:
    return ops.convert(x, "int8") if x.dtype == bool else ops.conj(x)


def _reciprocal(x: Any) -> Any:
    x = ops.convert(x, "int8") if x.dtype == bool else x
    return (ops.trunc_divide if x.dtype.kind in "iu" else ops.divide)(1, x)


def as_real(x: Any) -> Any:
    """Convert `x` to the real float dtype that a ufunc would choose. Refuse complex numbers."""
    if x.dtype.kind == "c":
        raise unsupported("this ufunc of complex numbers")
    return as_inexact(x)


def _scaled(factor: float) -> Callable[[Any], Any]:
    def rule(x: Any) -> Any:
        x = as_real(x)
        return as_type(ops.multiply(as_type(x, np.result_type(x.dtype, "f4")), factor), x.dtype)

    return rule


def as_common_real(*xs: Any) -> list[Any]:
    """Convert the operands to their common real float dtype."""
    dtype = np.result_type(*xs)
    dtype = dtype if dtype.kind not in "biu" else np.result_type(*xs, np.float16)
    return [as_type(as_real(x), dtype) for x in lifted(*xs)]


def _heaviside(x: Any, at_zero: Any) -> Any:
    x, at_zero = as_common_real(x, at_zero)
    return ops.select(ops.equal(x, 0), at_zero, ops.maximum(ops.sign(x), 0))


def _logaddexp2(a: Any, b: Any) -> Any:
    a, b = as_common_real(a, b)
    gap = ops.select(ops.equal(a, b), 0, -abs(a - b))  # equal infinities would give NaN
    return ops.maximum(a, b) + ops.log1p(ops.exp2(gap)) * math.log2(math.e)


def _float_power(a: Any, b: Any) -> Any:
    dtype = np.result_type(a, b, np.float64)
    return ops.pow(*[as_type(x, dtype) for x in lifted(a, b)])


def _bitwise_count(x: Any) -> Any:
    if x.dtype.kind not in "iu":
        raise unsupported(f"counting the bits of {x.dtype}")
    bits = 8 * x.itemsize
    counts: Any = ops.convert(ops.abs(x), f"u{x.itemsize}")
    for width in [2**n for n in range(bits.bit_length() - 1)]:  # add neighbouring fields
        low_fields = (2**bits - 1) // (2**width + 1)
        counts = (counts & low_fields) + (counts >> width & low_fields)
    return ops.convert(counts, "u1")


UFUNCS.update({_NUMPY_NAMES.get(name, name): getattr(ops, name) for name in OPS})
UFUNCS.update(
    power=_power,
    float_power=_float_power,
    square=_square,
    conjugate=_conjugate,
    positive=lambda x: x._copied("K"),
    rint=lambda x: ops.round(as_inexact(x)),
    fabs=lambda x: ops.abs(as_real(x)),
    reciprocal=_reciprocal,
    divmod=lambda a, b: (ops.floor_divide(a, b), ops.mod(a, b)),
    heaviside=_heaviside,
    logaddexp2=_logaddexp2,
    bitwise_count=_bitwise_count,
    logical_and=_logical(ops.bitwise_and),
    logical_or=_logical(ops.bitwise_or),
    logical_xor=_logical(ops.bitwise_xor),
    logical_not=_logical(ops.bitwise_not),
)
UFUNCS.update(dict.fromkeys(("deg2rad", "radians"), _scaled(math.pi / 180)))
UFUNCS.update(dict.fromkeys(("rad2deg", "degrees"), _scaled(180 / math.pi)))
