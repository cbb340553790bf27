from collections.abc import Collection

from erased._kernels.elementwise.operation import Operation
from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

def plan_elementwise(
    shape: tuple[int, ...],
    outputs: list[View],
    inputs: list[View],
    code: list[Operation],
    results: list[int],
    in_place: Collection[int],
    cached: bool,
    feeds: bool = False,
) -> Step: ...
