"""Functions that put a new array together: joins, pads, selections and fills."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from erased import ops
from erased.dtypes import as_dtype, rounded
from erased.errors import ShapeError
from erased.lowering.checks import as_axis
from erased.ops.intake import is_weak
from erased.tracing.functions.rules import as_type, lifted, rule
from erased.tracing.recorder import source_line, untraceable
from erased.tracing.traced import (
    FUNCTIONS,
    as_result,
    lift,
)


@rule("concat")
def _concatenate(arrays: Sequence[Any], axis: Any = 0) -> Any:
    if axis is None:
        arrays, axis = [x.ravel() for x in lifted(*arrays)], 0
    return ops.concatenate(lifted(*arrays), axis)


@rule()
def _stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return ops.stack(lifted(*arrays), axis)


def _between(a: Any, axis: int, start: Any, stop: Any) -> Any:
    return a[(slice(None),) * as_axis(axis, a.ndim, source_line()) + (slice(start, stop),)]


@rule()
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    extent, cuts = ary.shape[as_axis(axis, ary.ndim, source_line())], indices_or_sections
    if np.ndim(cuts) == 0:
        cuts = int(cuts)
        if cuts < 1 or extent % cuts:
            raise ShapeError(
                f"{source_line()}: split needs a count that divides {extent}; got {cuts}"
            )
        cuts = [extent // cuts * n for n in range(1, cuts)]
    return [_between(ary, axis, *ends) for ends in itertools.pairwise([0, *cuts, extent])]


@rule()
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return ops.reshape(_roll(a.ravel(), shift, 0), a.shape)
    a = FUNCTIONS["copy"](a)
    for places, along in np.broadcast(shift, axis):
        cut = -int(places) % max(1, a.shape[as_axis(along, a.ndim, source_line())])
        a = ops.concatenate([_between(a, along, cut, None), _between(a, along, 0, cut)], along)
    return a


@rule()
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    if mode != "constant" or np.ndim(constant_values):
        raise untraceable("np.pad with another mode, or several values,", "use np.concatenate")
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    if widths.min(initial=0) < 0:
        raise ShapeError(
            f"{source_line()}: np.pad needs widths that are not negative; got {pad_width}"
        )
    return ops.pad(
        array, ops.convert(lift(constant_values, array), array.dtype), *widths.T.tolist()
    )


def _as_matrix(m: Any) -> Any:
    return ops.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@rule()
def _tril(m: Any, k: int = 0) -> Any:
    return ops.tril(_as_matrix(m), k)


@rule()
def _triu(m: Any, k: int = 0) -> Any:
    return ops.triu(_as_matrix(m), k)


@rule()
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    return as_result(ops.take(a, indices, axis))


@rule()
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return ops.take_along_axis(arr, indices, axis)


@rule()
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    dtype = as_dtype(a.dtype if dtype is None else dtype)
    fill = lift(rounded(fill_value, dtype)[()] if is_weak(fill_value) else fill_value, a)
    return ops.broadcast_to(as_type(fill, dtype), a.shape if shape is None else shape)


@rule("empty_like")
def _zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 0, dtype, shape=shape)


@rule()
def _ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 1, dtype, shape=shape)
