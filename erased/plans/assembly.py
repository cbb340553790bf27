"""Lowering for results that are put together from several moves: pads and concatenations."""

from collections.abc import Sequence

from erased._kernels.layout import View
from erased._kernels.machine import TUNING
from erased._kernels.move import MoveStep
from erased._kernels.slab import MAX_SLAB_OPERANDS, SlabStep, slab_view
from erased._kernels.step import Step

# Pieces that interleave more finely than this are written a slab at a time, so that each cache
# line of the result comes from memory once.
_SLAB_BYTES = 32768
_LONG_RUN_BYTES = 4096


def move(dest: View, source: View, traffic: int = -1) -> list[Step]:
    """Copy `source`, which broadcasts."""
    return [MoveStep(dest, source, traffic)] if dest.size else []


def _interleaved(whole: View, pieces: Sequence[tuple[View, View]], inner: int) -> list[Step]:
    """Moves into `whole`, whose pieces all span the axes with a longer stride than `inner`."""
    pieces = [(dest, source.broadcast(dest.shape)) for dest, source in pieces if dest.size]
    outer = [axis for axis, stride in enumerate(whole.strides) if abs(stride) > inner]
    small = whole.size * whole.itemsize <= 2 * _SLAB_BYTES
    if small or not outer or 2 * len(pieces) > MAX_SLAB_OPERANDS:
        return [MoveStep(dest, source, 0) for dest, source in pieces]

    outer.sort(key=lambda axis: -abs(whole.strides[axis]))
    size = whole.size * whole.itemsize
    for depth, cut in enumerate(outer, 1):  # noqa: B007
        size //= whole.shape[cut]
        if size <= _SLAB_BYTES:
            break
    outer, extent = outer[:depth], whole.shape[cut]
    length = min(extent, max(1, _SLAB_BYTES // size))
    # A divisor of the extent leaves no remainder to plan.
    length = next((n for n in range(length, max(length // 2, length - 8), -1) if not extent % n), length)

    steps: list[Step] = []
    whole_slabs = extent // length
    for start, count, rows in ((0, whole_slabs, length), (whole_slabs * length, 1, extent % length)):
        if rows:
            starts, views = [], []
            for view in (view for piece in pieces for view in piece):
                starts.append(view.sliced(cut, start, count, rows).picked(outer))
                views.append(slab_view(view, len(views), outer, rows))
            moves = [MoveStep(*views[at : at + 2], 0) for at in range(0, len(views), 2)]
            steps.append(SlabStep(moves, starts))
    return steps


def concatenate(dest: View, sources: Sequence[View], axis: int) -> list[Step]:
    """Put `sources` end to end along `axis`."""
    pieces, start = [], 0
    for source in sources:
        pieces.append((dest.sliced(axis, start, source.shape[axis]), source))
        start += source.shape[axis]
    stride = abs(dest.strides[axis])
    if stride * start >= _LONG_RUN_BYTES * len(sources):
        traffic = 2 * min(dest.size * dest.itemsize, TUNING.stream_bytes)
        return [step for piece in pieces for step in move(*piece, traffic)]
    return _interleaved(dest, pieces, stride)


def pad(
    dest: View, source: View, fill: View, low: Sequence[int], interior: Sequence[int]
) -> list[Step]:
    """Place `source` at `low`, with `interior` gaps, cropping what falls outside, and fill the rest."""
    inside, padded = dest, []
    for axis, extent in enumerate(dest.shape):
        step, start = interior[axis] + 1, low[axis]
        if start == 0 and step == 1 and extent == source.shape[axis]:
            continue
        first = max(0, -(start // step))
        count = min(source.shape[axis], -((start - extent) // step)) - first
        if count <= 0:
            return move(dest, fill)
        source = source.sliced(axis, first, count)
        inside = inside.sliced(axis, start + first * step, count, step)
        if count < extent:
            padded.append((abs(dest.strides[axis]), axis, start + first * step, count, step))

    # Borders along outer axes are long runs. Once they are peeled off, the rest interleaves.
    steps: list[Step] = []
    padded.sort()
    while padded and padded[-1][4] == 1 and (
        padded[-1][0] * dest.shape[padded[-1][1]] > _SLAB_BYTES
    ):
        _, axis, start, count, _ = padded.pop()
        steps += move(dest.sliced(axis, 0, start), fill)
        steps += move(dest.sliced(axis, start + count, dest.shape[axis] - start - count), fill)
        dest = dest.sliced(axis, start, count)
    if not padded:
        return steps + move(inside, source)
    # Within the cache, filling everything first is quicker than filling thin borders.
    return steps + _interleaved(dest, [(dest, fill), (inside, source)], padded[-1][0])
