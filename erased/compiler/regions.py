"""A region is a formula, and the tasks before it whose results it reads only at fixed shifts.

Any box of its result then needs only a box of theirs, so those need never be stored whole.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from erased.compiler.tasks import Formula, Task
from erased.geometry import boxes
from erased.geometry.boxes import Box
from erased.layout import Shape, View
from erased.primitives.movement import Concatenate, Pad

_FARTHEST = 64  # tasks before its formula, so that compiling stays linear
_MAX_SHIFTS = 32  # along one axis, at which a member is read


class Piece(NamedTuple):
    """A source, broadcast to the box of a task's result that it is for."""

    box: Box
    source: View


class Member:
    """A task of a region. `shifts` has, for each axis, all that could lie between an index of the
    region's result and one of this task's that it needs."""

    def __init__(self, place: int, task: Task, pieces: list[Piece], shifts: list[set[int]]) -> None:
        self.place, self.task, self.pieces, self.shifts = place, task, pieces, shifts
        self.computes = isinstance(task.work, Formula)  # or else it puts its pieces together


def pieces_of(task: Task) -> list[Piece] | None:
    """None for a task that no region can have."""
    shape = task.dests[0].shape if task.dests else ()
    if not shape or 0 in shape:
        return None
    rest, places = boxes.whole(shape), []
    match task.work:
        case Formula(may_fail=False):
            return [Piece(rest, source.broadcast(shape)) for source in task.sources]
        case Concatenate(axis=axis):
            start = 0
            for source in task.sources:
                places.append((boxes.along(rest, axis, start, start + source.shape[axis]), source))
                start += source.shape[axis]
        case Pad(low=low, high=high, interior=gaps) if min(low + high) >= 0 and not any(gaps):
            source, fill = task.sources
            for axis, (start, extent) in enumerate(zip(low, source.shape, strict=True)):
                places.append((boxes.along(rest, axis, 0, start), fill))
                places.append((boxes.along(rest, axis, start + extent, shape[axis]), fill))
                rest = boxes.along(rest, axis, start, start + extent)
            places.append((rest, source))
        case _:
            return None
    return [Piece(box, x.broadcast(boxes.shape_of(box))) for box, x in places if boxes.size_of(box)]


def shift_of(view: View, stored: View) -> Shape | None:
    """Where a plain slice starts in a dense array. None for any other view of it."""
    if (view.dtype, len(view.shape)) != (stored.dtype, len(stored.shape)):
        return None
    shift, rest = [0] * len(view.shape), view.offset - stored.offset
    for axis in sorted(range(len(shift)), key=lambda axis: -stored.strides[axis]):
        if stored.shape[axis] > 1:
            shift[axis], rest = divmod(rest, stored.strides[axis])
        is_along = view.shape[axis] == 1 or view.strides[axis] == stored.strides[axis]
        if not (is_along and 0 <= shift[axis] <= stored.shape[axis] - view.shape[axis]):
            return None
    return None if rest else tuple(shift)


class Region:
    """`members` are last first. `stored` has each of their results that stays within the region."""

    def __init__(self, sink: Member) -> None:
        self.members: list[Member] = []
        self.stored: dict[int, tuple[Member, View]] = {}
        self.shifts: dict[View, Shape] = {}  # of each piece's source that is in `stored`
        self._readers: dict[int, list[tuple[Member, Piece]]] = defaultdict(list)
        self._add(sink)

    @property
    def sources(self) -> list[View]:
        """What it reads from outside."""
        pieces = [piece for member in self.members for piece in member.pieces]
        return [piece.source for piece in pieces if piece.source.buffer not in self.stored]

    def absorb(self, place: int, task: Task, uses: Counter[int], written: Collection[int]) -> bool:
        """Take a task that only members read, unless its sources have been `written` since."""
        reads = [(dest, self._readers.get(dest.buffer, [])) for dest in task.dests]
        if not reads or not all(found and len(found) == uses[x.buffer] - 1 for x, found in reads):
            return False
        pieces = pieces_of(task)
        if pieces is None or any(source.buffer in written for source in task.sources):
            return False
        shifts: list[set[int]] = [set() for _ in task.dests[0].shape]
        starts = {}
        for dest, found in reads:
            for reader, (box, source) in found:
                if (start := shift_of(source, dest)) is None:
                    return False
                starts[source] = start
                for axis, outer in enumerate(reader.shifts):
                    shifts[axis].update([n - box[axis][0] + start[axis] for n in outer])
        if max(map(len, shifts)) > _MAX_SHIFTS:
            return False
        self._add(Member(place, task, pieces, shifts))
        self.stored.update({dest.buffer: (self.members[-1], dest) for dest in task.dests})
        self.shifts.update(starts)
        return True

    def breaks(self, axis: int) -> set[int]:
        """The indices of the result at which some read passes from one piece to another."""
        return {
            box[axis][0] - shift
            for member in self.members
            for box, _ in member.pieces
            if box[axis][0]
            for shift in member.shifts[axis]
        }

    def _add(self, member: Member) -> None:
        self.members.append(member)
        for piece in member.pieces:
            self._readers[piece.source.buffer].append((member, piece))


def find_region(
    tasks: Sequence[Task | None], place: int, uses: Counter[int], temporaries: Collection[int],
    refused: Collection[int],
) -> Region | None:  # fmt: skip
    """The largest that ends at `place`, and has no task from the places that are `refused`."""
    sink = tasks[place]
    if not sink or not isinstance(sink.work, Formula) or (pieces := pieces_of(sink)) is None:
        return None
    region = Region(Member(place, sink, pieces, [{0} for _ in sink.dests[0].shape]))
    written: set[int] = set()
    wanted = {x.buffer for x in sink.sources if x.buffer in temporaries}
    for earlier in reversed(range(max(0, place - _FARTHEST), place)):
        if not wanted:
            break
        if task := tasks[earlier]:
            results = {dest.buffer for dest in task.dests}
            is_free = earlier not in refused and results <= wanted
            if is_free and region.absorb(earlier, task, uses, written):
                wanted.update([x.buffer for x in task.sources if x.buffer in temporaries])
            else:
                written |= results
            wanted -= results
    return region
