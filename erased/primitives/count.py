"""The primitive that counts."""

from dataclasses import dataclass

import numpy as np

from erased.dtypes import name_of
from erased.formulas.expression import Expression
from erased.layout import View, constant_view
from erased.op_table import OPS
from erased.primitives.base import Allocate, Primitive, Steps

_ROW = 4096  # a count is the sum of two short tables: where its row starts, and its place there


@dataclass(frozen=True)
class Count(Primitive):
    """0, 1, 2... along the one axis that may be longer than 1. It takes no operand."""

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        flat = dests[0].picked([axis for axis, n in enumerate(dests[0].shape) if n > 1] or [None])
        whole, rest = divmod(dests[0].size, _ROW)
        working = "int32" if flat.size < 2**31 and flat.dtype != np.int64 else "int64"
        expression = Expression([working] * 2)
        count = expression.convert(expression.apply(OPS["add"], [0, 1]), name_of(flat.dtype))
        steps, (stride,) = [], flat.strides
        for first, rows, length in ((0, whole, _ROW), (whole, 1, rest)):
            if rows and length:
                dest = flat.restrided(
                    (rows, length), (stride * _ROW, stride), first * _ROW * stride
                )
                starts = np.arange(first * _ROW, (first + rows) * _ROW, _ROW, dtype=working)[
                    :, None
                ]
                tables = [constant_view(starts), constant_view(np.arange(length, dtype=working))]
                steps += expression.lower(dest.shape, [dest], tables, [count])
        return steps
