"""Views and writes in a trace, whose values never change.

An array is a `Memory` and the steps that lead from there to it. A write through those steps makes a
new value of the whole, and `compiler/aliasing.py` turns that back into an update in place.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from erased import ops
from erased.dims import has_dims
from erased.geometry import boxes
from erased.geometry.index_maps import IndexMap
from erased.graph.values import Input, Value
from erased.graph.views import AffineView
from erased.ops.definition import DEFINITIONS
from erased.tracing.extents import is_traced_extent
from erased.tracing.recorder import Recorded


class ViewStep(NamedTuple):
    """How to `get` a view from its base, and to `put` a new value of it back. One that only
    rearranges its base has no `put`, but the op and attributes that say how."""

    get: Callable[[Any], Any]
    put: Callable[[Any, Any], Any] | None = None
    op: str = ""
    attributes: tuple[Any, ...] = ()


def step(op: str, *attributes: Any) -> ViewStep:
    """Return the step of a slice, flip, transpose, diagonal or reshape."""
    return ViewStep(lambda base: DEFINITIONS[op].function(base, *attributes), None, op, attributes)


class Memory:
    """What a NumPy array would share with its views.

    Whether a reshape copies depends on strides, which a trace may not know. Its result then has a
    memory of its own among the same `kin`, and a write to one of those spoils the others.
    """

    __slots__ = ("is_argument", "is_dense", "is_spoilt", "kin", "value", "writes")

    def __init__(self, value: Recorded, is_dense: bool) -> None:
        self.value, self.is_dense = value, is_dense  # dense means surely in C order
        self.is_argument, self.is_spoilt, self.writes = False, False, 0
        self.kin: list[Memory] | None = None


def _leading_map(whole: Any, steps: Sequence[ViewStep]) -> tuple[int, IndexMap | None]:
    """Return how many of the first steps make an affine view, and its map (None if whole)."""
    base = Input(whole.dtype, whole.shape, ())
    view: Value = base
    count = 0
    for each in steps:
        if each.put:
            break
        op = DEFINITIONS[each.op]
        attributes = (*each.attributes, *list(op._defaults.values())[len(each.attributes) :])
        (further,) = op.results([view], attributes)
        if further is not base and not (
            isinstance(further, AffineView) and further.args[0] is base
        ):
            break
        view, count = further, count + 1
    return count, view.index_map if isinstance(view, AffineView) else None


def _written_through(whole: Any, view: IndexMap, value: Any) -> Any:
    """Return `whole` with `value` written to an affine view of it, which is not a window."""
    axes = [next((axis for axis, n in enumerate(row) if n), None) for row in view.matrix]
    strides, moving = list(map(sum, view.matrix)), [axis for axis in axes if axis is not None]
    if len(set(moving)) < len(moving):  # a diagonal
        places = np.tensordot(np.indices(view.shape), view.matrix, (0, 1)) + view.offset
        return _set(whole, places, value, None)
    rest = [axis for axis in range(value.ndim) if axis not in moving]
    if moving + rest != sorted(moving + rest):
        value = ops.transpose(value, moving + rest)
    extents = [1 if axis is None else view.shape[axis] for axis in axes]
    value = ops.reshape(value, extents)
    if backwards := [n for n, stride in enumerate(strides) if stride < 0]:
        value = ops.reverse(value, backwards)
    starts = [interval.start for interval in view.image(boxes.whole(view.shape))]
    if value.shape == whole.shape:
        return value
    stepped = [n for n, stride in enumerate(strides) if abs(stride) > 1]
    if not stepped:
        return ops.dynamic_update_slice(whole, value, starts)
    corners = np.zeros((*[extents[n] for n in stepped], whole.ndim), np.int64) + starts
    grid: Any = np.indices(corners.shape[:-1], sparse=True)
    for n, counts in zip(stepped, grid, strict=True):
        corners[..., n] += counts * abs(strides[n])
    return _set(whole, corners, value, stepped)


def _set(whole: Any, corners: Any, value: Any, stepped: list[int] | None) -> Any:
    """Return `whole` with a window of `value` at each of the `corners`. A window has one element
    along the `stepped` axes, where None means all of them."""
    axes = range(whole.ndim)
    return ops.scatter(
        whole, corners, value, combine="set", mode="clamp",
        update_window_dims=[n for n in axes if stepped is not None and n not in stepped],
        inserted_window_dims=list(axes) if stepped is None else stepped,
        scatter_dims_to_operand_dims=list(axes), index_vector_dim=corners.ndim - 1,
    )  # fmt: skip


def _undone(last: ViewStep, whole: Any, value: Any) -> Any:
    """Return `whole` with `value` written to the view that one step gets from it."""
    if last.op == "reverse":
        return ops.reverse(value, *last.attributes)
    if last.op == "transpose":
        return ops.transpose(value, np.argsort(np.mod(last.attributes[0], whole.ndim)).tolist())
    if last.op != "slice":
        return ops.reshape(value, whole.shape)
    starts, _, strides = last.attributes
    if max(strides, default=1) == 1:
        return ops.dynamic_update_slice(whole, value, starts)
    places = [
        whole.__erased_op__(DEFINITIONS["iota"], (), (value.shape, "i8", axis), None) * n + start
        for axis, (start, n) in enumerate(zip(starts, strides, strict=True))
    ]
    return _set(whole, ops.stack(places, -1), value, None)


def seen_through(whole: Any, steps: Sequence[ViewStep]) -> Any:
    """Return the view that the steps lead to."""
    for each in steps:
        whole = each.get(whole)
    return whole


def written(whole: Any, steps: Sequence[ViewStep], value: Any) -> Any:
    """Return `whole` with `value` in the place that the steps lead to."""
    is_free = has_dims((whole.shape, [x.attributes for x in steps]), is_traced_extent)
    count, view = (0, None) if is_free else _leading_map(whole, steps)
    if count < len(steps):
        part, last = seen_through(whole, steps[:count]), steps[count]
        rest = steps[count + 1 :]
        value = written(last.get(part), rest, value) if rest else value
        value = last.put(part, value) if last.put else _undone(last, part, value)
    return value if view is None else _written_through(whole, view, value)
