"""Reductions and scans."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import DTypeLike

from erased._kernels.python.arena import Arena
from erased._kernels.python.recorder import late
from erased._kernels.reduce.argreduce import ArgReduceStep
from erased._kernels.reduce.reduce_step import ReduceStep
from erased._kernels.reduce.scan import ScanStep
from erased.checks import Axes, as_axes, as_axis, as_flag
from erased.dtypes import DType, as_dtype, dtype_named, name_of, numeric_name
from erased.errors import DTypeError, ShapeError, UnsupportedOpError
from erased.formulas.loops import conversion_loops
from erased.geometry.boxes import Box, Interval
from erased.geometry.index_maps import flipped
from erased.layout import Shape, Shaped, View, dense_layout, memory_order
from erased.op_table import COMPLEX, FLOAT, INEXACT, signless_dtype, working_dtype
from erased.primitives.assembly import fill_with, move
from erased.primitives.base import Allocate, AlongAxis, Needs, Primitive, Steps

ACCUMULATING = ("sum", "prod", "sum_squares")
_LOGICAL = {"all": "min", "any": "max"}
_OVER_NOTHING = {"sum": 0, "sum_squares": 0, "prod": 1, "all": 1, "any": 0}
_ARG = {"argmax": "max", "argmin": "min"}
REDUCTIONS = (*ACCUMULATING, "max", "min", *_LOGICAL, *_ARG)
SCANS = ("sum", "prod", "max", "min")
_CACHED_RESULT_BYTES = 32768  # so few results stay in L1, in whatever order they are written
_COLLIDING_STRIDE = 1024


def _result_dtype(op: str, source: DType, dtype: DTypeLike | None, name: str) -> DType:
    """Return the result's dtype, where `dtype` may widen a sum or product."""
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


@dataclass(frozen=True)
class Reduce(Primitive):
    """Reduces `axes`. The result drops them or keeps them as 1. One element may have any shape."""

    op: str
    axes: Shape
    group_tiles: int = field(default=0, repr=False)  # in a tile: the whole reduction's
    in_order: bool = field(default=False, repr=False)  # see `ReduceStep`
    can_tile = True

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        (shape,) = operands
        kept = iter([x for a, x in enumerate(box) if len(box) < len(shape) or a not in self.axes])
        is_whole = [axis in self.axes or math.prod(self.shape) == 1 for axis in range(len(shape))]
        return [tuple([Interval(0, n) if is_whole[a] else next(kept) for a, n in enumerate(shape)])]

    def pinned(self, dests: list[View], sources: list[View]) -> "Reduce | None":
        if name_of(self.dtype) not in INEXACT:
            return None
        step = self.lower(dests, sources, Arena())[0]
        assert isinstance(step, ReduceStep)
        return replace(self, group_tiles=step.group_tiles)

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (source,), op = dests, sources, self.op
        if not source.size:
            return fill_with(dest, _OVER_NOTHING.get(op, 0))
        rank = len(source.shape)
        if len(dest.shape) != rank or dest.size == 1:
            kept = iter(range(len(dest.shape)))
            is_unit = [axis in self.axes or dest.size == 1 for axis in range(rank)]
            dest = dest.picked([None if unit else next(kept) for unit in is_unit])
        is_large = dest.size * dest.itemsize > _CACHED_RESULT_BYTES
        target = _target(dest, source, allocate) if is_large and rank - len(self.axes) > 1 else dest
        if op in _ARG:
            step = _arg_reduce(_ARG[op], target, source, self.axes)
        elif op in _LOGICAL:
            step = _logical(op, target, source)
        else:
            step = _fold(op, target, source, self.in_order)
        if self.group_tiles:
            step.regroup(self.group_tiles)
        return [step] if target is dest else [step, *move(dest, target)]


def _target(dest: View, source: View, allocate: Allocate) -> View:
    """Return where a reduction should write. Results in another order than the input's would be
    written one by one, so they go to scratch in the input's order, to be transposed later."""
    axes = zip(source.strides, dest.strides, strict=True)
    kept = [(not read, abs(read), abs(written)) for read, written in axes if written]
    step = min(kept)[2]  # between results that the input gives one after another
    is_in_order = step == min([written for *_, written in kept])
    # Wide results cost little to write singly, unless they land in a few sets of the cache.
    if is_in_order or (dest.itemsize >= 8 and step % _COLLIDING_STRIDE):
        return dest
    order = memory_order([source.restrided(dest.shape, source.strides)], dest.shape)
    return allocate(dense_layout(dest.dtype, dest.shape, order))


def reduce(
    op: str, x: Shaped, axes: Axes | None, keepdims: bool, dtype: DTypeLike | None, name: str
) -> Reduce:
    """Check a reduction, whose `op` is one of `REDUCTIONS`."""
    axes = tuple(sorted(as_axes(axes, len(x.shape), f"{name}: axes")))
    result = _result_dtype(op, x.dtype, dtype, name)
    if op not in _OVER_NOTHING and any(x.shape[axis] == 0 for axis in axes):
        raise ShapeError(f"{name}: {op} needs an element; got shape {x.shape}, reduced over {axes}")
    keeps = as_flag(keepdims, f"{name}: keepdims")
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keeps or a not in axes]
    return Reduce(result, tuple(shape), op, axes)


@dataclass(frozen=True)
class Scan(AlongAxis):
    """Gives inclusive running results along `axis`, combined strictly in order."""

    op: str
    reverse: bool

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        (dest,), (source,) = dests, sources
        if not dest.size:
            return []
        if dest.shape[self.axis] == 1:
            return [_fold(self.op, dest, source)]
        if self.reverse:
            dest, source = map(flipped(dest.shape, (self.axis,)).over, (dest, source))
        kinds = name_of(source.dtype), name_of(dest.dtype)
        loop, _, itemsize, loads, stores = _fold_loops(self.op, *kinds)
        return [late(ScanStep, loop, itemsize, dest, source, self.axis, loads, stores)]


def scan(op: str, x: Shaped, axis: int, reverse: bool, dtype: DTypeLike | None, name: str) -> Scan:
    """Check a scan, whose `op` is one of `SCANS`."""
    axis = as_axis(axis, len(x.shape), f"{name}: axis")
    reverse = as_flag(reverse, f"{name}: reverse")
    return Scan(_result_dtype(op, x.dtype, dtype, name), x.shape, axis, op, reverse)


@functools.cache
def _accumulation(source: str, result: str) -> tuple[str, list[str], list[str]]:
    """Return the dtype that accumulates, and the loops that convert to and from it."""
    working = working_dtype(result)
    return working, conversion_loops(source, working), conversion_loops(working, result)


def _logical(op: str, dest: View, source: View) -> ReduceStep:
    """Plan `all` as a minimum of the elements' bits, or `any` as a maximum."""
    kind = name_of(source.dtype)
    itemsize, loads = (1, [f"convert {kind} bool"]) if kind in COMPLEX else (source.itemsize, [])
    bits = f"uint{8 * itemsize}"
    first, later = f"{_LOGICAL[op]}{'_size' * (kind in FLOAT)} {bits}", f"{_LOGICAL[op]} {bits}"
    stores = [f"convert {bits} bool"]
    return late(ReduceStep, first, later, itemsize, dest, source, loads, stores, None, op == "any")


@functools.cache
def _fold_loops(op: str, source: str, result: str) -> tuple[str, str, int, list[str], list[str]]:
    """Return the loops for elements and for partial results, their itemsize, and conversions."""
    working, loads, stores = _accumulation(source, result)
    if working == "bool":  # for max and min
        working, stores = "uint8", ["convert uint8 bool"]
    types = signless_dtype(working) if op in ACCUMULATING else working
    later = "sum" if op == "sum_squares" else op  # combines results, which are squared already
    return f"{op} {types}", f"{later} {types}", dtype_named(working).itemsize, loads, stores


def _fold(op: str, dest: View, source: View, in_order: bool = False) -> ReduceStep:
    first, later, size, loads, stores = _fold_loops(op, name_of(source.dtype), name_of(dest.dtype))
    return late(ReduceStep, first, later, size, dest, source, loads, stores, None, None, in_order)


def _arg_reduce(extreme: str, dest: View, source: View, axes: Shape) -> ReduceStep:
    kind = name_of(source.dtype)
    working, loads, _ = _accumulation(kind, "uint8" if kind == "bool" else kind)
    positions, count = [0] * len(source.shape), 1
    for axis in sorted(axes, reverse=True):
        positions[axis], count = count, count * source.shape[axis]
    equality, itemsize = signless_dtype(working), dtype_named(working).itemsize
    return late(
        ArgReduceStep, f"{extreme} {working}", equality, itemsize, dest, source, loads, positions
    )
