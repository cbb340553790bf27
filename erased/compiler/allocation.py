"""The pass that packs temporaries into one arena by liveness, and plans each task's steps."""

from collections.abc import Sequence
from typing import NamedTuple

from erased._kernels.python.arena import Arena
from erased._kernels.python.recorder import is_recording, late, late_integer
from erased.compiler.tasks import Task, TaskList
from erased.layout import ARENA_BUFFER, FIRST_OPERAND_BUFFER, Layout, View
from erased.primitives.base import Steps
from erased.primitives.elementwise import Map


class Compiled(NamedTuple):
    """A plan's contents, in the order in which `Plan._prepare` takes them."""

    inputs: Sequence[Layout]
    outputs: Sequence[Layout]
    steps: Steps
    inplace: dict[int, int]
    twins: bool
    arena_bytes: int
    is_untiled: bool


def _last_uses(tasks: Sequence[Task]) -> dict[int, int]:
    return {view.buffer: n for n, task in enumerate(tasks) for view in task.dests + task.sources}


def _may_overwrite(task: Task, buffer: int, host: int) -> bool:
    """Return whether a task could read `buffer` from the very elements of `host` that it writes."""
    written = [x for x in task.dests if x.buffer in (buffer, host)]
    if not isinstance(task.work, Map) or [x.buffer for x in written] != [host]:
        return False
    return all(
        x.moved(host, x.offset).is_same(*written) for x in task.sources if x.buffer == buffer
    )


def _borrowed_destinations(program: TaskList, last: dict[int, int]) -> dict[int, int]:
    """Choose a fresh destination to hold each large temporary that is dead once that is written."""
    tasks, temporaries = program.tasks, program.temporaries
    first = {buffer: len(tasks) - 1 - n for buffer, n in _last_uses(tasks[::-1]).items()}
    sizes = {FIRST_OPERAND_BUFFER + n: program.outputs[n].span for n in program.operands.fresh}
    hosts, taken_until = dict[int, int](), dict.fromkeys(sizes, -1)
    for buffer in sorted(first.keys() & temporaries.keys(), key=first.__getitem__):
        for host, size in sizes.items():
            is_dead = last[buffer] < first[host] or (
                last[buffer] == first[host] and _may_overwrite(tasks[first[host]], buffer, host)
            )
            is_free = is_dead and taken_until[host] < first[buffer]
            if is_free and size // 2 < temporaries[buffer] <= size:
                hosts[buffer], taken_until[host] = host, last[buffer]
                break
    return hosts


def plan_steps(program: TaskList) -> Compiled:
    """Give each temporary its memory, from its first task to its last, and lower the tasks."""
    arena, last, starts = late(Arena), _last_uses(program.tasks), dict[int, int]()
    hosts = _borrowed_destinations(program, last) if program.operands.fresh else {}
    sizes = program.temporaries

    def placed(view: View) -> View:
        if view.buffer not in sizes:
            return view
        if view.buffer in hosts:
            return view.moved(hosts[view.buffer], view.offset)
        if view.buffer not in starts:
            starts[view.buffer] = late_integer(Arena.allocate, arena, sizes[view.buffer])
        return view.moved(ARENA_BUFFER, starts[view.buffer] + view.offset)

    steps = []
    for index, task in enumerate(program.tasks):
        dests, sources = [*map(placed, task.dests)], [*map(placed, task.sources)]
        for step in task.work.lower(dests, sources, arena):
            steps.append(step)
            if task.label:
                late(setattr, step, "label", task.label)
        late(Arena.repay, arena)
        for view in task.dests + task.sources:
            if last[view.buffer] == index and view.buffer in starts:
                late(Arena.free, arena, starts.pop(view.buffer), sizes[view.buffer])
    inputs, inplace = program.operands.inputs, dict(program.operands.inplace)
    size, is_untiled = late_integer(Arena.size, arena), len(program.tasks) > 1 and is_recording()
    return Compiled(inputs, program.outputs, steps, inplace, False, size, is_untiled)
