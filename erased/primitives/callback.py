"""The primitive that calls Python, for registered ops."""

from collections.abc import Callable
from dataclasses import dataclass, field

from erased._kernels.python.callback import CallbackStep
from erased.dtypes import Array
from erased.layout import Layout, View
from erased.primitives.base import Allocate, Primitive, Steps


@dataclass(frozen=True)
class Callback(Primitive):
    """`fill(dests, sources)` writes several `results`, so its own dtype and shape mean nothing."""

    name: str
    results: tuple[Layout, ...] = field(repr=False)
    fill: Callable[[list[Array], list[Array]], None] = field(repr=False)

    @property
    def may_fail(self) -> bool:
        return True

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return [CallbackStep(self.name, self.fill, dests, sources)]
