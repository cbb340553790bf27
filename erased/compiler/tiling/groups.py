"""Finds a tile group: a last task, the sink, and earlier tasks that can run inside its tiles.

The group has a loop over tiles for each axis of the sink's result that can be cut. A task that
would be computed again for each turn of a loop joins only if the group can do without that loop.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from erased.compiler.tasks import Task, TaskList
from erased.compiler.tiling.sizes import Footprint, choose_lengths, is_large
from erased.geometry import boxes, index_maps
from erased.geometry.boxes import Box, Interval
from erased.geometry.index_maps import IndexMap
from erased.layout import View
from erased.primitives.elementwise import Map
from erased.primitives.indexing import Gather

_FARTHEST = 128  # tasks before the sink that are looked at, so that compiling stays linear
_NEAR = 4  # tasks before the sink that are looked at even when no producer is left to find
_FEW = 2
_MAX_MOTIONS = 4  # ways in which the boxes that are read of one task may move with the loops


class Member:
    """A task of a group, and its `place` in the list of tasks."""

    def __init__(self, place: int, task: Task) -> None:
        self.place, self.task, self.work, self.shape = place, task, task.work, task.dests[0].shape
        self.operands = [view.shape for view in task.sources]
        self.seams = task.work.seams(self.operands)
        self.reads: dict[int, Dependency] = {}  # for each source that another member makes
        self.read_seams = defaultdict[int, set[int]](set)  # where those reads cross a seam
        self.is_local = [False] * len(task.dests)  # whether each result lives only within a tile
        # A member that stores a result must write each element once. This has the loop that cuts
        # each of its axes, or None for a whole axis.
        self.cut_by: list[int | None] | None = None

    def share(self, box: Box) -> Box:
        """Return the box that a storing member writes, in the tile that is `box` of the sink."""
        pairs = zip(self.shape, self.cut_by or (), strict=True)
        return tuple([Interval(0, n) if loop is None else box[loop] for n, loop in pairs])


class Dependency(NamedTuple):
    """A source, as a view of one of a `producer`'s results. If it is a reshape that merges axes,
    then the map holds only for boxes that have the whole of the `merged` ones."""

    producer: Member
    result: int
    index_map: IndexMap
    merged: Sequence[int]

    def image(self, box: Box) -> Box:
        """Return the box that the producer must make, for `box` of the source."""
        image, shape = list(self.index_map.image(box)), self.producer.shape
        for axis in (*self.merged, *self.producer.work.whole_axes):
            image[axis] = Interval(0, shape[axis])
        return tuple(image)


def _read_of(view: View, producer: Member, result: int) -> Dependency | None:
    """Return how `view` lies in a result, or None unless that is dense and holds all of it."""
    base = producer.task.dests[result]
    if not (index_map := index_maps.between(view, base)):
        return None
    # An index that runs past its extent carries into the next axis, so the two count as merged.
    axes = sorted([a for a, n in enumerate(base.shape) if n > 1], key=base.strides.__getitem__)
    image, low, high, merged = index_map.image(boxes.whole(view.shape)), 0, 0, list[int]()
    for count, axis in enumerate(axes, 1):
        low += image[axis].start * base.strides[axis]
        high += (image[axis].stop - 1) * base.strides[axis]
        if low < 0 or high >= base.shape[axis] * base.strides[axis]:
            merged = axes[: count + 1]
    return Dependency(producer, result, index_map, merged)


class TileGroup:
    """`members` are last first. `loops` has the axes of the sink, of `shape`, that can be cut.

    While it grows, it follows one box that is all of the sink, and that moves by one along each
    axis. The steps of the boxes that this needs then say which loops move which axes.
    """

    def __init__(self, place: int, task: Task) -> None:
        sink = Member(place, task)
        self.shape, axes = sink.shape, range(len(sink.shape))
        self.loops = {a for a in axes if self.shape[a] > 1 and a not in task.work.whole_axes}
        self.members, self.accesses = list[Member](), set[Footprint]()
        self.readers = defaultdict[int, list[tuple[Member, int, Box]]](list)  # of each buffer
        self._box = tuple([boxes.moving(0, self.shape[a], a, 1, len(axes)) for a in axes])
        sink.cut_by = list(axes)
        self._add(sink, [self._box], self.loops)

    @functools.cached_property
    def is_stencil(self) -> bool:
        """True if a member reads another at a shift or in windows, or is a pad or a join."""
        maps = [read.index_map for member in self.members for read in member.reads.values()]
        is_shifted = any(any(x.offset) or any(row.count(1) > 1 for row in x.matrix) for x in maps)
        return is_shifted or any(member.seams for member in self.members)

    def admit(self, member: Member, uses: Counter[int], temporaries: Collection[int]) -> bool:
        """Add a task if its tiles can follow the sink's, and return whether they can."""
        reads, motions = dict[tuple[Member, int], Dependency](), set[Box]()
        for result, dest in enumerate(member.task.dests):
            before = len(reads)
            for reader, position, box in self.readers.get(dest.buffer, ()):
                if not (read := _read_of(reader.task.sources[position], member, result)):
                    return False
                reads[reader, position] = read
                pairs = zip(member.shape, read.image(box), strict=True)
                motions.add(tuple([Interval(0, n, x.steps) for n, x in pairs]))
            is_private = uses[dest.buffer] == 1 + len(reads) - before
            member.is_local[result] = is_private and dest.buffer in temporaries
        if not all(member.is_local):
            member.cut_by = self._cuts(member, motions)
            motions = {member.share(self._box)}
        moving = {k for box in motions for x in box for k, step in enumerate(x.steps) if step}
        if len(motions) > _MAX_MOTIONS or not self._add(member, motions, self.loops & moving):
            return False
        for (reader, position), read in reads.items():
            reader.reads[position] = read
            _note_seams(reader, read)
        return True

    def _cuts(self, member: Member, motions: Collection[Box]) -> list[int | None]:
        """Match a storing member's axes with the loops that move all its reads along them. If no
        member reads it, it follows the sink axis for axis."""
        cut_by: list[int | None] = [None] * len(member.shape)
        for loop, axis in itertools.product(self.loops, range(len(cut_by))):
            steps = {box[axis].steps for box in motions}
            follows = steps == {self._box[loop].steps} if motions else axis == loop
            is_free = loop not in cut_by and axis not in member.work.whole_axes
            if follows and is_free and member.shape[axis] == self.shape[loop]:
                cut_by[axis] = loop
        return cut_by

    def _add(self, member: Member, motions: Collection[Box], loops: set[int]) -> bool:
        task, accesses, reads = member.task, set(self.accesses), []
        for box in motions:
            accesses.update([Footprint.of(dest, box, False) for dest in task.dests])
            for position, need in enumerate(task.work.needs(box, member.operands)):
                if need is not None:
                    reads.append((position, need))
                    accesses.add(
                        Footprint.of(task.sources[position], need, task.work.packs_operands)
                    )
        is_harder = self.members and (loops != self.loops or task.work.packs_operands)
        if is_harder and not choose_lengths(self.shape, loops, accesses):
            return False
        self.members.append(member)
        self.loops, self.accesses = loops, accesses
        for position, need in reads:
            self.readers[task.sources[position].buffer].append((member, position, need))
        return True


def _note_seams(reader: Member, read: Dependency) -> None:
    """Record where a plain slice of a pad or a concatenation crosses its seams."""
    shape, offset, matrix = read.index_map
    for axis, seams in (read.producer.seams or {}).items():
        if sum(map(abs, matrix[axis])) == sum(matrix[axis]) == 1:
            along = matrix[axis].index(1) + len(reader.shape) - len(shape)
            reader.read_seams[along].update([seam - offset[axis] for seam in seams])


def has_large_work(task: Task) -> bool:
    """Return whether a task goes through a large array. A gather reads only some of its source."""
    return any(map(is_large, task.dests + ([] if isinstance(task.work, Gather) else task.sources)))


class GroupFinder:
    """Finds groups among the tasks that are `left`, which are those in no group yet."""

    def __init__(self, program: TaskList) -> None:
        self._program, self._uses = program, program.uses()
        self.left = dict(enumerate(program.tasks))
        self._large = {n for n, task in self.left.items() if has_large_work(task)}
        self._barriers = {n for n, task in self.left.items() if program.is_barrier(task)}
        self._tileable = {
            n
            for n, (work, dests, sources, _) in self.left.items()
            if work.can_tile and not work.may_fail and all(x.size for x in dests + sources)
        }

    def find(self, place: int, refused: set[int]) -> TileGroup | None:
        """Return the group whose sink is at `place`, unless it has no second large member.

        No task at a `refused` place may join. A small task is worth having only as a link from a
        large one, so other small ones are added to `refused`.
        """
        is_sink = place in self.left and place in self._large and place in self._tileable
        while is_sink and place not in refused and place not in self._barriers:
            group, kept = self._grown(place, refused), set[int]()
            places = {member.place for member in group.members}
            if len(places & self._large) < 2 or not group.loops:
                break
            for member in reversed(group.members):
                producers = {read.producer.place for read in member.reads.values()}
                kept.update(
                    [member.place] if member.place in self._large or producers & kept else []
                )
            if kept == places:
                return group
            refused |= places - kept
        return None

    def _grown(self, place: int, refused: Collection[int]) -> TileGroup:
        """Look backwards for members. Each is put off until the sink, past the tasks that stay."""
        sink, temporaries = self.left[place], self._program.temporaries
        group = TileGroup(place, sink)
        written = set[int]()  # by any task between here and the sink
        touched = {x.buffer for x in sink.dests}  # by the sink's writes, and by tasks that stay
        for earlier in reversed(range(max(0, place - _FARTHEST), place)):
            is_done = all(x in written or x not in temporaries for x in group.readers)
            if earlier in self._barriers or (is_done and place - earlier > _NEAR):
                break
            if not (task := self.left.get(earlier)):
                continue
            dests, sources = {x.buffer for x in task.dests}, {x.buffer for x in task.sources}
            if not (
                earlier in self._tileable
                and earlier not in refused
                and dests.isdisjoint(touched)
                and written.isdisjoint(dests | sources)
                and (dests.isdisjoint(sources) or isinstance(task.work, Map))  # element by element
                and (not dests.isdisjoint(group.readers) or self._is_sibling(task, group))
                and not self._keeps_much_alive(task, group)
                and group.admit(Member(earlier, task), self._uses, temporaries)
            ):
                touched |= sources
            written |= dests
        return group

    def _shrinks(self, task: Task) -> bool:
        sources = [x for x in task.sources if x.buffer in self._program.temporaries]
        return task.work.packs_operands and any(x.size > 4 * task.dests[0].size for x in sources)

    def _keeps_much_alive(self, task: Task, group: TileGroup) -> bool:
        """A member runs as late as its sink, and its operands live until then. So of the products
        that make little of a large temporary, a group takes only a few."""
        return self._shrinks(task) and sum([self._shrinks(x.task) for x in group.members]) >= _FEW

    def _is_sibling(self, task: Task, group: TileGroup) -> bool:
        """Return whether a task that no member reads should join for a source that they share. It
        should if it would keep that source's producer out, or if it only sums up a large array."""
        shared = [x for x in task.sources if x.buffer in group.readers]
        return not task.work.packs_operands and (
            any(x.buffer in self._program.temporaries for x in shared)
            or (any(map(is_large, shared)) and not any(map(is_large, task.dests)))
        )
