"""Sorting, and order statistics. Where NumPy leaves the order of ties open, there is no rule."""

import math
from typing import Any

import numpy as np

from erased import ops
from erased.checks import as_axes
from erased.tracing.extents import is_traced_extent
from erased.tracing.functions.forms import Integers, TracedArray
from erased.tracing.functions.rules import as_type, between, rule, unsupported
from erased.tracing.stand_ins import METHODS, as_result

_STABLE = "stable", "mergesort"
_KINDS = None, "quicksort", "heapsort", *_STABLE


def _check_options(kind: Any, order: Any, stable: Any) -> None:
    if order is not None or kind not in _KINDS or not (stable is None or kind is None):
        raise unsupported("this sort")


@rule()
def _sort(
    a: TracedArray,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
) -> Any:
    _check_options(kind, order, stable)
    return ops.sort(a, axis)


def _sort_in_place(a: Any, axis: int = -1, *args: Any, **options: Any) -> None:
    if type(axis) is not int:
        raise unsupported("this sort")
    a._overwrite(_sort(a, axis, *args, **options))


METHODS["sort"] = _sort_in_place


@rule()
def _argsort(
    a: TracedArray,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
) -> Any:
    if kind not in _STABLE and stable is not True:
        raise unsupported("an argsort that is not stable")
    _check_options(kind, order, stable)
    return ops.argsort(a, axis)


class _Sample:
    """The sorted values along one `axis`, which stands for all those that are reduced."""

    def __init__(self, a: Any, axis: Any, overwrites: Any, keepdims: bool, skips_nan: bool) -> None:
        if overwrites or not a.size or not a.ndim or a.dtype.char not in "bBhHiIlLqQfd":
            raise unsupported("this order statistic")
        axes = sorted(as_axes(axis, a.ndim, "axis"))
        kept = [n for n in range(a.ndim) if n not in axes]
        ones = [1 if n in axes else extent for n, extent in enumerate(a.shape)]
        self.shape = ones if keepdims else [a.shape[n] for n in kept]
        if len(axes) != 1:
            merged = math.prod([a.shape[n] for n in axes])
            a, axes = (
                a.transpose(kept + axes).reshape(*[a.shape[n] for n in kept], merged),
                [len(kept)],
            )
        self.axis = axes[0]
        self.values: Any = ops.sort(a, self.axis)
        self.is_ragged = skips_nan and a.dtype.kind == "f"
        self.count: Any = a.shape[self.axis]
        if self.is_ragged:
            self.count = ops.maximum(ops.reduce_sum(ops.equal(a, a), self.axis, True), 1)

    def at(self, index: Any) -> Any:
        """Return the values at an index, or at an array of them along the axis."""
        if not getattr(index, "ndim", 0):
            return between(self.values, self.axis, index, index + 1)
        return ops.take_along_axis(self.values, index, self.axis)

    def finished(self, result: Any, lead: Any = ()) -> Any:
        """Let NaN win unless it is skipped, and put the statistics' own axes first."""
        if not self.is_ragged and self.values.dtype.kind == "f":
            last = self.at(self.count - 1)
            result = ops.select(ops.is_nan(last), last, result)
        return as_result(
            np.moveaxis(result, self.axis, 0).reshape([*lead, *self.shape])._copied("K")
        )


def _middle(sample: _Sample) -> Any:
    dtype = sample.values.dtype if sample.values.dtype.kind == "f" else np.dtype(float)
    low, high = (as_type(sample.at(n // 2), dtype) for n in (sample.count - 1, sample.count))
    if sample.is_ragged or is_traced_extent(sample.count):
        is_odd = ops.equal(sample.count % 2, 1)
        return sample.finished(ops.select(is_odd, low, (low + high) / 2) + 0)
    return sample.finished((low if sample.count % 2 else (low + high) / 2) + 0)


def _interpolated(sample: _Sample, q: Any, method: str) -> Any:
    """Do as NumPy does, op for op, so that infinities and overflows come out as they do there."""
    is_weak, lead = q.__class__ is float, q.shape if hasattr(q, "shape") else ()
    q = sample.values._lift(q)
    if q.dtype != float or q.ndim > 1:
        raise unsupported("such quantiles")
    q = q.reshape([-1 if n == sample.axis else 1 for n in range(sample.values.ndim)])
    last = sample.count - 1
    place = ops.select((q >= 0) & (q <= 1), q, np.nan) * last
    below, above = (ops.convert(f(place), "int64", checked=True) for f in (ops.floor, ops.ceil))
    if method in ("lower", "higher", "nearest"):
        nearest = ops.convert(ops.round(place), "int64", checked=True)
        return sample.finished(
            sample.at({"lower": below, "higher": above}.get(method, nearest)), lead
        )
    if method not in ("linear", "midpoint"):
        raise unsupported(f"the method {method!r}")
    low, high = sample.at(below), sample.at(ops.minimum(below + 1, last))
    share = place - below if method == "linear" else 0.5 * (above - below)
    gap, rest = high - low, 1 - share
    if is_weak and low.dtype.kind == "f":
        share, rest = as_type(share, low.dtype), as_type(rest, low.dtype)
    return sample.finished(ops.select(share >= 0.5, high - gap * rest, low + gap * share), lead)


def _define(prefix: str) -> None:
    def median(
        a: TracedArray,
        axis: Integers = None,
        *,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Any:
        return _middle(_Sample(a, axis, overwrite_input, keepdims, bool(prefix)))

    def quantile(
        a: TracedArray, q: Any, axis: Integers = None, *, overwrite_input: bool = False,
        method: str = "linear", keepdims: bool = False,
    ) -> Any:  # fmt: skip
        q = np.array(q) if type(q) in (list, tuple) else q
        return _interpolated(_Sample(a, axis, overwrite_input, keepdims, bool(prefix)), q, method)

    def percentile(a: TracedArray, q: Any, *args: Any, **options: Any) -> Any:
        return quantile(a, (np.array(q) if type(q) in (list, tuple) else q) / 100, *args, **options)

    for function in (median, quantile, percentile):
        function.__name__ = f"_{prefix}{function.__name__}"
        rule()(function)


_define("")
_define("nan")
