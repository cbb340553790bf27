from collections.abc import Sequence

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

RING_BUFFER: int

class WaveStep(Step):
    def __init__(
        self,
        computing: Sequence[Step],
        storing: Sequence[Step],
        starts: list[View],
        arena_bytes: int,
        ring_bytes: int,
    ) -> None: ...
