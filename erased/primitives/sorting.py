"""The primitive that sorts."""

from collections.abc import Sequence
from dataclasses import dataclass

from erased._kernels.python.recorder import late
from erased._kernels.sort.sort_planner import plan_sort
from erased.geometry.boxes import Box
from erased.layout import Shape, View
from erased.primitives.base import Allocate, Needs, Primitive, Steps


@dataclass(frozen=True)
class Sort(Primitive):
    """Sorts integers, float32 or float64 along `axis`, stably. NaN is larger than everything."""

    axis: int
    descending: bool = False
    can_tile = True

    @property
    def whole_axes(self) -> Sequence[int]:
        return [self.axis]

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        return [box]

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        if not dests[0].size:
            return []
        return [late(plan_sort, dests[0], sources[0], self.axis, self.descending, allocate)]
