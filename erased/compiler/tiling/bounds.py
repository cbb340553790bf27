"""Bounds inference: from one tile of a group's sink, back to the boxes of each member."""

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from erased.compiler.tasks import Task, Temporaries, copying
from erased.compiler.tiling.groups import Dependency, Member, TileGroup
from erased.compiler.tiling.sizes import RUN_BYTES
from erased.geometry import boxes
from erased.geometry.boxes import Box, Interval
from erased.geometry.index_maps import IndexMap
from erased.layout import Shape, View
from erased.primitives.elementwise import Map

_MAX_BOXES = 16  # of one member in one tile; reads that lie far apart multiply along a chain
_MAX_SPLITS = 3  # parts of a formula's box, along one axis


class Unfit(Exception):
    """The group cannot be tiled as it is. `member` is the cause, if any one member is."""

    def __init__(self, member: Member | None = None) -> None:
        self.member = member


class Crossing(Exception):
    """A box moves across a seam, so the first `tiles` along `loop` differ from the rest."""

    def __init__(self, loop: int, tiles: int) -> None:
        self.loop, self.tiles = loop, tiles


class _Supply(NamedTuple):
    """A box of a task's source. If a member makes it within the tile, then `read` says how, and
    `image` is the member's box. If that member only moves it, then it is read from `origin`."""

    view: View
    box: Box
    read: Dependency | None = None
    image: Box = ()
    origin: "_Supply | None" = None


class TileBounds:
    """The boxes of one kind of tile. `box` is the first tile of the sink, and the same tasks serve
    for `counts` tiles along each axis. Raises `Crossing` if they would not."""

    def __init__(self, group: TileGroup, box: Box, counts: Shape) -> None:
        self.sink, self.counts, self.is_stencil = group.members[0], counts, group.is_stencil
        self.boxes = defaultdict[Member, list[Box]](list)
        self._parts = defaultdict[tuple[Member, Box], list[tuple[Box, list[_Supply]]]](list)
        for member in group.members:
            wanted = self.boxes[member]
            made = boxes.merged(wanted) if member.cut_by is None else [member.share(box)]
            is_own = member.cut_by is None or all(boxes.holds(made[0], x) for x in wanted)
            if not is_own or len(made) > _MAX_BOXES:
                raise Unfit(member)
            self.boxes[member] = made
            # A reduction or a product reads an array of its own, whose layout decides its bits.
            skips = isinstance(member.work, Map) or member.seams is not None
            for whole in made:
                for part in _split_at_seams(member, whole):
                    sources = [self._source(member, *x, skips) for x in self._needs(member, part)]
                    self._parts[member, whole].append((part, sources))

    def _needs(self, member: Member, box: Box) -> list[tuple[int, Box]]:
        for axis, seams in (member.seams or {}).items():
            start, stop, steps = box[axis]
            travel = [step * (count - 1) for step, count in zip(steps, self.counts, strict=False)]
            low = start + sum([min(0, n) for n in travel])
            high = stop + sum([max(0, n) for n in travel])
            for seam in seams if any(travel) else ():
                if low < seam < high:
                    loop = travel.index(max(travel, key=abs))
                    tiles = 1 + min((seam - start) // steps[loop], (seam - stop) // steps[loop])
                    raise Crossing(loop, max(1, min(tiles, self.counts[loop] - 1)))
        needs = enumerate(member.work.needs(box, member.operands))
        return [(position, need) for position, need in needs if need is not None]

    def _source(self, member: Member, position: int, box: Box, skips: bool) -> _Supply:
        """Ask the producer for a box. If it `skips` moves, then a box that comes from just one
        operand of a pad, a concatenation or a copy is read from there instead."""
        view, read = member.task.sources[position], member.reads.get(position)
        if not read:
            return _Supply(view, box)
        producer, image = read.producer, read.image(box)
        if any(x.steps != y.steps for x, y in zip(image, read.index_map.image(box), strict=True)):
            raise Unfit(producer)  # the box would move along an axis that must be whole
        is_local = producer.is_local[read.result]
        if skips and is_local and producer.seams is not None and not read.merged:
            first, *others = self._needs(producer, image)
            if not others:
                return _Supply(view, box, read, image, self._source(producer, *first, True))
        self.boxes[producer].append(image)
        return _Supply(view, box, read if is_local else None, image)

    def tasks(
        self, stored: Callable[[View, Box], View], temporaries: Temporaries, stages: bool = False
    ) -> list[tuple[Member, Task]]:
        """Return the tile's tasks. `stored` gives the view of a box of an array in memory. If the
        tile `stages` the sink's results, then they go to temporaries, and are copied last."""
        locals_: dict[tuple[Member, int, Box], View] = {}

        def view_of(source: _Supply) -> View:
            view, box, read, image, origin = source
            if not read:
                return stored(view, box)
            if origin:
                base = view_of(origin).broadcast(boxes.shape_of(image))
            else:
                made = next(x for x in self.boxes[read.producer] if boxes.holds(x, image))
                base = boxes.part(locals_[read.producer, read.result, made], image, made)
            first = read.index_map.at([x.start for x in box])
            offset = tuple([n - x.start for n, x in zip(first, image, strict=True)])
            index_map = IndexMap(boxes.shape_of(box), offset, read.index_map.matrix)
            return index_map.over(base).retyped(view.dtype)

        tasks, last = [], []
        for (member, whole), parts in reversed(self._parts.items()):
            is_staged, dests = stages and member is self.sink, []
            for n, dest in enumerate(member.task.dests):
                if member.is_local[n] or is_staged:
                    locals_[member, n, whole] = temporaries.like(dest, boxes.shape_of(whole))
                dests.append(locals_.get((member, n, whole)) or stored(dest, whole))
                last += [(member, copying(stored(dest, whole), dests[-1]))] if is_staged else []
            work = member.work.cropped(whole)
            if isinstance(work, Map) and (is_staged or member is not self.sink):
                work = dataclasses.replace(work, cached=True)
            for part, sources in parts:
                task = Task(
                    work, [boxes.part(x, part, whole) for x in dests], [*map(view_of, sources)]
                )
                is_copy = member.seams is not None and len(sources) == 1
                tasks.append(
                    (
                        member,
                        copying(task.dests[0], task.sources[0].broadcast(task.dests[0].shape))
                        if is_copy
                        else task,
                    )
                )
        return tasks + last


def _split_at_seams(member: Member, box: Box) -> list[Box]:
    """Split a formula's box where it reads across a seam, so that no piece is copied. That is done
    only along an axis that is not cut into tiles, and where the runs stay long."""
    splits = [[interval] for interval in box]
    for axis, seams in member.read_seams.items() if isinstance(member.work, Map) else ():
        start, stop, steps = box[axis]
        ends = [start, *sorted([seam for seam in seams if start < seam < stop]), stop]
        parts = list(itertools.starmap(Interval, itertools.pairwise(ends)))
        run = max(boxes.shape_of(tuple(parts))) * abs(member.task.dests[0].strides[axis])
        is_few = max(len(parts), math.prod(map(len, splits))) <= _MAX_SPLITS
        is_uncut = not steps and 2 * (stop - start) > member.shape[axis]
        if is_few and is_uncut and run >= RUN_BYTES * (len(parts) - 1):
            splits[axis] = parts
    return list(itertools.product(*splits))
