"""Element-wise functions that are not ufuncs, and products."""

from typing import Any

import numpy as np

from erased import ops
from erased.tracing.functions.rules import lifted, rule, viewed
from erased.tracing.traced import (
    FUNCTIONS,
    METHODS,
    UFUNCS,
    Traced,
    as_result,
    as_view,
    like_source,
)

_ROUND_KEEPS_INTEGERS = np.lib.NumpyVersion(np.__version__) < "2.4.0"  # later ones copy


@rule()
def _astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    return x if not copy and x.dtype == dtype else like_source(ops.convert(x, dtype), x)


@rule()
def _where(condition: Any, x: Any, y: Any) -> Any:
    return ops.select(condition, x, y)


@rule()
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if isinstance(a, Traced) and a.dtype.kind in "iu":  # NumPy lets a Python bound pass the range
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if low is None:
        return as_result(FUNCTIONS["copy"](a)) if high is None else np.minimum(a, high)
    return np.maximum(a, low) if high is None else as_result(ops.clamp(a, low, high))


@rule("around")
def _round(a: Any) -> Any:
    result: Any = as_result(ops.round(a))
    return as_view(result, a) if a.dtype.kind in "iu" and _ROUND_KEEPS_INTEGERS else result


@rule()
def _real(val: Any) -> Any:
    return viewed(ops.real, val)


@rule()
def _imag(val: Any) -> Any:
    return viewed(ops.imag, val)


@rule()
def _dot(a: Any, b: Any) -> Any:
    a, b = lifted(a, b)
    if not a.ndim or not b.ndim:
        return a * b
    return as_result(ops.dot_general(a, b, (-1, -min(2, b.ndim))))


@rule()
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    axes = (range(-int(axes), 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    a, b = lifted(a, b)
    return ops.dot_general(a, b, axes)


def _conj(a: Any) -> Any:
    return UFUNCS["conjugate"](a) if a.dtype.kind in "cV" else a


METHODS.update(conj=_conj, conjugate=_conj, real=_real, imag=_imag)
