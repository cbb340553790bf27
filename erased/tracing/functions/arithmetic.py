"""Element-wise functions that are not ufuncs."""

from typing import Any

import numpy as np

from erased import ops
from erased.checks import one_of
from erased.tracing.functions.rules import as_type, lifted, rule, stored, unsupported
from erased.tracing.stand_ins import METHODS, UFUNCS, as_result, like_source

_ROUND_KEEPS_INTEGERS = np.lib.NumpyVersion(np.__version__) < "2.4.0"  # later releases copy
_EXACT_DECIMALS = 22  # float64 holds powers of ten exactly up to 10**22


@rule()
def _astype(
    x: Any, dtype: Any, order: str = "K", casting: Any = "unsafe", subok: bool = True,
    copy: bool = True,
) -> Any:  # fmt: skip
    if not np.can_cast(x.dtype, dtype, casting):
        raise unsupported(f"a cast from {x.dtype} to {dtype} that is not {casting}")
    if not copy and x.dtype == dtype:
        if order != "K":
            raise unsupported("an astype that may or may not copy")
        return x
    converted: Any = ops.convert(x, dtype)
    return like_source(converted._copied(one_of(order, tuple("CFKA"), "order")), x)


@rule()
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    source = (
        np.result_type(src, dst.dtype) if src.__class__ in (int, float) else np.result_type(src)
    )
    if not np.can_cast(source, dst.dtype, casting) or dst._lift(where).dtype != bool:
        raise unsupported("this copyto")
    value = (
        stored(src, dst.dtype, dst) if src.__class__ is int else as_type(dst._lift(src), dst.dtype)
    )
    dst._overwrite(
        ops.broadcast_to(value if where is True else ops.select(where, value, dst), dst.shape)
    )


@rule()
def _where(condition: Any, x: Any, y: Any) -> Any:
    return ops.select(condition, x, y)


@rule()
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    choices = [x if np.isscalar(x) else lifted(*condlist, x)[-1] for x in (*choicelist, default)]
    conditions, dtype = lifted(*condlist, *choices)[: len(condlist)], np.result_type(*choices)
    if not conditions or any(x.dtype != bool for x in conditions):
        raise unsupported("select without bool conditions")
    result, *choices = (as_type(conditions[0]._lift(x), dtype) for x in reversed(choices))
    for condition, choice in zip(reversed(conditions), choices, strict=True):
        result = ops.select(condition, choice, result)
    return result


@rule()
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    a = lifted(a, *[x for x in (low, high) if x is not None])[0]
    if a.dtype.kind in "iu":  # NumPy ignores a Python int bound that is beyond the dtype's range
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if low is None:
        return as_result(a._copied("K")) if high is None else np.minimum(a, high)
    return np.maximum(a, low) if high is None else as_result(ops.clamp(a, low, high))


@rule("around")
def _round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind in "iu" and decimals >= 0:
        return a if _ROUND_KEEPS_INTEGERS else as_result(a._copied("K"))
    if a.dtype.kind not in "fV" or abs(decimals) > _EXACT_DECIMALS:
        raise unsupported(f"rounding {a.dtype} to {decimals} decimals")
    if not decimals:
        return as_result(ops.round(a))
    scale = 10.0 ** abs(int(decimals))
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@rule()
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = (x if np.isscalar(x) else y for x, y in zip((a, b), lifted(a, b), strict=True))
    b = as_type(b, np.result_type(b, 1.0)) if hasattr(b, "dtype") and b.ndim else b * 1.0
    result = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return result | (np.isnan(a) & np.isnan(b)) if equal_nan else result


@rule()
def _polyval(p: Any, x: Any) -> Any:
    p, x = lifted(p, x)
    result = np.zeros_like(x)
    for coefficient in p:
        result = result * x + coefficient
    return result


@rule()
def _sinc(x: Any) -> Any:
    angle = np.pi * x
    angle = ops.select(ops.equal(angle, 0), np.finfo(angle.dtype).eps, angle)
    return np.sin(angle) / angle


@rule()
def _angle(z: Any) -> Any:
    return np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)


def _conj(a: Any) -> Any:
    return as_result(UFUNCS["conjugate"](a)) if a.dtype.kind in "cV" else a


def _fill(a: Any, value: Any) -> None:
    if np.ndim(value):
        raise unsupported("filling with an array")
    a[...] = value


METHODS.update(conj=_conj, conjugate=_conj, fill=_fill)
