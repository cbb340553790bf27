from typing import final

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

@final
class IndexCheckStep(Step):
    def __init__(self, indices: View, axis: int | None, ranges: list[tuple[int, int]]) -> None: ...

@final
class DynamicMoveStep(Step):
    def __init__(
        self, dest: View, source: View, whole: View, starts: View, shifts_source: bool
    ) -> None: ...
