"""The plans for reductions and scans."""

import dataclasses
from typing import Any

from erased.checks import Axes, Operand, one_of
from erased.errors import UnsupportedOpError
from erased.layout import layout_of
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.primitive import PrimitivePlan
from erased.primitives.reduction import REDUCTIONS, SCANS, reduce, scan


@public
class ReducePlan(PrimitivePlan):
    """Reduces `x` over `axes`, by default all. Replay takes `x`.

    `op` is sum, prod, sum_squares, max, min, all, any, argmax or argmin. Sums and products have
    the input's dtype unless `dtype` widens it.

    Raises `ShapeError` for an axis out of range, or an extreme of nothing.

    >>> x = np.array([[1, 4], [3, 2]])
    >>> er.ReducePlan("argmax", x, 1)(x)
    array([1, 0])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        op: str,
        x: Operand,
        axes: Axes | None = None,
        *,
        keepdims: bool = False,
        dtype: Any = None,
        out: Operand = None,
    ) -> None:
        one_of(op, REDUCTIONS, "ReducePlan: op", UnsupportedOpError)
        name = f"ReducePlan({op})"
        x = layout_of(x, f"{name}: x")
        rule = reduce(op, x, axes, keepdims, dtype, name)
        if out is not None and len(rule.axes) == x.ndim:
            out = layout_of(out, f"{name}: out")
            rule = dataclasses.replace(rule, shape=out.shape) if out.size == 1 else rule
        self._plan(
            name,
            rule,
            [x],
            (op, x, rule.axes),
            out,
            keepdims=bool(keepdims),
            dtype=None if dtype is None else rule.dtype,
        )

    @property
    def op(self) -> str:
        """The reduction's name."""
        return str(self._arguments[0][0])


@public
class ScanPlan(PrimitivePlan):
    """Inclusive running results of `x` along `axis`, strictly in order. Replay takes `x`.

    `op` is sum, prod, max or min. Only sums and products take a wider `dtype`.

    Raises `ShapeError` for an axis out of range.

    >>> x = np.array([1, 3, 2])
    >>> er.ScanPlan("max", x, 0)(x)
    array([1, 3, 3])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        op: str,
        x: Operand,
        axis: int,
        *,
        reverse: bool = False,
        dtype: Any = None,
        out: Operand = None,
    ) -> None:
        one_of(op, SCANS, "ScanPlan: op", UnsupportedOpError)
        name = f"ScanPlan({op})"
        x = layout_of(x, f"{name}: x")
        rule = scan(op, x, axis, reverse, dtype, name)
        self._plan(name, rule, [x], (op, x, rule.axis), out, reverse=rule.reverse, dtype=rule.dtype)

    @property
    def op(self) -> str:
        """The scan's name."""
        return str(self._arguments[0][0])
