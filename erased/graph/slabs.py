"""The pass that runs consecutive tasks slab by slab along the leading axes that they share.

A temporary that lives only within such a run shrinks to one slab, and stays in cache. A reduction
over the leading axes can end a run: each slab leaves a partial result for one more reduction.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

from erased._kernels.python.layout import Layout, View
from erased._kernels.runtime.machine import TUNING
from erased._kernels.runtime.slab import MAX_SLAB_ARENA, MAX_SLAB_OPERANDS, SlabStep, slab_view
from erased._kernels.runtime.step import Step
from erased.dtypes import dtype_named, name_of
from erased.graph.arena import last_uses, lower_tasks
from erased.graph.tasks import Task
from erased.graph.values import Lower
from erased.lowering.assembly import Prefetch, slab_length
from erased.lowering.checks import Shape
from erased.lowering.contraction import Allocate
from erased.op_table import HALF
from erased.plans.reduction import lower_reduce

_SLAB_BYTES = 1 << 15  # of the widest operand
_WIDEST_ROW = 1 << 18  # a wider one would not stay in L2
_LEAST_BYTES = 1 << 17  # a smaller operand stays in cache anyway
_PARTIAL_RATIO = 8  # a slab must shrink at least this much to repay its partial result
_FIRST_LOCAL = 1 << 20  # numbers the buffers of a slab's own temporaries


def _shape(task: Task) -> Shape:
    """What a task loops over."""
    return (task.sources[0] if task.reduction else task.dests[0]).shape


def _row_bytes(view: View, depth: int) -> int:
    """The memory that one index of the leading `depth` axes spans."""
    inner = zip(view.shape[depth:], view.strides[depth:], strict=True)
    return view.itemsize + sum([(extent - 1) * abs(stride) for extent, stride in inner])


def _leads(view: View, depth: int) -> bool:
    """Whether the leading axes are the outermost in memory, in order."""
    return all(
        not view.strides[axis] or abs(view.strides[axis]) >= _row_bytes(view, axis + 1)
        for axis in range(depth)
    )


class _Run:
    """Tasks that can share slabs along `depth` leading axes."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.depth = 0
        self.ended = False  # by a reduction over a leading axis
        self._written: dict[int, View] = {}
        self._read: set[int] = set()

    def admit(self, task: Task) -> bool:
        """Add `task`, if slabs can serve it too."""
        if self.ended or not (task.free_axes or task.reduction) or 0 in _shape(task):
            return False
        shape = _shape(task)
        task = task._replace(sources=[view.broadcast(shape) for view in task.sources])
        views = task.dests + task.sources
        depth = min(task.free_axes, self.depth) if self.tasks else task.free_axes
        ends = bool(self.tasks and task.reduction and not math.prod(shape[:depth]) > 1)
        if ends:
            depth = self.depth * (task.reduction is not None and "arg" not in task.reduction.op)
            views = task.sources
        while depth and not self._fits(task, views, depth):
            depth -= 1
        widest = max(_row_bytes(view, depth) for view in views[:1] + task.sources[:1])
        if not depth or widest > _WIDEST_ROW or self._operands() + len(views) > MAX_SLAB_OPERANDS:
            return False
        if any(dest.buffer in self._read or dest.buffer in self._written for dest in task.dests):
            return False
        self.tasks.append(task)
        self.depth, self.ended = depth, ends
        self._written.update({dest.buffer: dest for dest in task.dests})
        self._read.update(source.buffer for source in task.sources)
        return True

    def _operands(self) -> int:
        return sum([len(task.dests) + len(task.sources) for task in self.tasks])

    def _fits(self, task: Task, views: list[View], depth: int) -> bool:
        if self.tasks and _shape(task)[:depth] != _shape(self.tasks[0])[:depth]:
            return False
        for source in task.sources:  # must read only what the same slab wrote
            dest = self._written.get(source.buffer)
            if dest and not (
                (source.offset, source.strides[:depth]) == (dest.offset, dest.strides[:depth])
                and min(source.strides + dest.strides) >= 0
                and _row_bytes(source, depth) <= _row_bytes(dest, depth)
            ):
                return False
        return all(_leads(view, depth) for view in views)


def _cut(run: _Run) -> tuple[int, int] | None:
    """The axis to cut and the rows in a slab, unless the run is too small to gain."""
    wide = [task.sources[0] if task.reduction else task.dests[0] for task in run.tasks]
    if len(run.tasks) < 2 or max(view.size * view.itemsize for view in wide) < _LEAST_BYTES:
        return None
    for cut in range(run.depth):
        row = max(math.prod(view.shape[cut + 1 :]) * view.itemsize for view in wide)
        if row <= 2 * _SLAB_BYTES:
            break
    rows = _SLAB_BYTES // row
    if run.ended:
        rows = max(rows, min(2 * _PARTIAL_RATIO, _WIDEST_ROW // row))
    return cut, slab_length(wide[0].shape[cut], rows)


def _reducing(op: str, axes: Shape) -> Lower:
    return lambda dests, sources, _: lower_reduce(op, dests[0], sources[0], axes)


def _split_reduction(
    task: Task, cut: int, rows: int, temporary: Callable[[Layout], View]
) -> tuple[Task, Task] | None:
    """A reduction within each slab, and the one over their partial results."""
    assert task.reduction
    (op, axes), dest, source = task.reduction, task.dests[0], task.sources[0]
    shape = [1 if axis in axes and axis > cut else n for axis, n in enumerate(source.shape)]
    if cut in axes:
        shape[cut] = -(-shape[cut] // rows)
    if math.prod(shape) * _PARTIAL_RATIO > source.size:
        return None
    partials = temporary(
        Layout(dtype_named("float32") if name_of(dest.dtype) in HALF else dest.dtype, shape)
    )
    later = _reducing("sum" if op == "sum_squares" else op, axes)
    return task._replace(dests=[partials]), Task(later, [dest], [partials], task.label)


def _fetched(views: list[View], written: Collection[int], cut: int, rows: int) -> Prefetch:
    """A source and a destination that are large and nearly dense."""
    large = [
        number
        for number, view in enumerate(views)
        if min(view.strides) >= 0
        and 0 < view.strides[cut] <= 2 * _row_bytes(view, cut + 1)
        and _row_bytes(view, 0) > TUNING.cache_bytes
    ]
    large.sort(key=lambda number: views[number].buffer in written)
    if not large:
        return Prefetch()
    return Prefetch(large[0], large[-1], rows * views[large[0]].strides[cut])


def _slabbed(tasks: list[Task], cut: int, length: int, local: Mapping[int, int]) -> Task | None:
    """One task for all of `tasks`.

    `local` has the bytes of one row of each of their temporaries.
    """
    outer, extent = list(range(cut + 1)), _shape(tasks[0])[cut]
    shared = [
        view for task in tasks for view in task.dests + task.sources if view.buffer not in local
    ]
    written = {dest.buffer for task in tasks for dest in task.dests}
    plans = []
    whole, rest = divmod(extent, length)
    for start, count, rows in [(0, whole, length)] + [(extent - rest, 1, rest)] * bool(rest):
        numbers, inner = iter(range(len(shared))), []
        for task in tasks:
            views = []
            for view in task.dests + task.sources:
                kept = rows if view.shape[cut] == extent else 1  # a partial result has one row
                if view.buffer in local:
                    views.append(
                        slab_view(view, 0, outer, kept).moved(_FIRST_LOCAL + view.buffer, 0)
                    )
                else:
                    views.append(slab_view(view, next(numbers), outer, kept))
            inner.append(
                task._replace(dests=views[: len(task.dests)], sources=views[len(task.dests) :])
            )
        steps, arena = lower_tasks(
            inner, {_FIRST_LOCAL + n: row * rows for n, row in local.items()}
        )
        if arena + max(step.scratch_bytes for step in steps) > MAX_SLAB_ARENA:
            return None
        plans.append((start, count, rows, steps, arena))

    def lower(_dests: list[View], placed: list[View], _: Allocate) -> list[Step]:
        return [
            SlabStep(steps, [
                (view.sliced(cut, start, count, rows) if view.shape[cut] == extent
                 else view.sliced(cut, start // length, count)).picked(outer)
                for view in placed
            ], arena, _fetched(shared, written, cut, rows))
            for start, count, rows, steps, arena in plans
        ]  # fmt: skip

    return Task(lower, [], shared, tasks[-1].label)


def make_slabs(
    tasks: Sequence[Task], temporaries: Mapping[int, int], temporary: Callable[[Layout], View]
) -> list[Task]:
    """The tasks, with each run that gains from slabs as one."""
    result: list[Task] = []
    last, start = last_uses(tasks), 0
    while start < len(tasks):
        run = _Run()
        while start + len(run.tasks) < len(tasks) and run.admit(tasks[start + len(run.tasks)]):
            pass
        after: list[Task] = []
        members, choice, slabbed = run.tasks, _cut(run), None
        if choice and run.ended:
            split = _split_reduction(members[-1], *choice, temporary)
            members, after = (
                (members[:-1] + [split[0]], [split[1]]) if split else (members[:-1], [])
            )
        stop = start + max(1, len(members))
        if choice and len(members) > 1:
            local = {
                dest.buffer: _row_bytes(dest, choice[0] + 1)
                for task in members[: len(members) - len(after)]
                for dest in task.dests
                if dest.buffer in temporaries and last[dest.buffer] < stop
            }
            slabbed = _slabbed(members, *choice, local)
        result += [slabbed, *after] if slabbed else tasks[start:stop]
        start = stop
    return result
