"""Layouts, uninitialised destinations, and overlap."""

from typing import Any

import numpy as np

from erased._kernels.layout import Layout
from erased.dtypes import Array
from erased.errors import DTypeError, LayoutError

__all__ = ["Layout", "Uninit"]

# Deciding overlap is NP-hard. This many candidate solutions take a few milliseconds.
_OVERLAP_WORK = 100_000


class Uninit:
    """Writable raw bytes with a layout, which `plan.execute_uninit` fills and nobody can read."""

    __slots__ = ("__array", "__layout")

    def __init__(self, buffer: Any, layout: Layout, *, byte_offset: int = 0) -> None:
        if not isinstance(layout, Layout):
            raise DTypeError(f"Uninit: layout needs a Layout; got {type(layout).__name__}")
        self.__layout = layout
        self.__array = layout.view(buffer, byte_offset=byte_offset)
        if not self.__array.flags.writeable:
            raise LayoutError("Uninit: buffer needs to be writable; got read-only memory")

    @property
    def layout(self) -> Layout:
        """The layout that a plan must write."""
        return self.__layout

    def _expose(self) -> Array:
        return self.__array.view()

    def __reduce__(self) -> str:
        raise TypeError("an Uninit cannot be copied or pickled: that would read it")

    def __repr__(self) -> str:
        return f"<Uninit {self.layout!r}>"


def may_share_bytes(a: Array, b: Array) -> bool:
    """Whether two arrays share a byte, or it is too costly to tell."""
    try:
        return np.shares_memory(a, b, max_work=_OVERLAP_WORK)  # type: ignore[arg-type,unused-ignore]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def may_repeat(layout: Layout) -> bool:
    """Whether two elements share an address, or it is too costly to tell."""
    if not layout.size:
        return False
    axes = sorted((abs(s), n) for s, n in zip(layout.strides, layout.shape, strict=True) if n > 1)
    reach = 0
    for stride, extent in axes:
        if stride <= reach:
            break
        reach += stride * (extent - 1)
    else:
        return False
    # Two indices first differ along some axis, and can be shifted so that one is 0 there.
    strides, shape = zip(*axes, strict=True)
    addresses = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), shape, strides)  # never read
    for _ in axes:
        if may_share_bytes(addresses[:1], addresses[1:]):
            return True
        addresses = addresses[0]
    return False
