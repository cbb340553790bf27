"""The plan that a program compiles to."""

import operator
from collections.abc import Sequence
from typing import Any

from erased._kernels.python.arrays import as_array
from erased._kernels.python.plan import Plan
from erased.compiler.allocation import Compiled
from erased.dtypes import Array, as_item
from erased.ops.intake import is_weak

NAME = "compiled program"


class ProgramPlan(Plan):
    """A whole program as one list of steps. It pickles as a call of `source.compile`."""

    __slots__ = ()

    def __init__(
        self, source: object, compiled: Compiled, captured: Sequence[Array],
        unaligned: tuple[int, ...] = (),
    ) -> None:  # fmt: skip
        options = {"out": tuple(compiled.outputs), "inplace": compiled.inplace}
        views = tuple([array.view() for array in captured])  # whose shapes nobody can change
        self._prepare(
            NAME, (source,), options | ({"unaligned": unaligned} if unaligned else {}), *compiled,
            views, interruptible=True, unaligned=unaligned,
        )  # fmt: skip

    def __reduce__(self) -> tuple[Any, ...]:
        source, options = self._arguments
        return operator.methodcaller("compile", *self.inputs, **options), source

    def _as_input(self, position: int, value: Any, where: str) -> Array:
        if is_weak(value) or type(value) is bool:
            return as_item(value, self.inputs[position].dtype, where)
        return as_array(value, where)
