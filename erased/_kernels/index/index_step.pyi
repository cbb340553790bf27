from typing import final

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

@final
class GatherStep(Step):
    def __init__(
        self,
        operand: View,
        indices: View,
        dest: View,
        axes: list[tuple[int, ...]],
        components: list[tuple[int, ...]],
        width: int,
        clamps: bool,
    ) -> None: ...

@final
class ScatterStep(Step):
    def __init__(
        self,
        loop: str | None,
        operand: View,
        indices: View,
        updates: View,
        axes: list[tuple[int, ...]],
        components: list[tuple[int, ...]],
        width: int,
        clamps: bool,
        disjoint: bool,
    ) -> None: ...
