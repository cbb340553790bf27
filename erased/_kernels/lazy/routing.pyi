from collections.abc import Callable
from typing import Any, Final

from erased._kernels.lazy.tape import Tape

UFUNC_RULES: Final[dict[Any, Any]]
FUNCTION_RULES: Final[dict[Any, Callable[..., Any]]]
METHOD_RULES: Final[dict[str, Any]]
VIEWS: Final[set[Any]]
GROWING: Final[set[Callable[..., Any]]]

def create(
    tape: Tape,
    function: Callable[..., Any],
    rule: Callable[..., Any],
    elements: float,
    args: tuple[Any, ...],
    named: dict[str, Any],
) -> Any: ...
