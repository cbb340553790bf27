from collections.abc import Collection
from typing import Any

from erased._kernels.python.layout import View
from erased._kernels.runtime.step import Step

def plan_elementwise(
    shape: tuple[int, ...],
    outputs: list[View],
    inputs: list[View],
    code: list[Any],
    results: list[int],
    weight: float,
    in_place: Collection[int],
    cached: bool,
) -> Step: ...
