"""Activations and softmax, and their gradients."""

import math
from typing import Any

from erased import ops
from erased.integrations.pytorch.rules.use import Shape, Use, axes_of, cast, rule

_CUBIC = 0.044715  # in GELU's approximation by tanh


@rule("gelu")
def _gelu(use: Use, x: Any, approximate: str = "none") -> Any:
    x = use.operand(x)
    if approximate == "tanh":
        return 0.5 * x * (1 + ops.tanh(math.sqrt(2 / math.pi) * (x + _CUBIC * (x * x * x))))
    return 0.5 * x * (1 + ops.erf(x * math.sqrt(0.5)))


rule("silu")(lambda use, x: use.operand(x) * ops.logistic(use.operand(x)))


@rule("log_sigmoid_forward")
def _log_sigmoid(use: Use, x: Any) -> Any:
    """Return the result, and the buffer `exp(-abs(x))` that torch's backward op needs."""
    small = ops.exp(-abs(use.operand(x)))
    return ops.minimum(use.operand(x), 0) - ops.log1p(small), small


@rule("threshold")
def _threshold(use: Use, x: Any, threshold: Any, value: Any) -> Any:
    return ops.select(use.operand(x) <= use.factor(threshold), cast(value, use.dtype), x)


@rule("threshold_backward")
def _threshold_backward(use: Use, grad: Any, x: Any, threshold: Any) -> Any:
    return ops.select(use.operand(x) <= use.factor(threshold), 0, use.operand(grad))


def _shifted(use: Use, x: Any, dim: int) -> tuple[Any, Shape]:
    """Return `x` minus its maximum along `dim`, so that `exp` cannot overflow, and the axes."""
    x, axes = use.operand(x), axes_of(x, dim)
    return (x - ops.reduce_max(x, axes, True) if x.size else x), axes


@rule("_softmax")
def _softmax(use: Use, x: Any, dim: int, _half_to_float: Any = None) -> Any:
    x, axes = _shifted(use, x, dim)
    weights = ops.exp(x)
    return weights * (1 / ops.reduce_sum(weights, axes, True))


@rule("_safe_softmax")
def _safe_softmax(use: Use, x: Any, dim: int, _dtype: Any = None) -> Any:
    """Compute a softmax that gives zeros for a fully masked row, which is all -inf."""
    is_masked = ops.reduce_all(use.operand(x) == -math.inf, axes_of(x, dim), True)
    return ops.select(is_masked, 0, _softmax(use, x, dim))


@rule("_log_softmax")
def _log_softmax(use: Use, x: Any, dim: int, _half_to_float: bool) -> Any:
    x, axes = _shifted(use, x, dim)
    return x - ops.log(ops.reduce_sum(ops.exp(x), axes, True))


@rule("_softmax_backward_data")
def _softmax_backward(use: Use, grad: Any, output: Any, dim: int, _dtype: Any) -> Any:
    grad, output = use.factor(grad), use.factor(output)
    return output * (grad - ops.reduce_sum(grad * output, axes_of(grad, dim), True))


@rule("_log_softmax_backward_data")
def _log_softmax_backward(use: Use, grad: Any, output: Any, dim: int, _dtype: Any) -> Any:
    grad = use.factor(grad)
    return grad - ops.exp(use.factor(output)) * ops.reduce_sum(grad, axes_of(grad, dim), True)
