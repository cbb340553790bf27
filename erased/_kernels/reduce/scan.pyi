from collections.abc import Sequence
from typing import final

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

@final
class ScanStep(Step):
    def __init__(
        self,
        loop: str,
        itemsize: int,
        dest: View,
        source: View,
        axis: int,
        loads: Sequence[str],
        stores: Sequence[str],
    ) -> None: ...
