from erased._kernels.layout import View
from erased._kernels.step import Step

class MoveStep(Step):
    def __init__(self, dest: View, source: View, traffic: float = -1) -> None: ...
