from typing import Any, final

from erased._kernels.runtime.context import ExecContext
from erased.dtypes import DType

@final
class DirectLoop:
    def __init__(self, name: str, arity: int, dtype: DType, result: DType) -> None: ...

def run_direct(
    loops: Any, op: str, dest: Any, inputs: tuple[Any, ...], ctx: ExecContext | None
) -> bool: ...
