"""Sorting, and what is made of it. The kernel sorts bare numbers, so an item's index goes along in
the low half of a 64-bit key, which also breaks ties."""

import numpy as np

from erased.checks import as_axis, as_flag, as_integer
from erased.dtypes import DType, numeric_name
from erased.errors import ShapeError, UnsupportedOpError
from erased.geometry.index_maps import affine
from erased.graph import views
from erased.graph.values import Value, apply, convert, kernel, scalar
from erased.graph.windows import shifted
from erased.op_table import COMPLEX, HALF
from erased.primitives import indexing
from erased.primitives.elementwise import Count
from erased.primitives.movement import concatenate
from erased.primitives.reduction import reduce
from erased.primitives.sorting import Sort
from erased.primitives.specs import GatherSpec

_INT64, _FLOAT32, _UINT8 = map(np.dtype, ("int64", "float32", "uint8"))
_HALF_BITS = 32
_LEAST_GROUP = 4  # of the items among which `top_k` first finds the largest


def checked_axis(x: Value, axis: int, name: str) -> int:
    """Check that `x` has an order, and that axis."""
    if (kind := numeric_name(x.dtype, f"{name}: x")) in COMPLEX:
        raise UnsupportedOpError(f"{name} is not defined for {kind}")
    return as_axis(axis, x.ndim, f"{name}: axis")


def _with(op: str, x: Value, number: int) -> Value:
    return apply(op, x, scalar(number, x.dtype))


def _sortable(x: Value) -> Value:
    return convert(x, _FLOAT32 if x.dtype.name in HALF else _UINT8 if x.dtype == bool else x.dtype)


def _sorted(x: Value, axis: int, descending: bool = False) -> Value:
    return kernel(Sort(x.dtype, x.shape, axis, descending), x)


def _counting(count: int, axis: int, rank: int) -> Value:
    return kernel(Count(_INT64, tuple([count if n == axis else 1 for n in range(rank)])))


def _first(x: Value, axis: int, count: int) -> Value:
    return shifted(x, {}, {axis: count}, {})


def _taken(x: Value, indices: Value, axis: int) -> Value:
    """As `take_along_axis`, for indices that are known to be in range."""
    others = [other for other in range(x.ndim) if other != axis]
    spec = GatherSpec((), (axis,), (axis,), x.ndim, [min(1, n) for n in x.shape], others, others)
    return kernel(indexing.gather(x, indices, spec, "clamp", "sort"), x, indices)


def _keys(x: Value) -> Value:
    """Return signed integers of at least 32 bits, which compare as the items do."""
    signed: DType = np.dtype("int64" if x.dtype.itemsize == 8 else "int32")
    if x.dtype.kind == "u" and x.dtype.itemsize == signed.itemsize:
        return _with("bitwise_xor", convert(x, signed), np.iinfo(signed).min)
    if x.dtype.kind != "f":
        return convert(x, signed)
    bits, largest = views.retyped(x, signed), np.iinfo(signed).max
    size = _with("bitwise_and", bits, largest)
    is_nan = _with("greater", size, np.array(np.inf, x.dtype).view(signed).item())
    keys = apply("select", _with("less", bits, 0), apply("negate", size), size)
    return apply("select", is_nan, scalar(largest, signed), keys)


def _order(halves: Value, axis: int) -> Value:
    """Return the stable order of keys that fit in int32."""
    high = _with("shift_left", convert(halves, _INT64), _HALF_BITS)
    packed = apply("bitwise_or", high, _counting(halves.shape[axis], axis, halves.ndim))
    return _with("bitwise_and", _sorted(packed, axis), (1 << _HALF_BITS) - 1)


def _argsort(x: Value, axis: int, descending: bool, name: str) -> Value:
    if x.shape[axis] > 1 << _HALF_BITS:
        raise ShapeError(f"{name} needs an axis of at most 2**32 elements; got shape {x.shape}")
    keys = _keys(_sortable(x))
    keys = apply("bitwise_not", keys) if descending else keys
    if keys.dtype != _INT64 or not x.size:
        return _order(keys, axis)
    by_low = _order(_with("bitwise_xor", keys, 1 << _HALF_BITS - 1), axis)
    high = _with("shift_right", _taken(keys, by_low, axis), _HALF_BITS)
    return _taken(by_low, _order(high, axis), axis)


def sort(x: Value, axis: int, descending: bool, indices: bool, name: str) -> Value:
    """Return the sorted items, or their `indices`."""
    axis, descending = checked_axis(x, axis, name), as_flag(descending, f"{name}: descending")
    if as_flag(indices, f"{name}: indices"):
        return _argsort(x, axis, descending, name)
    return convert(_sorted(_sortable(x), axis, descending), x.dtype)


def _candidates(x: Value, k: int, axis: int, size: int, name: str) -> Value:
    """Return rising indices that include the `k` largest items'. Those lie in the `k` groups of
    `size` neighbours that have the largest maxima, or after the last group."""
    (count, rest), before, after = divmod(x.shape[axis], size), x.shape[:axis], x.shape[axis + 1 :]
    terms = [{n + (n > axis): 1} if n != axis else {n: size, n + 1: 1} for n in range(x.ndim)]
    groups = views.mapped(x, affine((*before, count, size, *after), (0,) * x.ndim, terms))
    maxima = kernel(reduce("max", groups, axis + 1, False, None, name), groups)
    starts = _with("multiply", _sorted(_top(maxima, k, axis, name), axis), size)
    starts = views.reshaped(starts, (*before, k, 1, *after))
    indices: Value = apply("add", starts, _counting(size, axis + 1, x.ndim + 1))
    indices = views.reshaped(indices, (*before, k * size, *after))
    if not rest:
        return indices
    last = shifted(_counting(x.shape[axis], axis, x.ndim), {axis: count * size}, {axis: rest}, {})
    pieces = [indices, views.broadcast(last, (*before, rest, *after), name)]
    return kernel(concatenate(pieces, axis, name), *pieces)


def _top(x: Value, k: int, axis: int, name: str) -> Value:
    size = 1
    while 2 * size * size * k <= x.shape[axis] and k:
        size *= 2
    if size < _LEAST_GROUP or not x.size:
        return _first(_argsort(x, axis, True, name), axis, k)
    indices = _candidates(x, k, axis, size, name)
    order = _argsort(_taken(x, indices, axis), axis, True, name)
    return _taken(indices, _first(order, axis, k), axis)


def top_k(x: Value, k: int, axis: int, name: str) -> tuple[Value, Value]:
    """Return the `k` largest items along an axis, largest first, and their indices."""
    axis, k = checked_axis(x, axis, name), as_integer(k, f"{name}: k")
    if not 0 <= k <= x.shape[axis]:
        raise ShapeError(f"{name}: k needs to be from 0 to {x.shape[axis]}; got {k}")
    indices = _top(x, k, axis, name)
    return _taken(x, indices, axis) if indices.size else _first(x, axis, k), indices
