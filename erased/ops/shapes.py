"""Ops that rearrange an array's elements. In a program they are views, and cost nothing."""

import math
import operator
from typing import Any

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.runtime.extent import least
from erased.checks import Axes, as_axes, as_axis, one_of, per_axis
from erased.compiler.pipeline import compile_graph, private_plan
from erased.compiler.schedule import Operands
from erased.dtypes import Array
from erased.errors import InvalidValueError, ProgramError, ShapeError
from erased.geometry.index_maps import diagonal, flipped, slice_bounds, sliced
from erased.graph import views
from erased.graph.queries import ancestors
from erased.graph.values import Graph, Input, Kernel, Value, copied
from erased.layout import as_integers
from erased.ops.definition import Context, Definition, Rule, op, register, renamed
from erased.primitives.elementwise import Item


@op()
def copy(x: Value, order: str = "C") -> Value:
    """A copy of `x`, dense in `order`: "C" or "F".

    Raises `InvalidValueError` for another order.

    >>> ops.copy(np.ones((2, 3)), "F").strides
    (8, 16)
    """
    return copied(x, range(x.ndim)[:: 1 if one_of(order, ("C", "F"), "copy: order") == "C" else -1])


@op()
def transpose(x: Value, perm: Axes | None) -> Value:
    """`x` with its axes permuted: axis `n` of the result is axis `perm[n]`.

    Raises `ShapeError` unless `perm` has each axis once.

    >>> ops.transpose([[1, 2], [3, 4]], (1, 0)).tolist()
    [[1, 3], [2, 4]]
    """
    perm = range(x.ndim)[::-1] if perm is None else per_axis(perm, x.ndim, "transpose: perm")
    return views.transposed(x, as_axes(perm, x.ndim, "transpose: perm"))


@op()
def reverse(x: Value, axes: Axes | None) -> Value:
    """`x` with `axes` reversed.

    Raises `ShapeError` if `x` has no such axis.

    >>> ops.reverse([1, 2, 3], 0)
    array([3, 2, 1])
    """
    return views.mapped(x, flipped(x.shape, as_axes(axes, x.ndim, "reverse: axes")))


@op()
def slice(x: Value, starts: Axes, limits: Axes, steps: Axes | None = None) -> Value:
    """`x[start:limit:step, ...]`, where `0 <= start <= limit <= extent` and steps are positive.

    Raises `ShapeError` otherwise.

    >>> ops.slice([10, 11, 12, 13], [1], [4], [2])
    array([11, 13])
    """
    return views.mapped(x, sliced(*slice_bounds(x.shape, starts, limits, steps, "slice")))


@op()
def reshape(x: Value, shape: Axes, order: str = "C") -> Value:
    """`x` in another shape, one of whose extents may be -1. "F" reads and stores column-major.

    Raises `ShapeError` if the sizes differ.

    >>> ops.reshape([1, 2, 3, 4], (2, -1), "F").tolist()
    [[1, 3], [2, 4]]
    """
    asked = shape = as_integers(shape, "reshape: shape")
    known = -math.prod(shape)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple([x.size // known if extent == -1 else extent for extent in shape])
    if math.prod(shape) != x.size or min(shape, default=0) < 0:
        raise ShapeError(
            f"reshape: shape needs to hold the {x.size} elements of {x.shape}; got {asked}"
        )
    if one_of(order, ("C", "F"), "reshape: order") == "C":
        return views.reshaped(x, shape)
    backwards = range(len(shape))[::-1]
    result = views.reshaped(views.transposed(x, range(x.ndim)[::-1]), shape[::-1])
    return copied(views.transposed(result, backwards), backwards)


@op()
def broadcast_to(x: Value, shape: Axes) -> Value:
    """`x`, repeated to `shape` by NumPy's rule.

    Raises `ShapeError` if `x` does not broadcast to it.

    >>> ops.broadcast_to([1, 2], (2, 2)).tolist()
    [[1, 2], [1, 2]]
    """
    return views.broadcast(x, as_integers(shape, "broadcast_to: shape"), "broadcast_to: x")


@op()
def broadcast_in_dim(x: Value, shape: Axes, dims: Axes) -> Value:
    """`x`, repeated to `shape`, with its axis `n` as the result's axis `dims[n]`.

    Raises `ShapeError` if an axis of `x` neither has its place's extent, nor 1.

    >>> ops.broadcast_in_dim([1, 2], (2, 3), [0]).tolist()
    [[1, 1, 1], [2, 2, 2]]
    """
    shape, where = as_integers(shape, "broadcast_in_dim: shape"), "broadcast_in_dim: dims"
    dims = as_axes(per_axis(dims, x.ndim, where), len(shape), where)
    aligned = tuple(
        [x.shape[dims.index(axis)] if axis in dims else 1 for axis in range(len(shape))]
    )
    ordered = views.transposed(x, sorted(range(x.ndim), key=dims.__getitem__))
    return views.broadcast(
        views.reshaped(ordered, aligned), shape, "broadcast_in_dim: x, placed by dims,"
    )


@op()
def extract_diag(x: Value, axis_a: int, axis_b: int) -> Value:
    """The diagonal of two axes. It takes `axis_a`'s place, and `axis_b` goes.

    Raises `ShapeError` if they are one axis.

    >>> ops.extract_diag([[1, 2], [3, 4]], 0, 1)
    array([1, 4])
    """
    kept, dropped = as_axes((axis_a, axis_b), x.ndim, "extract_diag: axis_a and axis_b")
    return views.mapped(x, diagonal(x.shape, kept, dropped))


def _length(size: Array) -> int:
    if size.ndim:
        raise ShapeError(f"dynamic_truncate: size needs to be 0-d; got shape {size.shape}")
    number = size.item()
    if not isinstance(number, int | float) or not math.isfinite(number):
        raise InvalidValueError(
            f"dynamic_truncate: size needs a finite real number; got {number!r}"
        )
    return max(0, math.floor(number) + (number % 1 >= 0.5))


def _first(x: Value, length: int, axis: int) -> Value:
    axis, limits = as_axis(axis, x.ndim, "dynamic_truncate: axis"), list(x.shape)
    limits[axis] = least(length, limits[axis])
    return views.mapped(x, sliced((0,) * x.ndim, tuple(limits), (1,) * x.ndim))


_OF_KNOWN_LENGTH = Definition(renamed(_first, "dynamic_truncate", ""))


class _Truncate(Definition):
    """An op whose result's shape depends on data, so an eager call reads that before it plans."""

    def __init__(self, rule: Rule) -> None:
        super().__init__(rule)
        self._reads_data = True

    def _foreign(self, operands: Any, attributes: tuple[Any, ...], out: Any, ctx: Context) -> Any:
        x, size = operands
        if hasattr(x, "__erased_op__") or hasattr(size, "__erased_op__"):
            return super()._foreign(operands, attributes, out, ctx)
        length = _length(as_ndarray(size, "dynamic_truncate: size"))
        return _OF_KNOWN_LENGTH.call((x,), (length, *attributes), out, ctx)


@register
@_Truncate
def dynamic_truncate(x: Value, size: Value, axis: int) -> Value:
    """The first `size` elements along `axis`.

    `size` is 0-d and finite. It is rounded half away from zero, and clamped to the extent.

    Raises `InvalidValueError` if it is not finite.

    >>> ops.dynamic_truncate([10, 11, 12], 1.5, 0)
    array([10, 11])
    """
    if any(isinstance(value, Input) for value in ancestors([size])):
        raise ProgramError(
            "dynamic_truncate: the result's shape depends on data, so the program cannot be "
            "compiled or traced; use Program.run"
        )
    for value in ancestors([size]):
        if isinstance(value, Kernel) and isinstance(value.primitive, Item):
            operator.index(value.primitive.number)  # the length holds for this extent alone
    name = "dynamic_truncate: size"
    plan = private_plan(name, compile_graph(Graph([], [size]), Operands(name)))
    return _first(x, _length(plan()), axis)
