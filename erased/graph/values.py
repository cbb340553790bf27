"""The nodes of a graph. Making one works out its shape and dtype, and computes nothing."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from erased.checks import broadcast_shape
from erased.dtypes import Array, DType, dtype_named, numeric_name
from erased.formulas.ir import operand_dtype
from erased.layout import Shape
from erased.op_table import OPS
from erased.primitives.base import Primitive
from erased.primitives.movement import Copy

next_serial = itertools.count().__next__


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """An array in a graph. Each is equal only to itself, so passes can key on it."""

    dtype: DType
    shape: Shape
    args: tuple["Value", ...]
    serial: int = field(default_factory=next_serial, kw_only=True)  # later than its arguments'

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that storing it would take."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def weak(self) -> type | None:
        """The type of the Python number that it stands for, or None for an array."""
        return None

    def detail(self) -> Hashable:
        """Return what tells it from nodes of the same class, dtype, shape and arguments."""
        detail: Hashable = getattr(self, self.__match_args__[-1])
        return detail


@dataclass(frozen=True, eq=False, slots=True)
class Input(Value):
    """An array that comes with each call."""

    def detail(self) -> Hashable:
        return self.serial


@dataclass(frozen=True, eq=False, slots=True)
class Number(Input):
    """A Python number, which takes its dtype from the arrays that it meets."""

    kind: type
    bounds: tuple[int, int] | None = None  # of an integer, where they are known

    @property
    def weak(self) -> type:
        return self.kind


@dataclass(frozen=True, eq=False, slots=True)
class Constant(Value):
    """An array that nobody will change."""

    array: Array

    def detail(self) -> Hashable:
        return self.array.tobytes() if self.array.size == 1 else self.serial


@dataclass(frozen=True, eq=False, slots=True)
class Elementwise(Value):
    """Each element comes from the same element of each argument, and those broadcast."""


@dataclass(frozen=True, eq=False, slots=True)
class Apply(Elementwise):
    """A row of the op table, applied to its arguments."""

    op: str


@dataclass(frozen=True, eq=False, slots=True)
class Convert(Elementwise):
    """Its argument, converted to this dtype."""


@dataclass(frozen=True, eq=False, slots=True)
class Require(Elementwise):
    """Its first argument, but the call is refused unless the second is true everywhere."""


@dataclass(frozen=True, eq=False, slots=True)
class Kernel(Value):
    """The first result of a primitive."""

    primitive: Primitive


@dataclass(frozen=True, eq=False, slots=True)
class Result(Value):
    """A later result of the primitive whose first result is its argument."""

    index: int


class Graph(NamedTuple):
    """The outputs, and all that they depend on. `label` says who asked for a value, in messages."""

    inputs: Sequence[Input]
    outputs: Sequence[Value]
    label: Callable[[Value], str] = lambda _: ""


def constant(array: Array) -> Constant:
    """Return the node for an array that nobody will change."""
    return Constant(array.dtype, array.shape, (), array)


def scalar(number: float, dtype: DType) -> Constant:
    """Return a 0-d constant."""
    return constant(np.array(number, dtype))


def kernel(primitive: Primitive, *args: Value) -> Kernel:
    """Return a primitive's first result, on the operands that its rule has checked."""
    return Kernel(primitive.dtype, primitive.shape, args, primitive)


def results_of(primitive: Primitive, *args: Value) -> tuple[Value, ...]:
    """Return all of a primitive's results. It runs once if any of them is used."""
    first, later = kernel(primitive, *args), enumerate(primitive.results[1:], 1)
    return first, *[Result(dtype, shape, (first,), n) for n, (dtype, shape) in later]


def copied(x: Value, order: Sequence[int] | None = None) -> Kernel:
    """Return a copy of `x`, in memory of its own."""
    return kernel(Copy(x.dtype, x.shape, None if order is None else tuple(order)), x)


@functools.cache
def _result_dtype(name: str, *dtypes: DType) -> DType:
    dtype = operand_dtype(OPS[name], [numeric_name(dtype, name) for dtype in dtypes], name)
    return dtype_named(OPS[name].result_dtype(dtype))


def apply(name: str, *args: Value) -> Apply:
    """Return an element-wise op on operands that broadcast and already share a dtype."""
    dtype = _result_dtype(name, *[x.dtype for x in args])
    return Apply(dtype, broadcast_shape([x.shape for x in args], name), args, name)


def convert(x: Value, dtype: DType) -> Value:
    """Return `x` as `dtype`."""
    if x.dtype == dtype:
        return x
    numeric_name(x.dtype, "convert"), numeric_name(dtype, "convert")
    return Convert(dtype, x.shape, (x,))


def requiring(x: Value, condition: Value) -> Require:
    """Return `x`, and refuse the call unless `condition`, of the same shape, is all true."""
    return Require(x.dtype, x.shape, (x, condition))
