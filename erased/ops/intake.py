"""Inputs as people have them, turned into arrays that plans take."""

from typing import Any

import numpy as np

from erased._kernels.arrays import as_array
from erased._kernels.cache import PLANS
from erased._kernels.dispatch import is_plannable
from erased.context import ExecContext
from erased.dtypes import Array, as_dtype
from erased.errors import DTypeError, ErasedError, ShapeError
from erased.plans.movement import CopyPlan


def is_weak(operand: Any) -> bool:
    """Whether it is a Python number, which takes its dtype from the other operands."""
    return type(operand) in (int, float, complex)


def as_ndarray(operand: Any, where: str) -> Array:
    """An array-like as an ndarray, with no copy of anything that is an array already."""
    if isinstance(operand, np.ndarray) or hasattr(operand, "__dlpack__"):
        array = as_array(operand, where)
    else:
        if isinstance(operand, list | tuple) and any(hasattr(x, "mask") for x in operand):
            raise DTypeError(
                f"{where} holds a masked array, whose mask would be lost; use .filled()"
            )
        try:
            array = np.asarray(memoryview(operand) if isinstance(operand, bytes) else operand)
        except ErasedError:
            raise
        except ValueError as error:
            raise ShapeError(f"{where} is not an array: {error}") from None
    if array.dtype.hasobject:
        raise DTypeError(
            f"{where} needs numbers or plain data; got objects ({type(operand).__name__})"
        )
    return array


def _bytes_of(array: Array, parts: int) -> Array:
    """The array with two more axes: the parts of an item, and their bytes."""
    return (
        array.squeeze()[..., None, None]
        .view(np.uint8)
        .reshape(*array.squeeze().shape, parts, -1, copy=False)
    )


def _plan_copy(arrays: tuple[Array, ...], _: None) -> CopyPlan:
    return CopyPlan(arrays[1], out=arrays[0])


def copy_items(dest: Array, source: Array, ctx: ExecContext | None) -> None:
    """Copy between two arrays of one shape and kind of item, whatever their alignment, strides and
    byte order. The move kernel sees only bytes."""
    if not dest.size:
        return
    if source.dtype.names and source.dtype != dest.dtype:
        for field in source.dtype.names:
            copy_items(dest[field], source[field], ctx)
        return
    if source.dtype != dest.dtype:
        parts = {"c": 2, "U": source.itemsize // 4}.get(source.dtype.kind, 1)
        dest, source = _bytes_of(dest, parts), _bytes_of(source, parts)[..., ::-1]
    elif not (is_plannable(dest) and is_plannable(source)):
        dest, source = _bytes_of(dest, 1), _bytes_of(source, 1)
    PLANS.get(_plan_copy, (dest, source), None).execute(dest, source, ctx=ctx)


def as_plannable(operand: Any, where: str, ctx: ExecContext | None = None) -> Array:
    """An array-like as plans take it. Only a misaligned or byte-swapped one is copied."""
    array = as_ndarray(operand, where)
    if is_plannable(array):
        return array
    copy = np.empty_like(array, as_dtype(array.dtype.newbyteorder("=")))
    copy_items(copy, array, ctx)
    return copy
