from erased._kernels.python.layout import View
from erased._kernels.runtime.step import Step

class MoveStep(Step):
    def __init__(self, dest: View, source: View, traffic: float = -1) -> None: ...
