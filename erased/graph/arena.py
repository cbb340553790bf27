"""The pass that packs temporaries into one arena by liveness, and plans each task's steps."""

import bisect
from collections.abc import Mapping, Sequence

from erased._kernels.python.layout import ARENA_BUFFER, Layout, View, arena_view
from erased._kernels.runtime.step import Step
from erased.graph.tasks import Task
from erased.lowering.assembly import CACHE_LINE

_SEARCHED_GAPS = 32  # bounds the time to allocate, so that compiling stays linear


class Arena:
    """First-fit allocation of byte ranges. `size` is the most that was ever in use."""

    def __init__(self) -> None:
        self.size = 0
        self._top = 0
        self._gaps: list[tuple[int, int]] = []  # below the top, in order, never touching

    def allocate(self, size: int) -> tuple[int, int]:
        """The start and the end of an aligned range of at least `size` bytes."""
        size += -size % CACHE_LINE
        for index, (start, end) in enumerate(self._gaps[:_SEARCHED_GAPS]):
            if end - start >= size:
                self._gaps[index : index + 1] = [(start + size, end)] * (end - start > size)
                return start, start + size
        self._top += size
        self.size = max(self.size, self._top)
        return self._top - size, self._top

    def free(self, start: int, end: int) -> None:
        """Give back what `allocate` returned."""
        if start == end:
            return
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        if end == self._top:
            self._top = start
        else:
            self._gaps.insert(index, (start, end))


def last_uses(tasks: Sequence[Task]) -> dict[int, int]:
    """For each buffer, the index of the last task that touches it."""
    return {view.buffer: n for n, task in enumerate(tasks) for view in task.dests + task.sources}


def lower_tasks(tasks: Sequence[Task], temporaries: Mapping[int, int]) -> tuple[list[Step], int]:
    """The steps of all the tasks, and the bytes of their arena."""
    arena, last = Arena(), last_uses(tasks)
    ranges: dict[int, tuple[int, int]] = {}
    borrowed: list[tuple[int, int]] = []

    def placed(view: View) -> View:
        if view.buffer not in temporaries:
            return view
        if view.buffer not in ranges:
            ranges[view.buffer] = arena.allocate(temporaries[view.buffer])
        return view.moved(ARENA_BUFFER, ranges[view.buffer][0] + view.offset)

    def borrow(layout: Layout) -> View:
        borrowed.append(arena.allocate(layout.span))
        return arena_view(layout, borrowed[-1][0])

    steps = []
    for index, task in enumerate(tasks):
        for step in task.lower([*map(placed, task.dests)], [*map(placed, task.sources)], borrow):
            step.label = task.label
            steps.append(step)
        for view in task.dests + task.sources:
            if last[view.buffer] == index and view.buffer in ranges:
                borrowed.append(ranges.pop(view.buffer))
        while borrowed:
            arena.free(*borrowed.pop())
    return steps, arena.size
