from collections.abc import Callable, Sequence
from typing import Any, Final

from erased._kernels.python.layout import Layout
from erased._kernels.runtime.context import ExecContext
from erased._kernels.runtime.step import Step
from erased.dtypes import Array, DType

class Plan:
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    inputs: Final[tuple[Layout, ...]]
    outputs: Final[tuple[Layout, ...]]
    dtype: Final[DType]
    scratch_bytes: Final[int]
    def __call__(self, *inputs: Any, ctx: ExecContext | None = None) -> Any: ...
    def execute(self, dest: Any, *inputs: Any, ctx: ExecContext | None = None) -> Any: ...
    def execute_uninit(self, uninit: Any, *inputs: Any, ctx: ExecContext | None = None) -> Any: ...
    def bind(self, *inputs: Any, out: Any = None) -> Plan: ...
    def explain(self) -> str: ...
    def capsule(self) -> object: ...
    def _prepare(
        self,
        name: str,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        inputs: Sequence[Layout],
        outputs: Sequence[Layout],
        steps: Sequence[Step],
        inplace: dict[int, int] | None = None,
        twins: bool = False,
        arena_bytes: int = 0,
        is_untiled: bool = False,
        captured: tuple[Array, ...] = (),
        interruptible: bool = False,
        unaligned: tuple[int, ...] = (),
    ) -> None: ...
    def _unload_to_tile(self) -> bool: ...
    def _prepare_free(
        self,
        name: str,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        inputs: Sequence[Layout],
        outputs: Sequence[Layout],
        build: Callable[..., Plan],
    ) -> None: ...
    def _as_input(self, position: int, value: Any, where: str) -> Array: ...
