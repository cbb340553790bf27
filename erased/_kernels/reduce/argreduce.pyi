from collections.abc import Sequence

from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.runtime.view import View

class ArgReduceStep(ReduceStep):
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
