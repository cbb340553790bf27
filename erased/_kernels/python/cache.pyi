from collections.abc import Callable, Hashable
from typing import Any

class Hashed:
    key: object
    def __init__(self, key: Hashable) -> None: ...

class PlanCache:
    def __init__(self, capacity: int) -> None: ...
    def __len__(self) -> int: ...
    def get(
        self,
        build: Callable[..., Any],
        operands: tuple[Any, ...],
        attributes: Any,
        context: Any = None,
    ) -> Any: ...

PLANS: PlanCache
