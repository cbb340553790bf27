from collections.abc import Callable
from typing import final

from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View
from erased.dtypes import Array

@final
class CallbackStep(Step):
    def __init__(
        self,
        name: str,
        fill: Callable[[list[Array], list[Array]], None],
        dests: list[View],
        sources: list[View],
    ) -> None: ...
