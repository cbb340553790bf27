"""The pass that packs temporaries into one arena by liveness, and plans each task's steps."""

from collections.abc import Sequence
from typing import NamedTuple

from erased.compiler.tasks import Task, TaskList
from erased.layout import ARENA_BUFFER, FIRST_OPERAND_BUFFER, Layout, View
from erased.primitives.arena import Arena
from erased.primitives.base import Steps


class Compiled(NamedTuple):
    """A plan's contents, in the order in which `Plan._prepare` takes them."""

    inputs: Sequence[Layout]
    outputs: Sequence[Layout]
    steps: Steps
    inplace: dict[int, int]
    twins: bool
    arena_bytes: int


def _last_uses(tasks: Sequence[Task]) -> dict[int, int]:
    return {view.buffer: n for n, task in enumerate(tasks) for view in task.dests + task.sources}


def _borrowed_destinations(program: TaskList, last: dict[int, int]) -> dict[int, int]:
    """Choose a fresh destination to hold each large temporary that dies before that is written."""
    tasks, temporaries = program.tasks, program.temporaries
    first = {buffer: len(tasks) - 1 - n for buffer, n in _last_uses(tasks[::-1]).items()}
    sizes = {FIRST_OPERAND_BUFFER + n: program.outputs[n].span for n in program.operands.fresh}
    hosts, taken_until = dict[int, int](), dict.fromkeys(sizes, -1)
    for buffer in sorted(first.keys() & temporaries.keys(), key=first.__getitem__):
        for host, size in sizes.items():
            is_free = taken_until[host] < first[buffer] and last[buffer] < first[host]
            if is_free and size // 2 < temporaries[buffer] <= size:
                hosts[buffer], taken_until[host] = host, last[buffer]
                break
    return hosts


def plan_steps(program: TaskList) -> Compiled:
    """Give each temporary its memory, from its first task to its last, and lower the tasks."""
    arena, last, ranges = Arena(), _last_uses(program.tasks), dict[int, tuple[int, int]]()
    hosts = _borrowed_destinations(program, last) if program.operands.fresh else {}

    def placed(view: View) -> View:
        if view.buffer not in program.temporaries:
            return view
        if view.buffer in hosts:
            return view.moved(hosts[view.buffer], view.offset)
        if view.buffer not in ranges:
            ranges[view.buffer] = arena.allocate(program.temporaries[view.buffer])
        return view.moved(ARENA_BUFFER, ranges[view.buffer][0] + view.offset)

    steps = []
    for index, task in enumerate(program.tasks):
        dests, sources = [*map(placed, task.dests)], [*map(placed, task.sources)]
        for step in task.work.lower(dests, sources, arena.borrow):
            step.label = task.label
            steps.append(step)
        arena.repay()
        for view in task.dests + task.sources:
            if last[view.buffer] == index and view.buffer in ranges:
                arena.free(*ranges.pop(view.buffer))
    inputs, inplace = program.operands.inputs, dict(program.operands.inplace)
    return Compiled(inputs, program.outputs, steps, inplace, False, arena.size)
