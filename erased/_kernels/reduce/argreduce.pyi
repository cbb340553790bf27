from collections.abc import Sequence

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

class ArgReduceStep(Step):
    def __init__(
        self,
        loops: str,
        equality: str,
        itemsize: int,
        dest: View,
        source: View,
        loads: Sequence[str],
        positions: Sequence[int],
    ) -> None: ...
