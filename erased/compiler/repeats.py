"""Work that is planned for one tile, and repeated for the others of its shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from erased._kernels.runtime.slab import MAX_SLAB_ARENA, MAX_SLAB_OPERANDS, SlabStep
from erased._kernels.runtime.wave import RING_BUFFER, WaveStep
from erased.compiler.allocation import lower_tasks
from erased.compiler.tasks import Task
from erased.layout import FIRST_OPERAND_BUFFER, Shape, View
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.slabs import Prefetch

RING = -1  # the buffer that a wave is computed in, until the steps are planned


@dataclass(frozen=True)
class Tiles(Work):
    """Steps that any thread runs for any tile. Its sources say where each tile's operands start."""

    steps: Steps
    arena_bytes: int
    lengths: Shape

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return [SlabStep(self.steps, sources, self.arena_bytes, Prefetch())]

    def __str__(self) -> str:
        return f"tiles of {list(self.lengths)}"


@dataclass(frozen=True)
class Waves(Tiles):
    """Tiles that go in order. Each is computed aside, and stored once the next has been."""

    storing: Steps
    tile_bytes: int

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return [WaveStep(self.steps, self.storing, sources, self.arena_bytes, self.tile_bytes)]

    def __str__(self) -> str:
        return f"waves of {list(self.lengths)}"


class Repeats:
    """`counts` tiles of these `lengths` along each axis."""

    def __init__(self, counts: Shape, lengths: Shape, locals_: Mapping[int, int]) -> None:
        self._counts, self._lengths, self._locals = counts, lengths, locals_
        self._operands: dict[tuple[int, Shape], tuple[int, View]] = {}

    def tiles(self, tasks: Sequence[Task]) -> Task | None:
        """None if a thread's workspace has no room for it."""
        steps, arena = self._planned(tasks)
        if arena + max([step.scratch_bytes for step in steps]) > MAX_SLAB_ARENA:
            return None
        return self._task(Tiles(steps, arena, self._lengths))

    def waves(self, tasks: Sequence[Task], store: Task) -> Task | None:
        """`tasks` write to the ring, and `store` copies from it."""
        (steps, arena), (storing, _) = self._planned(tasks), self._planned([store])
        return self._task(Waves(steps, arena, self._lengths, storing, store.sources[0].span()))

    def _task(self, work: Work) -> Task | None:
        starts = [view for _, view in self._operands.values()]
        return Task(work, [], starts) if len(starts) <= MAX_SLAB_OPERANDS else None

    def _planned(self, tasks: Sequence[Task]) -> tuple[Steps, int]:
        inner = [Task(x.work, self._inner(x.dests), self._inner(x.sources)) for x in tasks]
        return lower_tasks(inner, self._locals)

    def _inner(self, views: list[View]) -> list[View]:
        """Views of one buffer that move together share an operand."""
        inner = []
        for view in views:
            if view.buffer == RING:
                view = view.moved(RING_BUFFER, view.offset)
            elif view.buffer not in self._locals:
                motion = tuple(map(int.__mul__, view.strides, self._lengths))
                start = view.restrided(self._counts, motion)
                number, start = self._operands.setdefault(
                    (view.buffer, motion), (FIRST_OPERAND_BUFFER + len(self._operands), start)
                )
                view = view.moved(number, view.offset - start.offset)
                view.reach = start.span() + view.span()
            inner.append(view)
        return inner
