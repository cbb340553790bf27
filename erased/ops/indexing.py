"""Ops whose addresses come from an array of indices."""

from typing import Any

from erased._kernels.python.layout import View
from erased._kernels.runtime.step import Step
from erased.dtypes import Array
from erased.errors import ShapeError
from erased.graph import views
from erased.graph.values import Value, convert, kernel
from erased.lowering import windows as lowering
from erased.lowering.checks import Axes, as_axis, broadcast_shape, is_axis_of_scalar, one_of
from erased.lowering.contraction import Allocate
from erased.lowering.specs import GatherSpec, ScatterSpec, Windows, gather_windows, scatter_windows
from erased.ops.definition import Context, defines
from erased.ops.promotion import INT64, stored_as
from erased.plans.indexing import (
    GATHER_MODES,
    SCATTER_MODES,
    SLICE_MODES,
    check_combiner,
    check_index_dtype,
    check_window,
)


def _as_indices(indices: Value, where: str) -> Value:
    if not indices.size:  # an empty list arrives as float64
        return convert(indices, INT64)
    check_index_dtype(indices.dtype, where)
    return indices


def _to_copy(dest: View, operand: View) -> View | None:
    """The operand of an update, unless it is in the destination already."""
    return None if (dest.buffer, dest.offset) == (operand.buffer, operand.offset) else operand


def _gathered(x: Value, indices: Value, windows: Windows, mode: str) -> Value:
    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        return lowering.lower_gather(dests[0], sources[0], sources[1], windows, mode)

    return kernel(x.dtype, windows.shape, (x, indices), ("gather", windows, mode), lower)


def _scattered(
    x: Value, indices: Value, updates: Value, windows: Windows, combine: str, mode: str
) -> Value:
    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        operand = _to_copy(dests[0], sources[0])
        return lowering.lower_scatter(
            dests[0], operand, sources[1], sources[2], windows, combine, mode
        )

    key = ("scatter", windows, combine, mode)
    return kernel(x.dtype, x.shape, (x, indices, updates), key, lower, updates=True)


def gather(
    x: Any,
    indices: Any,
    *,
    mode: str = "raise",
    offset_dims: Axes,
    collapsed_slice_dims: Axes,
    start_index_map: Axes,
    index_vector_dim: int,
    slice_sizes: Axes,
    operand_batching_dims: Axes = (),
    indices_batching_dims: Axes = (),
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """A window of `x` for each index vector. The keywords are `GatherSpec`'s fields."""
    fields = (offset_dims, collapsed_slice_dims, start_index_map, index_vector_dim, slice_sizes)
    return _gather.call(
        (x, indices), (mode, *fields, operand_batching_dims, indices_batching_dims), out, ctx
    )


@defines(gather, 2, prepares=True)
def _gather(x: Value, indices: Value, mode: str, *fields: Any) -> Value:
    windows = gather_windows(GatherSpec(*fields), x.shape, indices.shape, "gather")
    return _gathered(
        x,
        _as_indices(indices, "gather: indices"),
        windows,
        one_of(mode, GATHER_MODES, "gather: mode"),
    )


def scatter(
    x: Any,
    indices: Any,
    updates: Any,
    *,
    combine: str = "add",
    mode: str = "raise",
    update_window_dims: Axes,
    inserted_window_dims: Axes,
    scatter_dims_to_operand_dims: Axes,
    index_vector_dim: int,
    operand_batching_dims: Axes = (),
    indices_batching_dims: Axes = (),
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """`x`, with windows of `updates` combined in. The keywords are `ScatterSpec`'s fields.

    With `out=x`, it costs the update alone.
    """
    fields = (
        update_window_dims,
        inserted_window_dims,
        scatter_dims_to_operand_dims,
        index_vector_dim,
    )
    attributes = (combine, mode, *fields, operand_batching_dims, indices_batching_dims)
    return _scatter.call((x, indices, updates), attributes, out, ctx)


@defines(
    scatter, 3, prepares=True, operand_dtypes=lambda xs: [xs[0].dtype, xs[1].dtype, xs[0].dtype]
)
def _scatter(
    x: Value, indices: Value, updates: Value, combine: str, mode: str, *fields: Any
) -> Value:
    check_combiner(combine, x.dtype, "scatter")
    windows = scatter_windows(
        ScatterSpec(*fields), x.shape, indices.shape, updates.shape, "scatter"
    )
    indices, updates = (
        _as_indices(indices, "scatter: indices"),
        stored_as(updates, x.dtype, "scatter: updates"),
    )
    return _scattered(
        x, indices, updates, windows, combine, one_of(mode, SCATTER_MODES, "scatter: mode")
    )


def _along(x: Value, indices: Value, axis: Any, name: str) -> Windows:
    """Whole slices of `x`, with the indices' axes in the place of `axis`."""
    axis = as_axis(axis, x.ndim, f"{name}: axis")
    offsets = [*range(axis), *range(axis + indices.ndim, x.ndim - 1 + indices.ndim)]
    sizes = (*x.shape[:axis], min(1, x.shape[axis]), *x.shape[axis + 1 :])
    return gather_windows(
        GatherSpec(offsets, (axis,), (axis,), indices.ndim, sizes), x.shape, indices.shape, name
    )


def take(
    x: Any, indices: Any, axis: int | None = 0, *, out: Any = None, ctx: Context = None
) -> Array:
    """The slices of `x` at `indices` along `axis`. A negative index counts from the end."""
    return _take.call((x, indices), (axis,), out, ctx)


@defines(take, 2)
def _take(x: Value, indices: Value, axis: int | None) -> Value:
    if axis is None or is_axis_of_scalar(axis, x.ndim):
        x, axis = views.reshaped(x, (x.size,)), 0
    return _gathered(
        x, _as_indices(indices, "take: indices"), _along(x, indices, axis, "take"), "wrap"
    )


def take_along_axis(
    x: Any, indices: Any, axis: int | None, *, out: Any = None, ctx: Context = None
) -> Array:
    """One element along `axis` for each index. The other axes of `x` and `indices` broadcast."""
    return _take_along_axis.call((x, indices), (axis,), out, ctx)


@defines(take_along_axis, 2)
def _take_along_axis(x: Value, indices: Value, axis: int | None) -> Value:
    name = "take_along_axis"
    if axis is None:
        x, axis = views.reshaped(x, (x.size,)), 0
    if indices.ndim != x.ndim:
        raise ShapeError(
            f"{name}: indices needs rank {x.ndim}, as x has; got shape {indices.shape}"
        )
    axis, indices = as_axis(axis, x.ndim, f"{name}: axis"), _as_indices(indices, f"{name}: indices")
    shared = broadcast_shape(
        [(*v.shape[:axis], 1, *v.shape[axis + 1 :]) for v in (x, indices)], name
    )
    x, indices = (
        views.broadcast(v, (*shared[:axis], v.shape[axis], *shared[axis + 1 :]), name)
        for v in (x, indices)
    )
    others = [other for other in range(x.ndim) if other != axis]
    spec = GatherSpec((), (axis,), (axis,), x.ndim, [min(1, n) for n in x.shape], others, others)
    return _gathered(x, indices, gather_windows(spec, x.shape, indices.shape, name), "wrap")


def index_add(
    x: Any, indices: Any, updates: Any, axis: int = 0, *, out: Any = None, ctx: Context = None
) -> Array:
    """`x`, with `updates` added to the slices that `take` would read. Duplicates all count.

    With `out=x`, it costs the update alone.
    """
    return _index_add.call((x, indices, updates), (axis,), out, ctx)


@defines(index_add, 3, operand_dtypes=lambda xs: [xs[0].dtype, xs[1].dtype, xs[0].dtype])
def _index_add(x: Value, indices: Value, updates: Value, axis: int) -> Value:
    check_combiner("add", x.dtype, "index_add")
    windows, where = _along(x, indices, axis, "index_add"), "index_add: updates"
    updates = views.broadcast(stored_as(updates, x.dtype, where), windows.shape, where)
    return _scattered(
        x, _as_indices(indices, "index_add: indices"), updates, windows, "add", "wrap"
    )


def dynamic_slice(
    x: Any, starts: Any, sizes: Axes, mode: str = "clamp", *, out: Any = None, ctx: Context = None
) -> Array:
    """The window of `sizes` at `starts`, a 1-D integer array. `mode` is "clamp" or "raise"."""
    return _dynamic_slice.call((x, starts), (sizes, mode), out, ctx)


@defines(dynamic_slice, 2)
def _dynamic_slice(x: Value, starts: Value, sizes: Any, mode: str) -> Value:
    starts = _as_indices(starts, "dynamic_slice: starts")
    sizes = check_window(x.shape, starts, sizes, "sizes", "dynamic_slice")
    one_of(mode, SLICE_MODES, "dynamic_slice: mode")

    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        return lowering.lower_dynamic_slice(dests[0], sources[0], sources[1], mode)

    return kernel(x.dtype, sizes, (x, starts), ("dynamic_slice", sizes, mode), lower)


def dynamic_update_slice(
    x: Any, update: Any, starts: Any, mode: str = "clamp", *, out: Any = None, ctx: Context = None
) -> Array:
    """`x`, with `update` written at `starts`. With `out=x`, it costs the update alone."""
    return _dynamic_update_slice.call((x, update, starts), (mode,), out, ctx)


@defines(dynamic_update_slice, 3, operand_dtypes=lambda xs: [xs[0].dtype, xs[0].dtype, xs[2].dtype])
def _dynamic_update_slice(x: Value, update: Value, starts: Value, mode: str) -> Value:
    name = "dynamic_update_slice"
    starts = _as_indices(starts, f"{name}: starts")
    check_window(x.shape, starts, update.shape, "update's shape", name)
    one_of(mode, SLICE_MODES, f"{name}: mode")

    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        operand = _to_copy(dests[0], sources[0])
        return lowering.lower_dynamic_update(dests[0], operand, sources[1], sources[2], mode)

    args = (x, stored_as(update, x.dtype, f"{name}: update"), starts)
    return kernel(x.dtype, x.shape, args, (name, mode), lower, updates=True)
