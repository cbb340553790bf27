"""Ops that put arrays together, or put zeros around them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.runtime.extent import most
from erased.checks import Axes, as_axes, as_axis, as_integer, per_axis
from erased.dtypes import DType, as_item, name_of
from erased.errors import DTypeError, ShapeError
from erased.geometry.index_maps import diagonal
from erased.graph import views
from erased.graph.values import Value, apply, constant, convert, kernel
from erased.op_table import INTEGER
from erased.ops.creation import counting, item
from erased.ops.definition import Context, Definition, op, register
from erased.ops.promotion import INT64, cast, checked_convert, promote
from erased.primitives import movement

_NUMBER_OF_SIZE = {
    np.dtype(name).itemsize: np.dtype(name) for name in ("u1", "u2", "u4", "u8", "c16")
}


def _zero(dtype: DType) -> Value:
    return constant(np.zeros((), dtype))


class _PadDefinition(Definition):
    """The pad op, whose fill may also be text, or one item's bytes."""

    def _foreign(self, operands: Any, attributes: tuple[Any, ...], out: Any, ctx: Context) -> Any:
        x, fill = operands
        if isinstance(fill, bytes | str):
            x = x if hasattr(x, "__erased_op__") else as_ndarray(x, "pad: x")
            fill = as_item(fill, x.dtype.newbyteorder("="), "pad: fill")
        return super()._foreign((x, fill), attributes, out, ctx)


@register
@_PadDefinition
def pad(x: Value, fill: Value, low: Axes, high: Axes, interior: Axes | None = None) -> Value:
    """`x` with `fill` before, after and between its elements. A negative `low` or `high` crops.

    Raises `InvalidValueError` if `fill` does not fit, and `ShapeError` for too large a crop.

    >>> ops.pad([1, 2], 0, [1], [0], [2])
    array([0, 1, 0, 0, 2])
    """
    padded = movement.pad(x, low, high, interior, "pad")
    if fill.ndim:
        raise ShapeError(f"pad: fill needs to be 0-d; got shape {fill.shape}")
    if name_of(x.dtype) in INTEGER and fill.weak is not int and fill.dtype != x.dtype:
        fill = checked_convert(fill, x.dtype)
    return kernel(padded, x, cast(fill, x.dtype, "pad: fill"))


@op()
def pad_to_match(x: Value, reference: Value, axis: int) -> Value:
    """`x` with zeros at the end of `axis`, up to `reference`'s extent there. It never shortens.

    Raises `ShapeError` if either has no such axis.

    >>> ops.pad_to_match([1, 2], np.empty(4), 0)
    array([1, 2, 0, 0])
    """
    wanted = reference.shape[as_axis(axis, reference.ndim, "pad_to_match: reference")]
    axis, high = as_axis(axis, x.ndim, "pad_to_match: x"), [0] * x.ndim
    high[axis] = most(0, wanted - x.shape[axis])
    return kernel(movement.pad(x, [0] * x.ndim, high, None, "pad_to_match"), x, _zero(x.dtype))


def _joined(xs: Sequence[Value], axis: int, name: str) -> Value:
    dtype = promote(xs, name) if xs else INT64
    xs = [convert(x, dtype) for x in xs]
    return kernel(movement.concatenate(xs, axis, name), *xs)


@op()
def concatenate(xs: Sequence[Value], axis: int) -> Value:
    """The arrays `xs`, end to end along `axis`.

    Raises `ShapeError` if their other extents differ.

    >>> ops.concatenate([[1, 2], [3.5]], 0)
    array([1. , 2. , 3.5])
    """
    return _joined(xs, axis, "concatenate")


@op()
def stack(xs: Sequence[Value], axis: int) -> Value:
    """The arrays `xs`, all of one shape, side by side along a new `axis`.

    Raises `ShapeError` if their shapes differ.

    >>> ops.stack([[1, 2], [3, 4]], 1).tolist()
    [[1, 3], [2, 4]]
    """
    if any(x.shape != xs[0].shape for x in xs):
        raise ShapeError(f"stack needs arrays of one shape; got {[x.shape for x in xs]}")
    axis = as_axis(axis, xs[0].ndim + 1, "stack: axis") if xs else 0
    return _joined(
        [views.reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in xs], axis, "stack"
    )


def _triangle(x: Value, k: int, axes: Axes, comparison: str, name: str) -> Value:
    down, across = as_axes(per_axis(axes, 2, f"{name}: axes"), x.ndim, f"{name}: axes")
    k = max(-x.shape[down], min(as_integer(k, f"{name}: k"), x.shape[across]))
    bits = x.dtype if name_of(x.dtype) else _NUMBER_OF_SIZE.get(x.dtype.itemsize)
    if bits is None:
        raise DTypeError(f"{name} needs items of 1, 2, 4, 8 or 16 bytes; got {x.dtype}")
    index = np.dtype("i4") if x.shape[down] + x.shape[across] < 2**31 else INT64
    rows, columns = (counting(x.shape, index, axis) for axis in (down, across))
    kept = apply(comparison, columns, apply("add", rows, item(k, index, name)))
    return views.retyped(apply("select", kept, views.retyped(x, bits), _zero(bits)), x.dtype)


@op()
def tril(x: Value, k: int = 0, axes: Axes = (-2, -1)) -> Value:
    """`x` with zeros above the `k`th diagonal of two axes.

    Raises `ShapeError` if `x` lacks those axes.

    >>> ops.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    return _triangle(x, k, axes, "less_equal", "tril")


@op()
def triu(x: Value, k: int = 0, axes: Axes = (-2, -1)) -> Value:
    """`x` with zeros below the `k`th diagonal of two axes.

    Raises `ShapeError` if `x` lacks those axes.

    >>> ops.triu([[1, 2], [3, 4]], 1).tolist()
    [[0, 2], [0, 0]]
    """
    return _triangle(x, k, axes, "greater_equal", "triu")


@op()
def embed_diag(x: Value, axis_a: int, axis_b: int) -> Value:
    """`x` on the diagonal of its `axis_a` and a new result axis `axis_b`, with zeros off it.

    Raises `ShapeError` if either axis is out of range.

    >>> ops.embed_diag([1, 2], 0, 1).tolist()
    [[1, 0], [0, 2]]
    """
    old = as_axis(axis_a, x.ndim, "embed_diag: axis_a")
    new = as_axis(axis_b, x.ndim + 1, "embed_diag: axis_b")
    shape = (*x.shape[:new], x.shape[old], *x.shape[new:])
    return kernel(movement.Embed(x.dtype, shape, diagonal(shape, old + (old >= new), new)), x)
