"""Ops whose addresses come from an array of indices."""

import dataclasses
from typing import Any

from erased.checks import Axes, as_axis, broadcast_shape, is_axis_of_scalar
from erased.errors import ShapeError
from erased.geometry.index_maps import affine
from erased.graph import views
from erased.graph.values import Kernel, Value, convert, kernel
from erased.ops.definition import op
from erased.ops.promotion import INT64, stored_as
from erased.primitives import indexing
from erased.primitives.elementwise import Count
from erased.primitives.specs import GatherSpec, ScatterSpec, Windows


def _as_indices(indices: Value) -> Value:
    return indices if indices.size else convert(indices, INT64)  # an empty list arrives as float64


@op()
def gather(
    x: Value, indices: Value, *, mode: str = "raise", offset_dims: Axes, collapsed_slice_dims: Axes,
    start_index_map: Axes, index_vector_dim: int, slice_sizes: Axes,
    operand_batching_dims: Axes = (), indices_batching_dims: Axes = (),
) -> Value:  # fmt: skip
    """A window of `x` for each index vector. The keywords are `GatherSpec`'s fields.

    Raises `ShapeError` if they do not fit, and `OutOfBoundsError` as `mode` says.

    >>> rows = er.GatherSpec([1], [0], [0], 1, [1, 2])
    >>> ops.gather([[1, 2], [3, 4]], [1, 1], **vars(rows)).tolist()
    [[3, 4], [3, 4]]
    """
    own = offset_dims, collapsed_slice_dims, start_index_map, index_vector_dim, slice_sizes
    fields: Any = (*own, operand_batching_dims, indices_batching_dims)
    indices = _as_indices(indices)
    primitive = indexing.gather(x, indices, GatherSpec(*fields), mode, "gather")
    return _sliding_windows(primitive.windows, x, indices) or kernel(primitive, x, indices)


def _sliding_windows(windows: Windows, x: Value, starts: Value) -> Value | None:
    """Return a gather as an affine view, if it takes a window at each start in turn: 0, 1, 2..."""
    is_count = isinstance(starts, Kernel) and isinstance(starts.primitive, Count)
    if not (
        is_count and starts.dtype == INT64 and windows.vector_axis is None and all(windows.shape)
    ):
        return None
    (axis,), place = windows.mapped, windows.index_axes.index(0) if starts.ndim == 1 else None
    if (
        place is None
        or windows.operand_axes[place] is not None
        or starts.size + windows.sizes[axis] > x.shape[axis] + 1
    ):
        return None
    terms = [
        {n: 1 for n, along in enumerate(windows.operand_axes) if along == a} for a in range(x.ndim)
    ]
    terms[axis][place] = 1
    return views.mapped(x, affine(windows.shape, (0,) * x.ndim, terms))


@op(lambda xs: [xs[0].dtype, xs[1].dtype, xs[0].dtype])
def scatter(
    x: Value, indices: Value, updates: Value, *, combine: str = "add", mode: str = "raise",
    update_window_dims: Axes, inserted_window_dims: Axes, scatter_dims_to_operand_dims: Axes,
    index_vector_dim: int, operand_batching_dims: Axes = (), indices_batching_dims: Axes = (),
) -> Value:  # fmt: skip
    """`x`, with windows of `updates` combined in. The keywords are `ScatterSpec`'s fields.

    With `out=x`, it costs the update alone.

    Raises `ShapeError` if they do not fit, and `OutOfBoundsError` as `mode` says.

    >>> elements = er.ScatterSpec([], [0], [0], 1)
    >>> ops.scatter([0, 0], [1, 1], [5, 3], combine="maximum", **vars(elements))
    array([0, 5])
    """
    own = update_window_dims, inserted_window_dims, scatter_dims_to_operand_dims, index_vector_dim
    fields: Any = (*own, operand_batching_dims, indices_batching_dims)
    args = x, _as_indices(indices), stored_as(updates, x.dtype, "scatter: updates")
    return kernel(indexing.scatter(*args, ScatterSpec(*fields), combine, mode, "scatter"), *args)


def _slices(x: Value, indices: Value, axis: int, name: str) -> indexing.Gather:
    """Check a gather of whole slices of `x`, with the indices' axes in the place of `axis`."""
    axis = as_axis(axis, x.ndim, f"{name}: axis")
    offsets = [*range(axis), *range(axis + indices.ndim, x.ndim - 1 + indices.ndim)]
    sizes = (*x.shape[:axis], min(1, x.shape[axis]), *x.shape[axis + 1 :])
    return _wrapping(x, indices, GatherSpec(offsets, (axis,), (axis,), indices.ndim, sizes), name)


def _wrapping(x: Value, indices: Value, spec: GatherSpec, name: str) -> indexing.Gather:
    return dataclasses.replace(indexing.gather(x, indices, spec, "raise", name), mode="wrap")


@op()
def take(x: Value, indices: Value, axis: int | None = 0) -> Value:
    """The slices of `x` at `indices` along `axis`. A negative index counts from the end.

    Raises `OutOfBoundsError` for an index out of range.

    >>> ops.take([10, 11, 12], [-1, 0])
    array([12, 10])
    """
    if axis is None or is_axis_of_scalar(axis, x.ndim):
        x, axis = views.reshaped(x, (x.size,)), 0
    indices = _as_indices(indices)
    return kernel(_slices(x, indices, axis, "take"), x, indices)


@op()
def take_along_axis(x: Value, indices: Value, axis: int | None) -> Value:
    """One element along `axis` for each index. The other axes of `x` and `indices` broadcast.

    Raises `OutOfBoundsError` for an index out of range.

    >>> ops.take_along_axis([[1, 2], [3, 4]], [[1], [0]], 1).tolist()
    [[2], [3]]
    """
    name = "take_along_axis"
    if axis is None:
        x, axis = views.reshaped(x, (x.size,)), 0
    if indices.ndim != x.ndim:
        raise ShapeError(
            f"{name}: indices needs rank {x.ndim}, as x has; got shape {indices.shape}"
        )
    axis, indices = as_axis(axis, x.ndim, f"{name}: axis"), _as_indices(indices)
    shared = broadcast_shape(
        [(*v.shape[:axis], 1, *v.shape[axis + 1 :]) for v in (x, indices)], name
    )
    x, indices = (
        views.broadcast(v, (*shared[:axis], v.shape[axis], *shared[axis + 1 :]), name)
        for v in (x, indices)
    )
    others = [other for other in range(x.ndim) if other != axis]
    spec = GatherSpec((), (axis,), (axis,), x.ndim, [min(1, n) for n in x.shape], others, others)
    return kernel(_wrapping(x, indices, spec, name), x, indices)


@op(lambda xs: [xs[0].dtype, xs[1].dtype, xs[0].dtype])
def index_add(x: Value, indices: Value, updates: Value, axis: int = 0) -> Value:
    """`x`, with `updates` added to the slices that `take` would read. Duplicates all count.

    With `out=x`, it costs the update alone.

    Raises `OutOfBoundsError` for an index out of range.

    >>> ops.index_add([0, 0, 0], [2, 0, 2], [1, 2, 4])
    array([2, 0, 5])
    """
    indexing.check_combiner("add", x.dtype, "index_add")
    indices, where = _as_indices(indices), "index_add: updates"
    read = _slices(x, indices, axis, "index_add")
    updates = views.broadcast(stored_as(updates, x.dtype, where), read.shape, where)
    return kernel(
        indexing.Scatter(x.dtype, x.shape, read.windows, "add", "wrap"), x, indices, updates
    )


@op()
def dynamic_slice(x: Value, starts: Value, sizes: Axes, mode: str = "clamp") -> Value:
    """The window of `sizes` at `starts`, a 1-D integer array. `mode` is "clamp" or "raise".

    Raises `OutOfBoundsError` if the window does not fit, and `mode` says so.

    >>> ops.dynamic_slice([10, 11, 12, 13], [3], [2])
    array([12, 13])
    """
    args = x, _as_indices(starts)
    return kernel(indexing.dynamic_slice(*args, sizes, mode, "dynamic_slice"), *args)


@op(lambda xs: [xs[0].dtype, xs[0].dtype, xs[2].dtype])
def dynamic_update_slice(x: Value, update: Value, starts: Value, mode: str = "clamp") -> Value:
    """`x`, with `update` written at `starts`. With `out=x`, it costs the update alone.

    Raises `OutOfBoundsError` if it does not fit, and `mode` is "raise".

    >>> ops.dynamic_update_slice([0, 0, 0, 0], [7, 8], [1])
    array([0, 7, 8, 0])
    """
    args = x, stored_as(update, x.dtype, "dynamic_update_slice: update"), _as_indices(starts)
    return kernel(indexing.dynamic_update(*args, mode, "dynamic_update_slice"), *args)
