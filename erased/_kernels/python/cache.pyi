from collections.abc import Callable, Hashable
from typing import Any, final

@final
class Hashed:
    key: object
    def __init__(self, key: Hashable) -> None: ...

@final
class PlanCache:
    def __init__(self, capacity: int, binds: bool = False) -> None: ...
    def bind(
        self, build: Callable[..., Any], owner: Any, args: tuple[Any, ...], roles: tuple[int, ...]
    ) -> Any: ...
    def __len__(self) -> int: ...
    def get(
        self,
        build: Callable[..., Any],
        operands: tuple[Any, ...],
        attributes: Any,
        context: Any = None,
    ) -> Any: ...

PLANS: PlanCache
