"""What rules are, and torch's habits with dtypes.

A rule gets a `Use` and the op's arguments, with a stand-in for each tensor. What it returns is then
converted and broadcast to what eager gave. If it raises, the node stays with torch.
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
    """Says why this use of an op stays with torch."""


def overloads(names: str) -> list[Any]:
    """ATen's ops, from names such as "add.Tensor relu"."""
    pairs = [name.partition(".")[::2] for name in names.split()]
    return [getattr(getattr(torch.ops.aten, op), overload or "default") for op, overload in pairs]


def rule(names: str) -> Callable[[Rule], Rule]:
    """Registers a function for these `overloads`."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(overloads(names), function))
        return function

    return register


def is_float(dtype: np.dtype[Any]) -> bool:
    """bfloat16 has the kind V."""
    return dtype.kind in "fV"


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that torch computes in: halves work in float32, and round once."""
    return FLOAT32 if is_float(dtype) and dtype.itemsize < FLOAT32.itemsize else dtype


def decline_halves(dtype: np.dtype[Any]) -> None:
    """For an op that accumulates in a half or in float32, as its operands' strides decide."""
    if widened(dtype) != dtype:
        raise Declined("its sums of halves round as torch's kernel chooses")


def cast(x: Any, dtype: np.dtype[Any]) -> Any:
    """A stand-in or a number as `dtype`, by the same steps as in torch."""
    if not hasattr(x, "dtype"):
        x = np.array(x)[()]
    if x.dtype == dtype:
        return x
    if is_float(x.dtype) and dtype.kind in "iu":
        x = ops.convert(x, INT64)  # from where it wraps
    if widened(dtype) != dtype and x.dtype != FLOAT32:
        x = ops.convert(x, FLOAT32)
    x = x if x.dtype == dtype else ops.convert(x, dtype)
    return x[()] if type(x) is np.ndarray else x


def broadcast(builder: er.ProgramBuilder, x: Any, shape: Sequence[int]) -> Any:
    """A stand-in or a NumPy scalar, as a stand-in of that shape."""
    is_known = issubclass(type(x), np.generic | np.ndarray)
    return builder.call("broadcast_to", x, shape=shape) if is_known or x.shape != shape else x


def axes_of(x: Any, dims: int | Sequence[int] | None) -> Shape:
    """From 0. No dims mean all, and a 0-d tensor takes 0 and -1 as none."""
    dims = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    return tuple([dim % x.ndim for dim in dims]) if x.ndim else ()


def along(x: Any, dim: int, start: int, stop: int, step: int = 1) -> Any:
    """A slice of one axis."""
    starts, limits, steps = [0] * x.ndim, list(x.shape), [1] * x.ndim
    starts[dim], limits[dim], steps[dim] = start, stop, step
    return ops.slice(x, starts, limits, steps)


@dataclass
class Use:
    """One call of an op, with the real tensors that torch had and gave."""

    builder: er.ProgramBuilder
    op: Any
    args: Sequence[Any]
    results: Sequence[Any]

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the first result."""
        return DTYPES[self.results[0].dtype]

    @property
    def shape(self) -> Shape:
        """Of the first result."""
        return tuple(self.results[0].shape)

    def operand(self, x: Any) -> Any:
        """A tensor or a number, promoted to the result's dtype and ready for arithmetic."""
        return self.factor(cast(x, self.dtype))

    def factor(self, x: Any) -> Any:
        """The same for a parameter, such as `alpha`, which is not rounded to a half first."""
        return cast(x, widened(self.dtype))
