from typing import final

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View
from erased.formulas.ir import Formula

@final
class Assembler:
    def __init__(self, formula: Formula) -> None: ...

def assembler_of(formula: Formula) -> Assembler: ...
def plan_elementwise(
    formula: Assembler,
    shape: tuple[int, ...],
    outputs: list[View],
    inputs: list[View],
    cached: bool = False,
    feeds: bool = False,
    unread: list[View] | None = None,
) -> Step: ...
