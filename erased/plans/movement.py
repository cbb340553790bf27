"""Plans that only move data. They take any dtype without object references."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_array
from erased.checks import Axes, Operand, as_axes
from erased.dtypes import Array, as_item
from erased.errors import ArityError
from erased.geometry import index_maps
from erased.layout import Layout, layout_of
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.primitive import PrimitivePlan
from erased.primitives import movement


@public
class CopyPlan(PrimitivePlan):
    """Copies `x` into another layout. To transpose, pass a transposed view. Replay takes `x`.

    Raises `DTypeError` for a dtype that holds objects.

    >>> x = np.arange(6).reshape(2, 3)
    >>> er.CopyPlan(x.T)(x.T).tolist()
    [[0, 3], [1, 4], [2, 5]]
    """

    __slots__ = ()

    @bindable
    def __init__(self, x: Operand, *, out: Operand = None) -> None:
        x = layout_of(x, "CopyPlan: x")
        self._plan("CopyPlan", movement.Copy(x.dtype, x.shape), [x], (x,), out)


@public
class SlicePlan(PrimitivePlan):
    """Copies `x[start:limit:step, ...]`, with one entry for each axis. Replay takes `x`.

    Raises `ShapeError` unless `0 <= start <= limit <= extent`, and steps are positive.

    >>> x = np.arange(5)
    >>> er.SlicePlan(x, [1], [5], [2])(x)
    array([1, 3])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        x: Operand,
        starts: Axes,
        limits: Axes,
        steps: Axes | None = None,
        *,
        out: Operand = None,
    ) -> None:
        x = layout_of(x, "SlicePlan: x")
        bounds = index_maps.slice_bounds(x.shape, starts, limits, steps, "SlicePlan")
        view = index_maps.sliced(*bounds)
        self._plan(
            "SlicePlan", movement.Copy(x.dtype, view.shape, None, view), [x], (x, *bounds), out
        )


@public
class ReversePlan(PrimitivePlan):
    """Copies `x` with `axes` reversed. Replay takes `x`.

    Raises `ShapeError` for an axis out of range.

    >>> x = np.arange(3)
    >>> er.ReversePlan(x, 0)(x)
    array([2, 1, 0])
    """

    __slots__ = ()

    @bindable
    def __init__(self, x: Operand, axes: Axes | None, *, out: Operand = None) -> None:
        x = layout_of(x, "ReversePlan: x")
        axes = as_axes(axes, x.ndim, "ReversePlan: axes")
        copy = movement.Copy(x.dtype, x.shape, None, index_maps.flipped(x.shape, axes))
        self._plan("ReversePlan", copy, [x], (x, axes), out)


@public
class PadPlan(PrimitivePlan):
    """Pads `x` before, after and between its elements. A negative `low` or `high` crops.

    Replay takes `x` and a fill: a 0-d array, a scalar that fits the dtype, or one item's bytes.

    Raises `ShapeError` if it crops more than there is.

    >>> x = np.array([1, 2, 3])
    >>> er.PadPlan(x, [2], [-1])(x, 9)
    array([9, 9, 1, 2])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        x: Operand,
        low: Axes,
        high: Axes,
        interior: Axes | None = None,
        *,
        out: Operand = None,
    ) -> None:
        x = layout_of(x, "PadPlan: x")
        pad = movement.pad(x, low, high, interior, "PadPlan")
        self._plan(
            "PadPlan", pad, [x, Layout(x.dtype, ())], (x, pad.low, pad.high, pad.interior), out
        )

    def _as_input(self, position: int, value: Any, where: str) -> Array:
        is_array = isinstance(value, memoryview) or hasattr(value, "__dlpack__")
        if position == 0 or (is_array and not isinstance(value, np.generic)):
            return as_array(value, where)
        return as_item(value, self.dtype, "PadPlan: fill")


@public
class ConcatenatePlan(PrimitivePlan):
    """Joins `xs`, which share a dtype, along `axis`. Replay takes `*xs`.

    Raises `DTypeError` if their dtypes differ, and `ShapeError` if their other extents do.

    >>> a, b = np.ones(2), np.zeros(1)
    >>> er.ConcatenatePlan([a, b], 0)(a, b)
    array([1., 1., 0.])
    """

    __slots__ = ()

    @bindable
    def __init__(self, xs: Sequence[Operand], axis: int, *, out: Operand = None) -> None:
        name = "ConcatenatePlan"
        if not isinstance(xs, Sequence):
            raise ArityError(f"{name}: xs needs a list or tuple; got {type(xs).__name__}")
        xs = [layout_of(x, f"{name}: input {index}") for index, x in enumerate(xs)]
        joined = movement.concatenate(xs, axis, name)
        self._plan(name, joined, xs, (tuple(xs), joined.axis), out)
