from collections.abc import Sequence

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

class BlasStep(Step):
    def __init__(self, dest: View, a: View, b: View) -> None: ...

class WithinBudget(Step):
    def __init__(self, on_blas: Sequence[Step], on_pool: Sequence[Step]) -> None: ...
