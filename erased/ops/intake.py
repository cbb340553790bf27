"""Conversion of users' array-likes to arrays that plans accept."""

from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.cache import PLANS
from erased._kernels.python.dispatch import is_plannable
from erased.context import ExecContext
from erased.dtypes import Array, as_dtype
from erased.plans.movement import CopyPlan


def is_weak(operand: Any) -> bool:
    """Return whether `operand` is a Python number, which takes its dtype from other operands."""
    return type(operand) in (int, float, complex)


def _bytes_of(array: Array, parts: int) -> Array:
    """View the squeezed array as bytes, with two new axes: an item's parts, and a part's bytes."""
    return (
        array.squeeze()[..., None, None]
        .view(np.uint8)
        .reshape(*array.squeeze().shape, parts, -1, copy=False)
    )


def _plan_copy(arrays: tuple[Array, ...], _: None) -> CopyPlan:
    return CopyPlan(arrays[1], out=arrays[0])


def copy_items(dest: Array, source: Array, ctx: ExecContext | None) -> None:
    """Copy `source` to `dest`, whatever their alignment, strides and byte order.

    They must have the same shape and, apart from byte order, the same dtype. Awkward arrays are
    viewed as bytes, which is all that the move kernel needs.
    """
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
    """Convert an array-like to an ndarray, copying it if it is misaligned or byte-swapped."""
    array = as_ndarray(operand, where)
    if is_plannable(array):
        return array
    copy = np.empty_like(array, as_dtype(array.dtype.newbyteorder("=")))
    copy_items(copy, array, ctx)
    return copy
