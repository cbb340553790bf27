"""Lowering for results that are put together from several moves: pads and concatenations."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from erased._kernels.move.interleave import interleave
from erased._kernels.move.move_step import MoveStep
from erased._kernels.runtime.machine import is_far
from erased._kernels.runtime.slab import MAX_SLAB_OPERANDS, FlushStep
from erased._kernels.runtime.step import Step
from erased.layout import ARENA_BUFFER, FIRST_OPERAND_BUFFER, View, constant_view
from erased.primitives.arena import CACHE_LINE
from erased.primitives.slabs import Cut, Prefetch, axes_to_cut, cut_along

# Pieces that interleave more finely than this are written a slab at a time, so that each cache
# line of the result comes from memory once.
_SLAB_BYTES = 32768
_STREAMED_SLAB_BYTES = 16384  # it stays in L1 beside its sources
_LONG_RUN_BYTES = 4096  # longer pieces share too few cache lines to matter
_FEW_ITEMS = 512  # whose time is all in starting each move
_THIN_BORDER_AXES = 2  # with more, the borders are too many to fill one by one


def move(dest: View, source: View, traffic: int = -1) -> list[Step]:
    """Copy `source`, which broadcasts."""
    return [MoveStep(dest, source, traffic)] if dest.size else []


def fill_with(dest: View, number: int = 0) -> list[Step]:
    """Zero is the item of zero bytes, whatever the dtype."""
    return move(
        dest, constant_view(np.array(number, dest.dtype) if number else np.zeros((), dest.dtype))
    )


def _is_dense(view: View) -> bool:
    return min(view.strides) >= 0 and view.span() == view.size * view.itemsize


def _is_cut_thin(source: View, cut: Cut) -> bool:
    """Whether a slab would take only a little of each cache line of `source`."""
    return any(source.strides) and any(
        0 < abs(source.strides[axis]) * (cut.rows if axis == cut.axes[-1] else 1) < CACHE_LINE
        for axis in cut.axes
        if source.shape[axis] > 1
    )


def _interleaved(whole: View, pieces: Sequence[tuple[View, View]], inner: int) -> list[Step]:
    """Moves into `whole`, whose pieces all span the axes with a longer stride than `inner`."""
    pieces = [(dest, source.broadcast(dest.shape)) for dest, source in pieces if dest.size]
    outer = [axis for axis, stride in enumerate(whole.strides) if abs(stride) > inner]
    size = whole.size * whole.itemsize
    if size <= 2 * _SLAB_BYTES or not outer or len(pieces) >= MAX_SLAB_OPERANDS:
        return [MoveStep(dest, source, 0) for dest, source in pieces]

    outer.sort(key=lambda axis: -abs(whole.strides[axis]))
    streams = is_far(2 * size) and _is_dense(whole)
    slab_bytes = _STREAMED_SLAB_BYTES if streams else _SLAB_BYTES
    outer, row = axes_to_cut([whole], outer, slab_bytes)
    cut = cut_along(whole, outer, slab_bytes // row)
    if any(_is_cut_thin(source, cut) for _, source in pieces):
        return [MoveStep(dest, source) for dest, source in pieces]
    streams = streams and row <= _SLAB_BYTES

    operands = [whole, *[source for _, source in pieces]]
    slab, *sources = [
        cut.slab(view, buffer, cut.rows)
        for buffer, view in enumerate(operands, FIRST_OPERAND_BUFFER)
    ]
    target = slab.moved(ARENA_BUFFER, 0) if streams else slab
    moves: list[Step] = []
    setup: list[Step] = []
    for (dest, piece), source in zip(pieces, sources, strict=True):
        is_fill = not any(piece.strides)  # it stays in the arena from one slab to the next
        place = target.restrided(source.shape, dest.strides, dest.offset - whole.offset)
        (setup if streams and is_fill else moves).append(MoveStep(place, source, 0))
    fetched, arena_bytes = Prefetch(), 0
    if streams:  # whole lines, which need not be read first
        moves.append(FlushStep(slab, target))
        arena_bytes = target.size * target.itemsize
        largest = max(sources, key=lambda source: source.size * any(source.strides))
        if _is_dense(largest):
            fetched = Prefetch(1 + sources.index(largest), size=largest.size * whole.itemsize)
    return [
        cut.step(stretch, operands, moves, arena_bytes, fetched, setup)
        for stretch in cut.stretches(may_repeat=True)
    ]


def concatenate(dest: View, sources: Sequence[View], axis: int) -> list[Step]:
    """Put `sources` end to end along `axis`."""
    pieces, start = [], 0
    for source in sources:
        pieces.append((dest.sliced(axis, start, source.shape[axis]), source))
        start += source.shape[axis]
    stride = abs(dest.strides[axis])
    if stride * start >= _LONG_RUN_BYTES * len(sources):
        traffic = 2 * dest.size * dest.itemsize
        return [step for piece in pieces for step in move(*piece, traffic)]
    step = interleave(dest, list(sources), axis) if dest.size > _FEW_ITEMS else None
    return [step] if step else _interleaved(dest, pieces, stride)


# Where the source lies along one axis of the result: (its stride, the axis, start, length, step).
_Padding: TypeAlias = tuple[int, int, int, int, int]


def _peel(dest: View, padding: _Padding) -> tuple[View, list[View]]:
    """What is left of `dest` without its two borders along one axis, and those borders."""
    _, axis, start, length, _ = padding
    after = dest.sliced(axis, start + length, dest.shape[axis] - start - length)
    return dest.sliced(axis, start, length), [dest.sliced(axis, 0, start), after]


def pad(
    dest: View, source: View, fill: View, low: Sequence[int], interior: Sequence[int]
) -> list[Step]:
    """Place `source` at `low`, with `interior` gaps, cropping what falls outside, and fill the
    rest."""
    inside, padded = dest, []
    for axis, extent in enumerate(dest.shape):
        step, start, count = interior[axis] + 1, low[axis], source.shape[axis]
        if start < 0 or start + (count - 1) * step >= extent:
            first = max(0, -(start // step))
            start, count = start + first * step, min(count, -((start - extent) // step)) - first
            source = source.sliced(axis, first, count) if count > 0 else source
        if count <= 0:
            return move(dest, fill)
        if count < extent:
            step = step if count > 1 else 1
            inside = inside.sliced(axis, start, count, step)
            padded.append((abs(dest.strides[axis]), axis, start, count, step))

    # Borders along outer axes are long runs. Once they are peeled off, the rest interleaves.
    steps: list[Step] = []
    padded.sort()
    while padded:
        stride, axis, _, _, step = padded[-1]
        if step != 1 or stride * dest.shape[axis] <= _SLAB_BYTES:
            break
        dest, (before, after) = _peel(dest, padded.pop())
        steps += move(before, fill) + move(after, fill)
    else:
        return steps + move(inside, source)
    pieces = [(dest, fill), (inside, source)]
    # Filling everything first is quicker than filling many thin borders, or those of a small array.
    if (
        len(padded) <= _THIN_BORDER_AXES
        and dest.size > _FEW_ITEMS
        and all(p[-1] == 1 for p in padded)
    ):
        rest, pieces = dest, pieces[1:]
        for padding in reversed(padded):
            rest, borders = _peel(rest, padding)
            pieces += [(border, fill) for border in borders]
    return steps + _interleaved(dest, pieces, stride)
