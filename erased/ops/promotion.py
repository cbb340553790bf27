"""NumPy's type promotion, with weak Python scalars, and the conversions that follow from it."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from erased.dtypes import DType, dtype_named, name_of, numeric_name
from erased.errors import DTypeError, InvalidValueError
from erased.graph.values import Number, Value, apply, convert, requiring, scalar
from erased.op_table import COMPLEX, INEXACT, INTEGER, REAL_PART

BOOL, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64 = map(
    dtype_named, ("bool", "int64", "uint64", "float16", "float32", "float64")
)


def promote(values: Sequence[Value], where: str, *others: DType) -> DType:
    """Return the common dtype of `values` and `others`, as `np.result_type` does.

    bfloat16 promotes as float16 does, and the two together give float32.
    """
    strong = [value.dtype for value in values if not value.weak] + list(others)
    weak = [value.weak for value in values if value.weak]
    if not weak and strong.count(strong[0]) == len(strong):
        return strong[0]
    return _common(frozenset(strong), frozenset(weak), where)


@functools.lru_cache(4096)
def _common(strong: frozenset[DType], weak: frozenset[type], where: str) -> DType:
    names = [numeric_name(dtype, f"{where}, to promote its operands,") for dtype in strong]
    result = np.result_type(
        *[FLOAT16 if x.kind == "V" else x for x in strong], *[x(0) for x in weak]
    )
    if result == FLOAT16 and "bfloat16" in names:
        return FLOAT32 if "float16" in names else dtype_named("bfloat16")
    return result


def inexact(values: Sequence[Value], where: str) -> DType:
    """Return the smallest float or complex dtype that all of `values` promote to."""
    common = promote(values, where)
    if numeric_name(common, where) in INEXACT:
        return common
    if any(value.weak for value in values):
        return promote([], where, common, FLOAT16)
    return promote(values, where, FLOAT16)


def fits(value: Value, dtype: DType) -> bool:
    """Return whether `value` can be converted to `dtype` without a range check.

    Only a Python integer needs one, when `dtype` is an integer type that may not hold it.
    """
    if not isinstance(value, Number) or value.kind is not int or name_of(dtype) not in INTEGER:
        return True
    low, high = value.bounds or (np.iinfo(INT64).min, np.iinfo(INT64).max)
    return bool(np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max)


def cast(value: Value, dtype: DType, where: str) -> Value:
    """Convert an operand to the promoted dtype. A Python integer out of range is an error."""
    if fits(value, dtype):
        return convert(value, dtype)
    if isinstance(value, Number) and value.bounds:
        raise InvalidValueError(f"{where}: a Python integer is out of range for {dtype}")
    return checked_convert(value, dtype)


def _kind_rank(dtype: DType) -> int | None:
    """Rank a dtype's kind, from bool up to complex, or return None if it is not numeric.

    A number can be stored at its own rank or a higher one. bfloat16 has the kind "V".
    """
    return "buifc".index(dtype.kind.replace("V", "f")) if name_of(dtype) else None


def stored_as(value: Value, dtype: DType, where: str) -> Value:
    """Convert a value for writing into an array of `dtype`, by NumPy's same-kind rule."""
    if value.dtype == dtype:
        return value
    source, target = _kind_rank(value.dtype), _kind_rank(dtype)
    if source is None or target is None or (source > target and not (value.weak is int and target)):
        raise DTypeError(f"{where} needs a dtype of the same kind as {dtype}; got {value.dtype}")
    return cast(value, dtype, where)


def checked_convert(x: Value, dtype: DType) -> Value:
    """Convert `x` to `dtype`, with a run-time check that rejects NaN and values out of range."""
    source, target = numeric_name(x.dtype, "convert"), numeric_name(dtype, "convert")
    result = convert(x, dtype)
    if source in COMPLEX and target in INTEGER:
        x = apply("real", x)
        source = REAL_PART[source]
    if target in INTEGER and source in INTEGER:
        have, need = np.iinfo(x.dtype), np.iinfo(dtype)
        low = scalar(max(have.min, need.min), x.dtype)
        high = scalar(min(have.max, need.max), x.dtype)
        return requiring(result, apply("equal", apply("clamp", x, low, high), x))
    if target in INTEGER and source in INEXACT:
        wide, need = convert(x, FLOAT64), np.iinfo(dtype)
        # Conversion truncates, so anything above the next integer down is in range.
        below = min(float(need.min - 1), math.nextafter(need.min, -math.inf))
        above = apply("less", wide, scalar(float(need.max + 1), FLOAT64))
        return requiring(
            result, apply("bitwise_and", apply("greater", wide, scalar(below, FLOAT64)), above)
        )
    valid = apply("equal", x, x)
    if target in INEXACT:  # a finite number must stay finite
        stays = apply("less_equal", apply("is_finite", x), apply("is_finite", result))
        valid = apply("bitwise_and", valid, stays)
    return requiring(result, valid)
