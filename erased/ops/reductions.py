"""Reductions and scans."""

from typing import Any

import numpy as np

from erased.checks import Axes, is_axis_of_scalar
from erased.dtypes import DType, as_dtype, name_of
from erased.graph import views
from erased.graph.values import Apply, Value, convert, kernel
from erased.op_table import COMPLEX, HALF, UNSIGNED
from erased.ops.definition import op, renamed
from erased.ops.promotion import INT64, UINT64
from erased.primitives.reduction import ACCUMULATING, reduce, scan

_WIDENING = "Bool and small integers widen, unless `dtype` is given."
_EXTREMES = "max", "min", "argmax", "argmin"
_SUMMARIES = {
    "sum": f"The sum over `axes`, by default all. {_WIDENING}",
    "prod": f"The product over `axes`. {_WIDENING}",
    "sum_squares": f"The sum of `x * x`, for real `x`. {_WIDENING}",
    "max": "The greatest element over `axes`. NaN wins.",
    "min": "The least element over `axes`. NaN wins.",
    "all": "Whether every element over `axes` is non-zero.",
    "any": "Whether any element over `axes` is non-zero.",
    "argmax": "The first position of the greatest along `axis`, or in C order over all. NaN wins.",
    "argmin": "The first position of the least along `axis`, or in C order over all. NaN wins.",
}


def sum_dtype(dtype: DType) -> DType:
    """Return the dtype of NumPy's sums and products, in which bool and small integers widen."""
    return dtype if dtype.kind not in "biu" else UINT64 if name_of(dtype) in UNSIGNED else INT64


def _accumulated(x: Value, dtype: Any) -> tuple[Value, DType]:
    """Return the input and the result dtype of a sum or product.

    The kernel can widen but not narrow, so a narrowing `dtype` converts the input first.
    """
    if dtype is None:
        return x, sum_dtype(x.dtype)
    dtype = as_dtype(dtype)
    return (x if np.can_cast(x.dtype, dtype) else convert(x, dtype)), dtype


def _reduction(
    kind: str, x: Value, axes: Axes | None, keepdims: bool, dtype: Any, name: str
) -> Value:
    """Build the reduction `kind`, named as in `ReducePlan`, with NumPy's result dtype."""
    if kind in ACCUMULATING:
        x, dtype = _accumulated(x, dtype)
    squares = isinstance(x, Apply) and x.op == "multiply" and x.args[0] is x.args[1]
    if kind == "sum" and squares and dtype == x.dtype and name_of(dtype) not in COMPLEX + HALF:
        kind, x = "sum_squares", x.args[0]
    axes = None if is_axis_of_scalar(axes, x.ndim) else axes
    return kernel(reduce(kind, x, axes, keepdims, dtype, name), x)


def _define(kind: str, summary: str) -> None:
    def accumulating(
        x: Value, axes: Axes | None = None, keepdims: bool = False, dtype: Any = None
    ) -> Value:
        return _reduction(kind, x, axes, keepdims, dtype, name)

    def plain(x: Value, axes: Axes | None = None, keepdims: bool = False) -> Value:
        return _reduction(kind, x, axes, keepdims, None, name)

    def searching(x: Value, axis: Axes | None = None, keepdims: bool = False) -> Value:
        return _reduction(kind, x, axis, keepdims, None, name)

    name = kind if kind.startswith("arg") else f"reduce_{kind}"
    rule = searching if name == kind else accumulating if kind in ACCUMULATING else plain
    errors = "`ShapeError` for an axis out of range" + ", or over nothing" * (kind in _EXTREMES)
    op()(renamed(rule, name, f"{summary}\n\nRaises {errors}."))


for _kind, _summary in _SUMMARIES.items():
    _define(_kind, _summary)


def _scan(kind: str, x: Value, axis: int | None, reverse: bool, dtype: Any) -> Value:
    if axis is None or is_axis_of_scalar(axis, x.ndim):
        x, axis = views.reshaped(x, (x.size,)), 0
    if kind in ACCUMULATING:
        x, dtype = _accumulated(x, dtype)
    return kernel(scan(kind, x, axis, reverse, dtype, f"cum{kind}"), x)


@op()
def cumsum(x: Value, axis: int | None, reverse: bool = False, dtype: Any = None) -> Value:
    """Inclusive running sums along `axis`, from its end if `reverse`.

    Raises `ShapeError` if `x` has no such axis.

    >>> ops.cumsum([1, 2, 3], 0, reverse=True)
    array([6, 5, 3])
    """
    return _scan("sum", x, axis, reverse, dtype)


@op()
def cumprod(x: Value, axis: int | None, reverse: bool = False, dtype: Any = None) -> Value:
    """Inclusive running products along `axis`, from its end if `reverse`.

    Raises `ShapeError` if `x` has no such axis.

    >>> ops.cumprod([1, 2, 3], 0)
    array([1, 2, 6])
    """
    return _scan("prod", x, axis, reverse, dtype)


@op()
def cummax(x: Value, axis: int | None, reverse: bool = False) -> Value:
    """The greatest element so far along `axis`, from its end if `reverse`. NaN wins.

    Raises `UnsupportedOpError` for complex numbers.

    >>> ops.cummax([1, 3, 2], 0)
    array([1, 3, 3])
    """
    return _scan("max", x, axis, reverse, None)


@op()
def cummin(x: Value, axis: int | None, reverse: bool = False) -> Value:
    """The least element so far along `axis`, from its end if `reverse`. NaN wins.

    Raises `UnsupportedOpError` for complex numbers.

    >>> ops.cummin([2, 3, 1], 0)
    array([2, 2, 1])
    """
    return _scan("min", x, axis, reverse, None)
