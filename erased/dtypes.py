"""Which dtypes erased takes, and how a Python value becomes one item."""

import functools
import importlib
from typing import Any, TypeAlias

import numpy as np

from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.errors import DTypeError, InvalidValueError
from erased.op_table import ALL, COMPLEX, INEXACT, INTEGER

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

_NAMES: dict[DType, str] = {np.dtype(name): name for name in ALL if name != "bfloat16"}


def as_dtype(dtype: Any) -> DType:
    """Convert `dtype` to a NumPy dtype, checking that its items can be moved as plain bytes."""
    try:
        if dtype is None:
            raise TypeError("it would mean float64 by accident")
        if type(dtype).__module__ == "torch":
            dtype = str(dtype).removeprefix("torch.")
        if isinstance(dtype, str) and dtype == "bfloat16":
            importlib.import_module("ml_dtypes")  # registers the name
        result: DType = np.dtype(dtype)
    except (TypeError, ValueError, ImportError) as error:
        raise DTypeError(f"{dtype!r} is not a usable dtype: {error}") from None
    if result.hasobject:
        raise DTypeError(f"dtype {result} holds object references; convert it to a numeric dtype")
    if not result.isnative:
        raise DTypeError(
            f"dtype {result} needs native byte order; use x.astype(x.dtype.newbyteorder('='))"
        )
    if not result.itemsize or result.subdtype:
        raise DTypeError(f"dtype {result} must describe one item of at least one byte")
    return result


@functools.cache
def dtype_named(name: str) -> DType:
    """Return the dtype for a name in the op table."""
    return as_dtype(name)


def name_of(dtype: DType) -> str:
    """Return the op table's name for `dtype`, or "" if erased has no arithmetic on it."""
    return _NAMES.get(dtype) or ("bfloat16" if dtype.type.__name__ == "bfloat16" else "")


def numeric_name(dtype: DType, where: str) -> str:
    """Return the op table's name for `dtype`, or raise `DTypeError` if it has none."""
    name = name_of(dtype)
    if not name:
        raise DTypeError(f"{where} needs a bool or numeric dtype; got {dtype}")
    return name


def rounded(number: Any, dtype: DType) -> Array:
    """Return `np.array(number, dtype)`, ignoring the caller's float mode and `np.errstate`."""
    with DefaultFloatMode(), np.errstate(all="ignore"):
        return np.array(number, dtype)


def as_item(value: Any, dtype: DType, where: str) -> Array:
    """Convert a scalar that fits `dtype`, or the bytes of one item, to a 0-d array."""
    name = name_of(dtype)
    if isinstance(value, bytes | bytearray) and not (dtype.kind == "S" and value):
        if len(value) != dtype.itemsize or (name == "bool" and value[0] > 1):
            raise InvalidValueError(f"{where} needs the bytes of one {dtype} item; got {value!r}")
        return np.frombuffer(bytes(value), dtype).reshape(()).copy()
    try:
        with DefaultFloatMode(), np.errstate(all="ignore", over="raise"):
            if isinstance(value, np.generic) and name_of(value.dtype):
                value = value.item()
            return _number(value, name, dtype) if name else _other_item(value, dtype)
    except (TypeError, ValueError, OverflowError, FloatingPointError):
        raise InvalidValueError(
            f"{where} needs a scalar that fits {dtype}; got {value!r}"
        ) from None


def _number(value: Any, name: str, dtype: DType) -> Array:
    """Convert a number to a 0-d array. A float or complex dtype may round; others must be exact."""
    if not isinstance(value, int | float | complex):
        raise TypeError
    if name not in COMPLEX:
        if value.imag:
            raise ValueError
        value = value.real
    if name in INEXACT:
        item = np.array(value + 0.0 if isinstance(value, int) else value, dtype)
        if name == "bfloat16" and np.isinf(item) != np.isinf(float(value)):
            raise OverflowError
        return item
    if value != int(value) or (name not in INTEGER and value not in (0, 1)):
        raise ValueError
    return np.array(int(value), dtype)


def _other_item(value: Any, dtype: DType) -> Array:
    item = np.array(value, dtype)
    if item.ndim or (dtype.kind in "SU" and item != value):
        raise ValueError
    return item
