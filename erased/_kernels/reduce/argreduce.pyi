from collections.abc import Sequence
from typing import final

from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.runtime.view import View

@final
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
