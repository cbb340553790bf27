from typing import Any, final

from erased._kernels.fusing.rules import Wrapper
from erased._kernels.python.plan import Plan

@final
class ArgumentTemplate:
    tokens: list[Any]
    operands: list[Any]
    counted: list[int]

class StrictCaller(Wrapper):
    _tracer: Any
    def __call__(self, *args: Any, **named: Any) -> Any: ...
    def _call(self, args: tuple[Any, ...], named: dict[str, Any], out: Any, ctx: Any) -> Any: ...
    def _template(self, args: tuple[Any, ...], named: dict[str, Any]) -> ArgumentTemplate: ...
    def _plan_for(self, args: tuple[Any, ...], named: dict[str, Any]) -> Plan: ...
