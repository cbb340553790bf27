"""Uninitialised destinations."""

from typing import Any

from erased._kernels.python.layout import Layout
from erased.dtypes import Array
from erased.errors import DTypeError, LayoutError
from erased.naming import public


@public
class Uninit:
    """Writable raw bytes with a layout, which `plan.execute_uninit` fills and nobody can read.

    Raises `LayoutError` if the buffer is too small or read-only.

    >>> x = np.arange(2.0)
    >>> er.CopyPlan(x).execute_uninit(er.Uninit(bytearray(16), er.Layout.of(x)), x)
    array([0., 1.])
    """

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
