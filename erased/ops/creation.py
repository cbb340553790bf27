"""Ops that make an array from its description."""

from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.runtime.extent import Extent, most
from erased.checks import Axes, as_axis, as_integer
from erased.dtypes import DType, as_dtype, as_item, numeric_name
from erased.errors import ShapeError
from erased.graph import values, views
from erased.graph.values import Value, kernel
from erased.layout import Layout, Shape
from erased.ops.definition import op
from erased.primitives.elementwise import Count, Item


def counting(shape: Shape, dtype: DType, axis: int) -> Value:
    """Return 0, 1, 2... along `axis`, in an array whose other axes have extent 1."""
    numeric_name(dtype, "iota")
    shape = tuple([extent if other == axis else 1 for other, extent in enumerate(shape)])
    return kernel(Count(dtype, shape))


def item(value: Any, dtype: DType, where: str) -> Value:
    """Return a number, or an extent, as a 0-d value."""
    if type(value) is Extent:
        return kernel(Item(dtype, (), value, where))
    return values.constant(as_item(value, dtype, where))


@op()
def iota(shape: Axes, dtype: Any, axis: int) -> Value:
    """An array in which each element is its own index along `axis`.

    Raises `ShapeError` if `shape` has no such axis.

    >>> ops.iota((2, 3), "i4", 1).tolist()
    [[0, 1, 2], [0, 1, 2]]
    """
    layout = Layout(dtype, shape)
    counts = counting(layout.shape, layout.dtype, as_axis(axis, layout.ndim, "iota: axis"))
    return views.broadcast(counts, layout.shape, "iota")


@op()
def arange(n: int, dtype: Any = "int64") -> Value:
    """0, 1, ..., n - 1.

    Raises `ShapeError` unless `n` is an integer.

    >>> ops.arange(4, "f4")
    array([0., 1., 2., 3.], dtype=float32)
    """
    layout = Layout(dtype, (most(0, as_integer(n, "arange: n")),))
    return counting(layout.shape, layout.dtype, 0)


@op()
def constant(value: Any, dtype: Any) -> Value:
    """An array of a scalar, of nested lists, or of the little-endian bytes of one item.

    Raises `InvalidValueError` if a value does not fit `dtype`.

    >>> ops.constant([1, 2], "f4")
    array([1., 2.], dtype=float32)
    """
    dtype, where = as_dtype(dtype), "constant: value"
    if isinstance(value, np.ndarray | np.generic) and value.dtype == dtype:
        return values.constant(np.array(as_ndarray(value, where)))
    if not isinstance(value, list | tuple | np.ndarray):
        return item(value, dtype, where)
    entries = as_ndarray(value, where, object)
    if any(isinstance(entry, list) for entry in entries.flat):
        raise ShapeError(f"{where} needs nested lists of equal lengths")
    items = np.array([as_item(entry, dtype, where) for entry in entries.flat], dtype)
    return values.constant(items.reshape(entries.shape))


@op()
def shape_of(x: Value, axis: int, dtype: Any = "int64") -> Value:
    """The extent of `x` along `axis`, as a 0-d array.

    Raises `ShapeError` if `x` has no such axis.

    >>> ops.shape_of(np.empty((2, 5)), 1)
    array(5)
    """
    extent, dtype = x.shape[as_axis(axis, x.ndim, "shape_of: axis")], as_dtype(dtype)
    numeric_name(dtype, "shape_of")
    return item(extent, dtype, "shape_of: the extent")
