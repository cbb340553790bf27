"""The pass that has each large product run the formulas after it on its own tiles."""

from erased._kernels.python.arena import Arena
from erased._kernels.python.recorder import is_recording
from erased.compiler.tasks import Task, TaskList
from erased.dtypes import name_of
from erased.formulas.ir import FormulaBuilder
from erased.formulas.passes import composed
from erased.geometry.index_maps import reshaped
from erased.layout import View, memory_order
from erased.primitives.elementwise import Map
from erased.products.dot import Dot
from erased.products.epilogue import FinishedProduct

_FARTHEST = 16  # tasks that a product may move past, so that compiling stays linear
_MAX_OPERANDS = 64


def _as_made(view: View, read: View, made: View) -> View | None:
    """Return a formula's operand with the axes of a dense array, which the formula has as `read`.
    Return None if its strides do not allow that."""
    order = memory_order([made], made.shape)
    flat = view.broadcast(read.shape).picked(memory_order([read], read.shape))
    found = reshaped(flat, tuple([made.shape[axis] for axis in order]))
    return found and found.picked([order.index(axis) for axis in range(len(order))])


def _joined(product: Task, formula: Task, is_private: bool) -> Task | None:
    """Join a finished product with a formula that reads all of its first result."""
    work, (made, *stored), buffer = product.work, product.dests, product.dests[0].buffer
    assert isinstance(work, FinishedProduct) and isinstance(formula.work, Map)
    reads = [x.broadcast(formula.dests[0].shape) for x in formula.sources if x.buffer == buffer]
    if not (reads and made.is_dense() and all(map(reads[0].is_same, reads))):
        return None
    read, others = reads[0], [x for x in formula.sources if x.buffer != buffer]
    if not read.is_dense() or (read.offset, read.size, read.dtype) != (
        made.offset,
        made.size,
        made.dtype,
    ):
        return None
    views = [_as_made(view, read, made) for view in formula.dests + others]
    dests = [x for x in views[: len(formula.dests)] if x] + product.dests[is_private:]
    sources = product.sources + [x for x in views[len(formula.dests) :] if x]
    if None in views or len(dests + sources) > _MAX_OPERANDS:
        return None
    # A tile may overwrite only its own part of an operand, and nothing of a factor.
    for n, dest in enumerate(dests):
        if any(x.buffer == dest.buffer for x in dests[:n] + sources[:2]) or any(
            x.buffer == dest.buffer and not x.is_same(dest) for x in sources[2:]
        ):
            return None
    if {x.buffer for x in stored} & {x.buffer for x in others}:
        return None
    numbers = iter(range(len(product.sources) - 1, len(sources) - 1))
    places = [None if x.buffer == buffer else next(numbers) for x in formula.sources]
    both = composed(
        work.formula, formula.work.formula, places, range(is_private, len(product.dests))
    )
    return Task(FinishedProduct(work.dot, both), dests, sources, product.label)


def _summation(task: Task) -> object:
    assert isinstance(task.work, FinishedProduct)
    step = task.work.fused_step(task.dests, task.sources)
    return step.summation_order() if step else ()


def finish_products(program: TaskList) -> TaskList:
    """Move each product down to the formula that first reads it, for as long as the two can join
    and keep the product's bits. Of several that a formula reads, the last one joins it."""
    if len(program.tasks) < 2 or is_recording():
        return program
    tasks: list[Task | None] = list(program.tasks)
    uses = program.uses()
    for place, task in reversed(list(enumerate(program.tasks))):
        if not isinstance(task.work, Dot) or not all(x.size for x in task.dests + task.sources):
            continue
        dot = task.work.with_summation(task.dests, task.sources)
        tasks[place] = task._replace(work=dot)
        if program.is_barrier(task) or not (dot.summation and dot.summation["loop"]):
            continue
        nothing = FormulaBuilder([name_of(dot.dtype)]).finish([0])
        product = task._replace(work=FinishedProduct(dot, nothing))
        order = dot.lower(task.dests, task.sources, Arena())[0].summation_order()
        for later, other in enumerate(tasks[place + 1 : place + 1 + _FARTHEST], place + 1):
            if other is None:
                continue
            written, made = {x.buffer for x in product.dests}, product.dests[0].buffer
            if program.is_barrier(other) or other.work.may_fail:
                break
            if written.isdisjoint([x.buffer for x in other.dests + other.sources]):
                if any(x.buffer == y.buffer for x in other.dests for y in product.sources):
                    break
                continue
            reads = sum([x.buffer == made for x in other.sources])
            is_private = made in program.temporaries and uses[made] == 1 + reads
            joined = isinstance(other.work, Map) and _joined(product, other, is_private)
            if not (joined and _summation(joined) == order):
                break
            tasks[place], tasks[later], place, product = None, joined, later, joined
    return program._replace(tasks=[task for task in tasks if task])
