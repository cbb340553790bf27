from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View
from erased.formulas.ir import Formula

def plan_elementwise(
    formula: Formula,
    shape: tuple[int, ...],
    outputs: list[View],
    inputs: list[View],
    cached: bool = False,
    feeds: bool = False,
) -> Step: ...
