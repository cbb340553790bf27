"""Chooses a region's tiles, and makes a task for each kind of them."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from erased._kernels.runtime.machine import TUNING, is_far
from erased._kernels.runtime.slab import MAX_SLAB_ARENA
from erased.compiler.regions import Member, Region
from erased.compiler.repeats import Repeats
from erased.compiler.tasks import Formula, Task
from erased.compiler.tile import Tile
from erased.geometry import boxes
from erased.geometry.boxes import Box
from erased.layout import Shape, View, memory_order

TILES_IN_CACHE = 8  # a few members' results, and the operands around them
_ROOMY_TILE = MAX_SLAB_ARENA // 4  # may spill to L3, which costs less than storing a far array
_LEAST_TILES = 8  # for threads to share
_WIDEST_HALO = 64  # shifts that lie further apart are for different pieces, or boxes
_RUN_BYTES = 512  # take as long to read as it takes to start on another run
_REPEATS, _FAR_REPEATS = 1.4, 2.5  # of each element, where the arrays fit in cache and where not
_MAX_SPLITS = 3  # of a tile, along one axis
_MAX_KINDS = 64  # of tile and part, each of which is planned


class Stretch(NamedTuple):
    """Along one axis: so many tiles of one length."""

    start: int
    length: int
    tiles: int = 1


def _halo(shifts: set[int]) -> int:
    widest = now = 0
    for low, high in itertools.pairwise(sorted(shifts)):
        now = now + high - low if high - low <= _WIDEST_HALO else 0
        widest = max(widest, now)
    return widest


class Tiling:
    """For a region's last formula, whose results lie as `dest` does."""

    def __init__(self, region: Region, dest: View) -> None:
        self.region, self.shape = region, dest.shape
        self.order = [x for x in memory_order([dest], dest.shape) if dest.shape[x] > 1] or [0]
        self.itemsize = max([x.itemsize for member in region.members for x in member.task.dests])
        computing = [member for member in region.members if member.computes]
        axes = range(len(dest.shape))
        self.halos = [max([_halo(member.shifts[axis]) for member in computing]) for axis in axes]
        self._breaks = [sorted(region.breaks(axis)) for axis in axes]
        self._is_far = is_far(3 * math.prod(self.shape) * self.itemsize)
        most = min(TUNING.cache_bytes, MAX_SLAB_ARENA) // TILES_IN_CACHE
        self.lengths = self._best_lengths(most)
        if self._is_far and self.wasteful():
            self.lengths = self._best_lengths(max(most, min(_ROOMY_TILE, TUNING.cache_bytes // 2)))

    def intervals(self, box: Box, axis: int) -> list[tuple[int, int]]:
        """Within each, every read stays in one piece."""
        start, stop = box[axis]
        inner = [index for index in self._breaks[axis] if start < index < stop]
        return list(itertools.pairwise([start, *inner, stop]))

    def parts(self, box: Box) -> list[Box]:
        """A tile whose runs are long is split at the breaks, so that it copies no piece."""
        splits, run = [[bounds] for bounds in box], self.itemsize
        for axis in reversed(self.order):
            intervals = self.intervals(box, axis)
            is_long = max(b - a for a, b in intervals) * run >= _RUN_BYTES * (len(intervals) - 1)
            splits[axis] = intervals if is_long and len(intervals) <= _MAX_SPLITS else splits[axis]
            run *= box[axis][1] - box[axis][0]
        return list(itertools.product(*splits))

    def wasteful(self) -> Member | None:
        """The last member that would compute its elements so often that storing them is quicker."""
        limit = _FAR_REPEATS if self._is_far else _REPEATS
        stretches = [self._stretches(boxes.whole(self.shape), x) for x in range(len(self.shape))]
        usual = [max(each, key=lambda x: x.length * x.tiles) for each in stretches]
        box = tuple([(x.start, x.start + x.length) for x in usual])
        share = boxes.size_of(box) / math.prod(self.shape)
        for member, made in Tile(self.region, [box], [0] * len(box)).boxes.items():
            if member.computes and sum(map(boxes.size_of, made)) > (
                limit * share * member.task.dests[0].size
            ):
                return member
        return None

    def tasks(self, formula: Formula, dests: Sequence[View], box: Box) -> list[Task] | None:
        """Those that compute a box of `dests`; or None if there would be too many."""
        stretches = [self._stretches(box, axis) for axis in range(len(box))]
        tasks, kinds = [], 0
        for kind in itertools.product(*stretches):
            parts = self.parts(tuple([(x.start, x.start + x.length) for x in kind]))
            if (kinds := kinds + len(parts)) > _MAX_KINDS:
                return None
            tile = Tile(self.region, parts, [x.length * (x.tiles - 1) for x in kind])
            _, lengths, counts = zip(*kind, strict=True)
            task = Repeats(counts, lengths, tile.locals).tiles(tile.tasks(formula, dests))
            if not (task and tile.is_movable):
                return None
            tasks.append(task)
        return tasks

    def _stretches(self, box: Box, axis: int) -> list[Stretch]:
        start, stop = box[axis]
        if stop - start <= self.lengths[axis]:
            return [Stretch(start, stop - start)]
        stretches = []
        for start, stop in self.intervals(box, axis):
            length = -(-(stop - start) // -(-(stop - start) // self.lengths[axis]))
            tiles, rest = divmod(stop - start, length)
            stretches += [Stretch(start, length, tiles)] + [Stretch(stop - rest, rest)] * bool(rest)
        return stretches

    def _best_lengths(self, most: int) -> Shape:
        """Halves the axis that costs least, until a tile is small enough."""
        size = math.prod(self.shape) * self.itemsize
        limit = max(self.itemsize, min(most, max(most // 4, size // _LEAST_TILES)))
        lengths = self.shape
        while math.prod(lengths) * self.itemsize > limit:
            halved = [
                (*lengths[:axis], -(-lengths[axis] // 2), *lengths[axis + 1 :])
                for axis in self.order
                if lengths[axis] > 1
            ]
            lengths = min(halved, key=self._overhead)
        return lengths

    def _overhead(self, lengths: Shape) -> float:
        """On average, a member has half the widest halo."""
        run = self.itemsize
        for axis in reversed(self.order):
            run *= lengths[axis]
            if lengths[axis] < self.shape[axis]:
                break
        halos = [1 + halo / 2 / length for halo, length in zip(self.halos, lengths, strict=True)]
        return math.prod(halos) * (1 + _RUN_BYTES / run)
