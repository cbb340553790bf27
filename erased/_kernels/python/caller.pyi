from typing import Any

from erased._kernels.runtime.context import ExecContext

class Caller:
    _static: frozenset[int | str]
    _overwrites: bool
    def __call__(
        self, *args: Any, out: Any = None, ctx: ExecContext | None = None, **named: Any
    ) -> Any: ...
