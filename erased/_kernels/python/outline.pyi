from typing import Any, Final

from erased.dtypes import Array

UNBOUND: Final[object]
IS_HIDDEN: Final[int]
IS_FIXED: Final[int]

def remember_constant(value: object) -> None: ...

class Outline:
    tokens: Final[list[Any]]
    inputs: Final[list[Array]]
    hidden: Final[list[Array]]
    numbers: Final[list[Any]]
    obstacle: Final[Any]
