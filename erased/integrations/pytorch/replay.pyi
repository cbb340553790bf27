from collections.abc import Callable, Sequence
from typing import Any, final

@final
class TensorCall:
    def __init__(
        self,
        capsule: object,
        inputs: list[Any],
        outputs: list[Any],
        examples: Sequence[Any],
        in_torch: Callable[..., Any],
    ) -> None: ...
    def __call__(self, *arguments: Any) -> Any: ...
