"""Primitives whose addresses come from an array of indices.

Besides the public modes there is "wrap": a negative index counts from the end, and the rest raise.
"""

from dataclasses import dataclass, field

from erased._kernels.index.indices import DynamicMoveStep, IndexCheckStep
from erased.checks import Axes, one_of, per_axis, same_dtype
from erased.dtypes import DType, name_of, numeric_name
from erased.errors import DTypeError, ShapeError, UnsupportedOpError
from erased.layout import Shape, Shaped, View, dense_layout
from erased.op_table import INTEGER, OPS
from erased.primitives.assembly import fill_with, move
from erased.primitives.base import Allocate, Primitive, Steps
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
    """Takes an array and indices."""

    windows: Windows = field(repr=False)
    mode: str

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, indices) = dests, sources
        steps = check_steps(self.windows, operand, indices, self.mode)
        if not dest.size:
            return steps
        if not operand.size:
            refuse_empty(operand, self.windows, self.mode)
            return steps + fill_with(dest)
        if order := gathering_order(dest, operand, self.windows):
            source, operand = operand, allocate(dense_layout(operand.dtype, operand.shape, order))
            steps += move(operand, source)
        return [*steps, gather_step(dest, operand, indices, self.windows, self.mode)]


def gather(x: Shaped, indices: Shaped, spec: GatherSpec, mode: str, name: str) -> Gather:
    """A window of `x` for each index vector."""
    _check_indices(indices, f"{name}: indices")
    one_of(mode, (*_MODES, "fill"), f"{name}: mode")
    windows = gather_windows(spec, x.shape, indices.shape, name)
    return Gather(x.dtype, windows.shape, windows, mode)


@dataclass(frozen=True)
class Scatter(Primitive):
    """Takes an array, indices and updates."""

    windows: Windows = field(repr=False)
    combine: str
    mode: str
    updates = True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, indices, updates), windows = dests, sources, self.windows
        steps = check_steps(windows, dest, indices, self.mode) + _copy_unless_in_place(
            dest, operand
        )
        if not updates.size:
            return steps
        if not dest.size:
            refuse_empty(dest, windows, self.mode)
            return steps
        return [*steps, scatter_step(dest, indices, updates, windows, self.combine, self.mode)]


def check_combiner(combine: str, dtype: DType, name: str) -> None:
    """It must be defined for the dtype; "set" only moves."""
    one_of(combine, _COMBINERS, f"{name}: combine")
    if combine != "set" and numeric_name(dtype, f"{name}: x") not in OPS[combine].dtypes:
        raise UnsupportedOpError(f"{name}: {combine} is not defined for {dtype}")


def scatter(
    x: Shaped,
    indices: Shaped,
    updates: Shaped,
    spec: ScatterSpec,
    combine: str,
    mode: str,
    name: str,
) -> Scatter:
    """`x`, with a window of `updates` combined in for each index vector."""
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


def _check_starts(whole: View, window: View, starts: View, mode: str) -> Steps:
    ranges = [(0, extent - size) for extent, size in zip(whole.shape, window.shape, strict=True)]
    return [IndexCheckStep(starts, 0, ranges)] if mode == "raise" and ranges else []


def _move_window(dest: View, source: View, whole: View, starts: View, reads: bool) -> Steps:
    if not dest.size or not starts.size:
        return move(dest, source)
    return [DynamicMoveStep(dest, source, whole, starts, reads)]


@dataclass(frozen=True)
class DynamicSlice(Primitive):
    """Takes an array and starts."""

    mode: str

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, starts) = dests, sources
        window = operand.restrided(dest.shape, operand.strides)
        steps = _check_starts(operand, dest, starts, self.mode)
        return steps + _move_window(dest, window, operand, starts, True)


def dynamic_slice(x: Shaped, starts: Shaped, sizes: Axes, mode: str, name: str) -> DynamicSlice:
    """The window of `sizes` at `starts`."""
    return DynamicSlice(x.dtype, _window(x, starts, sizes, mode, "sizes", name), mode)


@dataclass(frozen=True)
class DynamicUpdate(Primitive):
    """Takes an array, an update and starts."""

    mode: str
    updates = True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (operand, update, starts) = dests, sources
        window = dest.restrided(update.shape, dest.strides)
        steps = _check_starts(dest, update, starts, self.mode) + _copy_unless_in_place(
            dest, operand
        )
        return steps + _move_window(window, update, dest, starts, False)


def dynamic_update(
    x: Shaped, update: Shaped, starts: Shaped, mode: str, name: str
) -> DynamicUpdate:
    """`x`, with `update` written at `starts`."""
    same_dtype(update.dtype, x.dtype, f"{name}: update")
    _window(x, starts, update.shape, mode, "update's shape", name)
    return DynamicUpdate(x.dtype, x.shape, mode)
