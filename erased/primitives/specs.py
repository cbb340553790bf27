"""StableHLO's dimension numbers for gather and scatter, and the constraints on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from erased.checks import as_axes, as_integer, per_axis
from erased.dims import has_dims
from erased.errors import ShapeError
from erased.layout import Shape, as_integers
from erased.naming import public


def _freeze(spec: Any) -> None:
    for field in fields(spec):
        convert = as_integer if field.name == "index_vector_dim" else as_integers
        where = f"{type(spec).__name__}: {field.name}"
        value = getattr(spec, field.name)
        is_later = field.name == "slice_sizes" and isinstance(value, Sequence) and has_dims(value)
        object.__setattr__(spec, field.name, tuple(value) if is_later else convert(value, where))


@public
@dataclass(frozen=True)
class GatherSpec:
    """Which window each index vector reads, and where it goes. docs/indexing.md has recipes.

    Raises `ShapeError` unless its fields are integers.

    >>> rows = er.GatherSpec([1], [0], [0], 1, slice_sizes=[1, 64])
    >>> rows.slice_sizes
    (1, 64)
    """

    offset_dims: Sequence[int]
    collapsed_slice_dims: Sequence[int]
    start_index_map: Sequence[int]
    index_vector_dim: int
    slice_sizes: Sequence[int]
    operand_batching_dims: Sequence[int] = ()
    indices_batching_dims: Sequence[int] = ()

    _is_key = True  # so a plan's cache compares it by value

    def __post_init__(self) -> None:
        _freeze(self)


@public
@dataclass(frozen=True)
class ScatterSpec:
    """Which window of the updates goes with each index vector, and where it lands.

    Raises `ShapeError` unless its fields are integers.

    >>> rows = er.ScatterSpec([1], [0], [0], 1)
    >>> rows.update_window_dims
    (1,)
    """

    update_window_dims: Sequence[int]
    inserted_window_dims: Sequence[int]
    scatter_dims_to_operand_dims: Sequence[int]
    index_vector_dim: int
    operand_batching_dims: Sequence[int] = ()
    indices_batching_dims: Sequence[int] = ()

    _is_key = True  # so a plan's cache compares it by value

    def __post_init__(self) -> None:
        _freeze(self)


class Windows(NamedTuple):
    """A checked gather or scatter spec, in a form that serves both.

    The "other array" is a gather's result or a scatter's updates.
    """

    shape: Shape  # of the other array
    operand_axes: tuple[int | None, ...]  # the operand axis that each of its axes runs along
    index_axes: tuple[int | None, ...]  # likewise for the indices; both use None for no axis
    vector_axis: int | None  # the axis of the indices that holds the index vectors, if any
    mapped: Shape  # the operand axis that each component of an index vector indexes
    sizes: Shape  # a window's extent along each operand axis


def _sorted_axes(axes: Any, rank: int, where: str) -> Shape:
    result = as_axes(axes, rank, where)
    if list(result) != sorted(result):
        raise ShapeError(f"{where} needs to be sorted; got {axes}")
    return result


def _windows(spec: Any, operand: Shape, indices: Shape, name: str) -> tuple[Windows, Shape]:
    """Check the constraints common to gather and scatter. Also return the operand's window axes.

    The caller completes the `Windows`: `sizes` is empty, and `shape` is 0 along the window axes.
    """
    window_field, dropped_field, map_field = (field.name for field in fields(spec)[:3])
    rank, vector = len(operand), spec.index_vector_dim
    if not -len(indices) <= vector <= len(indices):
        raise ShapeError(
            f"{name}: index_vector_dim needs to be at most {len(indices)}; got {vector}"
        )
    vector += len(indices) * (vector < 0)
    batch = [axis for axis in range(len(indices)) if axis != vector]
    window_rank = len(getattr(spec, window_field))
    window = _sorted_axes(
        getattr(spec, window_field), len(batch) + window_rank, f"{name}: {window_field}"
    )
    dropped = _sorted_axes(getattr(spec, dropped_field), rank, f"{name}: {dropped_field}")
    mapped = as_axes(getattr(spec, map_field), rank, f"{name}: {map_field}")
    batching = _sorted_axes(spec.operand_batching_dims, rank, f"{name}: operand_batching_dims")
    paired = as_axes(spec.indices_batching_dims, len(indices), f"{name}: indices_batching_dims")

    for field, axes in ((dropped_field, dropped), (map_field, mapped)):
        if set(axes) & set(batching):
            raise ShapeError(
                f"{name}: {field} {axes} must not share an axis with operand_batching_dims "
                f"{batching}"
            )
    if window_rank + len(dropped) + len(batching) != rank:
        raise ShapeError(
            f"{name}: {window_field}, {dropped_field} and operand_batching_dims need {rank} "
            f"entries in all, one per operand axis; got {window}, {dropped} and {batching}"
        )
    length = indices[vector] if vector < len(indices) else 1
    if len(mapped) != length:
        raise ShapeError(
            f"{name}: {map_field} needs {length} entries, as an index vector has; got {mapped}"
        )
    if vector in paired:
        raise ShapeError(f"{name}: indices_batching_dims {paired} must not hold index_vector_dim")
    if [operand[axis] for axis in batching] != [indices[axis] for axis in paired]:
        raise ShapeError(
            f"{name}: operand_batching_dims {batching} of {operand} and indices_batching_dims "
            f"{paired} of {indices} need equal extents"
        )

    window_axes = tuple([axis for axis in range(rank) if axis not in dropped + batching])
    partner = dict(zip(paired, batching, strict=True))
    windows, batches = iter(window_axes), iter(batch)
    index_axes = [
        None if axis in window else next(batches) for axis in range(len(batch) + window_rank)
    ]
    operand_axes = [next(windows) if axis is None else partner.get(axis) for axis in index_axes]
    shape = tuple([0 if axis is None else indices[axis] for axis in index_axes])
    vector_axis = vector if vector < len(indices) else None
    checked = Windows(shape, tuple(operand_axes), tuple(index_axes), vector_axis, mapped, ())
    return checked, window_axes


def gather_windows(spec: GatherSpec, operand: Shape, indices: Shape, name: str) -> Windows:
    """Check a gather's spec against the operands' shapes, and find its result's shape."""
    if not isinstance(spec, GatherSpec):
        raise ShapeError(f"{name}: spec needs a GatherSpec; got {spec!r}")
    windows, window_axes = _windows(spec, operand, indices, name)
    sizes = per_axis(spec.slice_sizes, len(operand), f"{name}: slice_sizes")
    for axis, size in enumerate(sizes):
        largest = operand[axis] if axis in window_axes else min(1, operand[axis])
        if not 0 <= size <= largest:
            raise ShapeError(
                f"{name}: slice_sizes[{axis}] needs to be from 0 to {largest}, for operand shape "
                f"{operand} and these collapsed_slice_dims and operand_batching_dims; got {size}"
            )
    shape = [
        sizes[x_axis] if x_axis is not None and index_axis is None else extent
        for extent, x_axis, index_axis in zip(*windows[:3], strict=True)
    ]
    sizes = tuple([size if axis in window_axes else 1 for axis, size in enumerate(sizes)])
    return windows._replace(shape=tuple(shape), sizes=sizes)


def scatter_windows(
    spec: ScatterSpec, operand: Shape, indices: Shape, updates: Shape, name: str
) -> Windows:
    """Check a scatter's spec against the operands' shapes, and find its window's extents."""
    if not isinstance(spec, ScatterSpec):
        raise ShapeError(f"{name}: spec needs a ScatterSpec; got {spec!r}")
    windows, _ = _windows(spec, operand, indices, name)
    if len(updates) != len(windows.shape):
        raise ShapeError(
            f"{name}: updates needs rank {len(windows.shape)}, for update_window_dims and the "
            f"indices' other axes; got shape {updates}"
        )
    sizes = [1] * len(operand)
    for axis, (extent, x_axis, index_axis) in enumerate(zip(*windows[:3], strict=True)):
        if x_axis is not None and index_axis is None:
            sizes[x_axis] = updates[axis]
            if updates[axis] > operand[x_axis]:
                raise ShapeError(
                    f"{name}: axis {axis} of updates is in update_window_dims, so it needs an "
                    f"extent of at most {operand[x_axis]}; got shape {updates}"
                )
        elif updates[axis] != extent:
            raise ShapeError(
                f"{name}: axis {axis} of updates is not in update_window_dims, so it needs the "
                f"indices' extent {extent}; got shape {updates}"
            )
    return windows._replace(shape=updates, sizes=tuple(sizes))
