"""Covers a group's sink with tiles, and makes the tasks that loop over them.

Tiles of one *kind* have the same tasks, which are planned once. Tiles at an edge, where a read
meets the seam of a pad or a roll, are kinds of their own.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from erased._kernels.dot.panels import frozen_forms
from erased._kernels.python.arena import Arena
from erased._kernels.runtime.machine import TUNING, is_far
from erased._kernels.runtime.step import Step
from erased._kernels.runtime.tile_loops import (
    MAX_TILE_ARENA,
    MAX_TILE_OPERANDS,
    JoinedTiles,
    ParallelTiles,
    SequentialTiles,
)
from erased.compiler.allocation import plan_steps
from erased.compiler.copies import elide_copies
from erased.compiler.tasks import Task, TaskList, Temporaries
from erased.compiler.tiling.bounds import Crossing, TileBounds, Unfit
from erased.compiler.tiling.groups import Member, TileGroup
from erased.geometry import boxes
from erased.geometry.boxes import Box
from erased.layout import FIRST_OPERAND_BUFFER, Shape, View
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.elementwise import Map

# What it costs to store an element and read it back, in additions, and the most repeats that are
# allowed. The second of each is for arrays beyond the caches.
_STORING_COSTS, _MAX_REPEATS = (2.5, 12), (1.8, 2.5)
_USUAL_WEIGHT = 6  # of work that is not a formula
_MAX_KINDS = 64  # each of which takes time to plan


class Overwrites(Exception):
    """A tile would write memory that another tile, or a later task of its own, still reads."""


def max_repeats(group: TileGroup, member: Member) -> float:
    """Return how often a member may compute each element, before storing it would be quicker."""
    far = is_far(3 * max(group.accesses).nbytes, True)
    weight = member.work.formula.weight if isinstance(member.work, Map) else _USUAL_WEIGHT
    return min(_MAX_REPEATS[far], 1 + _STORING_COSTS[far] / max(1, weight))


def cover(group: TileGroup, lengths: Shape) -> list[TileBounds]:
    """Return the kinds of tile that cover the sink."""
    runs, kinds = [], list[TileBounds]()
    for extent, length in zip(group.shape, lengths, strict=True):
        count, rest = divmod(extent, length)
        count -= 0 < 4 * rest < length  # a sliver joins the last tile
        both = [(0, length, count), (count * length, extent - count * length, 1)]
        runs.append([run for run in both if run[1] and run[2]])
    pending = list(itertools.product(*runs))  # a (start, length, count) along each axis
    while pending:
        if len(kinds) + len(pending) > _MAX_KINDS:
            raise Unfit
        block = pending.pop()
        box = [
            boxes.moving(start, start + n, axis, n * (count > 1), len(block))
            for axis, (start, n, count) in enumerate(block)
        ]
        try:
            kinds.append(TileBounds(group, tuple(box), tuple([count for _, _, count in block])))
        except Crossing as crossing:
            axis, tiles = crossing.loop, crossing.tiles
            start, length, count = block[axis]
            for run in (start, length, tiles), (start + tiles * length, length, count - tiles):
                pending.append((*block[:axis], run, *block[axis + 1 :]))
    for member in group.members:
        made = [math.prod(x.counts) * boxes.size_of(box) for x in kinds for box in x.boxes[member]]
        most = max_repeats(group, member) * math.prod(member.shape)
        if member.seams is None and sum(made) > most:
            raise Unfit(member)
    return kinds[::-1]


def _summation(task: Task) -> list[object]:
    orders = [x.summation_order() for x in task.work.lower(*task[1:3], Arena())]
    return [order for order in orders if order != ()]


class BitKeeper:
    """Makes a tile's reductions and products sum in the order that the whole arrays would."""

    def __init__(self, group: TileGroup) -> None:
        pinned = {x: x.work.pinned(x.task.dests, x.task.sources) for x in group.members}
        self._pinned = {x: (work, _summation(x.task)) for x, work in pinned.items() if work}
        for member, (_, order) in self._pinned.items():
            if None in order:
                raise Unfit(member)

    def pin(self, member: Member, task: Task) -> Task:
        """Return a tile's task with the whole's bits, or raise `Unfit` if it cannot have them."""
        if member in self._pinned and task.work is member.work:
            work, wanted = self._pinned[member]
            task = task._replace(work=work)
            if _summation(task) != wanted:
                raise Unfit(member)
        return task


class TileProgram:
    """The tasks of one kind of tile. Views of one array that move together share an operand, whose
    view in `starts` has an element at the start of each tile.

    A stencil's views know the `reach` of their arrays, so that its steps stream and prefetch as
    those of whole arrays would. Other tiles gain more if slow loops prefetch the next tile.
    """

    def __init__(self, kind: TileBounds, keeper: BitKeeper, stages: bool = False) -> None:
        self.counts, self.lengths = kind.counts, boxes.shape_of(kind.boxes[kind.sink][0])
        self.starts, self.temporaries = list[View](), Temporaries()
        self._numbers: dict[tuple[int, Shape], int] = {}
        self._fetchable: dict[int, int] = {}  # the bytes of a tile of large, nearly dense operands
        self._is_stencil, self._overwritten = (
            kind.is_stencil,
            {x.buffer for x in kind.sink.task.dests},
        )
        self.tasks = [keeper.pin(*x) for x in kind.tasks(self._operand, self.temporaries, stages)]
        if len(self.starts) > MAX_TILE_OPERANDS:
            raise Unfit

    def _operand(self, array: View, box: Box) -> View:
        view, motion = boxes.part(array, box), boxes.motion(box, array.strides)
        if frozen_forms(view) is not None and not any(motion):
            return view
        number = self._numbers.setdefault((view.buffer, motion), len(self.starts))
        if number == len(self.starts):
            self.starts.append(view.restrided(self.counts, motion or (0,) * len(self.counts)))
        start, span = self.starts[number], view.span()
        view = view.moved(FIRST_OPERAND_BUFFER + number, view.offset - start.offset)
        if self._is_stencil:
            view.reach = start.span() + span
        elif start.span() > TUNING.cache_bytes and span <= 2 * view.size * view.itemsize:
            self._fetchable.update({number: span} if min(view.strides, default=0) >= 0 else {})
        return view

    def overwritten_reads(self) -> list[tuple[int, View]]:
        """Return the views that read a buffer that the sink writes, each with its task's place."""
        starts = enumerate(self.starts, FIRST_OPERAND_BUFFER)
        numbers = {number for number, start in starts if start.buffer in self._overwritten}
        return [
            (n, x) for n, task in enumerate(self.tasks) for x in task.sources if x.buffer in numbers
        ]

    def check_independence(self) -> None:
        """Raise `Overwrites`, unless a tile reads of what the sink writes only its own part, and
        before it is written."""
        for place, view in self.overwritten_reads():
            if not any(view.is_same(dest) for task in self.tasks[place:] for dest in task.dests):
                raise Overwrites

    def prefetched(self) -> tuple[int, int, int]:
        """Return the source and the destination to prefetch, and the bytes of a tile."""
        written = {x.buffer - FIRST_OPERAND_BUFFER for task in self.tasks for x in task.dests}
        large = sorted(self._fetchable, key=written.__contains__)
        return (large[0], large[-1], self._fetchable[large[0]]) if large else (0, 0, 0)


@dataclass(frozen=True)
class TileLoops(Work):
    """Loops over tiles, whose steps are planned. Each of `loops` takes so many of the sources,
    which are its `starts`, and makes the step."""

    loops: Sequence[tuple[int, Callable[[list[View]], Step]]]
    description: str

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        rest = iter(sources)
        steps = [make(list(itertools.islice(rest, count))) for count, make in self.loops]
        return [JoinedTiles(steps)] if steps[1:] and isinstance(steps[0], ParallelTiles) else steps

    def __str__(self) -> str:
        return self.description


def _steps(program: TaskList) -> tuple[Steps, int]:
    compiled = plan_steps(program)
    return compiled.steps, compiled.arena_bytes


def _loop_task(
    how: str, programs: Sequence[TileProgram], loops: Sequence[Callable[[list[View]], Step]]
) -> Task:
    main = max(programs, key=lambda x: math.prod(x.counts))
    works = ", ".join([str(task.work) for task in main.tasks])
    text = f"{how} tiles of {list(main.lengths)} [{works}]"
    work = TileLoops([(len(x.starts), loop) for x, loop in zip(programs, loops, strict=True)], text)
    return Task(work, [], [view for program in programs for view in program.starts])


def in_parallel(programs: Sequence[TileProgram]) -> Task:
    """Return the task that shares tiles among threads, with temporaries in their workspaces."""
    loops = []
    for program in programs:
        steps, arena = _steps(TaskList(program.tasks, program.temporaries))
        needed = arena + max([step.scratch_bytes for step in steps])
        if needed > MAX_TILE_ARENA or any(step.is_outermost for step in steps):
            raise Unfit
        fetched = program.prefetched()
        loops.append(functools.partial(ParallelTiles, steps, arena_bytes=arena, fetched=fetched))
    return _loop_task("parallel", programs, loops)


def in_sequence(programs: Sequence[TileProgram], retile: Callable[[TaskList], TaskList]) -> Task:
    """Return the task that runs large tiles one by one. Their own tasks are tiled again."""
    loops = []
    for program in programs:
        steps, arena = _steps(retile(TaskList(program.tasks, program.temporaries)))
        loops.append(functools.partial(SequentialTiles, steps, arena_bytes=arena, late_count=0))
    return _loop_task("sequential", programs, loops)


def _reads_only_unwritten_rows(program: TileProgram, stores: Sequence[Task], axis: int) -> bool:
    """Return whether each tile reads only memory that earlier tiles have not yet overwritten. The
    previous tile's rows count as unwritten, since they are stored one step late."""
    for _, view in program.overwritten_reads():
        step = program.starts[view.buffer - FIRST_OPERAND_BUFFER].strides[axis]
        dest = next((x.dests[0] for x in stores if x.dests[0].buffer == view.buffer), None)
        if not dest or min(step, *view.strides, *dest.strides) < 0:
            return False
        if view.offset < dest.offset + dest.span() - 2 * step:
            return False
    return True


def in_place(
    group: TileGroup, keeper: BitKeeper, axis: int, rows: int, temporaries: Temporaries
) -> list[Task] | None:
    """Return the tasks that overwrite an array in tiles of `rows` along `axis`, or None.

    Each tile is stored only once the next has read it. The tiles at the ends may wrap around, so
    they are computed first and stored last.
    """
    lengths = (*group.shape[:axis], rows, *group.shape[axis + 1 :])
    *ends, main = sorted(cover(group, lengths), key=lambda kind: kind.counts)
    count = len(group.members[0].task.dests)
    program = TileProgram(main, keeper, stages=True)
    stores = program.tasks[-count:]
    has_long_ends = any(max(kind.counts) > 1 for kind in ends)
    if has_long_ends or not _reads_only_unwritten_rows(program, stores, axis):
        return None
    inner = elide_copies(TaskList(program.tasks[:-count], program.temporaries))
    steps, arena = _steps(inner._replace(tasks=[*inner.tasks, *stores]))
    loop = functools.partial(SequentialTiles, steps, arena_bytes=arena, late_count=count)
    tasks = [_loop_task("in-place", [program], [loop])]
    for kind in ends:
        outer = len(temporaries)
        end = [keeper.pin(*x) for x in kind.tasks(boxes.part, temporaries, stages=True)]
        own = Temporaries(list(temporaries.items())[outer:])
        tasks = [*elide_copies(TaskList(end[:-count], own)).tasks, *tasks, *end[-count:]]
    return tasks
