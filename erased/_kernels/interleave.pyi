from erased._kernels.layout import View
from erased._kernels.step import Step

def interleave(dest: View, pieces: list[View], axis: int) -> Step | None: ...
