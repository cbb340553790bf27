"""The values of a graph. Making one works out its shape and dtype, and computes nothing."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from erased._kernels.python.layout import Layout, View
from erased._kernels.runtime.step import Step
from erased.dtypes import Array, DType, dtype_named, name_of, numeric_name
from erased.lowering.assembly import move
from erased.lowering.checks import Shape, broadcast_shape
from erased.lowering.contraction import Allocate
from erased.lowering.expression import operand_dtype
from erased.op_table import OPS

Lower: TypeAlias = Callable[[list[View], list[View], Allocate], list[Step]]  # dests, sources
Walk: TypeAlias = Callable[[View], View | None]

_serials = itertools.count()


class Reduction(NamedTuple):
    """What slabs need to know of a kernel that reduces."""

    op: str
    axes: Shape


class Kernel(NamedTuple):
    """Work that is not element-wise."""

    lower: Lower
    order: Sequence[int] | None = None  # the memory order that it would like for its result
    updates: bool = False  # its result is its first argument, changed; the two may be one view
    free_axes: int = 0  # leading axes along which its one argument and its result can be cut
    reduction: Reduction | None = None


class Viewing(NamedTuple):
    """Another walk over a value's memory. `walk` gives None where only C order would do."""

    walk: Walk
    inverse: Walk | None = None


class Value:
    """An array in a graph.

    What `how` holds depends on `kind`: an input's layout, a constant's array, a `Viewing`, a map's
    op name, a `Kernel`, or which of a kernel's several results this is. Two values with the same
    arguments and the same `key`, if that is not None, are equal.
    """

    __slots__ = (
        "args",
        "bounds",
        "dtype",
        "how",
        "key",
        "kind",
        "label",
        "serial",
        "shape",
        "weak",
    )

    def __init__(
        self,
        kind: Literal["input", "constant", "view", "map", "kernel", "result"],
        dtype: DType,
        shape: Shape,
        args: Sequence["Value"],
        how: Any,
        key: Hashable = None,
    ) -> None:
        self.kind, self.dtype, self.shape = kind, dtype, shape
        self.args, self.how, self.key = tuple(args), how, key
        self.serial = next(_serials)  # later than its arguments'
        self.label = ""  # who asked for it, for messages
        self.weak: type | None = None  # the type of the Python scalar that it stands for
        self.bounds: tuple[int, int] | None = None  # of a weak integer, where they are known

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)


def argument(layout: Layout) -> Value:
    """One of the graph's inputs."""
    return Value("input", layout.dtype, layout.shape, (), layout)


def constant(array: Array) -> Value:
    """An array that nobody will change."""
    key = (array.dtype, array.shape, array.tobytes()) if array.size == 1 else None
    return Value("constant", array.dtype, array.shape, (), array, key)


def scalar(number: Any, dtype: DType) -> Value:
    """A 0-d constant."""
    return constant(np.array(number, dtype))


def view(x: Value, shape: Shape, key: Hashable, walk: Walk, inverse: Walk | None = None) -> Value:
    """`x` through other strides."""
    Layout(x.dtype, shape)  # refuses too high a rank, and overflow
    return Value("view", x.dtype, shape, (x,), Viewing(walk, inverse), key)


def kernel(
    dtype: DType, shape: Shape, args: Sequence[Value], key: Hashable, lower: Lower, **traits: Any
) -> Value:
    """The result of `lower`'s steps. `traits` are the other fields of `Kernel`."""
    return Value("kernel", dtype, shape, args, Kernel(lower, **traits), key)


def lower_copy(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
    """Copy the one source to the one destination."""
    return move(dests[0], sources[0])


def copied(x: Value, order: Sequence[int] | None = None) -> Value:
    """`x`, in memory of its own."""
    return kernel(x.dtype, x.shape, (x,), None, lower_copy, order=order)


def apply(name: str, *args: Value) -> Value:
    """An element-wise op, on operands that broadcast and already share a dtype."""
    op = OPS[name]
    dtype = operand_dtype(op, [numeric_name(x.dtype, name) for x in args], name)
    shape = broadcast_shape([x.shape for x in args], name)
    return Value("map", dtype_named(op.result_dtype(dtype)), shape, args, name, name)


def convert(x: Value, dtype: DType) -> Value:
    """`x` as `dtype`."""
    if x.dtype == dtype:
        return x
    numeric_name(x.dtype, "convert"), numeric_name(dtype, "convert")
    return Value("map", dtype, x.shape, (x,), "convert", name_of(dtype))


def requiring(x: Value, condition: Value) -> Value:
    """`x`, but the call is refused unless `condition`, of the same shape, is true everywhere."""
    return Value("map", x.dtype, x.shape, (x, condition), "require", "require")
