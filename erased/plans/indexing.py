"""Plans whose addresses come from an array of indices."""

from typing import Any

from erased._kernels.python.layout import Layout, layout_of, operand_views
from erased._kernels.python.plan import Plan
from erased.dtypes import DType, name_of, numeric_name
from erased.errors import DTypeError, InvalidValueError, ShapeError, UnsupportedOpError
from erased.lowering.checks import (
    Axes,
    InPlace,
    Operand,
    Shape,
    as_inplace,
    one_of,
    per_axis,
    result_layout,
    result_layouts,
    same_dtype,
)
from erased.lowering.specs import GatherSpec, ScatterSpec, gather_windows, scatter_windows
from erased.lowering.windows import (
    lower_dynamic_slice,
    lower_dynamic_update,
    lower_gather,
    lower_scatter,
)
from erased.op_table import INTEGER, OPS

SLICE_MODES = ("clamp", "raise")
GATHER_MODES = (*SLICE_MODES, "fill")
SCATTER_MODES = (*SLICE_MODES, "drop")
_COMBINERS = ("add", "multiply", "minimum", "maximum", "set")


def check_index_dtype(dtype: DType, where: str) -> None:
    """Indices may have any integer dtype."""
    if name_of(dtype) not in INTEGER:
        raise DTypeError(f"{where} needs an integer dtype; got {dtype}")


def check_combiner(combine: Any, dtype: DType, name: str) -> None:
    """The combiner must be defined for the dtype; "set" only moves."""
    one_of(combine, _COMBINERS, f"{name}: combine")
    if combine != "set" and numeric_name(dtype, f"{name}: x") not in OPS[combine].dtypes:
        raise UnsupportedOpError(f"{name}: {combine} is not defined for {dtype}")


def check_window(shape: Shape, starts: Any, sizes: Any, where: str, name: str) -> Shape:
    """A dynamic window's sizes. `starts` has a dtype and a shape."""
    check_index_dtype(starts.dtype, f"{name}: starts")
    if starts.shape != (len(shape),):
        raise ShapeError(f"{name}: starts needs shape ({len(shape)},); got {starts.shape}")
    window = per_axis(sizes, len(shape), f"{name}: {where}")
    if not all(0 <= size <= extent for size, extent in zip(window, shape, strict=True)):
        raise ShapeError(f"{name}: {where} needs to fit in shape {shape}; got {window}")
    return window


def _updated_layout(
    inputs: tuple[Layout, ...], out: Operand, inplace: InPlace, name: str
) -> tuple[Layout, dict[int, int]]:
    pairs = as_inplace(inplace, 1, len(inputs), name)
    if pairs.get(0):
        raise InvalidValueError(f"{name}: inplace can overwrite only x, input 0; got {inplace}")
    x = inputs[0]
    return result_layouts(out, [(x.dtype, x.shape, None)], inputs, pairs, name)[0], pairs


class GatherPlan(Plan):
    """Reads a window of `x` for each index vector. Replay takes `x` and `indices`.

    Out of range, `mode` says to "clamp" the start, to "raise", or to "fill" with zeros.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        indices: Operand,
        spec: GatherSpec,
        *,
        mode: str = "clamp",
        out: Operand = None,
    ) -> None:
        name = "GatherPlan"
        inputs = x, indices = layout_of(x, f"{name}: x"), layout_of(indices, f"{name}: indices")
        check_index_dtype(indices.dtype, f"{name}: indices")
        one_of(mode, GATHER_MODES, f"{name}: mode")
        windows = gather_windows(spec, x.shape, indices.shape, name)
        out = result_layout(out, x.dtype, windows.shape, name)
        dest, operand, vectors = operand_views((out, *inputs))
        steps = lower_gather(dest, operand, vectors, windows, mode)
        self._prepare(name, (*inputs, spec), {"mode": mode, "out": out}, inputs, (out,), steps)


class ScatterPlan(Plan):
    """`x`, with a window of `updates` combined in for each index vector, in the indices' C order.

    Replay takes `x`, `indices` and `updates`. `combine` is add, multiply, minimum, maximum or set.
    Out of range, `mode` says to "clamp" the start, to "raise", or to "drop" each element.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        spec: ScatterSpec,
        *,
        combine: str = "add",
        mode: str = "clamp",
        out: Operand = None,
        inplace: InPlace = None,
    ) -> None:
        name = "ScatterPlan"
        x, indices = layout_of(x, f"{name}: x"), layout_of(indices, f"{name}: indices")
        updates = layout_of(updates, f"{name}: updates")
        inputs = x, indices, updates
        check_index_dtype(indices.dtype, f"{name}: indices")
        same_dtype(updates.dtype, x.dtype, f"{name}: updates")
        check_combiner(combine, x.dtype, name)
        one_of(mode, SCATTER_MODES, f"{name}: mode")
        windows = scatter_windows(spec, x.shape, indices.shape, updates.shape, name)
        out, inplace = _updated_layout(inputs, out, inplace, name)
        dest, operand, vectors, new = operand_views((out, *inputs))
        steps = lower_scatter(
            dest, None if inplace else operand, vectors, new, windows, combine, mode
        )
        options = {"combine": combine, "mode": mode, "out": out, "inplace": inplace}
        self._prepare(name, (*inputs, spec), options, inputs, (out,), steps, inplace)


class DynamicSlicePlan(Plan):
    """Copies a window of `sizes` from `x`. Replay takes `x` and `starts`, one 1-D integer array."""

    __slots__ = ()

    def __init__(
        self, x: Operand, starts: Operand, sizes: Axes, *, mode: str = "clamp", out: Operand = None
    ) -> None:
        name = "DynamicSlicePlan"
        inputs = x, starts = layout_of(x, f"{name}: x"), layout_of(starts, f"{name}: starts")
        sizes = check_window(x.shape, starts, sizes, "sizes", name)
        one_of(mode, SLICE_MODES, f"{name}: mode")
        out = result_layout(out, x.dtype, sizes, name)
        dest, operand, start = operand_views((out, *inputs))
        steps = lower_dynamic_slice(dest, operand, start, mode)
        self._prepare(name, (*inputs, sizes), {"mode": mode, "out": out}, inputs, (out,), steps)


class DynamicUpdateSlicePlan(Plan):
    """`x`, with `update` written at `starts`. Replay takes `x`, `update` and `starts`.

    With `inplace=True`, a replay costs the update alone.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        update: Operand,
        starts: Operand,
        *,
        mode: str = "clamp",
        out: Operand = None,
        inplace: InPlace = None,
    ) -> None:
        name = "DynamicUpdateSlicePlan"
        x, update = layout_of(x, f"{name}: x"), layout_of(update, f"{name}: update")
        inputs = x, update, layout_of(starts, f"{name}: starts")
        same_dtype(update.dtype, x.dtype, f"{name}: update")
        check_window(x.shape, inputs[2], update.shape, "update's shape", name)
        one_of(mode, SLICE_MODES, f"{name}: mode")
        out, inplace = _updated_layout(inputs, out, inplace, name)
        dest, operand, new, start = operand_views((out, *inputs))
        steps = lower_dynamic_update(dest, None if inplace else operand, new, start, mode)
        options = {"mode": mode, "out": out, "inplace": inplace}
        self._prepare(name, inputs, options, inputs, (out,), steps, inplace)
