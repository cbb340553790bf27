"""Convolutions and pooling."""

from typing import Any

from erased.checks import Axes
from erased.geometry.windows import Padding
from erased.graph import values, windows
from erased.graph.values import Value
from erased.ops.definition import op
from erased.ops.promotion import cast, promote
from erased.ops.reductions import sum_dtype
from erased.products import convolution as convolutions


@op(lambda xs: [promote(xs, "convolution")] * 2)
def convolution(
    x: Value, kernel: Value, strides: Axes = 1, padding: Padding = 0, dilation: Axes = 1,
    input_dilation: Axes = 1, groups: int = 1, dtype: Any = None,
) -> Value:  # fmt: skip
    """Slides `kernel`, of (out channels, channels / groups, *space), over `x`, of (batch, channels,
    *space). The kernel is not flipped, and `x` is padded with zeros.

    Raises `ShapeError` if the two do not fit each other.

    >>> ops.convolution([[[1, 2, 3, 4]]], [[[1, 10]]], padding=[(1, 0)])
    array([[[10, 21, 32, 43]]])
    """
    common = promote((x, kernel), "convolution")
    x, kernel = cast(x, common, "convolution"), cast(kernel, common, "convolution")
    options = strides, padding, dilation, input_dilation, groups, dtype
    return values.kernel(convolutions.convolution(x, kernel, *options, "convolution"), x, kernel)


@op()
def reduce_window(
    x: Value, op: str, shape: Axes, strides: Axes = 1, padding: Padding = 0, dilation: Axes = 1
) -> Value:
    """The "sum", "max" or "min" of each window of `shape`. `x` is padded with the op's identity.

    NaN wins. Sums of bool and small integers widen.

    Raises `ShapeError` for a window, stride or dilation that is not positive.

    >>> ops.reduce_window([[1, 5, 2, 0]], "max", (1, 2), strides=(1, 2))
    array([[5, 2]])
    """
    sliding = windows.window_sliding(x, shape, strides, padding, dilation, "reduce_window")
    dtype = sum_dtype(x.dtype) if isinstance(op, str) and op == "sum" else x.dtype
    return windows.reduce_window(op, x, sliding, dtype, "reduce_window")
