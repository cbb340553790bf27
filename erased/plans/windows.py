"""The plans for convolutions and pooling."""

from numpy.typing import DTypeLike

from erased.checks import Axes, Operand, same_dtype
from erased.geometry.windows import Padding
from erased.graph import values
from erased.graph.windows import reduce_window, window_sliding
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.graph import GraphPlan, inputs_like
from erased.plans.primitive import layouts_of
from erased.products.convolution import convolution


@public
class ConvolutionPlan(GraphPlan):
    """Slides `kernel`, of (out channels, channels / groups, *space), over `x`, of (batch, channels,
    *space). Replay takes both. The kernel is not flipped, and `x` is padded with zeros.

    Raises `DTypeError` if their dtypes differ, and `ShapeError` if they do not fit each other.

    >>> x, kernel = np.array([[[1, 2, 3, 4]]]), np.array([[[1, 10]]])
    >>> er.ConvolutionPlan(x, kernel, strides=2)(x, kernel)
    array([[[21, 43]]])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self, x: Operand, kernel: Operand, strides: Axes = 1, padding: Padding = 0,
        dilation: Axes = 1, input_dilation: Axes = 1, groups: int = 1,
        dtype: DTypeLike | None = None, *, out: Operand = None,
    ) -> None:  # fmt: skip
        name = "ConvolutionPlan"
        layouts = x, kernel = layouts_of(name, x=x, kernel=kernel)
        same_dtype(kernel.dtype, x.dtype, f"{name}: kernel")
        found = convolution(
            x, kernel, strides, padding, dilation, input_dilation, groups, dtype, name
        )
        inputs, windows = inputs_like(layouts), found.windows
        arguments = (
            x, kernel, windows.strides, windows.padding, windows.dilation, windows.spread,
            found.groups, found.dtype,
        )  # fmt: skip
        self._compile(name, layouts, inputs, [values.kernel(found, *inputs)], arguments, out)


@public
class ReduceWindowPlan(GraphPlan):
    """The "sum", "max" or "min" of each window of `shape`, in the dtype of `x`. Replay takes `x`,
    which is padded with the op's identity. NaN wins, and integers wrap.

    Raises `ShapeError` for a window, stride or dilation that is not positive.

    >>> x = np.array([1, 5, 2, 0])
    >>> er.ReduceWindowPlan("sum", x, 3, padding=1)(x)
    array([6, 8, 7, 2])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self, op: str, x: Operand, shape: Axes, strides: Axes = 1, padding: Padding = 0,
        dilation: Axes = 1, *, out: Operand = None,
    ) -> None:  # fmt: skip
        name = "ReduceWindowPlan"
        layouts = (x,) = layouts_of(name, x=x)
        inputs, windows = (
            inputs_like(layouts),
            window_sliding(x, shape, strides, padding, dilation, name),
        )
        result = reduce_window(op, inputs[0], windows, x.dtype, name)
        arguments = op, x, windows.shape, windows.strides, windows.padding, windows.dilation
        self._compile(name, layouts, inputs, [result], arguments, out)
