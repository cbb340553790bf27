"""Views and writes in a trace, whose values never change.

An array is a `Memory` and the steps that lead from there to it. A write through those steps makes a
new value of the whole, and `graph/aliasing.py` turns that back into an update in place.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from erased import ops
from erased.geometry.index_maps import Walk
from erased.graph.values import Input, Value
from erased.graph.views import Strided
from erased.ops.definition import DEFINITIONS
from erased.tracing.recorder import Recorded


class ViewStep(NamedTuple):
    """How to `get` a view from its base, and to `put` a new value of it back. One that only walks
    its base another way has no `put`, but the op and attributes that say how."""

    get: Callable[[Any], Any]
    put: Callable[[Any, Any], Any] | None = None
    op: str = ""
    attributes: tuple[Any, ...] = ()


def step(op: str, *attributes: Any) -> ViewStep:
    """A slice, flip, transpose, diagonal or reshape."""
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


def _leading_walk(whole: Any, steps: Sequence[ViewStep]) -> tuple[int, Walk | None]:
    """How many of the first steps make one walk, and that walk unless it is the whole."""
    base = Input(whole.dtype, whole.shape, ())
    view: Value = base
    count = 0
    for each in steps:
        if each.put:
            break
        op = DEFINITIONS[each.op]
        attributes = (*each.attributes, *list(op._defaults.values())[len(each.attributes) :])
        (further,) = op.results([view], attributes)
        if further is not base and not (isinstance(further, Strided) and further.args[0] is base):
            break
        view, count = further, count + 1
    return count, view.walk if isinstance(view, Strided) else None


def _walk_written(whole: Any, walk: Walk, value: Any) -> Any:
    moving = [axis for axis in walk.axes if axis is not None]
    if len(set(moving)) < len(moving):  # a diagonal
        return _scattered(whole, walk, value)
    rest = [axis for axis in range(value.ndim) if axis not in moving]
    if moving + rest != sorted(moving + rest):
        value = ops.transpose(value, moving + rest)
    extents = [1 if axis is None else walk.shape[axis] for axis in walk.axes]
    value = ops.reshape(value, extents)
    if backwards := [n for n, stride in enumerate(walk.strides) if stride < 0]:
        value = ops.reverse(value, backwards)
    starts = [
        start + min(0, stride) * (extent - 1)
        for start, stride, extent in zip(walk.offset, walk.strides, extents, strict=True)
    ]
    if value.shape == whole.shape:
        return value
    stepped = [n for n, stride in enumerate(walk.strides) if abs(stride) > 1]
    if not stepped:
        return ops.dynamic_update_slice(whole, value, starts)
    corners = np.zeros((*[extents[n] for n in stepped], whole.ndim), np.int64) + starts
    grid: Any = np.indices(corners.shape[:-1], sparse=True)
    for n, counts in zip(stepped, grid, strict=True):
        corners[..., n] += counts * abs(walk.strides[n])
    return _set(whole, corners, value, stepped)


def _scattered(whole: Any, walk: Walk, value: Any) -> Any:
    counts = np.indices(walk.shape)
    places = [
        np.full(walk.shape, start) if axis is None else start + stride * counts[axis]
        for start, stride, axis in zip(*walk[1:], strict=True)
    ]
    return _set(whole, np.stack(places, -1), value, None)


def _set(whole: Any, corners: Any, value: Any, stepped: list[int] | None) -> Any:
    """`whole`, with a window of `value` at each corner. It has no extent along `stepped`, which is
    None for all axes."""
    axes = range(whole.ndim)
    return ops.scatter(
        whole, corners, value, combine="set", mode="clamp",
        update_window_dims=[n for n in axes if stepped is not None and n not in stepped],
        inserted_window_dims=list(axes) if stepped is None else stepped,
        scatter_dims_to_operand_dims=list(axes), index_vector_dim=corners.ndim - 1,
    )  # fmt: skip


def seen_through(whole: Any, steps: Sequence[ViewStep]) -> Any:
    """The view that the steps lead to."""
    for each in steps:
        whole = each.get(whole)
    return whole


def written(whole: Any, steps: Sequence[ViewStep], value: Any) -> Any:
    """`whole`, with `value` in the place that the steps lead to."""
    count, walk = _leading_walk(whole, steps)
    if count < len(steps):
        part, last = seen_through(whole, steps[:count]), steps[count]
        rest = steps[count + 1 :]
        value = written(last.get(part), rest, value) if rest else value
        value = last.put(part, value) if last.put else ops.reshape(value, part.shape)
    return value if walk is None else _walk_written(whole, walk, value)
