"""The primitive that calls Python, for registered ops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from erased._kernels.python.callback import CallbackStep
from erased._kernels.python.recorder import late
from erased.dtypes import Array, DType
from erased.layout import Layout, Shape, View
from erased.primitives.base import Allocate, Primitive, Steps


@dataclass(frozen=True)
class Callback(Primitive):
    """Calls `fill(dests, sources)`, which writes a result for each of `layouts`."""

    name: str
    layouts: tuple[Layout, ...] = field(repr=False)
    fill: Callable[[list[Array], list[Array]], None] = field(repr=False)

    @property
    def results(self) -> Sequence[tuple[DType, Shape]]:
        return [(x.dtype, x.shape) for x in self.layouts]

    @property
    def may_fail(self) -> bool:
        return True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return [late(CallbackStep, self.name, self.fill, dests, sources)]
