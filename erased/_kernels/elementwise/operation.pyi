from collections.abc import Sequence

from erased.dtypes import Array

class Operation:
    def __init__(
        self, op: str, types: str, itemsize: int, operands: tuple[int, ...], weight: int = 1
    ) -> None: ...
    @staticmethod
    def constant(item: Array) -> Operation: ...

def needed_code(
    code: list[Operation], inputs: int, roots: Sequence[int]
) -> tuple[Sequence[int], list[Operation], list[int]]: ...
