"""What `x[key]` and `x[key] = value` mean on a traced array."""

import operator
from typing import Any

import numpy as np

from erased import ops
from erased.dtypes import rounded
from erased.errors import OutOfBoundsError, ShapeError
from erased.lowering.checks import broadcast_shape
from erased.ops.intake import is_weak
from erased.tracing.recorder import source_line, untraceable
from erased.tracing.traced import METHODS, Traced, as_result, as_view, lift, overwrite


def _entries(x: Traced, key: Any) -> list[Any]:
    """The key, with an entry for each axis, and with None and `...` left where they stand."""
    entries = []
    for entry in key if isinstance(key, tuple) else (key,):
        if not (entry is None or entry is ... or isinstance(entry, slice)):
            if issubclass(type(entry), int | np.integer) and type(entry) is not bool:
                entry = operator.index(entry)
            else:
                entry = lift(entry, x)
                if entry.dtype == bool:
                    raise untraceable(
                        "indexing by a mask, whose result's shape depends on data", "use np.where"
                    )
        entries.append(entry)
    missing = x.ndim - sum(entry is not None and entry is not ... for entry in entries)
    dots = [at for at, entry in enumerate(entries) if entry is ...] or [len(entries)]
    if missing < 0 or len(dots) > 1:
        raise ShapeError(f"{source_line()}: too many indices for shape {x.shape}")
    entries[dots[0] : dots[0]] = [slice(None)] * missing
    return entries


def _ranges(x: Traced, entries: list[Any]) -> list[range]:
    """What the slices and integers pick along each axis. An index array picks later, from all."""
    ranges = []
    along = [entry for entry in entries if entry is not None and entry is not ...]
    for entry, extent in zip(along, x.shape, strict=True):
        if type(entry) is int:
            if not -extent <= entry < extent:
                raise OutOfBoundsError(
                    f"{source_line()}: index {entry} is out of range for extent {extent}"
                )
            ranges.append(range(entry % extent, entry % extent + 1))
        else:
            ranges.append(range(extent)[entry] if isinstance(entry, slice) else range(extent))
    return ranges


def _basic_shape(entries: list[Any], ranges: list[range]) -> list[int]:
    lengths = map(len, ranges)
    shape = [
        (entry, 1 if entry is None else next(lengths)) for entry in entries if entry is not ...
    ]
    return [length for entry, length in shape if type(entry) is not int]


def _getitem(x: Traced, key: Any) -> Any:
    entries = _entries(x, key)
    ranges = _ranges(x, entries)
    forward = [(r[::-1] if r.step < 0 else r) or range(0) for r in ranges]
    limits = [r[-1] + 1 if r else 0 for r in forward]
    result: Any = ops.slice(x, [r.start for r in forward], limits, [r.step for r in forward])
    if backwards := [axis for axis, r in enumerate(ranges) if r.step < 0]:
        result = ops.reverse(result, backwards)
    if (shape := tuple(_basic_shape(entries, ranges))) != result.shape:
        result = ops.reshape(result, shape)
    if any(isinstance(entry, Traced) for entry in entries):
        # A run-time integer gives a view in NumPy.
        views = all(not entry.ndim for entry in entries if isinstance(entry, Traced))
        result = _gathered(result, entries)
    else:
        views = True
    if not result.ndim and not any(entry is ... for entry in entries):
        return as_result(result)
    return as_view(result, x) if views and not x._immutable else result


def _gathered(x: Any, entries: list[Any]) -> Any:
    """Apply the index arrays. Their axes stay in place if they stand together, else come first."""
    remaining = [entry for entry in entries if entry is not ... and type(entry) is not int]
    axes = [axis for axis, entry in enumerate(remaining) if isinstance(entry, Traced)]
    places = [at for at, entry in enumerate(entries) if isinstance(entry, Traced | int)]
    first = axes[0] if places[-1] - places[0] < len(places) else 0
    if axes == [first]:
        return ops.take(x, remaining[first], first)
    batch = broadcast_shape([remaining[axis].shape for axis in axes], f"{source_line()}: indexing")
    components = []
    for axis in axes:
        index = remaining[axis]
        if index.size and index.dtype.kind not in "iu":
            raise untraceable(f"indexing by {index.dtype}", "use integers")
        index = ops.convert(index, "int64", checked=index.dtype == np.uint64)
        components.append(
            ops.broadcast_to(ops.select(index < 0, index + x.shape[axis], index), batch)
        )
    rank = x.ndim - len(axes) + len(batch)
    return ops.gather(
        x,
        ops.stack(components, 0),
        offset_dims=[*range(first), *range(first + len(batch), rank)],
        collapsed_slice_dims=axes,
        start_index_map=axes,
        index_vector_dim=0,
        slice_sizes=[min(1, n) if axis in axes else n for axis, n in enumerate(x.shape)],
    )


def _setitem(x: Traced, key: Any, value: Any) -> None:
    entries = _entries(x, key)
    ranges = _ranges(x, entries)
    if any(isinstance(entry, Traced) for entry in entries) or any(r.step != 1 for r in ranges):
        raise untraceable(
            "a write through a step or an index array", "use np.where or er.ops.scatter"
        )
    shape = _basic_shape(entries, ranges)
    update: Any = lift(rounded(value, x.dtype)[()] if is_weak(value) else value, x)
    if update.ndim > len(shape):
        update = ops.reshape(update, update.shape[update.ndim - len(shape) :])
    update = ops.broadcast_to(ops.convert(update, x.dtype), shape)
    update = ops.reshape(update, [len(r) for r in ranges])
    overwrite(x, ops.dynamic_update_slice(x, update, [r.start for r in ranges]))


METHODS.update(__getitem__=_getitem, __setitem__=_setitem)
