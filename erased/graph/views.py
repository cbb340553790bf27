"""The nodes that share their one argument's memory, and so cost nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from erased.dtypes import DType
from erased.geometry import index_maps as views
from erased.geometry.index_maps import Walk
from erased.graph.values import Value
from erased.layout import Layout, Shape, View


@dataclass(frozen=True, eq=False, slots=True)
class Alias(Value):
    """Another way to read its base."""


@dataclass(frozen=True, eq=False, slots=True)
class Strided(Alias):
    """Any chain of slices, flips, transposes, broadcasts and diagonals, as one walk."""

    walk: Walk


@dataclass(frozen=True, eq=False, slots=True)
class Reshaped(Alias):
    """The same elements in C order. It needs a copy of a base whose strides do not suit."""


@dataclass(frozen=True, eq=False, slots=True)
class Retyped(Alias):
    """The same bytes, as another dtype of the same size."""


@dataclass(frozen=True, eq=False, slots=True)
class Placed(Alias):
    """Any view of a flat base: its offset and its strides, in bytes of a dense one."""

    place: tuple[int, Shape]


def base_of(value: Value) -> Value:
    """Whose memory it is."""
    while isinstance(value, Alias):
        (value,) = value.args
    return value


def located(alias: Alias, base: View) -> View | None:
    """Where an alias lies, given where its base does; or None, if that needs a copy."""
    match alias:
        case Strided(walk=walk):
            return walk.over(base)
        case Reshaped():
            return views.reshaped(base, alias.shape)
        case Placed(place=(offset, strides)):
            if base.size > 1 and base.strides != (base.itemsize,):
                return None
            return base.restrided(alias.shape, strides, offset).retyped(alias.dtype)
    return base.retyped(alias.dtype)


def inverse(alias: Alias) -> Alias | None:
    """The base as an alias of this, if this has each of its elements once."""
    (base,) = alias.args
    if isinstance(alias, Placed):
        return None
    if not isinstance(alias, Strided):
        return type(alias)(base.dtype, base.shape, (alias,))
    walk = alias.walk.inverse(base.shape)
    return Strided(base.dtype, base.shape, (alias,), walk) if walk else None


def walked(x: Value, walk: Walk) -> Value:
    """A view of `x`."""
    if isinstance(x, Strided):
        walk, x = x.walk.then(walk), x.args[0]
    if walk.shape == x.shape and walk == views.rearranged(x.shape, range(x.ndim)):
        return x
    return Strided(x.dtype, walk.shape, (x,), walk)


def transposed(x: Value, perm: Sequence[int]) -> Value:
    """Axis `n` of the result is axis `perm[n]` of `x`."""
    return walked(x, views.transposed(x.shape, perm))


def broadcast(x: Value, shape: Shape, where: str) -> Value:
    """`x`, repeated by NumPy's rule."""
    if shape == x.shape:
        return x
    walk = views.broadcast(x.shape, shape, where)
    Layout(x.dtype, shape)  # refuses a negative extent, too high a rank, and overflow
    return walked(x, walk)


def reshaped(x: Value, shape: Shape) -> Value:
    """The same elements in C order. The shape must have `x`'s size."""
    if shape == x.shape:
        return x
    Layout(x.dtype, shape)
    long = [axis for axis, extent in enumerate(shape) if extent != 1]
    if [shape[axis] for axis in long] != [extent for extent in x.shape if extent != 1]:
        return Reshaped(x.dtype, shape, (x,))
    places = iter(long)  # only axes of extent 1 come and go
    return walked(x, views.rearranged(shape, [None if n == 1 else next(places) for n in x.shape]))


def retyped(x: Value, dtype: DType) -> Value:
    """The same bytes as another dtype of the same size."""
    return x if dtype == x.dtype else Retyped(dtype, x.shape, (x,))
