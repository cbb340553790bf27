from collections.abc import Callable
from typing import Any

from erased._kernels.python.outline import Outline
from erased._kernels.python.plan import Plan
from erased._kernels.runtime.context import ExecContext
from erased.dtypes import Array

class Variant:
    pinned: list[Variant] | None
    plan: Plan | None
    results: Callable[[tuple[Array, ...], tuple[Array, ...]], Any] | None
    reason: str | None
    error: Any
    takes_out: bool
    did_arithmetic: bool
    is_long: bool
    sightings: int

class Verdict:
    is_plain: bool
    has_no_plan: bool
    credit: float
    time: float
    calls: int

class Caller:
    _function: Callable[..., Any]
    _plain: Callable[..., Any]
    _reader: Any
    _static: frozenset[int | str]
    _overwrites: bool
    _has_out: bool
    _has_ctx: bool
    def _outline(self, args: tuple[Any, ...], named: dict[str, Any]) -> Outline: ...
    def _variant(self, outline: Outline, inputs: tuple[Array, ...]) -> Variant: ...
    def _with_python(
        self,
        args: tuple[Any, ...],
        named: dict[str, Any],
        out: Any,
        ctx: ExecContext | None,
        has_no_plan: bool,
    ) -> Any: ...
    def _call(
        self, args: tuple[Any, ...], named: dict[str, Any], out: Any, ctx: ExecContext | None
    ) -> Any: ...
    def __call__(self, *args: Any, **named: Any) -> Any: ...
