"""The pass that has a formula write where its result would only have been copied to."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence

from erased.compiler.tasks import Formula, Task
from erased.layout import View
from erased.primitives.movement import Copy

_FARTHEST = 16  # tasks that a copy may pass, so that compiling stays linear


def is_same_view(a: View, b: View) -> bool:
    """Whether two views have the same elements, in the same places."""
    return (a.buffer, a.offset, a.dtype, a.shape, a.strides) == (
        b.buffer, b.offset, b.dtype, b.shape, b.strides
    )  # fmt: skip


def count_uses(tasks: Sequence[Task]) -> Counter[int]:
    """How many views each buffer has."""
    return Counter([view.buffer for task in tasks for view in task.dests + task.sources])


def copies_result(copy: Task, task: Task) -> bool:
    """Whether `copy` is a plain copy of all of one result of the formula `task`."""
    return (
        isinstance(copy.work, Copy)
        and isinstance(task.work, Formula)
        and not copy.work.walk
        and any(is_same_view(copy.sources[0], dest) for dest in task.dests)
    )


def _redirected(task: Task, copy: Task) -> Task | None:
    """`task` with the copy's destination, unless it would then overwrite what it still reads."""
    assert isinstance(task.work, Formula)
    (dest,), (source,) = copy.dests, copy.sources
    place = [x.buffer for x in task.dests].index(source.buffer)
    met = [x for x in task.sources if x.buffer == dest.buffer]
    if not all(is_same_view(x, dest) for x in met) or dest.buffer in [x.buffer for x in task.dests]:
        return None
    work = dataclasses.replace(task.work, in_place=task.work.in_place + [place] * bool(met))
    return task._replace(work=work, dests=[*task.dests[:place], dest, *task.dests[place + 1 :]])


def forward(
    tasks: Sequence[Task], temporaries: Collection[int], fixed: Collection[int]
) -> list[Task]:
    """Where the formula cannot do without its copy, that at least comes right after it.

    A destination that is `fixed` may overlap anything, so its copy stays where it is.
    """
    if not any(isinstance(task.work, Copy) for task in tasks[1:]):
        return list(tasks)
    uses, result = count_uses(tasks), list[Task]()
    for copy in tasks:
        result.append(copy)
        if not isinstance(copy.work, Copy) or copy.dests[0].buffer in fixed:
            continue
        dest, source = copy.dests[0].buffer, copy.sources[0].buffer
        if source not in temporaries or uses[source] != 2:
            continue
        for place in range(len(result) - 2, max(-1, len(result) - 2 - _FARTHEST), -1):
            task = result[place]
            if copies_result(copy, task):
                result.pop()
                joined = _redirected(task, copy)
                result[place : place + 1] = [joined] if joined else [task, copy]
                break
            touched = {view.buffer for view in task.dests + task.sources}
            if task.work.may_fail or dest in touched or source in touched:
                break
    return result
