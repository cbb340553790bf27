from collections.abc import Callable
from inspect import Signature
from typing import Any, final

from erased._kernels.python.dispatch import Dispatcher

@final
class OpFunction:
    def __init__(
        self, dispatcher: Dispatcher, arrays: int | None, like: Callable[..., Any], shown: Signature
    ) -> None: ...
    def __call__(self, *args: Any, **named: Any) -> Any: ...
