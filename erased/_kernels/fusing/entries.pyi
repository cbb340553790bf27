from collections.abc import Callable
from typing import Any, final

CONSUMER_NAMES: tuple[str, ...]

@final
class Operator:
    def __init__(
        self, function: Any, temporaries: int, is_local: bool, swaps: bool, negates: bool
    ) -> None: ...

# Only rewritten code calls these.
callee: Callable[..., Any]
method: Callable[..., Any]
attribute: Callable[..., Any]
item: Callable[..., Any]
is_true: Callable[..., Any]
place: Callable[..., Any]
link: Callable[..., Any]
unlink: Callable[..., Any]
atom: Callable[..., Any]
published: Callable[..., Any]
dropped: Callable[..., Any]
mapping: Callable[..., Any]
items: Callable[..., Any]
loop: Callable[..., Any]
trips: Callable[..., Any]
is_consumer: Callable[..., Any]
continued: Callable[..., Any]
has_stopped: Callable[..., Any]
rest: Callable[..., Any]
paused: Callable[..., Any]
importing: Callable[..., Any]
joined: Callable[..., Any]
manager: Callable[..., Any]
