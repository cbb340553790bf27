"""Primitives whose addresses come from an array of indices.

Besides the public modes there is "wrap": a negative index counts from the end, and the rest raise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from erased._kernels.index.indices import DynamicMoveStep, IndexCheckStep
from erased._kernels.python.recorder import late
from erased.checks import Axes, one_of, per_axis, same_dtype
from erased.dtypes import DType, name_of, numeric_name
from erased.errors import DTypeError, ShapeError, UnsupportedOpError
from erased.geometry.boxes import Box, whole
from erased.layout import Shape, Shaped, View, dense_layout
from erased.op_table import INTEGER, OPS
from erased.primitives.assembly import fill_with, move
from erased.primitives.base import Allocate, Needs, Primitive, Steps, Work
from erased.primitives.index_steps import (
    check_steps,
    gather_step,
    gathering_order,
    refuse_empty,
    scatter_step,
)  # fmt: skip
from erased.primitives.specs import (
    GatherSpec,
    ScatterSpec,
    Windows,
    gather_windows,
    scatter_windows,
)

_MODES = ("clamp", "raise")
_COMBINERS = ("add", "multiply", "minimum", "maximum", "set")


def _check_indices(indices: Shaped, where: str) -> None:
    if name_of(indices.dtype) not in INTEGER:
        raise DTypeError(f"{where} needs an integer dtype; got {indices.dtype}")


def _copy_unless_in_place(dest: View, operand: View) -> Steps:
    in_place = (dest.buffer, dest.offset) == (operand.buffer, operand.offset)
    return [] if in_place else move(dest, operand)


@dataclass(frozen=True)
class Gather(Primitive):
    """Reads a window of an array for each index vector."""

    windows: Windows = field(repr=False)
    mode: str
    is_checked: bool = field(default=False, repr=False)  # by a `CheckIndices` before it
    can_tile = True

    @property
    def may_fail(self) -> bool:
        return super().may_fail and not self.is_checked

    @property
    def whole_axes(self) -> Sequence[int]:
        # How an index is clamped depends on the size of its whole window.
        return [a for a, x in enumerate(self.windows.operand_axes) if x in self.windows.mapped]

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        source, indices = [list(whole(shape)) for shape in operands]
        for interval, along, index_axis in zip(box, *self.windows[1:3], strict=True):
            if along is not None and along not in self.windows.mapped:
                source[along] = interval
            if index_axis is not None:
                indices[index_axis] = interval
        return [tuple(source), tuple(indices)]

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, indices) = dests, sources
        steps = (
            [] if self.is_checked else check_steps(self.windows, operand.shape, indices, self.mode)
        )
        if not dest.size:
            return steps
        if not operand.size:
            refuse_empty(operand, self.windows, self.mode)
            return steps + fill_with(dest)
        if order := gathering_order(dest, operand, self.windows):
            source, operand = operand, allocate(dense_layout(operand.dtype, operand.shape, order))
            steps += move(operand, source)
        return [*steps, gather_step(dest, operand, indices, self.windows, self.mode)]


@dataclass(frozen=True)
class CheckIndices(Work):
    """Refuses the indices, its one operand, unless `gather` can take them from an array of
    `shape`. With its check apart, a gather can be tiled."""

    gather: Gather
    shape: Shape

    @property
    def may_fail(self) -> bool:
        return True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return check_steps(self.gather.windows, self.shape, sources[0], self.gather.mode)

    def __str__(self) -> str:
        return "check indices"


def gather(x: Shaped, indices: Shaped, spec: GatherSpec, mode: str, name: str) -> Gather:
    """Check a gather from `x`."""
    _check_indices(indices, f"{name}: indices")
    one_of(mode, (*_MODES, "fill"), f"{name}: mode")
    windows = gather_windows(spec, x.shape, indices.shape, name)
    return Gather(x.dtype, windows.shape, windows, mode)


@dataclass(frozen=True)
class Scatter(Primitive):
    """Combines a window of updates into an array for each index vector."""

    windows: Windows = field(repr=False)
    combine: str
    mode: str
    updates = True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, indices, updates), windows = dests, sources, self.windows
        steps = check_steps(windows, dest.shape, indices, self.mode)
        steps += _copy_unless_in_place(dest, operand)
        if not updates.size:
            return steps
        if not dest.size:
            refuse_empty(dest, windows, self.mode)
            return steps
        return [*steps, scatter_step(dest, indices, updates, windows, self.combine, self.mode)]


def check_combiner(combine: str, dtype: DType, name: str) -> None:
    """Refuse a combiner that the dtype lacks. "set" only moves, and so takes any dtype."""
    one_of(combine, _COMBINERS, f"{name}: combine")
    if combine != "set" and numeric_name(dtype, f"{name}: x") not in OPS[combine].dtypes:
        raise UnsupportedOpError(f"{name}: {combine} is not defined for {dtype}")


def scatter(
    x: Shaped, indices: Shaped, updates: Shaped, spec: ScatterSpec, combine: str, mode: str,
    name: str,
) -> Scatter:  # fmt: skip
    """Check a scatter into `x`."""
    _check_indices(indices, f"{name}: indices")
    same_dtype(updates.dtype, x.dtype, f"{name}: updates")
    check_combiner(combine, x.dtype, name)
    one_of(mode, (*_MODES, "drop"), f"{name}: mode")
    windows = scatter_windows(spec, x.shape, indices.shape, updates.shape, name)
    return Scatter(x.dtype, x.shape, windows, combine, mode)


def _window(x: Shaped, starts: Shaped, sizes: Axes, mode: str, where: str, name: str) -> Shape:
    rank = len(x.shape)
    _check_indices(starts, f"{name}: starts")
    if starts.shape != (rank,):
        raise ShapeError(f"{name}: starts needs shape ({rank},); got {starts.shape}")
    window = per_axis(sizes, rank, f"{name}: {where}")
    if not all(0 <= size <= extent for size, extent in zip(window, x.shape, strict=True)):
        raise ShapeError(f"{name}: {where} needs to fit in shape {x.shape}; got {window}")
    one_of(mode, _MODES, f"{name}: mode")
    return window


def _check_starts(array: View, window: View, starts: View, mode: str) -> Steps:
    ranges = [(0, extent - size) for extent, size in zip(array.shape, window.shape, strict=True)]
    return [late(IndexCheckStep, starts, 0, ranges)] if mode == "raise" and ranges else []


def _move_window(dest: View, source: View, array: View, starts: View, reads: bool) -> Steps:
    if not dest.size or not starts.size:
        return move(dest, source)
    return [late(DynamicMoveStep, dest, source, array, starts, reads)]


@dataclass(frozen=True)
class DynamicSlice(Primitive):
    """Reads the window of an array whose starts are the second operand."""

    mode: str

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, starts) = dests, sources
        window = operand.restrided(dest.shape, operand.strides)
        steps = _check_starts(operand, dest, starts, self.mode)
        return steps + _move_window(dest, window, operand, starts, True)


def dynamic_slice(x: Shaped, starts: Shaped, sizes: Axes, mode: str, name: str) -> DynamicSlice:
    """Check reading the window of `sizes` at `starts`."""
    return DynamicSlice(x.dtype, _window(x, starts, sizes, mode, "sizes", name), mode)


@dataclass(frozen=True)
class DynamicUpdate(Primitive):
    """Overwrites a window of an array with an update, at the starts that are the third operand."""

    mode: str
    updates = True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, update, starts) = dests, sources
        window = dest.restrided(update.shape, dest.strides)
        steps = _check_starts(dest, update, starts, self.mode)
        steps += _copy_unless_in_place(dest, operand)
        return steps + _move_window(window, update, dest, starts, False)


def dynamic_update(
    x: Shaped, update: Shaped, starts: Shaped, mode: str, name: str
) -> DynamicUpdate:
    """Check writing `update` into `x` at `starts`."""
    same_dtype(update.dtype, x.dtype, f"{name}: update")
    _window(x, starts, update.shape, mode, "update's shape", name)
    return DynamicUpdate(x.dtype, x.shape, mode)
