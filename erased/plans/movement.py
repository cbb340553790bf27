"""Plans that only move data. They take any dtype without object references."""

from collections.abc import Sequence
from typing import Any

from erased._kernels.python.arrays import as_array
from erased._kernels.python.layout import View, layout_of, operand_views
from erased._kernels.python.plan import Plan
from erased.dtypes import Array, as_item
from erased.errors import ArityError, ShapeError
from erased.layout import Layout
from erased.lowering import assembly
from erased.lowering.checks import (
    Axes,
    Operand,
    Shape,
    as_axes,
    as_axis,
    per_axis,
    result_layout,
    same_dtype,
)


def slice_bounds(
    shape: Shape, starts: Any, limits: Any, steps: Any, name: str
) -> tuple[Shape, Shape, Shape]:
    """The checked starts, limits and steps."""
    rank = len(shape)
    starts = per_axis(starts, rank, f"{name}: starts")
    limits = per_axis(limits, rank, f"{name}: limits")
    steps = (1,) * rank if steps is None else per_axis(steps, rank, f"{name}: steps")
    for axis, extent in enumerate(shape):
        if not 0 <= starts[axis] <= limits[axis] <= extent or steps[axis] < 1:
            raise ShapeError(
                f"{name}: axis {axis} needs 0 <= start <= limit <= {extent} and a positive step; "
                f"got start {starts[axis]}, limit {limits[axis]}, step {steps[axis]}"
            )
    return starts, limits, steps


def sliced(view: View, starts: Shape, limits: Shape, steps: Shape) -> View:
    """`view[start:limit:step, ...]`."""
    for axis, (start, limit, step) in enumerate(zip(starts, limits, steps, strict=True)):
        count = len(range(start, limit, step))
        view = view.sliced(axis, start, count, step if count > 1 else 1)
    return view


def reversed_along(view: View, axes: Shape) -> View:
    """`np.flip(view, axes)`."""
    for axis in axes:
        view = view.sliced(axis, view.shape[axis] - 1, view.shape[axis], -1)
    return view


def pad_widths(
    shape: Shape, low: Any, high: Any, interior: Any, name: str
) -> tuple[Shape, Shape, Shape, Shape]:
    """The checked low, high and interior, and the result's shape."""
    rank = len(shape)
    low, high = per_axis(low, rank, f"{name}: low"), per_axis(high, rank, f"{name}: high")
    interior = (0,) * rank if interior is None else per_axis(interior, rank, f"{name}: interior")
    if min(interior, default=0) < 0:
        raise ShapeError(f"{name}: interior must not be negative; got {interior}")
    padded = [low[a] + high[a] + n + (n and n - 1) * interior[a] for a, n in enumerate(shape)]
    if min(padded, default=0) < 0:
        raise ShapeError(f"{name}: low {low} and high {high} crop more than shape {shape} has")
    return low, high, interior, tuple(padded)


def concatenated_shape(shapes: Sequence[Shape], axis: Any, name: str) -> tuple[int, Shape]:
    """The checked axis, and the result's shape."""
    if not shapes:
        raise ArityError(f"{name} needs at least one array; got none")
    first = shapes[0]
    axis = as_axis(axis, len(first), f"{name}: axis")
    before, after = first[:axis], first[axis + 1 :]
    for index, shape in enumerate(shapes):
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise ShapeError(
                f"{name}: input {index} needs shape {first}, but for axis {axis}; got {shape}"
            )
    return axis, (*before, sum([shape[axis] for shape in shapes]), *after)


class CopyPlan(Plan):
    """Copies `x` into another layout. To transpose, pass a transposed view. Replay takes `x`."""

    __slots__ = ()

    def __init__(self, x: Operand, *, out: Operand = None) -> None:
        x = layout_of(x, "CopyPlan: x")
        out = result_layout(out, x.dtype, x.shape, "CopyPlan")
        dest, source = operand_views((out, x))
        steps = assembly.move(dest, source)
        self._prepare("CopyPlan", (x,), {"out": out}, (x,), (out,), steps)


class SlicePlan(Plan):
    """Copies `x[start:limit:step, ...]`, with one entry for each axis. Replay takes `x`."""

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        starts: Axes,
        limits: Axes,
        steps: Axes | None = None,
        *,
        out: Operand = None,
    ) -> None:
        x = layout_of(x, "SlicePlan: x")
        bounds = slice_bounds(x.shape, starts, limits, steps, "SlicePlan")
        shape = tuple(map(len, map(range, *bounds)))
        out = result_layout(out, x.dtype, shape, "SlicePlan")
        dest, source = operand_views((out, x))
        moves = assembly.move(dest, sliced(source, *bounds))
        self._prepare("SlicePlan", (x, *bounds), {"out": out}, (x,), (out,), moves)


class ReversePlan(Plan):
    """Copies `x` with `axes` reversed. Replay takes `x`."""

    __slots__ = ()

    def __init__(self, x: Operand, axes: Axes | None, *, out: Operand = None) -> None:
        x = layout_of(x, "ReversePlan: x")
        axes = as_axes(axes, x.ndim, "ReversePlan: axes")
        out = result_layout(out, x.dtype, x.shape, "ReversePlan")
        dest, source = operand_views((out, x))
        steps = assembly.move(dest, reversed_along(source, axes))
        self._prepare("ReversePlan", (x, axes), {"out": out}, (x,), (out,), steps)


class PadPlan(Plan):
    """Pads `x` before, after and between its elements. A negative `low` or `high` crops.

    Replay takes `x` and a fill: a 0-d array, a scalar that fits the dtype, or one item's bytes.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        low: Axes,
        high: Axes,
        interior: Axes | None = None,
        *,
        out: Operand = None,
    ) -> None:
        x = layout_of(x, "PadPlan: x")
        low, high, interior, shape = pad_widths(x.shape, low, high, interior, "PadPlan")
        out = result_layout(out, x.dtype, shape, "PadPlan")
        inputs = (x, Layout(x.dtype, ()))
        dest, source, fill = operand_views((out, *inputs))
        steps = assembly.pad(dest, source, fill, low, interior)
        self._prepare("PadPlan", (x, low, high, interior), {"out": out}, inputs, (out,), steps)

    def _as_input(self, position: int, value: Any, where: str) -> Array:
        if position == 0 or isinstance(value, memoryview) or hasattr(value, "__dlpack__"):
            return as_array(value, where)
        return as_item(value, self.dtype, "PadPlan: fill")


class ConcatenatePlan(Plan):
    """Joins `xs`, which share a dtype, along `axis`. Replay takes `*xs`."""

    __slots__ = ()

    def __init__(self, xs: Sequence[Operand], axis: int, *, out: Operand = None) -> None:
        name = "ConcatenatePlan"
        if not isinstance(xs, Sequence):
            raise ArityError(
                f"{name}: xs needs a list or tuple of operands; got {type(xs).__name__}"
            )
        xs = tuple([layout_of(x, f"{name}: input {index}") for index, x in enumerate(xs)])
        axis, shape = concatenated_shape([x.shape for x in xs], axis, name)
        for index, x in enumerate(xs):
            same_dtype(x.dtype, xs[0].dtype, f"{name}: input {index}")
        out = result_layout(out, xs[0].dtype, shape, name)
        dest, *sources = operand_views((out, *xs))
        steps = assembly.concatenate(dest, sources, axis)
        self._prepare(name, (xs, axis), {"out": out}, xs, (out,), steps)
