"""The pass that runs consecutive tasks slab by slab along the leading axes that they share.

A temporary that lives only within such a run shrinks to one slab, and stays in cache. A reduction
over the leading axes can end a run: each slab leaves a partial result for one more reduction.
"""

import itertools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from erased._kernels.runtime.machine import TUNING
from erased._kernels.runtime.slab import MAX_SLAB_ARENA, MAX_SLAB_OPERANDS
from erased.dtypes import dtype_named, name_of
from erased.graph.arena import last_uses, lower_tasks
from erased.graph.tasks import Task
from erased.layout import FIRST_OPERAND_BUFFER, Layout, View
from erased.lowering.primitive import Allocate, Steps, Work
from erased.lowering.reduction import Reduce, later_op
from erased.lowering.slabs import Cut, Prefetch, Stretch, axes_to_cut, cut_along
from erased.op_table import working_dtype

_SLAB_BYTES = 1 << 15  # of the widest operand
_WIDEST_ROW = 1 << 18  # a wider one would not stay in L2
_LEAST_BYTES = 1 << 17  # a smaller operand stays in cache anyway
_PARTIAL_RATIO = 8  # a slab must shrink at least this much to repay its partial result
_FIRST_LOCAL = 1 << 20  # numbers the buffers of a slab's own temporaries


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
        self.ending: Reduce | None = None  # a reduction over a leading axis
        self._operands = 0
        self._written: dict[int, View] = {}
        self._read: set[int] = set()

    def admit(self, task: Task) -> bool:
        """Add `task`, if slabs can serve it too."""
        free, reduction = task.work.free_axes, task.work if isinstance(task.work, Reduce) else None
        if self.ending or not (free or reduction) or not _looped(task).size:
            return False
        shape, ending = _looped(task).shape, None
        task = task._replace(sources=[view.broadcast(shape) for view in task.sources])
        views, depth = task.dests + task.sources, min(free, self.depth) if self.tasks else free
        if self.tasks and reduction and math.prod(shape[:depth]) == 1:
            ending, views, depth = reduction, task.sources, self.depth * ("arg" not in reduction.op)
        while depth and not self._fits(task, views, depth):
            depth -= 1
        widest = max([view.span(depth) for view in views[:1] + task.sources[:1]])
        if not depth or widest > _WIDEST_ROW or self._operands + len(views) > MAX_SLAB_OPERANDS:
            return False
        if any(dest.buffer in self._read or dest.buffer in self._written for dest in task.dests):
            return False
        self.tasks.append(task)
        self.depth, self.ending = depth, ending
        self._operands += len(task.dests) + len(task.sources)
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
    return _looped(task).size * _looped(task).itemsize >= _LEAST_BYTES


def _cut(run: _Run) -> Cut | None:
    """None if the run is too small to gain."""
    if len(run.tasks) < 2 or not any(map(_is_large, run.tasks)):
        return None
    wide = [_looped(task) for task in run.tasks]
    axes, row = axes_to_cut(wide, list(range(run.depth)), 2 * _SLAB_BYTES)
    least = min(2 * _PARTIAL_RATIO, _WIDEST_ROW // row) if run.ending else 1
    return cut_along(wide[0], axes, max(_SLAB_BYTES // row, least))


def _split_reduction(
    task: Task, whole: Reduce, cut: Cut, temporary: Callable[[Layout], View]
) -> list[Task]:
    """A reduction within each slab, and the one over their partial results; or neither."""
    (dest,), (source,), last = task.dests, task.sources, cut.axes[-1]
    shape = [1 if axis in whole.axes and axis > last else n for axis, n in enumerate(source.shape)]
    if last in whole.axes:
        shape[last] = -(-shape[last] // cut.rows)
    if math.prod(shape) * _PARTIAL_RATIO > source.size:
        return []
    partials = temporary(Layout(dtype_named(working_dtype(name_of(dest.dtype))), shape))
    later = Reduce(dest.dtype, dest.shape, later_op(whole.op), whole.axes)
    return [task._replace(dests=[partials]), Task(later, [dest], [partials], task.label)]


def _slabbed(tasks: list[Task], cut: Cut, local: Mapping[int, int]) -> Task | None:
    """One task for all of `tasks`. `local` has the bytes in a row of each of their temporaries."""
    shared = [x for task in tasks for x in task.dests + task.sources if x.buffer not in local]
    planned = []
    for stretch in cut.stretches(may_repeat=False):
        numbers, inner = itertools.count(FIRST_OPERAND_BUFFER), []
        for task in tasks:
            dests, sources = [
                [
                    cut.slab(
                        x,
                        _FIRST_LOCAL + x.buffer if x.buffer in local else next(numbers),
                        stretch.rows,
                    )
                    for x in views
                ]
                for views in (task.dests, task.sources)
            ]
            inner.append(Task(task.work, dests, sources, task.label))
        steps, arena = lower_tasks(
            inner, {_FIRST_LOCAL + n: row * stretch.rows for n, row in local.items()}
        )
        if arena + max([step.scratch_bytes for step in steps]) > MAX_SLAB_ARENA:
            return None
        planned.append(_Planned(stretch, steps, arena))
    buffers = {dest.buffer for task in tasks for dest in task.dests}
    written = {number for number, view in enumerate(shared) if view.buffer in buffers}
    return Task(Slabbed(tasks, cut, planned, written), [], shared)


def make_slabs(
    tasks: list[Task], temporaries: Mapping[int, int], temporary: Callable[[Layout], View]
) -> list[Task]:
    """The tasks, with each run that gains from slabs as one."""
    if len(tasks) < 2 or not any(map(_is_large, tasks)):
        return tasks
    result: list[Task] = []
    last, start = last_uses(tasks), 0
    while start < len(tasks):
        run = _Run()
        while start + len(run.tasks) < len(tasks) and run.admit(tasks[start + len(run.tasks)]):
            pass
        after: list[Task] = []
        members, cut, slabbed = run.tasks, _cut(run), None
        if cut and run.ending:
            split = _split_reduction(members[-1], run.ending, cut, temporary)
            members, after = members[:-1] + split[:1], split[1:]
        stop = start + max(1, len(members))
        if cut and len(members) > 1:
            local = {
                dest.buffer: dest.span(len(cut.axes))
                for task in members[: len(members) - len(after)]
                for dest in task.dests
                if dest.buffer in temporaries and last[dest.buffer] < stop
            }
            slabbed = _slabbed(members, cut, local)
        result += [slabbed, *after] if slabbed else tasks[start:stop]
        start = stop
    return result
