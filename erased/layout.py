"""Types that describe an array without its data: shapes, layouts, and the views that steps use."""

from typing import Protocol, TypeAlias

from erased._kernels.python.layout import (
    Layout,
    as_integers,
    constant_view,
    dense_layout,
    layout_of,
    memory_order,
    operand_views,
    view_of,
)  # fmt: skip
from erased._kernels.python.uninit import Uninit
from erased._kernels.runtime.view import ARENA_BUFFER, FIRST_OPERAND_BUFFER, View
from erased.dtypes import DType

__all__ = [
    "ARENA_BUFFER", "FIRST_OPERAND_BUFFER", "Layout", "Shape", "Shaped", "Uninit", "View",
    "as_integers", "constant_view", "dense_layout", "layout_of", "memory_order", "operand_views",
    "view_of",
]  # fmt: skip

Shape: TypeAlias = tuple[int, ...]


class Shaped(Protocol):
    """Anything with a dtype and a shape, such as a layout or a graph value. Rules need no more."""

    @property
    def dtype(self) -> DType: ...  # noqa: D102
    @property
    def shape(self) -> Shape: ...  # noqa: D102
