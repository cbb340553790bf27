"""Layer, group and batch norms."""

from collections.abc import Sequence
from typing import Any

from erased import ops
from erased.integrations.pytorch.rules.reductions import centre_of, count_of
from erased.integrations.pytorch.rules.use import FLOAT64, Declined, Shape, Use, cast, rule


def _standardised(x: Any, axes: Shape, epsilon: float) -> tuple[Any, Any, Any]:
    """Return `x` standardised over `axes`, its mean, and its reciprocal standard deviation."""
    mean = centre_of(x, axes)
    centred = x - mean
    scale = ops.rsqrt(ops.reduce_sum_squares(centred, axes, True) / count_of(x, axes) + epsilon)
    return centred * scale, mean, scale


def _affine(use: Use, x: Any, weight: Any, bias: Any, shape: Sequence[int]) -> Any:
    x = x if weight is None else x * ops.reshape(use.factor(weight), shape)
    return x if bias is None else x + ops.reshape(use.factor(bias), shape)


@rule("native_layer_norm")
def _layer_norm(use: Use, x: Any, shape: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    axes = tuple(range(x.ndim - len(shape), x.ndim))
    result, mean, scale = _standardised(use.operand(x), axes, epsilon)
    return _affine(use, result, weight, bias, shape), mean, scale


@rule("native_group_norm")
def _group_norm(
    use: Use, x: Any, weight: Any, bias: Any, batch: int, channels: int, _pixels: int, groups: int,
    epsilon: float,
) -> Any:  # fmt: skip
    shape = groups, channels // groups, *x.shape[2:]
    grouped = ops.reshape(use.operand(x), (batch, *shape))
    result, *statistics = _standardised(grouped, tuple(range(2, grouped.ndim)), epsilon)
    result = _affine(use, result, weight, bias, shape[:2] + (1,) * (x.ndim - 2))
    return ops.reshape(result, x.shape), *[ops.reshape(y, (batch, groups)) for y in statistics]


@rule("_native_batch_norm_legit_no_training")
def _batch_norm(
    use: Use, x: Any, weight: Any, bias: Any, mean: Any, variance: Any, _momentum: float,
    epsilon: float,
) -> Any:  # fmt: skip
    """Apply one scale and one shift per channel. The other two results are empty in inference."""
    scale = _affine(use, ops.rsqrt(use.factor(variance) + epsilon), weight, None, mean.shape)
    shift = _affine(use, -use.factor(mean) * scale, None, bias, mean.shape)
    return _affine(use, use.operand(x), scale, shift, mean.shape + (1,) * (x.ndim - 2)), 0, 0


def _over_channels(x: Any) -> tuple[Shape, Shape]:
    """Return the axes that a batch norm reduces, and the shape of its per-channel statistics."""
    return (0, *range(2, x.ndim)), (1, x.shape[1]) + (1,) * (x.ndim - 2)


@rule("_native_batch_norm_legit_functional")
def _learning_batch_norm(
    use: Use, x: Any, weight: Any, bias: Any, old_mean: Any, old_variance: Any, is_training: bool,
    momentum: float, epsilon: float,
) -> Any:  # fmt: skip
    """Return the result, the batch's statistics, and the updated running statistics."""
    if not is_training:
        raise Declined("it is not training")
    x, (axes, shape) = use.operand(x), _over_channels(x)
    mean = centre_of(x, axes)
    squares = ops.reduce_sum_squares(cast(x - mean, FLOAT64), axes, True)
    scale = use.factor(ops.rsqrt(squares / count_of(x, axes) + epsilon))
    result = _affine(use, x - mean, _affine(use, scale, weight, None, shape), bias, shape)
    mean, scale, squares = (ops.reshape(y, old_mean.shape) for y in (mean, scale, squares))
    news = (old_mean, mean), (old_variance, squares / (count_of(x, axes) - 1))
    return result, mean, scale, *[momentum * y + (1 - momentum) * use.factor(z) for z, y in news]


@rule("native_batch_norm_backward")
def _batch_norm_backward(
    use: Use, grad: Any, x: Any, weight: Any, old_mean: Any, old_variance: Any, mean: Any,
    scale: Any, is_training: bool, epsilon: float, _wanted: Any,
) -> Any:  # fmt: skip
    if not is_training:
        mean, scale = old_mean, ops.rsqrt(use.factor(old_variance) + epsilon)
    grad, x, (axes, shape) = use.factor(grad), use.factor(x), _over_channels(x)
    mean, scale = (ops.reshape(use.factor(y), shape) for y in (mean, scale))
    total, moment = (ops.reduce_sum(y, axes, True) for y in (grad, grad * (x - mean)))
    count, gain = count_of(x, axes), _affine(use, scale, weight, None, shape)
    if is_training:
        grad = grad - total / count - (x - mean) * (moment * scale * scale / count)
    return grad * gain, *[ops.reshape(y, shape[1:2]) for y in (moment * scale, total)]
