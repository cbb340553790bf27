"""The primitive that sorts."""

from dataclasses import dataclass

from erased._kernels.python.recorder import late
from erased._kernels.sort.sort_planner import plan_sort
from erased.layout import View
from erased.primitives.base import Allocate, AlongAxis, Steps


@dataclass(frozen=True)
class Sort(AlongAxis):
    """Sorts integers, float32 or float64 along `axis`, stably. NaN is larger than everything."""

    descending: bool = False

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        if not dests[0].size:
            return []
        return [late(plan_sort, dests[0], sources[0], self.axis, self.descending, allocate)]
