from typing import Any, Final

from erased.dtypes import Array

ASIDE: Final[int]

class Recipe:
    op: Final[Any]
    attributes: Final[tuple[Any, ...]]
    result: Final[Array]
    def __init__(
        self,
        op: Any,
        attributes: tuple[Any, ...] = (),
        result: Array | None = None,
        traffic: int = 0,
        *,
        fuses: bool = False,
        assembles: bool = False,
        is_copy: bool = False,
        runs_alone: bool = False,
        checks_divisor: bool = False,
    ) -> None: ...

class Node:
    recipe: Final[Recipe | None]
    args: Final[tuple[Node, ...]]
    array: Final[Array]
    whole: Final[Array]
    role: Final[str | None]
    number: Final[int]
