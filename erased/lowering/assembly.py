"""Lowering for results that are put together from several moves: pads and concatenations."""

from collections.abc import Sequence
from typing import NamedTuple

from erased._kernels.move.interleave import interleave
from erased._kernels.move.move_step import MoveStep
from erased._kernels.python.layout import ARENA_BUFFER, View
from erased._kernels.runtime.machine import is_far
from erased._kernels.runtime.slab import MAX_SLAB_OPERANDS, FlushStep, SlabStep, slab_view
from erased._kernels.runtime.step import Step

# Pieces that interleave more finely than this are written a slab at a time, so that each cache
# line of the result comes from memory once.
_SLAB_BYTES = 32768
_STREAMED_SLAB_BYTES = 16384  # it stays in L1 beside its sources
_LONG_RUN_BYTES = 4096  # longer pieces share too few cache lines to matter
_FEW_ITEMS = 512  # whose time is all in starting each move
CACHE_LINE = 64
_THIN_BORDER_AXES = 2  # with more, the borders are too many to fill one by one
_DIVISORS_TRIED = 8  # bounds the time to plan


class Prefetch(NamedTuple):
    """Two operands of a SlabStep, and how many bytes of their next slabs are worth prefetching."""

    source: int = 0
    dest: int = 0
    size: int = 0


def move(dest: View, source: View, traffic: int = -1) -> list[Step]:
    """Copy `source`, which broadcasts."""
    return [MoveStep(dest, source, traffic)] if dest.size else []


def slab_length(extent: int, wanted: int) -> int:
    """About `wanted` rows. A divisor of `extent` leaves no remainder to plan."""
    wanted = max(1, min(extent, wanted))
    nearby = range(wanted, max(wanted // 3, wanted - _DIVISORS_TRIED), -1)
    even = -(-extent // -(-extent // wanted))
    return next((length for length in nearby if extent % length == 0), even)


def _is_dense(view: View) -> bool:
    span = sum([stride * (n - 1) for stride, n in zip(view.strides, view.shape, strict=True)])
    return min(view.strides) >= 0 and span == (view.size - 1) * view.itemsize


def _is_cut_thin(source: View, outer: list[int], length: int) -> bool:
    """Whether a slab would take only a little of each cache line of `source`."""
    return any(
        0 < abs(source.strides[axis]) * (length if axis == outer[-1] else 1) < CACHE_LINE
        for axis in outer
        if source.shape[axis] > 1
    )


def _interleaved(whole: View, pieces: Sequence[tuple[View, View]], inner: int) -> list[Step]:
    """Moves into `whole`, whose pieces all span the axes with a longer stride than `inner`."""
    pieces = [(dest, source.broadcast(dest.shape)) for dest, source in pieces if dest.size]
    outer = [axis for axis, stride in enumerate(whole.strides) if abs(stride) > inner]
    small = whole.size * whole.itemsize <= 2 * _SLAB_BYTES
    if small or not outer or len(pieces) >= MAX_SLAB_OPERANDS:
        return [MoveStep(dest, source, 0) for dest, source in pieces]

    outer.sort(key=lambda axis: -abs(whole.strides[axis]))
    size = whole.size * whole.itemsize
    streams = is_far(2 * size) and _is_dense(whole)
    slab_bytes = _STREAMED_SLAB_BYTES if streams else _SLAB_BYTES
    for depth, cut in enumerate(outer, 1):  # noqa: B007
        size //= whole.shape[cut]
        if size <= slab_bytes:
            break
    outer, extent = outer[:depth], whole.shape[cut]
    length = slab_length(extent, slab_bytes // size)
    if any(_is_cut_thin(source, outer, length) for _, source in pieces):
        return [MoveStep(dest, source) for dest, source in pieces]
    streams = streams and size <= _SLAB_BYTES

    operands = [whole, *[source for _, source in pieces]]
    slab, *sources = [slab_view(view, n, outer, length) for n, view in enumerate(operands)]
    target = slab.moved(ARENA_BUFFER, 0) if streams else slab
    moves: list[Step] = []
    setup: list[Step] = []
    for (dest, piece), source in zip(pieces, sources, strict=True):
        is_fill = not any(piece.strides)  # it stays in the arena from one slab to the next
        place = target.restrided(source.shape, dest.strides, dest.offset - whole.offset)
        (setup if streams and is_fill else moves).append(MoveStep(place, source, 0))
    if streams:  # whole lines, which need not be read first
        moves.append(FlushStep(slab, target))
    largest = max(range(len(sources)), key=lambda n: sources[n].size * any(sources[n].strides))
    fetched = Prefetch()
    if streams and _is_dense(sources[largest]):
        fetched = Prefetch(source=1 + largest, size=sources[largest].size * whole.itemsize)
    # Moves can be repeated, so the remainder is one more whole slab, which steps back.
    runs = [(0, extent // length)] + [(extent - length, 1)] * bool(extent % length)
    arena_bytes = target.size * target.itemsize * streams
    return [
        SlabStep(
            moves,
            [x.sliced(cut, start, count, length).picked(outer) for x in operands],
            arena_bytes,
            fetched,
            setup,
        )
        for start, count in runs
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


class _Padding(NamedTuple):
    """Where the source lies along one axis of the result."""

    stride: int
    axis: int
    start: int
    length: int
    step: int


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
        step, start = interior[axis] + 1, low[axis]
        if start == 0 and step == 1 and extent == source.shape[axis]:
            continue
        first = max(0, -(start // step))
        count = min(source.shape[axis], -((start - extent) // step)) - first
        if count <= 0:
            return move(dest, fill)
        start, step = start + first * step, step if count > 1 else 1
        source = source.sliced(axis, first, count)
        inside = inside.sliced(axis, start, count, step)
        if count < extent:
            padded.append(_Padding(abs(dest.strides[axis]), axis, start, count, step))

    # Borders along outer axes are long runs. Once they are peeled off, the rest interleaves.
    steps: list[Step] = []
    padded.sort()
    while (
        padded
        and padded[-1].step == 1
        and padded[-1].stride * dest.shape[padded[-1].axis] > _SLAB_BYTES
    ):
        dest, borders = _peel(dest, padded.pop())
        steps += [step for border in borders for step in move(border, fill)]
    if not padded:
        return steps + move(inside, source)
    pieces = [(dest, fill), (inside, source)]
    # Filling everything first is quicker than filling many thin borders, or those of a small array.
    if (
        len(padded) <= _THIN_BORDER_AXES
        and dest.size > _FEW_ITEMS
        and all(p.step == 1 for p in padded)
    ):
        rest, pieces = dest, pieces[1:]
        for padding in reversed(padded):
            rest, borders = _peel(rest, padding)
            pieces += [(border, fill) for border in borders]
    return steps + _interleaved(dest, pieces, padded[-1].stride)
