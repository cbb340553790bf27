"""Lets a reduction drive the tiles of the formula that it reads.

A box of a reduction's result needs the whole of each reduced axis, which may be far too large to be
a tile. Cutting those axes would change its bits, unless the cuts are the reduce kernel's own. So
the kernel keeps its loop, and has the formula compute each tile as it gets there.
"""

from dataclasses import dataclass

from erased._kernels.elementwise.elementwise_planner import assembler_of, plan_elementwise
from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.runtime.machine import TUNING
from erased.codegen.folding import Terms, terms_of
from erased.compiler.tasks import Task, TaskList
from erased.dtypes import name_of
from erased.formulas.ir import Formula
from erased.layout import ARENA_BUFFER, Layout, View
from erased.op_table import working_dtype
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.elementwise import Map
from erased.primitives.reduction import Reduce

_RESULTS_IN_CACHE = 32  # a result that L2 holds so many times costs nothing to store
_FOLDED_ELEMENTS = 32  # a formula on so many times the least that is emitted repays more code


def terms_for(formula: Formula, reduction: Reduce, read: View) -> Terms | None:
    """Return the terms for machine code, if a reduction should take them from its registers."""
    if read.size < _FOLDED_ELEMENTS * TUNING.least_emitted:
        return None
    return terms_of(formula, reduction.op, working_dtype(name_of(reduction.dtype)))


@dataclass(frozen=True)
class FedReduction(Work):
    """Reduces a formula's first result, which would have been `written` and then `read`.

    The first destination is the reduction's, and the others are what the formula still stores.
    """

    formula: Formula
    reduction: Reduce
    written: View
    read: View
    is_stored: bool  # the second destination holds that result too

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        written, inputs = self.written, [sources[n] for n in self.formula.inputs]
        steps = self.reduction.lower(dests[:1], [self.read], allocate)
        formula, outputs = assembler_of(self.formula), [written, *dests[1:]]
        producer = plan_elementwise(formula, written.shape, outputs, inputs, True, feeds=True)
        terms = terms_for(self.formula, self.reduction, self.read)
        if isinstance(steps[0], ReduceStep) and steps[0].feed_from(producer, terms):
            return steps
        if self.is_stored:
            results, outputs = self.formula.results[1:], dests[1:]
        else:
            scratch = allocate(Layout(self.read.dtype, self.read.size))
            results = self.formula.results
            outputs = [written.moved(scratch.buffer, scratch.offset), *dests[1:]]
        read = self.read.moved(outputs[0].buffer, outputs[0].offset)
        steps = Map(self.formula._replace(results=results)).lower(outputs, sources, allocate)
        return steps + self.reduction.lower(dests[:1], [read], allocate)

    def __str__(self) -> str:
        return f"{self.reduction} of map"


def _fed(task: Task, reader: Task, is_private: bool) -> Task | None:
    """Join a formula and the reduction after it. `is_private` means that nothing else reads the
    reduction's source."""
    if not isinstance(task.work, Map) or task.work.may_fail:
        return None
    (read,), (result,), reduction = reader.sources, reader.dests, reader.work
    assert isinstance(reduction, Reduce)
    run = read.buffer, read.offset, read.size, read.dtype
    found = [n for n, x in enumerate(task.dests) if (x.buffer, x.offset, x.size, x.dtype) == run]
    if not (found and read.is_dense() and task.dests[found[0]].is_dense()):
        return None
    others = [n for n in range(len(task.dests)) if n not in found]
    stored = others if is_private else found + others
    if (
        read.size * read.itemsize <= TUNING.cache_bytes // (_RESULTS_IN_CACHE if is_private else 1)
        or result.buffer in [x.buffer for x in task.sources + task.dests]
        or (stored and reduction.op in ("all", "any"))  # which may stop early
    ):
        return None
    formula = task.work.formula
    formula = formula._replace(results=tuple([formula.results[n] for n in found + stored]))
    # The two views are never in memory, so they get a place that nothing else has.
    views = [x.moved(ARENA_BUFFER, -1) for x in (task.dests[found[0]], read)]
    dests = [result, *[task.dests[n] for n in stored]]
    work = FedReduction(formula, reduction, views[0], views[1], not is_private)
    return Task(work, dests, task.sources, reader.label)


def feed_reductions(program: TaskList) -> TaskList:
    """Make one task of each large formula and the reduction that follows it."""
    if not any(isinstance(task.work, Reduce) for task in program.tasks[1:]):
        return program
    uses, tasks = program.uses(), [program.tasks[0]]
    for task in program.tasks[1:]:
        fed = None
        if isinstance(task.work, Reduce):
            source = task.sources[0].buffer
            fed = _fed(tasks[-1], task, source in program.temporaries and uses[source] == 2)
        tasks[-1:] = [fed] if fed else [tasks[-1], task]
    return program._replace(tasks=tasks)
