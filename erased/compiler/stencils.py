"""The pass that runs regions tile by tile, so that shifted, rolled and padded values stay in cache.

A region that overwrites what it reads goes in waves along its outermost axis. Each wave is stored
only once the next has read it. The ends, which may wrap around, are computed first and stored last.
"""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

from erased._kernels.runtime.machine import TUNING
from erased.compiler.forwarding import copies_result, count_uses, is_same_view
from erased.compiler.regions import Region, find_region
from erased.compiler.repeats import RING, Repeats
from erased.compiler.tasks import Formula, Task, copying
from erased.compiler.tile import Tile
from erased.compiler.tiling import TILES_IN_CACHE, Tiling
from erased.context import get_num_threads
from erased.geometry import boxes
from erased.geometry.boxes import Box
from erased.layout import Layout, View, dense_layout, memory_order, view_of

Temporary: TypeAlias = Callable[[Layout], View]

_WAVES_IN_CACHE = 6  # each thread's share of two waves, and of what those read
_HALOS_IN_WAVE = 2


def _like(dest: View, box: Box) -> Layout:
    return dense_layout(dest.dtype, boxes.shape_of(box), memory_order([dest], dest.shape))


def _standing_for(room: View, box: Box, dest: View) -> View:
    """A view of `dest`'s shape that has `room` at `box`, and that is used nowhere else."""
    before = boxes.part(room, box).offset - room.offset
    return room.restrided(dest.shape, room.strides, -before)


def _aside(
    tiling: Tiling, formula: Formula, dests: list[View], box: Box, temporary: Temporary
) -> tuple[list[Task], list[Task]] | None:
    """The tasks that compute a box into temporaries, and those that then store it."""
    rooms = [temporary(_like(dest, box)) for dest in dests]
    pairs = list(zip(dests, rooms, strict=True))
    tasks = tiling.tasks(formula, [_standing_for(room, box, dest) for dest, room in pairs], box)
    return (
        (tasks, [copying(boxes.part(dest, box), room) for dest, room in pairs]) if tasks else None
    )


def _is_ahead(view: View, stored: View, axis: int) -> bool:
    """Whether a wave's `view` has nothing of what any wave but the one before it has `stored`."""
    step = stored.strides[axis] * stored.shape[axis]
    return (
        view.strides[axis] == stored.strides[axis]
        and min(view.strides + stored.strides) >= 0
        and view.offset >= stored.offset + stored.span() - 2 * step
    )


def _in_waves(
    tiling: Tiling, formula: Formula, dest: View, temporary: Temporary
) -> list[Task] | None:
    axis, whole = tiling.order[0], boxes.whole(dest.shape)
    start, stop = max(tiling.intervals(whole, axis), key=lambda x: x[1] - x[0])
    row = dest.size // dest.shape[axis] * tiling.itemsize
    behind = max([dest.offset - x.offset for x in tiling.region.sources if x.buffer == dest.buffer])
    rows = max(
        1,
        get_num_threads() * TUNING.cache_bytes // _WAVES_IN_CACHE // row,
        _HALOS_IN_WAVE * tiling.halos[axis],
        -(-behind // max(1, dest.strides[axis])) if len(tiling.intervals(whole, axis)) == 1 else 0,
    )
    count = (stop - start) // rows
    if count <= 2:
        return None
    box = boxes.along(whole, axis, start, start + rows)
    counts = tuple([count if n == axis else 1 for n in range(len(box))])
    tile = Tile(tiling.region, tiling.parts(box), [rows * (n - 1) for n in counts])
    ring, stored = view_of(_like(dest, box), RING), boxes.part(dest, box)
    tasks = tile.tasks(dataclasses.replace(formula, cached=True), [_standing_for(ring, box, dest)])
    reads = [view for task in tasks for view in task.sources if view.buffer == dest.buffer]
    if not tile.is_movable or not all(_is_ahead(view, stored, axis) for view in reads):
        return None
    waves = Repeats(counts, stored.shape, tile.locals).waves(tasks, copying(stored, ring))
    ends = [(0, start), (start + count * rows, dest.shape[axis])]
    result = [waves] if waves else None
    for end in [boxes.along(whole, axis, a, b) for a, b in ends if a < b]:
        aside = _aside(tiling, formula, [dest], end, temporary)
        result = [*aside[0], *result, *aside[1]] if aside and result else None
    return result


def _overwrites(region: Region, dests: Sequence[View]) -> bool:
    """Whether a tile would write what another reads."""
    return any(
        source.buffer == dest.buffer and (place or not is_same_view(source, dest))
        for place, member in enumerate(region.members)
        for _, source in member.pieces
        for dest in dests
    )


def _replacement(
    tiling: Tiling, sink: Task, copy: Task | None, temporary: Temporary
) -> list[Task] | None:
    """For a region, and for the `copy` of its only result that may follow it."""
    assert isinstance(sink.work, Formula)
    dests, whole = (copy or sink).dests, boxes.whole(sink.dests[0].shape)
    if not _overwrites(tiling.region, dests) and not copy:
        return tiling.tasks(sink.work, dests, whole)
    formula = dataclasses.replace(sink.work, in_place=[])
    is_in_place = len(dests) == 1 and _overwrites(tiling.region, dests)
    if is_in_place and (waves := _in_waves(tiling, formula, dests[0], temporary)):
        return waves
    aside = len(tiling.region.members) > 1 and _aside(tiling, formula, dests, whole, temporary)
    return aside[0] + aside[1] if aside else None


def _gains(region: Region) -> bool:
    """Slabs serve as well where nothing is shifted."""
    return any(not x.computes or x.shifts != region.members[0].shifts for x in region.members)


def _is_large(task: Task) -> bool:
    sizes = [x.size * x.itemsize for x in task.dests]
    return isinstance(task.work, Formula) and max(sizes) > TUNING.cache_bytes // TILES_IN_CACHE


class _Pass:
    def __init__(
        self, tasks: list[Task], temporaries: Collection[int], temporary: Temporary
    ) -> None:
        self.left: list[Task | None] = [*tasks, None]  # those that are in no region yet
        self.made: dict[int, list[Task]] = {}
        self._uses, self._temporaries, self._temporary = count_uses(tasks), temporaries, temporary

    def only_reader(self, place: int) -> Task | None:
        """The next task, if all that it does is copy this one's only result."""
        sink, copy = self.left[place : place + 2]
        if not (sink and copy and copies_result(copy, sink) and len(sink.dests) == 1):
            return None
        result = sink.dests[0].buffer
        return copy if result in self._temporaries and self._uses[result] == 2 else None

    def replace(self, place: int, copy: Task | None) -> None:
        """Tries smaller and smaller regions."""
        refused: set[int] = set()
        while region := find_region(self.left, place, self._uses, self._temporaries, refused):
            if not (copy or _gains(region)):
                return
            sink, places = region.members[0].task, [member.place for member in region.members]
            tiling = Tiling(region, (copy or sink).dests[0])
            if wasteful := tiling.wasteful():
                refused.add(wasteful.place)
            elif tasks := _replacement(tiling, sink, copy, self._temporary):
                self.made[place] = tasks
                for replaced in places + [place + 1] * bool(copy):
                    self.left[replaced] = None
                return
            elif len(places) > 1:
                refused.update(places[(len(places) + 1) // 2 :])
            else:
                return


def tile_stencils(
    tasks: list[Task], temporaries: Collection[int], fixed: Collection[int], temporary: Temporary
) -> list[Task]:
    """The tasks, with each region that gains from tiles replaced. See `forward` for `fixed`."""
    sinks = [place for place, task in enumerate(tasks) if len(tasks) > 1 and _is_large(task)]
    if not sinks:
        return tasks
    found = _Pass(tasks, temporaries, temporary)
    for place in reversed(sinks):
        copy = found.only_reader(place)
        found.replace(place, copy if copy and copy.dests[0].buffer not in fixed else None)
    return [x for place, task in enumerate(found.left) for x in found.made.get(place, [task]) if x]
