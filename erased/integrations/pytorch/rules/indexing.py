"""Gathers and scatters. An index that is out of range is an error, as in torch."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from erased import ops
from erased.integrations.pytorch.rules.use import (
    INT64,
    Declined,
    Shape,
    Use,
    broadcast,
    cast,
    decline_halves,
    rule,
)


class _IndexedSlices:
    """Whole slices of `x`, selected along `axes` by one index array for each of those axes.

    In a gather's result or a scatter's updates, the indices' axes start at axis `first`.
    """

    def __init__(self, x: Any, axes: Sequence[int], indices: Sequence[Any], first: int) -> None:
        self.axes, self.rank = list(axes), indices[0].ndim
        self.vectors = indices[0] if len(indices) == 1 else ops.stack(indices, self.rank)
        self.sizes = [min(1, n) if axis in axes else n for axis, n in enumerate(x.shape)]
        kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
        self.shape: Shape = (*kept[:first], *indices[0].shape, *kept[first:])
        self.window = [*range(first), *range(first + self.rank, len(self.shape))]

    def read(self, x: Any) -> Any:
        return ops.gather(
            x, self.vectors, offset_dims=self.window, collapsed_slice_dims=self.axes,
            start_index_map=self.axes, index_vector_dim=self.rank, slice_sizes=self.sizes,
        )  # fmt: skip

    def write(self, use: Use, x: Any, updates: Any, adds: bool, mode: str = "raise") -> Any:
        updates = cast(updates, x.dtype)
        if np.ndim(updates) > len(self.shape):  # drop the extra leading axes, of extent 1
            updates = ops.reshape(updates, updates.shape[updates.ndim - len(self.shape) :])
        return ops.scatter(
            x, self.vectors, broadcast(use.builder, updates, self.shape), mode=mode,
            combine=_combiner(x, adds), update_window_dims=self.window,
            inserted_window_dims=self.axes, scatter_dims_to_operand_dims=self.axes,
            index_vector_dim=self.rank,
        )  # fmt: skip


def _combiner(x: Any, adds: bool) -> str:
    if adds:
        decline_halves(x.dtype)
    return "set" if not adds else "maximum" if x.dtype == bool else "add"


def _rows(x: Any, dim: int, indices: Any) -> _IndexedSlices:
    if not x.ndim:
        raise Declined("it indexes a 0-d tensor")
    return _IndexedSlices(x, [dim % x.ndim], [ops.reshape(indices, [indices.size])], dim % x.ndim)


def _subscripted(use: Use, x: Any, key: Sequence[Any]) -> _IndexedSlices:
    """Return the slices that `x[key]` selects. Here a negative index counts from the end."""
    given = {axis: index for axis, index in enumerate(key) if index is not None}
    if any(index.dtype.kind != "i" for index in given.values()):
        raise Declined("it indexes by a mask")
    shape = functools.reduce(ops.add, given.values()).shape  # the sum itself is never computed
    indices = [
        broadcast(use.builder, ops.select(n < 0, cast(n, INT64) + x.shape[axis], n), shape)
        for axis, n in given.items()
    ]
    are_together = max(given) - min(given) == len(given) - 1
    return _IndexedSlices(x, list(given), indices, min(given) if are_together else 0)


rule("embedding")(
    lambda _, table, indices, *_options: _IndexedSlices(table, [0], [indices], 0).read(table)
)
rule("index_select")(lambda _, x, dim, indices: _rows(x, dim, indices).read(x))
rule("index.Tensor")(lambda use, x, key: _subscripted(use, x, key).read(x))


@rule("index_put")
def _index_put(use: Use, x: Any, key: Any, values: Any, accumulate: bool = False) -> Any:
    return _subscripted(use, x, key).write(use, x, values, accumulate)


@rule("index_copy")
def _index_copy(use: Use, x: Any, dim: int, indices: Any, source: Any) -> Any:
    return _rows(x, dim, indices).write(use, x, source, False)


@rule("index_add")
def _index_add(use: Use, x: Any, dim: int, indices: Any, source: Any, alpha: Any = 1) -> Any:
    source = source if alpha == 1 else ops.multiply(source, cast(alpha, use.dtype))
    return _rows(x, dim, indices).write(use, x, source, True)


@rule("embedding_dense_backward")
def _embedding_backward(
    use: Use, grad: Any, indices: Any, rows: int, padding: int, by_frequency: bool
) -> Any:
    if by_frequency:
        raise Declined("it scales by frequency")
    zeros = broadcast(use.builder, cast(0, use.dtype), use.shape)
    kept = ops.select(indices == padding, rows, indices)
    return _IndexedSlices(zeros, [0], [kept], 0).write(use, zeros, grad, True, "drop")


def _corner(x: Any, shape: Sequence[int]) -> Any:
    return x if x.shape == tuple(shape) else ops.slice(x, [0] * x.ndim, shape)


def _elementwise(x: Any, dim: int, indices: Any) -> tuple[Shape, dict[str, Any]]:
    """Prepare a `torch.gather` or `torch.scatter`, which has one index for each element.

    Return the shape of the part of `x` that it can reach, and the spec fields common to both ops.
    """
    if not (x.ndim and indices.ndim and indices.size):
        raise Declined("its operands are 0-d or empty")
    others = [axis for axis in range(x.ndim) if axis != dim % x.ndim]
    part = tuple([(indices if axis in others else x).shape[axis] for axis in range(x.ndim)])
    names = "index_vector_dim", "operand_batching_dims", "indices_batching_dims"
    return part, dict(zip(names, (x.ndim, others, others), strict=True))


@rule("gather")
def _gather(_: Use, x: Any, dim: int, indices: Any, **_sparse_grad: Any) -> Any:
    part, fields = _elementwise(x, dim, indices)
    axes = [dim % x.ndim]
    return ops.gather(
        _corner(x, part), indices, offset_dims=(), collapsed_slice_dims=axes, start_index_map=axes,
        slice_sizes=[min(1, n) for n in part], **fields,
    )  # fmt: skip


@rule("scatter.src scatter.value")
def scattered(use: Use, x: Any, dim: int, indices: Any, source: Any, adds: bool = False) -> Any:
    """Write or add elements of `source` into `x`, each at its own index along `dim`."""
    part, fields = _elementwise(x, dim, indices)
    source = _corner(source, indices.shape) if np.ndim(source) else cast(source, use.dtype)
    axes = [dim % x.ndim]
    result = ops.scatter(
        _corner(x, part), indices, broadcast(use.builder, source, indices.shape),
        combine=_combiner(x, adds), update_window_dims=(), inserted_window_dims=axes,
        scatter_dims_to_operand_dims=axes, **fields,
    )  # fmt: skip
    return result if part == x.shape else ops.dynamic_update_slice(x, result, [0] * x.ndim)


rule("scatter_add")(lambda *args: scattered(*args, adds=True))
