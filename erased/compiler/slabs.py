"""The pass that runs consecutive tasks slab by slab along the leading axes that they share.

A temporary that lives only within such a run shrinks to one slab, and stays in cache. A reduction
joins a run only if each of its results keeps its bits.
"""

import dataclasses
import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.runtime.machine import TUNING
from erased._kernels.runtime.slab import MAX_SLAB_ARENA, MAX_SLAB_OPERANDS
from erased.compiler.allocation import FIRST_LOCAL, first_uses, last_uses, lower_tasks
from erased.compiler.tasks import Task
from erased.layout import FIRST_OPERAND_BUFFER, View
from erased.primitives.arena import Arena
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.reduction import Reduce
from erased.primitives.slabs import Cut, Prefetch, Stretch, axes_to_cut, cut_along

_SLAB_BYTES = 1 << 15  # of the widest operand
_WIDEST_ROW = 1 << 18  # a wider one would not stay in L2
_LEAST_BYTES = 1 << 17  # a smaller operand stays in cache anyway
_MAX_TASKS = 128
_LOCAL_BYTES = 1 << 19  # of all the temporaries that a slab has at once


class _Planned(NamedTuple):
    stretch: Stretch
    steps: Steps
    arena_bytes: int


@dataclass(frozen=True)
class Slabbed(Work):
    """Several tasks, planned for one slab. Its sources are all the views that they share."""

    tasks: list[Task]
    cut: Cut
    planned: list[_Planned]
    written: Collection[int]  # places among the sources

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return [
            self.cut.step(stretch, sources, steps, arena, self._fetched(sources, stretch.rows))
            for stretch, steps, arena in self.planned
        ]

    def _fetched(self, views: list[View], rows: int) -> Prefetch:
        """A source and a destination that are large and nearly dense."""
        axis = self.cut.axes[-1]
        large = [
            number
            for number, view in enumerate(views)
            if min(view.strides) >= 0
            and 0 < view.strides[axis] <= 2 * view.span(axis + 1)
            and view.span() > TUNING.cache_bytes
        ]
        large.sort(key=lambda number: number in self.written)
        if not large:
            return Prefetch()
        return Prefetch(large[0], large[-1], rows * views[large[0]].strides[axis])

    def __str__(self) -> str:
        inner = ", ".join([str(task.work) for task in self.tasks])
        return f"slabs of {self.cut.rows} along axis {self.cut.axes[-1]} [{inner}]"


def _looped(task: Task) -> View:
    """What a task loops over."""
    return task.sources[0] if isinstance(task.work, Reduce) else task.dests[0]


def _leads(view: View, depth: int) -> bool:
    """Whether the leading axes are the outermost in memory, in order."""
    return all(
        not view.strides[axis] or abs(view.strides[axis]) >= view.span(axis + 1)
        for axis in range(depth)
    )


class _Run:
    """Tasks that can share slabs along `depth` leading axes."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.depth = 0
        self._written: dict[int, View] = {}
        self._read: set[int] = set()

    def admit(self, task: Task) -> bool:
        """Add `task`, if slabs can serve it too."""
        free = task.work.free_axes
        if not free or not _looped(task).size:
            return False
        task = task._replace(sources=[x.broadcast(_looped(task).shape) for x in task.sources])
        views, depth = task.dests + task.sources, min(free, self.depth) if self.tasks else free
        while depth and not self._fits(task, views, depth):
            depth -= 1
        widest = max([view.span(depth) for view in views[:1] + task.sources[:1]])
        if not depth or widest > _WIDEST_ROW or len(self.tasks) >= _MAX_TASKS:
            return False
        if any(dest.buffer in self._read or dest.buffer in self._written for dest in task.dests):
            return False
        self.tasks.append(task)
        self.depth = depth
        self._written.update({dest.buffer: dest for dest in task.dests})
        self._read.update([source.buffer for source in task.sources])
        return True

    def _fits(self, task: Task, views: list[View], depth: int) -> bool:
        if self.tasks and _looped(task).shape[:depth] != _looped(self.tasks[0]).shape[:depth]:
            return False
        for source in task.sources:  # must read only what the same slab wrote
            dest = self._written.get(source.buffer)
            if dest and not (
                (source.offset, source.strides[:depth]) == (dest.offset, dest.strides[:depth])
                and min(source.strides + dest.strides) >= 0
                and source.span(depth) <= dest.span(depth)
            ):
                return False
        return all(_leads(view, depth) for view in views)


def _is_large(task: Task) -> bool:
    return bool(task.dests) and _looped(task).size * _looped(task).itemsize >= _LEAST_BYTES


def _cut(run: _Run, local: Collection[int], last: Mapping[int, int], start: int) -> Cut:
    """The more temporaries are alive at once, the smaller is a slab."""
    ends: list[int] = []
    most = 1
    for place, task in enumerate(run.tasks, start):
        ends = [end for end in ends if end >= place]
        ends += [last[dest.buffer] for dest in task.dests if dest.buffer in local]
        most = max(most, len(ends))
    size, wide = min(_SLAB_BYTES, _LOCAL_BYTES // most), [_looped(task) for task in run.tasks]
    axes, row = axes_to_cut(wide, list(range(run.depth)), 2 * size)
    return cut_along(wide[0], axes, size // row)


def _reduce_step(task: Task) -> ReduceStep:
    step = task.work.lower(task.dests, task.sources, Arena().borrow)[0]
    assert isinstance(step, ReduceStep)
    return step


def _with_same_bits(task: Task, part: Task) -> Task | None:
    """`part`, as one slab of `task`."""
    if not isinstance(task.work, Reduce) or task.work.is_order_free:
        return part
    whole = _reduce_step(task)
    part = part._replace(work=dataclasses.replace(task.work, group_tiles=whole.group_tiles))
    return part if whole.order() and whole.order() == _reduce_step(part).order() else None


def _slabbed(tasks: list[Task], cut: Cut, local: Mapping[int, int]) -> Task | None:
    """One task for all of `tasks`. `local` has the bytes in a row of each of their temporaries."""
    shared = [x for task in tasks for x in task.dests + task.sources if x.buffer not in local]
    if len(shared) > MAX_SLAB_OPERANDS:
        return None
    planned = []
    for stretch in cut.stretches(may_repeat=False):
        numbers, inner = itertools.count(FIRST_OPERAND_BUFFER), []
        for task in tasks:
            dests, sources = [
                [
                    cut.slab(
                        x,
                        FIRST_LOCAL + x.buffer if x.buffer in local else next(numbers),
                        stretch.rows,
                    )
                    for x in views
                ]
                for views in (task.dests, task.sources)
            ]
            if not (part := _with_same_bits(task, Task(task.work, dests, sources, task.label))):
                return None
            inner.append(part)
        steps, arena = lower_tasks(
            inner, {FIRST_LOCAL + n: row * stretch.rows for n, row in local.items()}
        )
        if arena + max([step.scratch_bytes for step in steps]) > MAX_SLAB_ARENA:
            return None
        planned.append(_Planned(stretch, steps, arena))
    buffers = {dest.buffer for task in tasks for dest in task.dests}
    written = {number for number, view in enumerate(shared) if view.buffer in buffers}
    return Task(Slabbed(tasks, cut, planned, written), [], shared)


def make_slabs(tasks: list[Task], temporaries: Collection[int]) -> list[Task]:
    """The tasks, with each run that gains from slabs as one."""
    if len(tasks) < 2 or not any(map(_is_large, tasks)):
        return tasks
    result: list[Task] = []
    last, first, start = last_uses(tasks), first_uses(tasks), 0
    while start < len(tasks):
        run = _Run()
        while start + len(run.tasks) < len(tasks) and run.admit(tasks[start + len(run.tasks)]):
            pass
        stop, slabbed = start + max(1, len(run.tasks)), None
        if len(run.tasks) > 1 and any(map(_is_large, run.tasks)):
            local = {
                dest.buffer: dest
                for task in run.tasks
                for dest in task.dests
                if dest.buffer in temporaries
                and start <= first[dest.buffer]
                and last[dest.buffer] < stop
            }
            cut = _cut(run, local, last, start)
            slabbed = _slabbed(run.tasks, cut, {n: x.span(len(cut.axes)) for n, x in local.items()})
        result += [slabbed] if slabbed else tasks[start:stop]
        start = stop
    return result
