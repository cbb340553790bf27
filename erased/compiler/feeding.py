"""The pass that has a reduction compute the formula that it reads, a tile at a time."""

from collections.abc import Collection
from dataclasses import dataclass

from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.runtime.machine import TUNING
from erased.compiler.forwarding import count_uses
from erased.compiler.tasks import Formula, Task
from erased.layout import ARENA_BUFFER, Layout, View
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.reduction import Reduce

_RESULTS_IN_CACHE = 32  # a smaller one costs nothing to store


@dataclass(frozen=True)
class Fed(Work):
    """Its first destination is the reduction's, and the others are what the formula still stores.

    The formula's first result would have been `written`, and the reduction would have `read` that.
    """

    formula: Formula
    reduction: Reduce
    written: View
    read: View

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        steps = self.reduction.lower(dests[:1], [self.read], allocate)
        (producer,) = self.formula.expression.lower(
            self.written.shape, [self.written, *dests[1:]], sources, self.formula.results,
            self.formula.in_place, cached=True, feeds=True,
        )  # fmt: skip
        if isinstance(steps[0], ReduceStep) and steps[0].feed_from(producer):
            return steps
        room = allocate(Layout(self.read.dtype, self.read.size))
        written, read = [x.moved(room.buffer, room.offset) for x in (self.written, self.read)]
        return [
            *self.formula.lower([written, *dests[1:]], sources, allocate),
            *self.reduction.lower(dests[:1], [read], allocate),
        ]

    def __str__(self) -> str:
        return f"{self.reduction} of formula"


def _is_dense(view: View) -> bool:
    """Whether it has each element of some run of memory once, in any order of axes."""
    expected = view.itemsize
    for stride, extent in sorted(zip(view.strides, view.shape, strict=True)):
        if extent > 1 and stride != expected:
            return False
        expected *= extent
    return True


def _fed(task: Task, reader: Task, passing: Collection[int]) -> Task | None:
    formula, reduction = task.work, reader.work
    if not (isinstance(formula, Formula) and isinstance(reduction, Reduce)) or formula.may_fail:
        return None
    (read,), (result,) = reader.sources, reader.dests
    found = [
        n
        for n, x in enumerate(task.dests)
        if (x.buffer, x.offset, x.size, x.dtype)
        == (read.buffer, read.offset, read.size, read.dtype)
        and _is_dense(x)
    ]
    if (
        not found
        or not _is_dense(read)
        or result.buffer in [x.buffer for x in task.sources + task.dests]
    ):
        return None
    is_kept = read.buffer not in passing or found[0] in formula.in_place
    if read.size * read.itemsize <= TUNING.cache_bytes // (1 if is_kept else _RESULTS_IN_CACHE):
        return None
    stored = [n for n in range(len(task.dests)) if is_kept or n not in found]
    if stored and reduction.op in ("all", "any"):  # which may stop early
        return None
    results = [formula.results[n] for n in found + stored]
    in_place = [1 + stored.index(n) for n in formula.in_place]
    work = Fed(
        Formula(formula.expression, results, in_place, formula.rank),
        reduction,
        task.dests[found[0]].moved(ARENA_BUFFER, 0),
        read.moved(ARENA_BUFFER, 0),
    )
    return Task(work, [result, *[task.dests[n] for n in stored]], task.sources, reader.label)


def feed_reductions(tasks: list[Task], temporaries: Collection[int]) -> list[Task]:
    """The tasks, with each large formula and the reduction that follows it as one."""
    if not any(isinstance(task.work, Reduce) for task in tasks[1:]):
        return tasks
    uses = count_uses(tasks)
    passing, result = {x for x in temporaries if uses[x] == 2}, tasks[:1]
    for task in tasks[1:]:
        fed = _fed(result[-1], task, passing)
        result[-1:] = [fed] if fed else [result[-1], task]
    return result
