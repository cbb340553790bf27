"""Convolutions, transposed ones, and their gradients. Each is one of three linear maps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from erased import ops
from erased.integrations.pytorch.rules.products import sum_dtype
from erased.integrations.pytorch.rules.use import Shape, Use, each_axis, rule


def _swapped(x: Any, groups: int) -> Any:
    """Turn (groups * a, b, ...) into (groups * b, a, ...)."""
    a, b, *rest = x.shape
    split = ops.reshape(x, (groups, a // groups, b, *rest))
    return ops.reshape(split.swapaxes(1, 2), (groups * b, a // groups, *rest))


class _Convolving(NamedTuple):
    """A convolution from a `fine` array to a `coarse` one."""

    strides: Shape
    padding: Shape
    dilation: Shape
    groups: int

    def coarse(self, fine: Any, kernel: Any) -> Any:
        return ops.convolution(fine, kernel, *self[:3], 1, self.groups, sum_dtype(fine))

    def _overhang(self, fine: Shape, coarse: Shape, kernel: Shape) -> list[int]:
        """Return how far the last window reaches past each axis. It may stop short."""
        axes = zip(fine[2:], coarse[2:], kernel[2:], *self[:3], strict=True)
        return [(m - 1) * step + (k - 1) * gap + 1 - low - n for n, m, k, step, low, gap in axes]

    def fine(self, coarse: Any, kernel: Any, shape: Shape) -> Any:
        reaches = [(k - 1) * gap for k, gap in zip(kernel.shape[2:], self.dilation, strict=True)]
        ends = zip(
            reaches, self.padding, self._overhang(shape, coarse.shape, kernel.shape), strict=True
        )
        padding = [(reach - low, reach - high) for reach, low, high in ends]
        flipped = ops.reverse(_swapped(kernel, self.groups), tuple(range(2, kernel.ndim)))
        options = 1, padding, self.dilation, self.strides, self.groups, sum_dtype(coarse)
        return ops.convolution(coarse, flipped, *options)

    def kernel(self, fine: Any, coarse: Any, shape: Shape) -> Any:
        """The batch is summed over, so it takes the place of the channels."""
        padding = [*zip(self.padding, self._overhang(fine.shape, coarse.shape, shape), strict=True)]
        fine = _swapped(fine.swapaxes(0, 1), self.groups).swapaxes(0, 1)
        options = self.dilation, padding, self.strides, 1, self.groups, sum_dtype(fine)
        return ops.convolution(fine, coarse.swapaxes(0, 1), *options).swapaxes(0, 1)


def _convolving(kernel: Any, options: Sequence[Any]) -> _Convolving:
    strides, padding, dilation = (each_axis(x, kernel.ndim - 2) for x in options[:3])
    return _Convolving(strides, padding, dilation, options[5])


@rule("convolution")
def _convolution(use: Use, x: Any, kernel: Any, bias: Any, *options: Any) -> Any:
    maps, is_transposed = _convolving(kernel, options), options[3]
    result = maps.fine(x, kernel, use.shape) if is_transposed else maps.coarse(x, kernel)
    if bias is None:
        return result
    return result + ops.reshape(use.factor(bias), bias.shape + (1,) * (x.ndim - 2))


@rule("convolution_backward")
def _convolution_backward(
    _: Use, grad: Any, x: Any, kernel: Any, _sizes: Any, *options: Any
) -> Any:
    maps, is_transposed = _convolving(kernel, options), options[3]
    of_bias = ops.reduce_sum(ops.convert(grad, sum_dtype(grad)), (0, *range(2, grad.ndim)))
    if is_transposed:
        return maps.coarse(grad, kernel), maps.kernel(grad, x, kernel.shape), of_bias
    return maps.fine(grad, kernel, x.shape), maps.kernel(x, grad, kernel.shape), of_bias
