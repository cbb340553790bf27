"""The registry of rules for ATen's ops, and helpers that follow torch's dtype conventions.

A rule gets a `Use` and the op's arguments, with a stand-in for each tensor. Its result is then
converted and broadcast to match eager mode's. If it raises, the node stays with torch.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch

import erased as er
from erased import ops

Rule: TypeAlias = Callable[..., Any]
Shape: TypeAlias = tuple[int, ...]

RULES: dict[Any, Rule] = {}
DTYPES: dict[Any, np.dtype[Any]] = {}
for _name in "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split():
    with contextlib.suppress(er.DTypeError):  # bfloat16 needs ml_dtypes
        DTYPES[getattr(torch, _name)] = er.Layout(getattr(torch, _name), ()).dtype
FLOAT32, FLOAT64, INT64 = np.dtype("float32"), np.dtype("float64"), np.dtype("int64")


class Declined(Exception):
    """Raised by a rule to leave this use of an op to torch. The message says why."""


def overloads(names: str) -> list[Any]:
    """Look up ATen's ops from space-separated names, such as "add.Tensor relu"."""
    pairs = [name.partition(".")[::2] for name in names.split()]
    return [getattr(getattr(torch.ops.aten, op), overload or "default") for op, overload in pairs]


def rule(names: str) -> Callable[[Rule], Rule]:
    """Return a decorator that registers a rule for the named ops, written as for `overloads`."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(overloads(names), function))
        return function

    return register


def is_float(dtype: np.dtype[Any]) -> bool:
    """Return whether `dtype` is a real float, including bfloat16, whose kind is "V"."""
    return dtype.kind in "fV"


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype that torch computes in: halves work in float32, and round once."""
    return FLOAT32 if is_float(dtype) and dtype.itemsize < FLOAT32.itemsize else dtype


def decline_halves(dtype: np.dtype[Any]) -> None:
    """Raise `Declined` if `dtype` is a half.

    This is for ops that torch accumulates either in the half or in float32, depending on strides.
    """
    if widened(dtype) != dtype:
        raise Declined("its sums of halves round as torch's kernel chooses")


def cast(x: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a stand-in or a number to `dtype`, through the same intermediate dtypes as torch."""
    if not hasattr(x, "dtype"):
        x = np.array(x)[()]
    if x.dtype == dtype:
        return x
    if is_float(x.dtype) and dtype.kind in "iu":
        x = ops.convert(x, INT64)  # so that narrowing wraps, and does not saturate
    if widened(dtype) != dtype and x.dtype != FLOAT32:
        x = ops.convert(x, FLOAT32)
    x = x if x.dtype == dtype else ops.convert(x, dtype)
    return x[()] if type(x) is np.ndarray else x


def broadcast(builder: er.ProgramBuilder, x: Any, shape: Sequence[int]) -> Any:
    """Broadcast a stand-in or a NumPy scalar to `shape`, and return a stand-in."""
    is_known = issubclass(type(x), np.generic | np.ndarray)
    return builder.call("broadcast_to", x, shape=shape) if is_known or x.shape != shape else x


def least(a: Any, b: Any) -> Any:
    """Return the smaller of two integers. Unlike `min`, it never compares a free extent, so the
    plan serves either outcome."""
    return a.min(b) if type(a) is not int else b.min(a) if type(b) is not int else min(a, b)


def most(a: Any, b: Any) -> Any:
    """Return the larger of two integers, as `least` does the smaller."""
    return a.max(b) if type(a) is not int else b.max(a) if type(b) is not int else max(a, b)


def axes_of(x: Any, dims: int | Sequence[int] | None) -> Shape:
    """Return `dims` as non-negative axes. None or empty means all, and a 0-d tensor has none."""
    dims = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    return tuple([dim % x.ndim for dim in dims]) if x.ndim else ()


def each_axis(numbers: Sequence[int], rank: int) -> Shape:
    """Return a number for each axis, where ATen lets one stand for all."""
    return tuple(numbers) * (rank // len(numbers))


def along(x: Any, dim: int, start: int, stop: int, step: int = 1) -> Any:
    """Slice `x` along one axis."""
    starts, limits, steps = [0] * x.ndim, list(x.shape), [1] * x.ndim
    starts[dim], limits[dim], steps[dim] = start, stop, step
    return ops.slice(x, starts, limits, steps)


@dataclass
class Use:
    """One call of an op, with its real arguments and the tensors that eager mode returned."""

    builder: er.ProgramBuilder
    op: Any
    args: Sequence[Any]
    results: Sequence[Any]
    shapes: Sequence[Shape]  # of the results, with an extent for each symbolic size

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the first result."""
        return DTYPES[self.results[0].dtype]

    @property
    def shape(self) -> Shape:
        """The shape of the first result."""
        return self.shapes[0]

    def operand(self, x: Any) -> Any:
        """Convert a tensor or a number to the result's dtype, then widen a half for arithmetic."""
        return self.factor(cast(x, self.dtype))

    def factor(self, x: Any) -> Any:
        """Convert a parameter, such as `alpha`, to the working dtype without rounding to a half."""
        return cast(x, widened(self.dtype))
