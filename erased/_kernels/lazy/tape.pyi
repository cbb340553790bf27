from typing import Final

from erased._kernels.runtime.context import ExecContext

class Tape:
    ctx: Final[ExecContext | None]
    changes: Final[int]
    gain: float
    credit: float
    is_open: bool
    explains: bool
    records: bool
    def __init__(self, ctx: ExecContext | None, credit: float, least_elements: int) -> None: ...
    def flush(self, reason: str) -> int: ...
    def charge(self, nodes: int) -> None: ...
