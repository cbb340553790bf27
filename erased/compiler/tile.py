"""The tasks that compute one tile of a region, from boxes of its members' results."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence

from erased.compiler.allocation import FIRST_LOCAL
from erased.compiler.regions import Member, Region
from erased.compiler.tasks import Formula, Task, copying
from erased.geometry import boxes
from erased.geometry.boxes import Box
from erased.layout import View, dense_layout, memory_order, view_of
from erased.primitives.assembly import move
from erased.primitives.base import Allocate, Steps, Work


class Tile:
    """`parts` are boxes of the region's result. The same tasks serve when all of them are moved by
    up to `slide` along each axis, if the tile `is_movable`."""

    def __init__(self, region: Region, parts: Sequence[Box], slide: Sequence[int]) -> None:
        self._region, self._slide = region, slide
        self.is_movable = True
        self.locals: dict[int, int] = {}  # the bytes of each
        self.boxes: dict[Member, list[Box]] = defaultdict(list)  # that are computed or put together
        self._views: dict[tuple[int, Box], View] = {}
        self.boxes[region.members[0]] = list(parts)
        for member in region.members:
            if member is not region.members[0]:
                self.boxes[member] = boxes.merged(self.boxes[member])
            for box in self.boxes[member]:
                for _, source, needed in self._needs(member, box):
                    if source.buffer in region.stored:
                        self.boxes[region.stored[source.buffer][0]].append(needed)

    def tasks(self, formula: Formula, dests: Sequence[View]) -> list[Task]:
        """With `formula` as the last member's work, and `dests` for the whole of its result."""
        tasks = []
        for member in reversed(self._region.members):
            for box in self.boxes[member]:
                needs = [(at, self._view(x, needed)) for at, x, needed in self._needs(member, box)]
                sources, work = [view for _, view in needs], member.task.work
                if member is self._region.members[0]:
                    tasks.append(Task(formula, [boxes.part(x, box) for x in dests], sources))
                    continue
                results = [self._local(dest, box) for dest in member.task.dests]
                if isinstance(work, Formula):
                    tasks.append(Task(dataclasses.replace(work, cached=True), results, sources))
                else:
                    moves = [
                        (boxes.part(results[0], boxes.relative(at, box)), x) for at, x in needs
                    ]
                    tasks += _assembling(moves)
        return tasks

    def _swept(self, box: Box) -> Box:
        return tuple([(a, b + n) for (a, b), n in zip(box, self._slide, strict=True)])

    def _needs(self, member: Member, box: Box) -> list[tuple[Box, View, Box]]:
        """For each source: the part of `box` that it is for, and which box of what that reads."""
        if member.computes:
            return [(box, *self._origin(source, box)) for _, source in member.pieces]
        needs, swept = [], self._swept(box)
        for place, source in member.pieces:
            shared = boxes.common(place, box)
            self.is_movable &= boxes.common(place, swept) == (shared and self._swept(shared))
            if shared:
                needs.append((shared, *self._origin(source, boxes.relative(shared, place))))
        return needs

    def _origin(self, view: View, box: Box) -> tuple[View, Box]:
        """A box within one piece of a pad or a concatenation is read where it came from."""
        while view.buffer in self._region.stored:
            box = boxes.shifted(box, self._region.shifts[view])
            member, view = self._region.stored[view.buffer]
            swept = self._swept(box)
            within = [x for x in member.pieces if not member.computes and boxes.holds(x.box, swept)]
            if not within:
                break
            view, box = within[0].source, boxes.relative(box, within[0].box)
        return view, box

    def _view(self, view: View, box: Box) -> View:
        if view.buffer not in self._region.stored:
            return boxes.part(view, box)
        made = next(
            x for x in self.boxes[self._region.stored[view.buffer][0]] if boxes.holds(x, box)
        )
        return boxes.part(self._views[view.buffer, made], boxes.relative(box, made))

    def _local(self, stored: View, box: Box) -> View:
        layout = dense_layout(
            stored.dtype, boxes.shape_of(box), memory_order([stored], stored.shape)
        )
        view = self._views[stored.buffer, box] = view_of(layout, FIRST_LOCAL + len(self.locals))
        self.locals[view.buffer] = layout.span
        return view


def _assembling(moves: list[tuple[View, View]]) -> list[Task]:
    """The largest piece goes first. If it lies as its place does, as a roll's does, then it goes
    as one run, and the others overwrite what came from between its rows."""
    moves.sort(key=lambda pair: -pair[0].size)
    dest, source = moves[0]
    steps = zip(dest.shape, dest.strides, source.strides, strict=True)
    if all(n == 1 or a == b for n, a, b in steps) and dest.span() <= 2 * dest.size * dest.itemsize:
        return [Task(Spill(), [dest], [source]), *itertools.starmap(copying, moves[1:])]
    return list(itertools.starmap(copying, moves))


class Spill(Work):
    """A copy between views of equal strides, and of all that lies between their elements."""

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        run = (dests[0].span() // dests[0].itemsize,), (dests[0].itemsize,)
        return move(dests[0].restrided(*run), sources[0].restrided(*run))
