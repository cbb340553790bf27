"""The pass that has a formula write straight to where its result would be copied, as in the update
of a slice."""

from erased.compiler.tasks import Task, TaskList
from erased.primitives.elementwise import Map
from erased.primitives.movement import Copy

_FARTHEST = 16  # tasks that a copy may move past, so that compiling stays linear


def _joined(task: Task, copy: Task) -> list[Task]:
    """Give a formula the copy's destination. If it would then overwrite what it has yet to read,
    keep the copy, straight after it, where the tiler can run the two together."""
    (dest,), (source,) = copy.dests, copy.sources
    is_safe = all(x.is_same(dest) for x in task.sources if x.buffer == dest.buffer)
    if not is_safe or dest.buffer in [x.buffer for x in task.dests]:
        return [task, copy]
    return [task._replace(dests=[dest if x.is_same(source) else x for x in task.dests])]


def elide_copies(program: TaskList) -> TaskList:
    """Join each copy of a whole temporary that nothing else reads to the formula that made it."""
    if not any(isinstance(task.work, Copy) for task in program.tasks[1:]):
        return program
    uses, tasks = program.uses(), list[Task]()
    for copy in program.tasks:
        tasks.append(copy)
        if not isinstance(copy.work, Copy) or program.is_barrier(copy):
            continue
        (dest,), (source,) = copy.dests, copy.sources
        if source.buffer not in program.temporaries or uses[source.buffer] != 2:
            continue
        for place in reversed(range(max(0, len(tasks) - 1 - _FARTHEST), len(tasks) - 1)):
            task = tasks[place]
            if isinstance(task.work, Map) and any(map(source.is_same, task.dests)):
                tasks[place : place + 1] = _joined(task, tasks.pop())
                break
            touched = {view.buffer for view in task.dests + task.sources}
            if task.work.may_fail or dest.buffer in touched or source.buffer in touched:
                break
    return program._replace(tasks=tasks)
