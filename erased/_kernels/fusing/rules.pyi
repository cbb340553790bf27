from collections.abc import Callable, Iterable
from typing import Any, final

@final
class Rule:
    function: Any
    uses: bytes
    serial: int
    numbers: int
    fuses: bool
    is_exact: bool
    is_costly: bool
    is_elementwise: bool
    size: Callable[..., Any] | None
    shortcut: Callable[..., Any] | None
    implementation: Callable[..., Any] | None
    symbol: str | None
    method: str | None
    reflected: str | None
    masked: Rule | None
    immutable: Rule | None
    squaring: Rule | None
    def __init__(self, function: Any, uses: str) -> None: ...

class Wrapper:
    _function: Any
    _is_transparent: bool

HOOKS: Any

def register(rule: Rule) -> Rule: ...
def registered() -> list[Any]: ...
def register_atoms(kinds: Iterable[type]) -> None: ...
def is_elementwise(function: Any) -> bool: ...
