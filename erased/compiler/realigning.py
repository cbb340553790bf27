"""The pass that lets inputs lie at any address, as weights do in some mapped files.

Gathers and products read them where they are. Any other task reads a copy.
"""

from erased.compiler.tasks import Task, TaskList, Temporaries
from erased.layout import FIRST_OPERAND_BUFFER, View
from erased.op_table import NATIVE_FLOAT
from erased.primitives.assembly import move
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.indexing import Gather
from erased.products.dot import Dot

_EARLY_BYTES = 1 << 16  # so small a copy is made first of all, where it splits no tile group


class Realign(Work):
    """Copies to aligned memory. It is no `Copy`, since the tiler may skip one of those."""

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return move(dests[0], sources[0])

    def __str__(self) -> str:
        return "realign"


def _reads_any_address(task: Task, place: int) -> bool:
    if isinstance(task.work, Dot):  # unless it converts
        return task.sources[place].dtype == task.work.dtype and task.work.dtype.name in NATIVE_FLOAT
    return isinstance(task.work, Gather) and place == 0


def realign(program: TaskList) -> TaskList:
    """Give each task that needs it an aligned copy of an unaligned input."""
    first = FIRST_OPERAND_BUFFER + len(program.outputs)
    if not (buffers := {first + n for n in program.operands.unaligned}):
        return program
    early, tasks, temporaries = list[Task](), list[Task](), Temporaries(program.temporaries)
    for task in program.tasks:
        sources = list(task.sources)
        for place, view in enumerate(sources):
            if view.buffer in buffers and not _reads_any_address(task, place):
                pairs = zip(view.shape, view.strides, strict=True)
                shape = tuple([n if step else min(n, 1) for n, step in pairs])  # not its broadcast
                copy = temporaries.like(view, shape)
                realigning = Task(Realign(), [copy], [view.restrided(shape, view.strides)])
                (early if copy.span() <= _EARLY_BYTES else tasks).append(realigning)
                sources[place] = copy.broadcast(view.shape)
        tasks.append(task._replace(sources=sources))
    return program._replace(tasks=early + tasks, temporaries=temporaries)
