"""Ops that make an array from its description."""

from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.layout import Layout, View, constant_view
from erased._kernels.runtime.step import Step
from erased.dtypes import Array, DType, as_dtype, as_item, name_of, numeric_name
from erased.errors import ShapeError
from erased.graph import values, views
from erased.graph.values import Value, kernel
from erased.lowering.checks import Axes, Shape, as_axis, as_integer
from erased.lowering.contraction import Allocate
from erased.lowering.expression import Expression
from erased.op_table import OPS
from erased.ops.definition import Context, defines

_ROW = 4096  # a count is the sum of two short tables: where its row starts, and its place there


def _lower_count(dests: list[View], _sources: list[View], _: Allocate) -> list[Step]:
    flat = dests[0].picked([axis for axis, n in enumerate(dests[0].shape) if n > 1] or [None])
    whole, rest = divmod(dests[0].size, _ROW)
    working = "int32" if flat.size < 2**31 and flat.dtype != np.int64 else "int64"
    expression = Expression([working] * 2)
    count = expression.convert(expression.apply(OPS["add"], [0, 1]), name_of(flat.dtype))
    steps, (stride,) = [], flat.strides
    for first, rows, length in ((0, whole, _ROW), (whole, 1, rest)):
        if rows and length:
            dest = flat.restrided((rows, length), (stride * _ROW, stride), first * _ROW * stride)
            starts = np.arange(first * _ROW, (first + rows) * _ROW, _ROW, dtype=working)[:, None]
            tables = [constant_view(starts), constant_view(np.arange(length, dtype=working))]
            steps += expression.lower(dest.shape, [dest], tables, [count])
    return steps


def counting(shape: Shape, dtype: DType, axis: int) -> Value:
    """0, 1, 2... along `axis`, with extent 1 along the other axes."""
    numeric_name(dtype, "iota")
    shape = tuple([extent if other == axis else 1 for other, extent in enumerate(shape)])
    return kernel(dtype, shape, (), ("count", dtype, shape), _lower_count)


def iota(shape: Axes, dtype: Any, axis: int, *, out: Any = None, ctx: Context = None) -> Array:
    """An array in which each element is its own index along `axis`."""
    return _iota.call((), (shape, dtype, axis), out, ctx)


@defines(iota, 0)
def _iota(shape: Any, dtype: Any, axis: int) -> Value:
    layout = Layout(dtype, shape)
    counts = counting(layout.shape, layout.dtype, as_axis(axis, layout.ndim, "iota: axis"))
    return views.broadcast(counts, layout.shape, "iota")


def arange(n: int, dtype: Any = "int64", *, out: Any = None, ctx: Context = None) -> Array:
    """0, 1, ..., n - 1."""
    return _arange.call((), (n, dtype), out, ctx)


@defines(arange, 0)
def _arange(n: int, dtype: Any) -> Value:
    layout = Layout(dtype, (max(0, as_integer(n, "arange: n")),))
    return counting(layout.shape, layout.dtype, 0)


def constant(value: Any, dtype: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """An array of a scalar, of nested lists, or of the little-endian bytes of one item."""
    return _constant.call((), (value, dtype), out, ctx)


@defines(constant, 0)
def _constant(value: Any, dtype: Any) -> Value:
    dtype, where = as_dtype(dtype), "constant: value"
    if isinstance(value, np.ndarray | np.generic) and value.dtype == dtype:
        return values.constant(np.array(as_ndarray(value, where)))
    if not isinstance(value, list | tuple | np.ndarray):
        return values.constant(as_item(value, dtype, where))
    entries = as_ndarray(value, where, object)
    if any(isinstance(entry, list) for entry in entries.flat):
        raise ShapeError(f"{where} needs nested lists of equal lengths")
    items = np.array([as_item(entry, dtype, where) for entry in entries.flat], dtype)
    return values.constant(items.reshape(entries.shape))


def shape_of(
    x: Any, axis: int, dtype: Any = "int64", *, out: Any = None, ctx: Context = None
) -> Array:
    """The extent of `x` along `axis`, as a 0-d array."""
    return _shape_of.call((x,), (axis, dtype), out, ctx)


@defines(shape_of)
def _shape_of(x: Value, axis: int, dtype: Any) -> Value:
    extent, dtype = x.shape[as_axis(axis, x.ndim, "shape_of: axis")], as_dtype(dtype)
    numeric_name(dtype, "shape_of")
    return values.constant(as_item(extent, dtype, "shape_of: the extent"))
