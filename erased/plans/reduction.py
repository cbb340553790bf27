"""The plans for reductions and scans."""

from typing import Any

import numpy as np

from erased._kernels.python.layout import View, constant_view, layout_of, operand_views
from erased._kernels.python.plan import Plan
from erased._kernels.reduce.argreduce import ArgReduceStep
from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.reduce.scan import ScanStep
from erased._kernels.runtime.step import Step
from erased.dtypes import DType, as_dtype, dtype_named, name_of, numeric_name
from erased.errors import DTypeError, ShapeError, UnsupportedOpError
from erased.lowering.assembly import move
from erased.lowering.checks import Axes, Operand, Shape, as_axes, as_axis, as_flag, result_layout
from erased.lowering.expression import conversions
from erased.op_table import COMPLEX, FLOAT, HALF, UNSIGNED_OF
from erased.plans.movement import reversed_along

ACCUMULATING = ("sum", "prod", "sum_squares")
_LOGICAL = {"all": "min", "any": "max"}
_OVER_NOTHING = {"sum": 0, "sum_squares": 0, "prod": 1, "all": 1, "any": 0}
_ARG = {"argmax": "max", "argmin": "min"}
_OPS = (*ACCUMULATING, "max", "min", *_LOGICAL, *_ARG)


def reduced_dtype(op: str, source: DType, dtype: Any, name: str) -> DType:
    """The result's dtype, where `dtype` may widen a sum or product."""
    result = source if dtype is None else as_dtype(dtype)
    numeric_name(source, f"{name}: x")
    kind = numeric_name(result, f"{name}: dtype")
    if op in ACCUMULATING:
        if kind == "bool":
            raise UnsupportedOpError(
                f"{name}: {op} of bool needs a dtype to count in, such as int64"
            )
        if not np.can_cast(source, result):
            raise DTypeError(f"{name}: dtype needs to hold every {source} value; got {result}")
    if kind in COMPLEX and op not in ("sum", "prod", *_LOGICAL):
        raise UnsupportedOpError(f"{name}: {op} is not defined for {kind}")
    if op in ACCUMULATING:
        return result
    natural = (
        dtype_named("bool") if op in _LOGICAL else dtype_named("int64") if op in _ARG else source
    )
    if dtype is not None and result != natural:
        raise DTypeError(f"{name}: {op} gives {natural}, so it takes no other dtype; got {result}")
    return natural


def reduced_shape(op: str, shape: Shape, axes: Shape, keepdims: bool, name: str) -> Shape:
    """The result's shape."""
    if op not in _OVER_NOTHING and any(shape[axis] == 0 for axis in axes):
        raise ShapeError(f"{name}: {op} needs an element; got shape {shape}, reduced over {axes}")
    if as_flag(keepdims, f"{name}: keepdims"):
        return tuple([1 if axis in axes else extent for axis, extent in enumerate(shape)])
    return tuple([extent for axis, extent in enumerate(shape) if axis not in axes])


def accumulation(source: str, result: str) -> tuple[str, list[str], list[str]]:
    """The dtype that accumulates, and the loops that convert to and from it."""
    working = "float32" if result in HALF else result
    loads, stores = conversions(source, working), conversions(working, result)
    return working, [loop for loop, _ in loads], [loop for loop, _ in stores]


def _logical(op: str, dest: View, source: View) -> Step:
    """The least or greatest unsigned number is non-zero just if all or any is."""
    kind = name_of(source.dtype)
    itemsize, loads = (1, [f"convert {kind} bool"]) if kind in COMPLEX else (source.itemsize, [])
    bits = f"uint{8 * itemsize}"
    first, later = f"{_LOGICAL[op]}{'_size' * (kind in FLOAT)} {bits}", f"{_LOGICAL[op]} {bits}"
    stores = [f"convert {bits} bool"]
    return ReduceStep(first, later, itemsize, dest, source, loads, stores, None, op == "any")


def lower_reduce(op: str, dest: View, source: View, axes: Shape) -> list[Step]:
    """Reduce `source` over `axes`. `dest` has the other axes, with or without these as 1."""
    if not source.size:
        return move(dest, constant_view(np.array(_OVER_NOTHING.get(op, 0), dest.dtype)))
    rank = len(source.shape)
    if len(dest.shape) != rank or dest.size == 1:
        kept = iter(range(len(dest.shape)))
        dest = dest.picked(
            [None if axis in axes or dest.size == 1 else next(kept) for axis in range(rank)]
        )
    if op in _LOGICAL:
        return [_logical(op, dest, source)]
    if op in _ARG:
        return [_arg_reduce(_ARG[op], dest, source, axes)]
    working, loads, stores = accumulation(name_of(source.dtype), name_of(dest.dtype))
    if working == "bool":  # for max and min
        working, stores = "uint8", ["convert uint8 bool"]
    itemsize = dtype_named(working).itemsize
    if op in ACCUMULATING:
        working = UNSIGNED_OF.get(working, working)
    first = f"{op} {working}"
    later = f"sum {working}" if op == "sum_squares" else first
    return [ReduceStep(first, later, itemsize, dest, source, loads, stores)]


def _arg_reduce(extreme: str, dest: View, source: View, axes: Shape) -> Step:
    kind = name_of(source.dtype)
    working, loads, _ = accumulation(kind, "uint8" if kind == "bool" else kind)
    positions, count = [0] * len(source.shape), 1
    for axis in sorted(axes, reverse=True):
        positions[axis], count = count, count * source.shape[axis]
    equality, itemsize = UNSIGNED_OF.get(working, working), dtype_named(working).itemsize
    return ArgReduceStep(f"{extreme} {working}", equality, itemsize, dest, source, loads, positions)


def lower_scan(op: str, dest: View, source: View, axis: int, reverse: bool) -> list[Step]:
    """Inclusive running sums or products along `axis`."""
    working, loads, stores = accumulation(name_of(source.dtype), name_of(dest.dtype))
    if not dest.size:
        return []
    if dest.shape[axis] == 1:
        return lower_reduce(op, dest, source, (axis,))
    if reverse:
        dest, source = reversed_along(dest, (axis,)), reversed_along(source, (axis,))
    loop, itemsize = f"{op} {UNSIGNED_OF.get(working, working)}", dtype_named(working).itemsize
    return [ScanStep(loop, itemsize, dest, source, axis, loads, stores)]


class ReducePlan(Plan):
    """Reduces `x` over `axes`, by default all. Replay takes `x`.

    `op` is sum, prod, sum_squares, max, min, all, any, argmax or argmin. Sums and products have
    the input's dtype unless `dtype` widens it.
    """

    __slots__ = ()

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
        if not isinstance(op, str) or op not in _OPS:
            raise UnsupportedOpError(f"ReducePlan: op needs one of {', '.join(_OPS)}; got {op!r}")
        name = f"ReducePlan({op})"
        x = layout_of(x, f"{name}: x")
        axes = as_axes(axes, x.ndim, f"{name}: axes")
        result = reduced_dtype(op, x.dtype, dtype, name)
        shape = reduced_shape(op, x.shape, axes, keepdims, name)
        if out is not None and len(axes) == x.ndim:
            out = layout_of(out, f"{name}: out")
            shape = out.shape if out.size == 1 else shape
        out = result_layout(out, result, shape, name)
        dest, source = operand_views((out, x))
        options = {
            "keepdims": bool(keepdims),
            "dtype": None if dtype is None else result,
            "out": out,
        }
        self._prepare(
            name, (op, x, axes), options, (x,), (out,), lower_reduce(op, dest, source, axes)
        )

    @property
    def op(self) -> str:
        """The reduction's name."""
        return str(self._arguments[0][0])


class ScanPlan(Plan):
    """Inclusive running sums or products of `x` along `axis`, strictly in order.

    Replay takes `x`.
    """

    __slots__ = ()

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
        if not isinstance(op, str) or op not in ("sum", "prod"):
            raise UnsupportedOpError(f"ScanPlan: op needs sum or prod; got {op!r}")
        name = f"ScanPlan({op})"
        x = layout_of(x, f"{name}: x")
        axis = as_axis(axis, x.ndim, f"{name}: axis")
        out = result_layout(out, reduced_dtype(op, x.dtype, dtype, name), x.shape, name)
        dest, source = operand_views((out, x))
        reverse = as_flag(reverse, f"{name}: reverse")
        steps = lower_scan(op, dest, source, axis, reverse)
        options = {"reverse": reverse, "dtype": out.dtype, "out": out}
        self._prepare(name, (op, x, axis), options, (x,), (out,), steps)

    @property
    def op(self) -> str:
        """The scan's name."""
        return str(self._arguments[0][0])
