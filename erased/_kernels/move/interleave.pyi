from erased._kernels.python.layout import View
from erased._kernels.runtime.step import Step

def interleave(dest: View, pieces: list[View], axis: int) -> Step | None: ...
