"""What `x[key]`, `x[key] = value` and `ufunc.at` mean on a stand-in."""

import operator
from typing import Any, NamedTuple

import numpy as np

from erased import ops
from erased._kernels.runtime.extent import Extent, least, most
from erased.checks import broadcast_shape
from erased.errors import OutOfBoundsError, ShapeError
from erased.geometry.index_maps import from_start, slice_end
from erased.tracing.extents import is_traced_extent
from erased.tracing.functions.masks import Masked, store_where
from erased.tracing.functions.rules import stored, unsupported
from erased.tracing.memory import ViewStep, step
from erased.tracing.recorder import source_line
from erased.tracing.stand_ins import METHODS, Selection, StandIn, as_result
from erased.tracing.traced import Traced, as_view, viewed

_INTEGERS = int, Extent
_FAR = 1 << 61  # beyond any extent, yet sums of two still fit 64 bits


def _entry(x: Any, entry: Any) -> Any:
    if entry is None or entry is ... or isinstance(entry, slice | Extent):
        return entry
    if issubclass(type(entry), int | np.integer) and type(entry) is not bool:
        return operator.index(entry)
    entry = x._lift(entry)
    if entry.dtype.kind not in "iu" and (entry.size or entry.dtype == bool):
        raise unsupported(f"this indexing by {entry.dtype}, whose shape may depend on data,")
    return entry


def _entries(x: Any, key: Any) -> list[Any]:
    """Expand `key` to a list with an entry for each axis, keeping None and `...` in place."""
    entries = [_entry(x, entry) for entry in (key if isinstance(key, tuple) else (key,))]
    missing = x.ndim - sum(entry is not None and entry is not ... for entry in entries)
    dots = [at for at, entry in enumerate(entries) if entry is ...] or [len(entries)]
    if missing < 0 or len(dots) > 1:
        raise ShapeError(f"{source_line()}: too many indices for shape {x.shape}")
    entries[dots[0] : dots[0]] = [slice(None)] * missing
    return entries


class _Range(NamedTuple):
    """The indices that an entry of a key picks, in ascending order."""

    start: int
    length: int
    step: int  # negative if they are picked in reverse


def _range(entry: Any, extent: int) -> _Range:
    """An extent may not be known, so for a slice, arithmetic takes the place of branches."""
    if not isinstance(entry, slice):
        if not -extent <= entry < extent:
            raise OutOfBoundsError(
                f"{source_line()}: index {entry} is out of range for extent {extent}"
            )
        return _Range(from_start(entry, extent), 1, 1)
    if entry.start is entry.stop is entry.step is None:
        return _Range(0, extent, 1)
    stride = range(0)[:: entry.step].step
    is_reversed, ends = stride < 0, [0, extent]
    for side, end in enumerate((entry.start, entry.stop)[:: -1 if is_reversed else 1]):
        if end is not None:
            end = end if type(end) is Extent else max(-_FAR, min(operator.index(end), _FAR))
            ends[side] = slice_end(end, extent, is_reversed)
    size = min(abs(stride), _FAR)
    length = (most(ends[1] - ends[0], 0) + size - 1) // size
    start = ends[1] - most((length - 1) * size + 1, 0) if is_reversed else ends[0]
    return _Range(start, length, -size if is_reversed else size)


def _basic_view(x: Any, entries: list[Any]) -> Any:
    """Apply the key's slices, integers and None. An axis with an index array is left whole."""
    entries = [slice(None) if isinstance(e, StandIn) else e for e in entries if e is not ...]
    along = [entry for entry in entries if entry is not None]
    ranges = list(map(_range, along, x.shape))
    starts, strides = [r.start for r in ranges], [abs(r.step) for r in ranges]
    limits = [
        r.start + (r.length if n == 1 else most((r.length - 1) * n + 1, 0))
        for r, n in zip(ranges, strides, strict=True)
    ]
    view = viewed(x._copied("K") if x._is_scalar else x, step("slice", starts, limits, strides))
    if backwards := [axis for axis, r in enumerate(ranges) if r.step < 0]:
        view = viewed(view, step("reverse", backwards))
    if all(isinstance(entry, slice) for entry in entries):
        return view
    lengths = iter([r.length for r in ranges])
    extents = [(entry, 1 if entry is None else next(lengths)) for entry in entries]
    shape = tuple([extent for entry, extent in extents if type(entry) not in _INTEGERS])
    return viewed(view, step("reshape", shape))


class _IndexArrays(NamedTuple):
    """A key's index arrays for `axes`. Their axes start at `first`: in place if adjacent, or 0."""

    indices: list[Any]
    axes: list[int]
    first: int

    @staticmethod
    def among(entries: list[Any]) -> "_IndexArrays | None":
        remaining = [x for x in entries if x is not ... and type(x) not in _INTEGERS]
        axes = [axis for axis, entry in enumerate(remaining) if isinstance(entry, StandIn)]
        places = [at for at, x in enumerate(entries) if isinstance(x, (StandIn, *_INTEGERS))]
        if not axes:
            return None
        first = axes[0] if places[-1] - places[0] < len(places) else 0
        return _IndexArrays([remaining[axis]._copied("K") for axis in axes], axes, first)

    def vectors(self, x: Any) -> tuple[Any, list[int], list[int]]:
        """Return index vectors along axis 0, the result's shape, and its axes kept from `x`."""
        batch = broadcast_shape([index.shape for index in self.indices], "indexing")
        components = []
        for axis, index in zip(self.axes, self.indices, strict=True):
            index = ops.convert(index, "int64", checked=index.dtype == np.uint64)
            index = ops.select(ops.less(index, 0), ops.add(index, x.shape[axis]), index)
            components.append(ops.broadcast_to(index, batch))
        shape = [extent for axis, extent in enumerate(x.shape) if axis not in self.axes]
        shape[self.first : self.first] = batch
        kept = [*range(self.first), *range(self.first + len(batch), len(shape))]
        return ops.stack(components, 0), shape, kept

    def gathered(self, x: Any) -> Any:
        if self.axes == [self.first]:
            return ops.take(x, self.indices[0], self.first)
        vectors, _, kept = self.vectors(x)
        return ops.gather(
            x, vectors, offset_dims=kept, collapsed_slice_dims=self.axes,
            start_index_map=self.axes, index_vector_dim=0,
            slice_sizes=[least(1, n) if axis in self.axes else n for axis, n in enumerate(x.shape)],
        )  # fmt: skip

    def scattered(self, x: Any, updates: Any, combine: str = "set", out: Any = None) -> Any:
        if combine == "add" and self.axes == [self.first]:
            return ops.index_add(x, self.indices[0], updates, self.first, out=out)
        vectors, shape, kept = self.vectors(x)
        return ops.scatter(
            x, vectors, _spread(updates, shape), combine=combine, update_window_dims=kept,
            inserted_window_dims=self.axes, scatter_dims_to_operand_dims=self.axes,
            index_vector_dim=0, out=out,
        )  # fmt: skip


def _spread(value: Any, shape: Any) -> Any:
    """Broadcast `value` to `shape` as assignment does, which also drops leading unit axes."""
    if value.ndim > len(shape):
        value = ops.reshape(value, value.shape[value.ndim - len(shape) :])
    is_known = not any(map(is_traced_extent, (*shape, *value.shape)))
    return value if is_known and value.shape == tuple(shape) else ops.broadcast_to(value, shape)


def _is_mask(x: Any, key: Any) -> bool:
    return isinstance(key, StandIn) and key.dtype == bool and key.shape == x.shape != ()


def _getitem(x: Any, key: Any) -> Any:
    if _is_mask(x, key):
        return Masked(x._copied("K"), key._copied("K"))
    entries = _entries(x, key)
    result, picks = _basic_view(x, entries), _IndexArrays.among(entries)
    if picks:
        part, result = result, picks.gathered(result)
        if all(entry._is_scalar for entry in entries if isinstance(entry, StandIn)):
            result = as_view(result, part, ViewStep(picks.gathered, picks.scattered))  # as in NumPy
        elif picks.axes != [0]:  # NumPy puts the indexed axes outermost in memory
            result._memory.is_dense = result._recorded.recorder.is_all_dense = False
    if not result.ndim and not any(entry is ... for entry in entries):
        return as_result(result._copied("K"))
    return result


def _setitem(x: Any, key: Any, value: Any) -> None:
    if _is_mask(x, key):
        return store_where(x, key, value)
    if isinstance(value, Selection):
        value.refuse()
    entries = _entries(x, key)
    part, picks = _basic_view(x, entries), _IndexArrays.among(entries)
    is_element = not part.ndim and not any(entry is ... for entry in entries)
    if x._is_scalar or (is_element and np.ndim(value)):
        raise unsupported("this assignment")
    is_own = isinstance(value, Traced) and value._memory is part._memory
    if is_own and not picks and value._is_same(part):
        return None  # the store that ends `x[key] += y` changes nothing
    value = stored(value, x.dtype, x)
    if picks:
        picks.scattered(part, value, out=part)
    else:
        part._overwrite(_spread(value, part.shape))
    return None


def combine_at(combine: str, a: Any, indices: Any, b: Any) -> None:
    """Trace `ufunc.at`, which applies an update for every occurrence of a repeated index."""
    if not isinstance(a, StandIn):
        raise unsupported("a write to an array from outside")
    entries = _entries(a, indices)
    picks = _IndexArrays.among(entries)
    if not picks or np.result_type(a.dtype, b if np.isscalar(b) else a._lift(b)) != a.dtype:
        raise unsupported("this form of ufunc.at")
    part = _basic_view(a, entries)
    picks.scattered(part, stored(b, a.dtype, a), combine, out=part)


METHODS.update(__getitem__=_getitem, __setitem__=_setitem)
