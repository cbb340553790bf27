from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

def interleave(dest: View, pieces: list[View], axis: int) -> Step | None: ...
