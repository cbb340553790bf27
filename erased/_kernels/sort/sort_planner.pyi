from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View
from erased.primitives.base import Allocate

def plan_sort(
    dest: View, source: View, axis: int, descending: bool, allocate: Allocate
) -> Step: ...
