from collections.abc import Sequence

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

MAX_SLAB_OPERANDS: int
MAX_SLAB_ARENA: int

def slab_view(view: View, buffer: int, axes: list[int], rows: int) -> View: ...

class SlabStep(Step):
    def __init__(
        self,
        steps: Sequence[Step],
        starts: list[View],
        arena_bytes: int,
        fetched: tuple[int, int, int],
        setup: Sequence[Step] = (),
    ) -> None: ...

class FlushStep(Step):
    def __init__(self, dest: View, source: View) -> None: ...
