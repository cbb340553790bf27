"""Shortcuts, which reduce a call to a view or a simpler call, and estimates of calls' sizes.

These run while work is pending, so they inspect only layouts, and do all else through `perform`.
A shortcut returns `NotImplemented`, or raises, to leave a call to its rule.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from erased._kernels.fusing.calls import perform
from erased._kernels.fusing.operators import assign
from erased.dtypes import Array

_COPY_MODES = {np._CopyMode.ALWAYS: True, np._CopyMode.IF_NEEDED: None, np._CopyMode.NEVER: False}
_LAZY_ZEROS = 1 << 25  # bytes from which glibc always maps fresh pages


def as_array(a: Array, dtype: Any = None, order: Any = None, **options: Any) -> Any:
    """`np.asarray` and `np.asanyarray`."""
    if options.get("copy") or options.get("like") is not None:
        return NotImplemented
    if dtype is None or np.dtype(dtype) == a.dtype or options.get("copy") is False:
        options["copy"] = False
        return np.asarray(a, dtype, order, **options)
    np.asarray((), dtype, order, **options)  # only to validate the options
    return (
        perform(np.ndarray.astype, a, dtype, order or "K")
        if np.dtype(dtype).kind in "biufc"
        else NotImplemented
    )


def array(
    a: Array,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: int = 0,
) -> Any:
    """`np.array`."""
    copy = _COPY_MODES.get(copy, copy)
    if ndmin > a.ndim or np.dtype(a.dtype if dtype is None else dtype).kind not in "biufc":
        return NotImplemented
    if copy is not True:
        return as_array(a, dtype, order, copy=copy)
    return perform(np.ndarray.astype, a, a.dtype if dtype is None else dtype, order or "K")


def as_contiguous(a: Array, dtype: Any = None) -> Any:
    """`np.ascontiguousarray`."""
    if not a.ndim:
        return NotImplemented
    return perform(np.ndarray.astype, a, a.dtype if dtype is None else dtype, "C", copy=False)


def _has_order(a: Array, order: Any) -> bool:
    return a.flags.forc if order == "A" else {"C": a.flags["C"], "F": a.flags["F"]}[order]


def astype(
    a: Array,
    dtype: Any,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    """Handle `ndarray.astype` when it returns the array itself."""
    is_same = not copy and np.dtype(dtype) == a.dtype and (order == "K" or _has_order(a, order))
    if not is_same:
        return NotImplemented
    return a.astype(dtype, order, casting, subok, copy)  # type: ignore[call-overload]


def reshape(a: Array, *shape: Any, order: Any = "C", copy: Any = None) -> Any:
    """`ndarray.reshape`: a view, or a view of a copy."""
    try:
        return a.reshape(*shape, order=order, copy=False) if not copy else NotImplemented
    except ValueError:
        if copy is False or order not in ("C", "F"):
            raise
    np.broadcast_to(False, a.shape).reshape(*shape, order=order, copy=False)  # validates the shape
    return perform(np.ndarray.copy, a, order).reshape(*shape, order=order)


def ravel(a: Array, order: Any = "C") -> Any:
    """`ndarray.ravel`."""
    if order in ("K", "A"):
        return a.ravel(order) if a.flags.forc else NotImplemented
    return a.ravel(order) if a.flags[order] else flatten(a, order)


def flatten(a: Array, order: Any = "C") -> Any:
    """`ndarray.flatten`, whose result owns its memory."""
    if order not in ("C", "F"):
        return NotImplemented
    if a.flags[order]:
        return perform(np.ndarray.copy, a.ravel(order))
    flat = np.empty(a.size, a.dtype)
    perform(assign, flat.reshape(a.shape, order=order), a)
    return flat


def conjugate(a: Array) -> Any:
    """`ndarray.conj`, which for real numbers is the array itself."""
    return a if a.dtype.kind in "biuf" else NotImplemented


def view(a: Array, *args: Any, **named: Any) -> Any:
    """Handle `ndarray.view`, unless it asks for a subclass."""
    is_subclass = any(np.ndarray in getattr(x, "__mro__", ())[1:] for x in (*args, *named.values()))
    return NotImplemented if is_subclass else a.view(*args, **named)


def putmask(a: Array, mask: Array, values: Any) -> Any:
    """`np.putmask`, for one number."""
    return NotImplemented if type(values) is np.ndarray else place(a, mask, values)


def place(arr: Array, mask: Array, vals: Any) -> Any:
    """`np.place`, for one value or for as many as the mask picks."""
    if mask.dtype != bool or mask.shape != arr.shape or not arr.ndim or not arr.flags.writeable:
        return NotImplemented
    if type(vals) in (int, float, arr.dtype.type):
        return perform(operator.setitem, arr, mask, vals)
    if type(vals) is not np.ndarray or vals.dtype != arr.dtype:
        return NotImplemented
    if vals.size == 1:
        return perform(operator.setitem, arr, mask, vals.reshape(()))
    count = perform(int, perform(np.count_nonzero, mask))
    if vals.size != count or not vals.flags.c_contiguous:
        return NotImplemented
    if count == arr.size:
        return perform(assign, arr, vals.reshape(arr.shape))
    return perform(operator.setitem, arr, mask, vals if vals.ndim == 1 else vals.ravel())


def extract(condition: Array, arr: Array) -> Any:
    """`np.extract`."""
    if condition.dtype != bool or condition.shape != arr.shape or not arr.ndim:
        return NotImplemented
    return perform(operator.getitem, arr, condition)


def _product(extents: Any) -> float:
    return math.prod(
        [
            float(operator.index(x))
            for x in (extents if type(extents) in (tuple, list) else [extents])
        ]
    )


def _size(x: Any) -> float:
    return len(x) if type(x) in (tuple, list) else getattr(x, "size", 1)


def _arange(start: Any, stop: Any = None, step: Any = 1, *_: Any, **__: Any) -> float:
    return float(np.real(start if stop is None else (stop - start) / step))


def _zeros(shape: Any, dtype: Any = None, *_: Any, **__: Any) -> Any:
    """Return the size, or leave a huge array to NumPy, whose zero pages are free until touched."""
    size = _product(shape)
    return size if size * np.dtype(dtype).itemsize < _LAZY_ZEROS else NotImplemented


# Estimates of how many elements a call makes, where its operands' sizes do not say.
SIZES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys([np.ones, np.full], lambda shape, *_, **__: _product(shape)),
    **dict.fromkeys([np.empty, np.empty_like], lambda *_, **__: 0),  # untouched pages cost nothing
    **dict.fromkeys([np.eye, np.identity], lambda n, *_, **__: _product((n, n))),
    **dict.fromkeys([np.outer, np.kron, np.meshgrid], lambda *xs, **_: math.prod(map(_size, xs))),
    np.ufunc.outer: lambda _, *xs, **__: math.prod(map(_size, xs)),
    np.arange: _arange,
    np.zeros: _zeros,
    np.linspace: lambda start, stop, num=50, *_, **__: _product(num),
    np.tile: lambda a, reps: _size(a) * _product(reps),
    np.repeat: lambda a, repeats, axis=None: _size(a) * _product(repeats),
}
