"""Functions that create arrays, such as `zeros`, `zeros_like`, `arange` and `asarray`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased._kernels.python.layout import as_index
from erased._kernels.runtime.extent import Extent
from erased.dtypes import as_dtype
from erased.layout import as_integers
from erased.ops.definition import DEFINITIONS
from erased.tracing.functions.forms import Extents, checking
from erased.tracing.functions.rules import as_type, rule, stored, unsupported
from erased.tracing.stand_ins import CREATORS, StandIn


def _creator(function: Callable[..., Any]) -> Callable[..., Any]:
    CREATORS[function.__name__[1:]] = checking(function)
    return function


@_creator
def _full(anchor: Any, shape: Extents, fill_value: Any, dtype: Any = None) -> Any:
    fill = anchor._lift(fill_value) if dtype is None else _cast(fill_value, dtype, anchor)
    return ops.broadcast_to(fill, as_integers(shape, "shape"))


def _cast(value: Any, dtype: Any, like: Any) -> Any:
    """Convert a fill value to `dtype`, as `np.copyto` does with `casting="unsafe"`."""
    if type(value) in (int, Extent) or isinstance(value, StandIn):
        return stored(value, as_dtype(dtype), like)
    return as_type(like._lift(value), as_dtype(dtype))


@_creator
def _zeros(anchor: Any, shape: Extents, dtype: Any = None) -> Any:
    return _full(anchor, shape, 0, np.dtype(dtype))


@_creator
def _ones(anchor: Any, shape: Extents, dtype: Any = None) -> Any:
    return _full(anchor, shape, 1, np.dtype(dtype))


@rule()
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    result = _full(a, a.shape if shape is None else shape, fill_value, dtype or a.dtype)
    return result._copied(a) if result.ndim == a.ndim > 1 else result


@rule("empty_like")
def _zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 0, dtype, shape=shape)


@rule()
def _ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 1, dtype, shape=shape)


def _counts(anchor: Any, count: int, dtype: Any = "int64") -> Any:
    return anchor.__erased_op__(DEFINITIONS["arange"], (), (count, np.dtype(dtype)), None)


@_creator
def _arange(anchor: Any, start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    bounds = [x if type(x) is float else as_index(x) for x in (start, stop, step)]
    if any(isinstance(x, np.unsignedinteger) for x in (start, stop, step)):
        raise unsupported("arange of unsigned integers")
    start, stop, step = bounds
    dtype = np.dtype((float if float in map(type, bounds) else int) if dtype is None else dtype)
    if float not in map(type, bounds) and (dtype.kind == "i" or dtype.itemsize == 8):
        limits = np.iinfo(dtype if dtype.kind in "iu" else np.int64)
        if not all(limits.min <= n <= min(limits.max, 1 << 62) for n in (start, stop)):
            raise unsupported(f"an arange that {dtype} cannot hold")
        if abs(stop - start) > 1 << 52:
            raise unsupported("an arange whose length NumPy rounds")
        start, step = int(start), int(step)  # only `stop` often changes from call to call
        return as_type(_counts(anchor, -((start - stop) // step)) * step + start, dtype)
    if dtype not in (np.float32, np.float64):
        raise unsupported(f"this arange of {dtype}")
    first, second = dtype.type(start), dtype.type(start + step)
    count = max(0, int(np.ceil((stop - start) / step)))
    counts = _counts(anchor, count, dtype)
    return ops.select(counts == 1, second, first + counts * (second - first))


@_creator
def _linspace(
    anchor: Any, start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None
) -> Any:
    count = operator.index(num)
    start, stop = (anchor._lift(x) for x in (start, stop))
    if count < 2 or any(x.ndim or x.dtype not in (np.int64, np.float64) for x in (start, stop)):
        raise unsupported("this linspace")
    start, stop, parts = as_type(start, "f8"), as_type(stop, "f8"), count - bool(endpoint)
    counts, step = _counts(anchor, count, "f8"), (stop - start) / parts
    result = ops.select(step == 0, counts / parts * (stop - start), counts * step) + start
    result = ops.select(counts == parts, stop, result)
    dtype = np.dtype(dtype)
    return as_type(np.floor(result) if dtype.kind in "iu" else result, dtype)


@_creator
def _eye(anchor: Any, N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:
    rows, columns = operator.index(N), operator.index(N if M is None else M)
    if min(rows, columns) < 0:
        raise unsupported("a negative extent")
    is_one = _counts(anchor, rows)[:, None] + operator.index(k) == _counts(anchor, columns)
    return as_type(is_one, np.dtype(dtype))


@_creator
def _identity(anchor: Any, n: int, dtype: Any = None) -> Any:
    return _eye(anchor, n, dtype=dtype)


def _as_array(anchor: Any, a: Any) -> Any:
    if isinstance(a, list | tuple) and a:
        return ops.stack([_as_array(anchor, entry) for entry in a], 0)
    a = anchor._lift(a)
    return a._copied("K") if a._is_scalar else a


@_creator
def _array(anchor: Any, object: Any, dtype: Any = None, *, copy: bool | None = True) -> Any:
    result = _as_array(anchor, object)
    if dtype is not None and result.dtype != dtype:
        if copy is False or isinstance(object, list | tuple):  # NumPy converts each entry alone
            raise unsupported("this conversion")
        return stored(object, as_dtype(dtype), anchor)._copied("K")
    return result._copied("K") if copy else result


@_creator
def _asarray(anchor: Any, a: Any, dtype: Any = None, *, copy: bool | None = None) -> Any:
    return _array(anchor, a, dtype, copy=copy)


CREATORS.update(empty=CREATORS["zeros"], asanyarray=CREATORS["asarray"])
