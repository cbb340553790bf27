"""The pass that packs temporaries into one arena by liveness, and plans each task's steps."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from erased.compiler.tasks import Task
from erased.layout import ARENA_BUFFER, View
from erased.primitives.arena import Arena
from erased.primitives.base import Steps

FIRST_LOCAL = 1 << 30  # numbers the buffers of a slab's or a tile's own temporaries


def last_uses(tasks: Sequence[Task]) -> dict[int, int]:
    """For each buffer, the index of the last task that touches it."""
    return {view.buffer: n for n, task in enumerate(tasks) for view in task.dests + task.sources}


def first_uses(tasks: Sequence[Task]) -> dict[int, int]:
    """And of the first."""
    return {buffer: len(tasks) - 1 - n for buffer, n in last_uses(tasks[::-1]).items()}


def _lodgings(
    tasks: Sequence[Task], temporaries: Mapping[int, int], vacant: Mapping[int, int]
) -> dict[int, int]:
    """For large temporaries that are done with before a vacant destination is written: that one."""
    first, last = first_uses(tasks), last_uses(tasks)
    hosts, taken_until = dict[int, int](), dict.fromkeys(vacant, -1)
    for buffer in sorted(first.keys() & temporaries.keys(), key=first.__getitem__):
        for host, size in vacant.items():
            is_free = taken_until[host] < first[buffer] and last[buffer] < first[host]
            if is_free and size // 2 < temporaries[buffer] <= size:
                hosts[buffer], taken_until[host] = host, last[buffer]
                break
    return hosts


def lower_tasks(
    tasks: Sequence[Task], temporaries: Mapping[int, int],
    vacant: Mapping[int, int] = MappingProxyType({}),
) -> tuple[Steps, int]:  # fmt: skip
    """The steps of all the tasks, and the bytes of their arena.

    `vacant` has the bytes of the destinations that may hold temporaries until they are written.
    """
    arena, last = Arena(), last_uses(tasks)
    hosts = _lodgings(tasks, temporaries, vacant) if vacant else {}
    ranges: dict[int, tuple[int, int]] = {}

    def placed(view: View) -> View:
        if view.buffer not in temporaries:
            return view
        if view.buffer in hosts:
            return view.moved(hosts[view.buffer], view.offset)
        if view.buffer not in ranges:
            ranges[view.buffer] = arena.allocate(temporaries[view.buffer])
        return view.moved(ARENA_BUFFER, ranges[view.buffer][0] + view.offset)

    steps = []
    for index, task in enumerate(tasks):
        dests, sources = [*map(placed, task.dests)], [*map(placed, task.sources)]
        for step in task.work.lower(dests, sources, arena.borrow):
            step.label = task.label
            steps.append(step)
        arena.repay()
        for view in task.dests + task.sources:
            if last[view.buffer] == index and view.buffer in ranges:
                arena.free(*ranges.pop(view.buffer))
    return steps, arena.size
