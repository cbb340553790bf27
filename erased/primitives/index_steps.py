"""Plans the steps of a gather or a scatter, from its checked windows."""

from typing import NamedTuple

from erased._kernels.index.index_step import GatherStep, ScatterStep
from erased._kernels.index.indices import IndexCheckStep
from erased._kernels.python.recorder import late
from erased._kernels.runtime.step import Step
from erased.dtypes import name_of
from erased.errors import ShapeError
from erased.layout import Shape, View
from erased.op_table import HALF, OPS
from erased.primitives.specs import Windows

_CHECKED = ("raise", "wrap")
_CUTTING = ("fill", "drop")  # modes in which a window can be partly outside
_FEW_ITEMS, _SHORT_ROW = 2048, 4  # so few items, or such short rows, gather quickly one by one
_FIRST_COORDINATE = 4  # among the nest's operands


class _IndexAxis(NamedTuple):
    """An axis of a gather's result or a scatter's updates, and its stride in each array."""

    extent: int
    other: int
    indices: int
    operand: int
    along: int | None  # the operand's axis that it runs along, if any
    collides: bool  # whether two positions along it can reach the same element


def _axes(windows: Windows, operand: View, indices: View, other: View) -> list[_IndexAxis]:
    columns = (
        other.shape, other.strides, indices.picked(windows.index_axes).strides,
        operand.picked(windows.operand_axes).strides, windows.operand_axes,
        [each is None or each in windows.mapped for each in windows.operand_axes],
    )  # fmt: skip
    return [axis for axis in map(_IndexAxis, *columns) if axis.extent > 1]


def _fold_item(axes: list[_IndexAxis], width: int, mode: str) -> tuple[int, bool]:
    """Remove the window axes that make one contiguous item. Return its width, and whether two
    items are always the same or disjoint."""
    disjoint = True
    for axis in sorted(axes, key=lambda axis: abs(axis.other)):
        foldable = axis.along is not None and not (axis.collides and mode in _CUTTING)
        if foldable and axis.other == axis.operand == width and not axis.indices:
            axes.remove(axis)
            width *= axis.extent
            disjoint = disjoint and not axis.collides
    return width, disjoint


def _tables(
    axes: list[_IndexAxis], windows: Windows, operand: View, indices: View, mode: str
) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
    """Return the nest's rows and the index vector's components, as `IndexStep` takes them."""
    cut = [axis for axis in windows.mapped if windows.sizes[axis] > 1 and mode in _CUTTING]
    rows, count = [(1, 0, 0, 0, 0, *[0] * len(cut))], 1
    for axis in reversed(axes):
        stride = 0 if axis.along in cut else axis.operand
        coordinates = [int(axis.along == each) for each in cut]
        rows.append(
            (axis.extent, axis.other, axis.indices, stride, count * axis.collides, *coordinates)
        )
        count *= axis.extent if axis.collides else 1
    gap = 0 if windows.vector_axis is None else indices.strides[windows.vector_axis]
    components: list[tuple[int, ...]] = [
        (
            n * gap,
            operand.strides[axis],
            operand.shape[axis] - (1 if axis in cut else windows.sizes[axis]),
            operand.shape[axis] if mode == "wrap" else 0,
            _FIRST_COORDINATE + cut.index(axis) if axis in cut else 0,
        )
        for n, axis in enumerate(windows.mapped)
    ]
    return rows[::-1], components


def check_steps(windows: Windows, shape: Shape, indices: View, mode: str) -> list[Step]:
    """Plan the check that refuses a bad index before any write, if the mode asks for one."""
    if mode not in _CHECKED or not indices.size:
        return []
    ranges = [(-shape[a] * (mode == "wrap"), shape[a] - windows.sizes[a]) for a in windows.mapped]
    return [late(IndexCheckStep, indices, windows.vector_axis, ranges)]


def refuse_empty(operand: View, windows: Windows, mode: str) -> None:
    """Refuse to clamp into an empty operand. In the other modes every index is just outside."""
    unindexed = any(n == 0 for axis, n in enumerate(operand.shape) if axis not in windows.mapped)
    if mode == "clamp" or (mode in _CHECKED and unindexed):
        raise ShapeError(f"an operand of shape {operand.shape} has no element to index")


def gathering_order(dest: View, operand: View, windows: Windows) -> list[int] | None:
    """Return an order of axes to copy `operand` to first, if contiguous rows would repay that."""
    if dest.size < _FEW_ITEMS or operand.size > 2 * dest.size:
        return None
    columns = zip(dest.strides, dest.shape, windows.operand_axes, strict=True)
    axes = sorted([x for x in columns if x[1] > 1], key=lambda x: -abs(x[0]))
    stride, extent, inner = axes[-1]
    if inner is None or stride != dest.itemsize or extent < _SHORT_ROW:
        return None
    if operand.strides[inner] in (0, operand.itemsize):
        return None
    order = [axis for _, _, axis in axes if axis is not None]
    return [axis for axis in range(len(operand.shape)) if axis not in order] + order


def gather_step(dest: View, operand: View, indices: View, windows: Windows, mode: str) -> Step:
    """Plan a gather in which no array is empty."""
    axes = _axes(windows, operand, indices, dest)
    width, _ = _fold_item(axes, operand.itemsize, mode)
    tables = _tables(axes, windows, operand, indices, mode)
    return late(GatherStep, operand, indices, dest, *tables, width, mode != "fill")


def scatter_step(
    dest: View, indices: View, updates: View, windows: Windows, combine: str, mode: str
) -> Step:
    """Plan a scatter in which no array is empty."""
    axes = _axes(windows, dest, indices, updates)
    width, disjoint = _fold_item(axes, dest.itemsize, mode)
    # Duplicates apply in the indices' C order. Axes along which nothing collides can go anywhere.
    ordered = [axis for axis in axes if axis.along is None]
    ordered += sorted(
        (a for a in axes if a.collides and a.along is not None), key=lambda a: -abs(a.other)
    )
    for axis in axes:
        if not axis.collides:
            slower = [
                n for n, placed in enumerate(ordered, 1) if abs(placed.other) > abs(axis.other)
            ]
            ordered.insert(max(slower, default=0), axis)
    loop, dtype = None, name_of(dest.dtype)
    if combine != "set":
        loop = f"scatter {combine} {dtype if dtype in HALF else OPS[combine].loop_dtype(dtype)}"
    tables = _tables(ordered, windows, dest, indices, mode)
    return late(ScatterStep, loop, dest, indices, updates, *tables, width, mode != "drop", disjoint)
