from typing import Any, final

SYMBOLS: tuple[str, ...]

class Recording:
    nodes: list[tuple[int, int, int]]
    guards: dict[int, bool]
    assumed: dict[int, bool]
    last_guard: int | None
    is_open: bool
    has_samples: bool
    def __init__(self, has_samples: bool = False) -> None: ...
    def variable(self, value: int) -> Extent: ...
    def fix(self, extent: Extent) -> int: ...
    def as_number(self, extent: Extent) -> Any: ...
    def is_hidden(self) -> bool: ...
    def show(self, extent: Extent) -> str: ...

# It is no `int` when the program runs, but code is typed as if it were.
@final
class Extent(int):
    recording: Recording
    node: int
    value: int

def least(first: int, second: int) -> int: ...
def most(first: int, second: int) -> int: ...
