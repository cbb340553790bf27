"""A product, and the formula that runs on each tile of its result."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erased._kernels.dot.product_planner import plan_finished
from erased._kernels.elementwise.elementwise_planner import assembler_of, plan_elementwise
from erased._kernels.runtime.step import Step
from erased.dtypes import name_of
from erased.formulas.ir import Formula, FormulaBuilder
from erased.formulas.passes import composed, optimise
from erased.geometry.boxes import Box
from erased.layout import ARENA_BUFFER, Layout, Shape, View, dense_layout, memory_order, view_of
from erased.primitives.base import Allocate, Needs, Steps, Work
from erased.primitives.elementwise import Map
from erased.products.dot import Dot


@functools.lru_cache(256)
def _of_sums(formula: Formula, sums: str, product: str, count: int) -> Formula:
    """Return the formula whose first input is sums that are not yet rounded to the `product`."""
    builder = FormulaBuilder([sums])
    rounding = optimise(builder.finish([builder.convert(0, product)]))
    return composed(rounding, formula, [None, *range(1, count)])


class Epilogue(NamedTuple):
    """What the matrix kernel needs to plan a formula for a tile. `views` has the results first,
    and `places` has the place there of each operand after the product."""

    formula: Formula
    product: str  # its dtype
    views: list[View]
    places: list[int]

    def plan(self, sums: View, tiles: list[View]) -> Step:
        """Return the step for a tile of `sums`, given that tile of each of the views."""
        operands = [sums, *[tiles[n] for n in self.places]]
        formula = _of_sums(self.formula, name_of(sums.dtype), self.product, len(operands))
        dests, inputs = tiles[: len(formula.results)], [operands[n] for n in formula.inputs]
        return plan_elementwise(assembler_of(formula), sums.shape, dests, inputs, True)


def _stand_in(dot: Dot, views: Sequence[View]) -> View:
    """Return a view of a result that is never stored. Its axes merge only if all the views' do."""
    shape, strides, step, inner = views[0].shape, [0] * len(views[0].shape), dot.dtype.itemsize, -1
    for axis in [x for x in memory_order(views[:1], shape)[::-1] if shape[x] > 1]:
        if inner >= 0 and any(x.strides[axis] != x.strides[inner] * shape[inner] for x in views):
            step += dot.dtype.itemsize
        strides[axis], step, inner = step, step * shape[axis], axis
    return view_of(Layout(dot.dtype, ()), ARENA_BUFFER).restrided(shape, tuple(strides))


@dataclass(frozen=True)
class FinishedProduct(Work):
    """The sources are the two factors, and then the formula's operands after the first, which is
    the product. Those have the product's shape. `dot` is pinned to how it would sum alone."""

    dot: Dot
    formula: Formula
    can_tile = packs_operands = True

    @property
    def whole_axes(self) -> Sequence[int]:
        return self.dot.whole_axes

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        return [*self.dot.needs(box, operands[:2]), *[box] * len(operands[2:])]

    def pinned(self, dests: list[View], sources: list[View]) -> "FinishedProduct":
        return self

    def fused_step(self, dests: list[View], sources: list[View]) -> Step | None:
        """Return the one step that does it all, if the matrix kernel can."""
        views, places = list(dests), []
        for source in sources[2:]:  # one that is a result too must be the same operand
            places.append(next((n for n, x in enumerate(views) if x.is_same(source)), len(views)))
            views += [source] * (places[-1] == len(views))
        epilogue, dot = Epilogue(self.formula, name_of(self.dot.dtype), views, places), self.dot
        operands = (*sources[:2], _stand_in(dot, views))
        return plan_finished(operands, dot.labels, dot.conjugates, epilogue, dot.summation)

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        if step := self.fused_step(dests, sources):
            return [step]
        shape = dests[0].shape
        sums = allocate(dense_layout(self.dot.dtype, shape, memory_order(dests[:1], shape)))
        steps = self.dot.lower([sums], sources[:2], allocate)
        return steps + Map(self.formula).lower(dests, [sums, *sources[2:]], allocate)

    def __str__(self) -> str:
        return f"map of {self.dot}"
