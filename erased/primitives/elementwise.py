"""The work that the element-wise kernel does: formulas, and counting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from erased._kernels.elementwise.elementwise_planner import assembler_of, plan_elementwise
from erased._kernels.python.recorder import late
from erased._kernels.runtime.step import Step
from erased.dtypes import as_item, name_of
from erased.formulas.ir import Formula, FormulaBuilder
from erased.formulas.passes import optimise, split_checks
from erased.geometry.boxes import Box, Interval
from erased.layout import Shape, View, constant_view
from erased.op_table import OPS
from erased.primitives.assembly import move
from erased.primitives.base import Allocate, Needs, Primitive, Steps, Work

_ROW = 4096  # a count is the sum of two short tables: where its row starts, and its place there
_arange: Any = np.arange


@dataclass(frozen=True)
class Map(Work):
    """Evaluates an optimised formula for each element. The operands broadcast, and a result may
    be the very view that an operand is."""

    formula: Formula
    cached: bool = False  # the results are about to be read again, so they are not streamed
    can_tile = True

    @property
    def may_fail(self) -> bool:
        return bool(self.formula.checks)

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        return [
            tuple([Interval(0, 1) if n == 1 else box[a] for a, n in enumerate(x, -len(x))])
            for x in operands
        ]

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        if not dests[0].size:
            return []
        shape, (checks, body) = dests[0].shape, split_checks(self.formula)
        inputs = [sources[n] for n in body.inputs]
        unread = [x for n, x in enumerate(sources) if n not in body.inputs] or None
        options = self.cached, False, unread
        step = late(plan_elementwise, assembler_of(body), shape, dests, inputs, *options)
        return [_check_step(checks, shape, sources), step] if checks.code else [step]

    def __str__(self) -> str:
        return "map"


def _check_step(checks: Formula, shape: Shape, sources: list[View]) -> Step:
    """Plan a formula's checks, over only the axes along which the checked operands vary."""
    inputs = [sources[n].broadcast(shape) for n in checks.inputs]
    shape = tuple([n if any(x.strides[a] for x in inputs) else 1 for a, n in enumerate(shape)])
    inputs = [x.restrided(shape, x.strides) for x in inputs]
    return late(plan_elementwise, assembler_of(checks), shape, [], inputs)


@dataclass(frozen=True)
class Count(Primitive):
    """Counts 0, 1, 2... along the one axis that may be longer than 1. It takes no operand."""

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        flat = dests[0].picked([axis for axis, n in enumerate(dests[0].shape) if n > 1] or [None])
        whole, rest = divmod(dests[0].size, _ROW)
        working = "int32" if flat.size < 2**31 and flat.dtype != np.int64 else "int64"
        builder = FormulaBuilder([working] * 2)
        count = builder.convert(builder.apply(OPS["add"], [0, 1]), name_of(flat.dtype))
        work, steps, (step,) = Map(optimise(builder.finish([count]))), [], flat.strides
        for first, rows, length in ((0, whole, _ROW), (whole * _ROW, 1, rest)):
            if rows and length:
                dest = flat.restrided((rows, length), (step * _ROW, step), first * step)
                starts = late(_arange, first, first + rows * _ROW, _ROW, working)
                tables = [
                    late(np.ndarray.reshape, starts, -1, 1),
                    late(_arange, 0, length, 1, working),
                ]
                steps += work.lower([dest], [late(constant_view, x) for x in tables], allocate)
        return steps


@dataclass(frozen=True)
class Item(Primitive):
    """Makes a 0-d array of an integer that follows the extents, and so is no constant."""

    number: int
    where: str

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        item = late(as_item, self.number, self.dtype, self.where)
        return move(dests[0], late(constant_view, item))
