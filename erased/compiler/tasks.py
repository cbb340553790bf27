"""The form that the later passes work on: a list of work, on views of numbered buffers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from erased.compiler.schedule import Operands
from erased.layout import FIRST_OPERAND_BUFFER, Layout, View, dense_layout, memory_order, view_of
from erased.primitives.base import Work
from erased.primitives.movement import Copy


class Task(NamedTuple):
    """Work, and the views that it writes and reads. `label` names it in messages."""

    work: Work
    dests: list[View]
    sources: list[View]
    label: str = ""


class Temporaries(dict[int, int]):
    """The size in bytes of each buffer that the arena must hold, by its negative number."""

    def new(self, layout: Layout) -> View:
        """Add a buffer, and return the view of it."""
        buffer = -1 - len(self)
        self[buffer] = layout.span
        return view_of(layout, buffer)

    def like(self, view: View, shape: Sequence[int]) -> View:
        """Add a dense buffer of `shape`, with `view`'s dtype and order of axes."""
        return self.new(dense_layout(view.dtype, tuple(shape), memory_order([view], view.shape)))


class TaskList(NamedTuple):
    """Tasks in order. The destinations' buffers are numbered first, and then the inputs'."""

    tasks: Sequence[Task]
    temporaries: Temporaries
    operands: Operands = Operands()
    outputs: Sequence[Layout] = ()

    def uses(self) -> Counter[int]:
        """Count the views of each buffer."""
        return Counter([view.buffer for task in self.tasks for view in task.dests + task.sources])

    def is_barrier(self, task: Task) -> bool:
        """Return whether a task writes a destination that may overlap any input."""
        anchored = {result for result, _ in self.operands.anchors.values()}
        results = {view.buffer - FIRST_OPERAND_BUFFER for view in task.dests} - anchored
        return not results.isdisjoint(self.operands.overlapping)


def copying(dest: View, source: View) -> Task:
    """Return the task of a plain copy."""
    return Task(Copy(dest.dtype, dest.shape), [dest], [source])
