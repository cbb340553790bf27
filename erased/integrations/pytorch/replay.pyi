from collections.abc import Callable
from typing import Any

class TensorCall:
    def __init__(
        self, capsule: object, places: list[int], outputs: list[Any], in_torch: Callable[..., Any]
    ) -> None: ...
    def __call__(self, *arguments: Any) -> Any: ...
