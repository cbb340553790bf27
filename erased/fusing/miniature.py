"""Asks NumPy what a call returns, by running it on *miniatures*: tiny operands that are laid out
like the real ones.

A result's type, dtype and axis order are then NumPy's own, and so is any error.
"""

import math
from typing import Any

import numpy as np

from erased._kernels.runtime.extent import least
from erased.dtypes import Array
from erased.layout import Layout, Shape

_EXTENTS = (8, 8, 8, 8, 5, 4, 3)  # a miniature's greatest extent, by rank; 2 for higher ranks


def greatest_extent(rank: int) -> int:
    """Return the extent that longer axes shrink to, for operands of up to this rank."""
    return _EXTENTS[rank] if rank < len(_EXTENTS) else 2


def miniature(layout: Layout, greatest: int) -> Array:
    """Return a small array with the same dtype, axis order, broadcast axes and kind of gaps."""
    shape = [int(least(extent, greatest)) for extent in layout.shape]
    strides, step, dense = [0] * layout.ndim, 1, 1
    for axis in sorted(range(layout.ndim), key=lambda n: (abs(layout.strides[n]), -n)):
        if layout.strides[axis]:
            step *= 1 + (shape[axis] > 1 and layout.strides[axis] != dense)
            strides[axis], step = step, step * shape[axis]
            dense = layout.strides[axis] * layout.shape[axis] if shape[axis] > 1 else dense
    memory = np.full(step, layout.dtype.kind not in "iu", layout.dtype)  # 0 is a safe index
    return np.ndarray(shape, layout.dtype, memory, 0, [n * memory.itemsize for n in strides])


def strides_like(small: Any, shape: Shape) -> Shape | None:
    """Return the strides that NumPy's result has at `shape`; or None, if `small` is not dense."""
    if small.ndim == len(shape) == 1 and small.strides[0] == small.itemsize:
        return (small.itemsize,)
    if small.ndim != len(shape) or any(
        (a > 1) != (b > 1) for a, b in zip(small.shape, shape, strict=True)
    ):
        return None
    strides = []
    for stride in small.strides:
        inner = [n for n in range(small.ndim) if small.strides[n] < stride and shape[n] > 1]
        if stride and stride != small.itemsize * math.prod([small.shape[n] for n in inner]):
            return None
        strides.append(small.itemsize * math.prod([shape[n] for n in inner]) if stride else 0)
    is_dense = all(stride or extent == 1 for stride, extent in zip(strides, shape, strict=True))
    return tuple(strides) if is_dense else None
