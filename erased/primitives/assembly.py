"""Plans the steps of results that are put together from several moves: pads and concatenations."""

from collections.abc import Sequence
from typing import TypeAlias, cast

import numpy as np

from erased._kernels.move.interleave import interleave
from erased._kernels.move.move_step import MoveStep
from erased._kernels.python.recorder import late, late_integer
from erased._kernels.runtime.machine import is_far
from erased._kernels.runtime.nest import even_length
from erased._kernels.runtime.step import Step
from erased._kernels.runtime.tile_loops import MAX_TILE_OPERANDS, FlushStep, ParallelTiles
from erased.layout import ARENA_BUFFER, FIRST_OPERAND_BUFFER, View, constant_view

# Pieces that interleave more finely than this are written a tile at a time, so that each cache
# line of the result comes from memory once.
_TILE_BYTES = 32768
_STREAMED_TILE_BYTES = 16384  # so that it stays in L1 beside its sources
_LONG_RUN_BYTES = 4096  # longer pieces share too few cache lines to matter
_CACHED_BYTES = 1 << 17  # so small a result costs little to write twice in places
_CACHE_LINE = 64
_FEW_ITEMS = 512  # for so few, the time is all in starting each move
_THIN_BORDER_AXES = 2  # with more, the borders are too many to fill one by one


def move(dest: View, source: View, traffic: int = -1) -> list[Step]:
    """Plan a copy of `source`, which broadcasts."""
    return [late(MoveStep, dest, source, traffic)] if dest.size else []


def fill_with(dest: View, number: int = 0) -> list[Step]:
    """Plan a fill. Zero is the item whose bytes are all zero, so it serves any dtype."""
    item = np.array(number, dest.dtype) if number else np.zeros((), dest.dtype)
    return move(dest, constant_view(item))


def _interleaved(whole: View, pieces: Sequence[tuple[View, View]], inner: int) -> list[Step]:
    """Plan the moves of (destination, source) `pieces` into `whole`, a tile at a time. Each piece
    spans all the axes whose stride is longer than `inner`, so tiles can cut those."""
    pieces = [(dest, source.broadcast(dest.shape)) for dest, source in pieces if dest.size]
    outer = [axis for axis, stride in enumerate(whole.strides) if abs(stride) > inner]
    size = whole.size * whole.itemsize
    if size <= 2 * _TILE_BYTES or not outer or len(pieces) >= MAX_TILE_OPERANDS:
        return [late(MoveStep, dest, source, 0) for dest, source in pieces]

    streams, row, lengths = is_far(2 * size) and whole.is_dense(), size, dict[int, int]()
    goal = _STREAMED_TILE_BYTES if streams else _TILE_BYTES
    for last in sorted(outer, key=lambda axis: -abs(whole.strides[axis])):
        row, lengths[last] = row // whole.shape[last], 1
        if row <= goal:
            break
    lengths[last] = rows = late_integer(even_length, whole.shape[last], goal // row)
    runs = [abs(x.strides[axis]) * n for _, x in pieces for axis, n in lengths.items()]
    if any(0 < run < _CACHE_LINE for run in runs):  # a tile would waste most of each line it reads
        return [late(MoveStep, dest, source, -1) for dest, source in pieces]
    streams = streams and row <= _TILE_BYTES

    operands = [whole, *[source for _, source in pieces]]
    tile, *sources = [
        x.restrided(tuple(map(lengths.get, range(len(x.shape)), x.shape)), x.strides).moved(n, 0)
        for n, x in enumerate(operands, FIRST_OPERAND_BUFFER)
    ]
    target = tile.moved(ARENA_BUFFER, 0) if streams else tile
    moves, setup, fetched = list[Step](), list[Step](), (0, 0, 0)
    for (dest, piece), source in zip(pieces, sources, strict=True):
        is_fill = not any(piece.strides)  # it stays in the arena from one tile to the next
        place = target.restrided(source.shape, dest.strides, dest.offset - whole.offset)
        (setup if streams and is_fill else moves).append(late(MoveStep, place, source, 0))
    if streams:  # whole lines, which need not be read first
        moves.append(late(FlushStep, tile, target))
        largest = max(sources, key=lambda source: source.size * any(source.strides))
        if largest.is_dense():
            fetched = (1 + sources.index(largest), 0, largest.size * whole.itemsize)
    count, rest = divmod(whole.shape[last], rows)
    return [  # a last tile steps back, and writes some rows again
        late(
            ParallelTiles, moves,
            [x.sliced(last, start, tiles, rows).picked([*lengths]) for x in operands],
            streams * tile.size * tile.itemsize, fetched, setup,
        )
        for start, tiles in [(0, count)] + [(whole.shape[last] - rows, 1)] * bool(rest)
    ]  # fmt: skip


def concatenate(dest: View, sources: Sequence[View], axis: int) -> list[Step]:
    """Plan putting `sources` end to end along `axis`."""
    pieces, start = [], 0
    for source in sources:
        pieces.append((dest.sliced(axis, start, source.shape[axis]), source))
        start += source.shape[axis]
    stride, (place, main) = abs(dest.strides[axis]), max(pieces, key=lambda piece: piece[0].size)
    if (
        main.strides == place.strides
        and _FEW_ITEMS < dest.size <= min(2 * main.size, _CACHED_BYTES // dest.itemsize)
        and stride * (start - main.shape[axis]) < _LONG_RUN_BYTES
        and dest.is_dense()
    ):
        # As in a roll, the main piece lies as its place does. So it goes as one run, and the
        # other pieces then overwrite what came from between its rows.
        run = (main.span() // main.itemsize,), (main.itemsize,)
        others = [step for piece in pieces if piece[0] is not place for step in move(*piece)]
        return move(place.restrided(*run), main.restrided(*run)) + others
    if stride * start >= _LONG_RUN_BYTES * len(sources):
        traffic = 2 * dest.size * dest.itemsize
        return [step for piece in pieces for step in move(*piece, traffic)]
    if dest.size > _FEW_ITEMS and late_integer(
        bool, step := late(interleave, dest, [*sources], axis)
    ):
        return [cast(Step, step)]
    return _interleaved(dest, pieces, stride)


# Where the source lies along one axis of the result: (its stride, the axis, start, length, step).
_Padding: TypeAlias = tuple[int, int, int, int, int]


def _peel(dest: View, padding: _Padding) -> tuple[View, list[View]]:
    """Return what is left of `dest` without its two borders along one axis, and those borders."""
    _, axis, start, length, _ = padding
    after = dest.sliced(axis, start + length, dest.shape[axis] - start - length)
    return dest.sliced(axis, start, length), [dest.sliced(axis, 0, start), after]


def pad(
    dest: View, source: View, fill: View, low: Sequence[int], interior: Sequence[int]
) -> list[Step]:
    """Plan placing `source` at `low`, with `interior` gaps, and filling the rest. What falls
    outside `dest` is cropped."""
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
        if step != 1 or stride * dest.shape[axis] <= _TILE_BYTES:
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
