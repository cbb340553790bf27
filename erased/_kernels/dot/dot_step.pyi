from erased._kernels.python.layout import View
from erased._kernels.runtime.step import Step

class DotStep(Step):
    def __init__(self, loop: str | None, dest: View, a: View, b: View) -> None: ...
