"""Ufuncs on the exponent and the fraction of a float. All are exact, and work in float64."""

from typing import Any

import numpy as np

from erased import ops
from erased.tracing.functions.rules import as_type, lifted, unsupported
from erased.tracing.functions.ufuncs import as_common_real, as_real
from erased.tracing.stand_ins import UFUNCS

_LEAST_EXPONENT, _GREATEST_EXPONENT = -1022.0, 1023.0


def _scaled(x: Any, exponent: Any) -> Any:
    """Return `x * 2**exponent`, by three multiplications, of which only the last can round."""
    factors = []
    for _ in range(3):
        factors.append(ops.clamp(exponent, _LEAST_EXPONENT, _GREATEST_EXPONENT))
        exponent = ops.subtract(exponent, factors[-1])
    for factor in reversed(factors):
        x = ops.multiply(x, ops.exp2(factor))
    return x


def _exponent(x: Any) -> Any:
    """Return `frexp`'s exponent, for a fraction in [0.5, 1). It is 0 for zero, infinity and NaN."""
    size = abs(as_type(x, "f8"))
    is_ordinary = ops.is_finite(size) & (size != 0)
    near = ops.select(is_ordinary, ops.round(ops.log2(size)), 0)
    return near + (is_ordinary & (_scaled(size, -near) >= 1))


def _frexp(x: Any) -> Any:
    x = as_real(x)
    exponent = _exponent(x)
    return as_type(_scaled(as_type(x, "f8"), -exponent), x.dtype), ops.convert(exponent, "i4")


def _ldexp(x: Any, exponent: Any) -> Any:
    if x.__class__ is int:
        raise unsupported("ldexp of a Python integer")
    x, exponent = lifted(x, exponent)
    if exponent.dtype.kind not in "biu" or exponent.dtype == np.uint64:
        raise unsupported(f"an exponent of {exponent.dtype}")
    x = as_real(x)
    return as_type(_scaled(as_type(x, "f8"), as_type(exponent, "f8")), x.dtype)


def _modf(x: Any) -> Any:
    x = as_real(x)
    whole = ops.trunc(x)
    return ops.copysign(ops.select(ops.is_inf(x), 0, x - whole), x), whole


def _gap(size: Any, dtype: Any) -> Any:
    """Return the distance from `size`, a non-negative float64, to the next float of `dtype`."""
    info = np.finfo(dtype)
    exponent = ops.maximum(_exponent(ops.maximum(size, float(info.tiny))), info.minexp + 1)
    return _scaled(size._lift(1.0), exponent - (info.nmant + 1))


def _nextafter(x: Any, toward: Any) -> Any:
    x, toward = as_common_real(x, toward)
    size = abs(as_type(x, "f8"))
    finite = ops.minimum(size, float(np.finfo(x.dtype).max))
    smaller = ops.select(size == finite, size - _gap(size * (1 - 2.0**-53), x.dtype), finite)
    grows = (x == 0) | ((toward > x) == (x > 0))
    moved = as_type(ops.select(grows, size + _gap(size, x.dtype), smaller), x.dtype)
    moved = ops.copysign(moved, ops.select(x == 0, toward, x))
    return ops.select(ops.is_nan(toward) | (x == toward), toward, moved)


def _spacing(x: Any) -> Any:
    x = as_real(x)
    away = ops.select((x < 0) & (x.itemsize > 2), x.dtype.type(-np.inf), x.dtype.type(np.inf))
    return _nextafter(x, away) - x


UFUNCS.update(frexp=_frexp, ldexp=_ldexp, modf=_modf, nextafter=_nextafter, spacing=_spacing)
