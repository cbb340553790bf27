from types import FunctionType
from typing import Any

class Scope(dict[str, Any]):
    stand_ins: dict[str, tuple[Any, Any]]
    def __init__(self, function: FunctionType) -> None: ...
