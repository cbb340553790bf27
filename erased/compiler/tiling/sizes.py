"""The tiler's cost model: how large a tile is, and along which axes."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from erased._kernels.runtime.machine import TUNING
from erased._kernels.runtime.nest import even_length
from erased._kernels.runtime.tile_loops import MAX_TILE_ARENA
from erased.geometry import boxes
from erased.geometry.boxes import Box
from erased.layout import Shape, View

RUN_BYTES = 512  # take as long to read as it takes to start on another run of memory
_TILES_IN_CACHE = 8  # L2 holds a few members' results, and the operands around them
_LEAST_TILES = 8  # for threads to share
_SHARED_TILE_BYTES = 1 << 22  # a tile that all threads work on together, which stays in L3
_LEAST_SHARED_TILES = 4  # fewer would save too little memory traffic to repay their cost
_REPACKED_RATIO = 2  # a tile has this many times the bytes that a product packs again for each


class Footprint(NamedTuple):
    """An array that a group reads or writes: its size, the bytes by which its tile moves for one
    index along each loop, and whether a product packs it."""

    nbytes: int
    motion: Shape
    is_packed: bool

    @staticmethod
    def of(view: View, box: Box, is_packed: bool) -> "Footprint":
        """Describe an access to a box of `view`, whose steps are for one index of each loop."""
        nbytes = view.size * view.itemsize
        if is_packed:  # a product reads windows that overlap without unfolding them
            nbytes = min(nbytes, view.span())
        return Footprint(nbytes, boxes.motion(box, view.strides), is_packed)

    def step(self, loop: int) -> int:
        """Return how many bytes apart two neighbouring indices of a loop are."""
        return abs(self.motion[loop]) if self.motion else 0


def is_large(view: View) -> bool:
    """Return whether an array is too large to be sure of staying in L2 beside a few others."""
    return view.size * view.itemsize > TUNING.cache_bytes // _TILES_IN_CACHE


def cached_tile_bytes() -> int:
    """Return the size of the widest array of a tile that stays in L2."""
    return min(TUNING.cache_bytes, MAX_TILE_ARENA) // _TILES_IN_CACHE


def largest_tile_bytes() -> int:
    """Return the size of the widest array of any tile that one thread works on alone."""
    return min(TUNING.cache_bytes // 2, MAX_TILE_ARENA // 4)


class TileSize(NamedTuple):
    """A tile's extent along each axis of the sink, and whether it needs all threads and scratch."""

    lengths: Shape
    is_shared: bool


def choose_lengths(
    shape: Shape, loops: Collection[int], accesses: Collection[Footprint], goal: int = 0,
    halos: Sequence[float] = (),
) -> TileSize | None:  # fmt: skip
    """Halve the loop that costs least, until the widest array of a tile has at most `goal` bytes.
    Return None if no tile is small enough.

    A halving costs by shortening the runs of memory, and by computing the `halos` more often. It is
    not allowed if the runs get too short, or if a product would spend its time packing.
    """
    widest = max([x.nbytes for x in accesses if all(map(x.step, loops))], default=0)
    large = [x for x in accesses if 4 * x.nbytes >= widest]
    steps = {k: min([x.step(k) for x in large if x.step(k)]) for k in loops if widest}
    packed = [x for x in accesses if x.is_packed]
    least_run = min(2 * RUN_BYTES, TUNING.cache_bytes >> 9)

    def nbytes(lengths: Shape, access: Footprint | None = None) -> float:
        share = math.prod([lengths[k] / shape[k] for k in loops if not access or access.step(k)])
        return share * (access.nbytes if access else widest)

    def overhead(lengths: Shape) -> float:
        cut = [k for k in loops if lengths[k] < shape[k]]
        run = min([steps[k] * lengths[k] for k in cut])
        repacked = [nbytes(lengths, x) for x in packed if not all(map(x.step, cut))]
        if run < least_run or _REPACKED_RATIO * max(repacked, default=0) > nbytes(lengths):
            return math.inf
        # On average, a member has half the widest halo.
        repeats = [1 + halos[k] / 2 / lengths[k] for k in cut if halos]
        return math.prod(repeats) * (1 + RUN_BYTES / run)

    def halved_to(goal: float) -> Shape:
        lengths = shape
        while nbytes(lengths) > goal:
            halves = [(*lengths[:k], -(-lengths[k] // 2), *lengths[k + 1 :]) for k in sorted(steps)]
            options = [(overhead(x), x) for x in halves if x != lengths]
            cost, best = min(options, key=lambda x: x[0], default=(math.inf, lengths))
            if cost == math.inf:
                break
            lengths = best
        return lengths

    goal = goal or cached_tile_bytes()
    lengths = halved_to(min(goal, max(goal // 4, widest // _LEAST_TILES)))
    is_shared = nbytes(lengths) > largest_tile_bytes()
    if is_shared and packed:
        lengths = halved_to(min(_SHARED_TILE_BYTES, _TILES_IN_CACHE * TUNING.cache_bytes))
    if lengths == shape or (
        is_shared and not (packed and _LEAST_SHARED_TILES * nbytes(lengths) <= widest)
    ):
        return None
    return TileSize(tuple(map(even_length, shape, lengths)), is_shared)
