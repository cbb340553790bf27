"""The nodes that share their one argument's memory, and so cost nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from erased.dtypes import DType
from erased.geometry import index_maps
from erased.geometry.index_maps import IndexMap
from erased.graph.values import Value
from erased.layout import Layout, Shape, View


@dataclass(frozen=True, eq=False, slots=True)
class Alias(Value):
    """A view of its one argument, which is its base."""


@dataclass(frozen=True, eq=False, slots=True)
class AffineView(Alias):
    """Any chain of slices, flips, transposes, broadcasts, diagonals and windows, as one map."""

    index_map: IndexMap


@dataclass(frozen=True, eq=False, slots=True)
class Reshaped(Alias):
    """The same elements in C order. It needs a copy of a base whose strides do not suit."""


@dataclass(frozen=True, eq=False, slots=True)
class Retyped(Alias):
    """The same bytes, as another dtype of the same size."""


@dataclass(frozen=True, eq=False, slots=True)
class AsStrided(Alias):
    """Any view of a flat, dense base, even of another itemsize. `place` has its offset and strides,
    in bytes."""

    place: tuple[int, Shape]


def base_of(value: Value) -> Value:
    """Return the value whose memory a view shares."""
    while isinstance(value, Alias):
        (value,) = value.args
    return value


def located(alias: Alias, base: View) -> View | None:
    """Return where an alias lies, given where its base does, or None if it needs a copy."""
    match alias:
        case AffineView(index_map=index_map):
            return index_map.over(base)
        case Reshaped():
            return index_maps.reshaped(base, alias.shape)
        case AsStrided(place=(offset, strides)):
            if base.size > 1 and base.strides != (base.itemsize,):
                return None
            return base.restrided(alias.shape, strides, offset).retyped(alias.dtype)
    return base.retyped(alias.dtype)


def inverse(alias: Alias) -> Alias | None:
    """Return the base as a view of `alias`, or None unless that has each element once."""
    (base,) = alias.args
    if isinstance(alias, AsStrided):
        return None
    if not isinstance(alias, AffineView):
        return type(alias)(base.dtype, base.shape, (alias,))
    index_map = alias.index_map.inverse(base.shape)
    return AffineView(base.dtype, base.shape, (alias,), index_map) if index_map else None


def mapped(x: Value, index_map: IndexMap) -> Value:
    """Return an affine view of `x`, which is composed with any that `x` already is."""
    if isinstance(x, AffineView):
        index_map, x = x.index_map.then(index_map), x.args[0]
    if index_map.shape == x.shape and index_map == index_maps.rearranged(x.shape, range(x.ndim)):
        return x
    return AffineView(x.dtype, index_map.shape, (x,), index_map)


def transposed(x: Value, perm: Sequence[int]) -> Value:
    """Make axis `perm[n]` of `x` axis `n` of the result."""
    return mapped(x, index_maps.transposed(x.shape, perm))


def broadcast(x: Value, shape: Shape, where: str) -> Value:
    """Repeat `x` to `shape`, by NumPy's rule."""
    if shape == x.shape:
        return x
    index_map = index_maps.broadcast(x.shape, shape, where)
    Layout(x.dtype, shape)  # refuses a negative extent, too high a rank, and overflow
    return mapped(x, index_map)


def reshaped(x: Value, shape: Shape) -> Value:
    """Return the same elements in C order, in a shape of the same size."""
    if shape == x.shape:
        return x
    Layout(x.dtype, shape)
    long = [axis for axis, extent in enumerate(shape) if extent != 1]
    if [shape[axis] for axis in long] != [extent for extent in x.shape if extent != 1]:
        return Reshaped(x.dtype, shape, (x,))
    places = iter(long)  # only axes of extent 1 come and go
    return mapped(
        x, index_maps.rearranged(shape, [None if n == 1 else next(places) for n in x.shape])
    )


def retyped(x: Value, dtype: DType) -> Value:
    """Return the same bytes as another dtype of the same size."""
    return x if dtype == x.dtype else Retyped(dtype, x.shape, (x,))
