from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

class DotStep(Step):
    def __init__(self, loop: str | None, dest: View, a: View, b: View) -> None: ...
