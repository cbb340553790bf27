from erased._kernels.layout import View
from erased._kernels.step import Step

class DotStep(Step):
    def __init__(self, loop: str | None, dest: View, a: View, b: View) -> None: ...
