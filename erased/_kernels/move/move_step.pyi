from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

class MoveStep(Step):
    def __init__(self, dest: View, source: View, traffic: float = -1) -> None: ...
