"""Functions that put a new array together: joins, repeats, pads and selections."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from erased import ops
from erased._kernels.python.layout import as_index
from erased._kernels.runtime.extent import Extent, most
from erased.checks import as_axis
from erased.dims import replaced
from erased.errors import ShapeError
from erased.layout import as_integers
from erased.ops.intake import is_weak
from erased.tracing.extents import is_traced_extent
from erased.tracing.functions.rules import (
    along,
    as_type,
    between,
    lifted,
    rule,
    stored,
    unsupported,
)
from erased.tracing.recorder import source_line
from erased.tracing.stand_ins import StandIn, as_result


@rule("concat")
def _concatenate(
    arrays: Sequence[Any], axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if dtype is not None or casting != "same_kind":
        raise unsupported("joining with a dtype")
    if axis is None:
        pairs = zip(arrays, lifted(*arrays), strict=True)
        dtype = np.result_type(*[x if is_weak(x) else y for x, y in pairs])
        if dtype.kind in "iu" and any(
            type(x) is int and np.array(x).astype(dtype) != x for x in arrays
        ):
            raise unsupported(f"joining an integer that {dtype} cannot hold")
        arrays, axis = [as_type(x, dtype).ravel() for x in lifted(*arrays)], 0
    return ops.concatenate(lifted(*arrays), axis)


@rule()
def _stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return ops.stack(lifted(*arrays), axis)


@rule()
def _hstack(tup: Sequence[Any]) -> Any:
    arrays = [np.atleast_1d(x) for x in lifted(*tup)]
    return _concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


@rule()
def _vstack(tup: Sequence[Any]) -> Any:
    return _concatenate([np.atleast_2d(x) for x in lifted(*tup)])


@rule()
def _column_stack(tup: Sequence[Any]) -> Any:
    return _concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in lifted(*tup)], 1)


@rule()
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return _concatenate(lifted(arr, values), axis)


def _repeated(a: Any, split: Sequence[int], grown: Sequence[int], shape: Sequence[int]) -> Any:
    """Repeat elements by reshaping `a` to `split`, broadcasting to `grown`, and reshaping again."""
    return ops.reshape(ops.broadcast_to(ops.reshape(a, split), grown), shape)


@rule()
def _tile(A: Any, reps: Any) -> Any:
    reps = as_integers(reps, source_line())
    rank = max(A.ndim, len(reps))
    pairs = list(zip(*[(1,) * (rank - len(x)) + x for x in (reps, A.shape)], strict=True))
    split = [extent for _, n in pairs for extent in (1, n)]
    return _repeated(A, split, [n for pair in pairs for n in pair], [*map(math.prod, pairs)])


@rule()
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = (a.ravel(), 0) if axis is None else (a, as_axis(axis, a.ndim, source_line()))
    head, extent, tail = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    count = as_index(repeats)
    return _repeated(
        a, (*head, extent, 1, *tail), (*head, extent, count, *tail), (*head, extent * count, *tail)
    )


@rule()
def _meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> Any:
    axes = {"ij": range(len(xi)), "xy": [1, 0, *range(2, len(xi))] if xi[1:] else [0]}[indexing]
    grids = [along(x, axis, len(xi)) for x, axis in zip(lifted(*xi), axes, strict=True)]
    shape = [grids[list(axes).index(axis)].shape[axis] for axis in range(len(xi))]
    return tuple([ops.broadcast_to(x, x.shape if sparse else shape) for x in grids])


def _without_extents(numbers: Any) -> Any:
    return np.asarray(replaced(numbers, Extent, lambda _: 0))


def _flat(numbers: Any) -> list[Any]:
    if type(numbers) in (tuple, list):
        return [x for entry in numbers for x in _flat(entry)]
    return [numbers] if type(numbers) is Extent else [*np.ravel(numbers).tolist()]


def _spread(numbers: Any, shape: tuple[int, ...]) -> list[Any]:
    """Broadcast nested numbers, which may be free extents, and return them in one list."""
    like, flat = _without_extents(numbers), _flat(numbers)
    return [flat[n] for n in np.broadcast_to(np.arange(like.size).reshape(like.shape), shape).flat]


@rule()
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return ops.reshape(_roll(a.ravel(), shift, 0), a.shape)
    result = a
    shape = np.broadcast_shapes(_without_extents(shift).shape, np.shape(axis))
    for places, each in zip(_spread(shift, shape), _spread(axis, shape), strict=True):
        back = -places if is_traced_extent(places) else -int(places)
        cut = back % most(1, a.shape[as_axis(each, a.ndim, source_line())])
        if is_traced_extent(cut) or cut:
            parts = [between(result, each, cut, None), between(result, each, 0, cut)]
            result = ops.concatenate(parts, int(each))
    return a._copied("K") if result is a else result


def _borders(a: Any, axis: int, low: int, high: int, mode: str) -> tuple[Any, Any]:
    """Return the padding that goes before and after `a` along `axis`, for a non-constant mode."""
    extent = a.shape[axis]
    if mode == "edge" and extent:
        edges = between(a, axis, 0, 1), between(a, axis, -1, None)
        return _repeat(edges[0], low, axis), _repeat(edges[1], high, axis)
    skipped = mode == "reflect"
    if max(low, high) > extent - skipped:
        raise unsupported("a pad that is wider than the array")
    if mode == "wrap":
        return between(a, axis, extent - low, None), between(a, axis, 0, high)
    mirrored = between(a, axis, None, None, -1)
    stop = extent - skipped
    return between(mirrored, axis, stop - low, stop), between(
        mirrored, axis, skipped, skipped + high
    )


@rule()
def _pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    fill = options.pop("constant_values", 0) if mode == "constant" else 0
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric") or np.ndim(fill) or options:
        raise unsupported("np.pad with this mode, or with several values,")
    widths = _spread(pad_width, (array.ndim, 2))
    if _without_extents(pad_width).dtype.kind not in "iu" or any(n < 0 for n in widths):
        raise ShapeError(
            f"{source_line()}: np.pad needs widths that are not negative; got {pad_width}"
        )
    if mode == "constant":
        fill = fill if isinstance(fill, StandIn) else np.array(fill)[()]
        return ops.pad(array, stored(fill, array.dtype, array), widths[::2], widths[1::2])
    result = array._copied("K")
    for axis, (low, high) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        if low or high:
            before, after = _borders(result, axis, low, high, mode)
            result = ops.concatenate([before, result, after], axis)
    return result


def _as_matrix(m: Any) -> Any:
    return ops.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@rule()
def _tril(m: Any, k: int = 0) -> Any:
    return ops.tril(_as_matrix(m), k)


@rule()
def _triu(m: Any, k: int = 0) -> Any:
    return ops.triu(_as_matrix(m), k)


@rule()
def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return v.diagonal(k)
    if v.ndim != 1 or k:
        raise unsupported("this diag")
    return ops.embed_diag(v, 0, 1)


@rule()
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    return as_result(ops.take(a, indices, axis))


@rule()
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    if list in (type(arr), type(indices)):
        raise unsupported("take_along_axis of a list")
    return ops.take_along_axis(arr, indices, axis)
