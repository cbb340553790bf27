"""The pass that lets inputs lie at any address, as weights do in some mapped files.

Gathers and products read them where they are. Any other task reads a copy.
"""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from erased.compiler.tasks import Task
from erased.layout import Layout, View, dense_layout, memory_order
from erased.op_table import NATIVE_FLOAT
from erased.primitives.assembly import move
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.indexing import Gather
from erased.products.dot import Dot

_EARLY_BYTES = 1 << 16  # so small a copy is made first of all, where it parts no slabs


class Realign(Work):
    """Not a `Copy`, which later passes may read through."""

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return move(dests[0], sources[0])

    def __str__(self) -> str:
        return "realign"


def _reads_any_address(task: Task, place: int) -> bool:
    if isinstance(task.work, Dot):  # unless it converts
        return task.sources[place].dtype == task.work.dtype and task.work.dtype.name in NATIVE_FLOAT
    return isinstance(task.work, Gather) and place == 0


def _copying(view: View, temporary: Callable[[Layout], View]) -> Task:
    """Of each element once, however it is broadcast."""
    shape = tuple(
        [n if step else min(n, 1) for n, step in zip(view.shape, view.strides, strict=True)]
    )
    source = view.restrided(shape, view.strides)
    dest = temporary(dense_layout(view.dtype, shape, memory_order([source], shape)))
    return Task(Realign(), [dest], [source])


def realign(
    tasks: Sequence[Task], buffers: Collection[int], temporary: Callable[[Layout], View]
) -> list[Task]:
    """The tasks, for these `buffers` of any alignment, which none of them writes."""
    early, result = list[Task](), list[Task]()
    for task in tasks:
        work, sources = task.work, list(task.sources)
        for place, view in enumerate(sources):
            if view.buffer not in buffers:
                continue
            if not _reads_any_address(task, place):
                copy = _copying(view, temporary)
                (early if copy.dests[0].span() <= _EARLY_BYTES else result).append(copy)
                sources[place] = copy.dests[0].broadcast(view.shape)
            elif isinstance(work, Dot):
                work = dataclasses.replace(work, suits_blas=False)
        result.append(task._replace(work=work, sources=sources))
    return early + result
