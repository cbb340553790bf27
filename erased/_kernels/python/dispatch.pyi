from typing import Any

from erased._kernels.runtime.context import ExecContext
from erased.dtypes import Array

INTEGER_BOUNDS: dict[str | None, tuple[int, int]]

def is_plannable(operand: Any) -> bool: ...
def weak_scalar(number: complex) -> tuple[Array, str]: ...

class Dispatcher:
    _reads_data: bool
    _roles: tuple[int, ...]
    def call(
        self,
        operands: tuple[Any, ...],
        attributes: tuple[Any, ...],
        out: Any,
        ctx: ExecContext | None,
    ) -> Array: ...
