"""Element-wise ops and conversions."""

import functools
from typing import Any

import numpy as np
import torch
from torch._inductor import inductor_prims  # compiled optimisers use its fma

from erased import ops
from erased.integrations.pytorch.rules.use import (
    DTYPES,
    RULES,
    Declined,
    Rule,
    Use,
    cast,
    is_float,
    rule,
)

_SAME_NAME = """
    abs ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 round rsqrt sin sinh sqrt
    tan tanh trunc atan2 fmax fmin hypot logaddexp maximum minimum bitwise_not
"""
_RENAMED = {
    "neg": "negate", "sigmoid": "logistic", "asin": "arcsin", "acos": "arccos", "atan": "arctan",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
    "copysign.Tensor copysign.Scalar": "copysign", "fmod.Tensor fmod.Scalar": "fmod",
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": "mod",
    "bitwise_and.Tensor bitwise_and.Scalar": "bitwise_and",
    "bitwise_or.Tensor bitwise_or.Scalar": "bitwise_or",
    "bitwise_xor.Tensor bitwise_xor.Scalar": "bitwise_xor",
    "bitwise_left_shift.Tensor __lshift__.Tensor __lshift__.Scalar": "shift_left",
    "bitwise_right_shift.Tensor __rshift__.Tensor __rshift__.Scalar": "shift_right",
    "logical_and": "bitwise_and", "logical_or": "bitwise_or", "logical_xor": "bitwise_xor",
    "logical_not": "bitwise_not", "clamp_min clamp_min.Tensor": "maximum",
    "clamp_max clamp_max.Tensor": "minimum",
}  # fmt: skip
_COMPARISONS = {
    "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal",
}  # fmt: skip
_POWERS: dict[float, Rule] = {
    2: lambda x: x * x, 3: lambda x: x * x * x, 0.5: ops.sqrt, -0.5: ops.rsqrt, 1: lambda x: x,
    -1: lambda x: 1 / x, -2: lambda x: 1 / (x * x),
}  # fmt: skip


def _promoting(name: str, use: Use, *operands: Any) -> Any:
    return use.builder.call(name, *map(use.operand, operands))


def _comparing(name: str, use: Use, a: Any, b: Any) -> Any:
    dtype = DTYPES[torch.result_type(*use.args)]
    return ops.call(name, cast(a, dtype), cast(b, dtype))


for _names, _name in ({name: name for name in _SAME_NAME.split()} | _RENAMED).items():
    rule(_names)(functools.partial(_promoting, _name))
for _op, _name in _COMPARISONS.items():
    rule(f"{_op}.Tensor {_op}.Scalar")(functools.partial(_comparing, _name))
rule("isnan")(lambda _, x: ops.is_nan(x))
rule("isinf")(lambda _, x: ops.is_inf(x))
rule("reciprocal")(lambda use, x: 1 / use.operand(x))
rule("relu")(lambda use, x: ops.maximum(x, cast(0, use.dtype)))
rule("where.self")(lambda use, pred, a, b: ops.select(pred, cast(a, use.dtype), cast(b, use.dtype)))
rule("clone lift_fresh_copy _to_copy")(lambda _, x, **_options: x)
rule("copy copy_")(lambda _, _x, source, _non_blocking=False: source)
RULES[torch.ops.prims.convert_element_type.default] = lambda _, x, _dtype: x
RULES[inductor_prims.fma] = lambda use, a, b, c: use.operand(a) * use.operand(b) + use.operand(c)


def _scaled(use: Use, x: Any, alpha: Any) -> Any:
    return use.operand(x) if alpha == 1 else ops.multiply(use.operand(x), use.operand(alpha))


@rule("add.Tensor add.Scalar")
def _add(use: Use, a: Any, b: Any, alpha: Any = 1) -> Any:
    return ops.add(use.operand(a), _scaled(use, b, alpha))


@rule("sub.Tensor sub.Scalar")
def _subtract(use: Use, a: Any, b: Any, alpha: Any = 1) -> Any:
    return ops.subtract(use.operand(a), _scaled(use, b, alpha))


@rule("rsub.Tensor rsub.Scalar")
def _subtract_from(use: Use, a: Any, b: Any, alpha: Any = 1) -> Any:
    return _subtract(use, b, a, alpha)


def _right_operand(use: Use, b: Any) -> Any:
    """Convert a multiplier or divisor. As in torch, a single number is not rounded to a half."""
    return use.factor(b) if np.size(b) == 1 else use.operand(b)


@rule("mul.Tensor mul.Scalar")
def _multiply(use: Use, a: Any, b: Any) -> Any:
    return ops.multiply(use.operand(a), _right_operand(use, b))


@rule("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode true_divide.Tensor")
def _divide(use: Use, a: Any, b: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode and is_float(use.dtype) and use.operand(a).dtype != use.dtype:
        raise Declined("halves round midway")
    name = f"{rounding_mode}_divide" if rounding_mode else "divide"
    return ops.call(name, use.operand(a), _right_operand(use, b))


rule("floor_divide")(functools.partial(_divide, rounding_mode="floor"))


@rule("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def _power(use: Use, x: Any, exponent: Any) -> Any:
    if hasattr(exponent, "dtype") and not is_float(use.dtype):
        raise Declined("an integer exponent may be negative")
    if not hasattr(exponent, "dtype") and exponent in _POWERS:
        return _POWERS[exponent](use.operand(x))
    return ops.pow(use.operand(x), use.operand(exponent))


@rule("sign sgn")
def _sign(use: Use, x: Any) -> Any:
    """Return the sign of `x`, which in torch is zero for NaN."""
    return (
        x if use.dtype.kind == "b" else ops.select(ops.is_nan(x), cast(0, use.dtype), ops.sign(x))
    )


@rule("clamp clamp.Tensor hardtanh")
def _clamp(use: Use, x: Any, lower: Any = None, upper: Any = None) -> Any:
    if use.op is torch.ops.aten.hardtanh.default:
        lower, upper = -1 if lower is None else lower, 1 if upper is None else upper
    x = cast(x, use.dtype)
    x = x if lower is None else ops.maximum(x, cast(lower, use.dtype))
    return x if upper is None else ops.minimum(x, cast(upper, use.dtype))


@rule("masked_fill.Scalar masked_fill.Tensor")
def _masked_fill(use: Use, x: Any, mask: Any, value: Any) -> Any:
    return ops.select(mask, cast(value, use.dtype), x)


@rule("lerp.Scalar lerp.Tensor")
def _lerp(use: Use, start: Any, end: Any, weight: Any) -> Any:
    """Interpolate from the nearer end, so that weights of 0 and 1 give exact results."""
    start, end, weight = use.operand(start), use.operand(end), use.factor(weight)
    is_early = abs(weight) < 0.5
    if type(is_early) is np.bool_:
        return start + (end - start) * weight if is_early else end + (end - start) * (weight - 1)
    return ops.select(is_early, start, end) + (end - start) * ops.select(
        is_early, weight, weight - 1
    )
