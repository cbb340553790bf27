from collections.abc import Sequence
from typing import final

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

MAX_TILE_OPERANDS: int
MAX_TILE_ARENA: int

class TileLoop(Step):
    def __init__(self, steps: Sequence[Step], starts: list[View], arena_bytes: int) -> None: ...

@final
class ParallelTiles(TileLoop):
    def __init__(
        self,
        steps: Sequence[Step],
        starts: list[View],
        arena_bytes: int,
        fetched: tuple[int, int, int],
        setup: Sequence[Step] = (),
    ) -> None: ...

@final
class JoinedTiles(Step):
    def __init__(self, loops: Sequence[Step]) -> None: ...

@final
class SequentialTiles(TileLoop):
    def __init__(
        self, steps: Sequence[Step], starts: list[View], arena_bytes: int, late_count: int
    ) -> None: ...

@final
class FlushStep(Step):
    def __init__(self, dest: View, source: View) -> None: ...
