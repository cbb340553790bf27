from collections.abc import Sequence

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

class ReduceStep(Step):
    def __init__(
        self,
        loops: str,
        later: str,
        itemsize: int,
        dest: View,
        source: View,
        loads: Sequence[str],
        stores: Sequence[str],
        positions: Sequence[int] | None = None,
        settles: bool | None = None,
        in_order: bool = False,
    ) -> None: ...
    group_tiles: int
    def regroup(self, group_tiles: int) -> None: ...
    def feed_from(self, producer: Step, terms: object) -> bool: ...
