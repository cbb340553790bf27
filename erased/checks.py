"""Argument checks that several rules share. `where` is the prefix of any error message."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any, TypeAlias

from erased._kernels.python.binder import ROLES
from erased._kernels.python.layout import as_index
from erased._kernels.python.overlap import may_repeat
from erased.dtypes import DType
from erased.errors import ArityError, DTypeError, InvalidValueError, LayoutError, ShapeError
from erased.layout import Layout, Shape, as_integers, dense_layout, layout_of

Operand: TypeAlias = Any  # an array or a Layout
Axes: TypeAlias = int | Sequence[int]
InPlace: TypeAlias = bool | dict[int, int] | None

_EXTENTS = frozenset("shape starts limits sizes slice_sizes low high n length".split())


def binding_role(attribute: str) -> int:
    """Return the role of an op's or a plan's attribute: whether it is extents, which binding takes
    as variables, or part of the structure."""
    return ROLES["extents" if attribute in _EXTENTS else "fixed"]


def as_integer(value: Any, where: str) -> int:
    """Return `value` as an int, or raise `ShapeError` if it is not an integer."""
    try:
        return as_index(value)
    except TypeError:
        raise ShapeError(f"{where} needs an integer; got {value!r}") from None


def is_number_below(value: Any, limit: int) -> bool:
    """Return whether `value` is an integer in `range(limit)`. A bool does not count."""
    return not isinstance(value, bool) and isinstance(value, Integral) and 0 <= int(value) < limit


def as_axis(axis: Any, rank: int, where: str) -> int:
    """Check that `axis` is in range for `rank`, and return it as a non-negative index."""
    axis = as_integer(axis, where)
    if not -rank <= axis < rank:
        raise ShapeError(f"{where}: axis {axis} is out of range for rank {rank}")
    return int(axis % rank)


def as_axes(axes: Any, rank: int, where: str) -> Shape:
    """Check that `axes` are distinct and in range, and make them non-negative. None means all."""
    if axes is None:
        return tuple(range(rank))
    result = as_integers(axes, where)
    if result and not 0 <= min(result) <= max(result) < rank:
        result = tuple([as_axis(axis, rank, where) for axis in result])
    if len(set(result)) < len(result):
        raise ShapeError(f"{where} must not repeat an axis; got {axes!r}")
    return result


def is_axis_of_scalar(axis: Any, rank: int) -> bool:
    """Return whether `axis` is 0 or -1 on a 0-d array, which many NumPy functions treat as None."""
    return not rank and isinstance(axis, Integral) and int(axis) in (0, -1)


def per_axis(values: Any, rank: int, where: str) -> Shape:
    """Return `values` as a tuple, checking that it has one integer for each axis."""
    result = as_integers(values, where)
    if len(result) != rank:
        raise ShapeError(f"{where} needs {rank} entries, one per axis; got {result}")
    return result


def are_pairs(entries: Any) -> bool:
    """Return whether `entries` is a list or tuple of two-element lists or tuples."""
    return isinstance(entries, tuple | list) and all(
        isinstance(entry, tuple | list) and len(entry) == 2 for entry in entries
    )


def as_flag(value: Any, where: str) -> bool:
    """Return `bool(value)`, or raise `InvalidValueError` if that is ambiguous, as for an array."""
    try:
        return bool(value)
    except ValueError:
        raise InvalidValueError(f"{where} needs True or False; got {value!r}") from None


def one_of(
    value: Any, choices: Collection[str], where: str, error: type[Exception] = InvalidValueError
) -> str:
    """Return `value`, checking that it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise error(f"{where} needs one of {', '.join(choices)}; got {value!r}")
    return value


def same_dtype(got: DType, needed: DType, where: str) -> None:
    """Raise `DTypeError` unless `got` is the needed dtype."""
    if got != needed:
        raise DTypeError(f"{where} needs dtype {needed}; got {got}")


def broadcast_shape(shapes: Sequence[Shape], where: str) -> Shape:
    """Broadcast `shapes` together by NumPy's rule, for ranks up to 64."""
    if shapes and shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent not in (1, result[axis]):
                raise ShapeError(
                    f"{where} needs shapes that broadcast together; got {list(shapes)}"
                )
    return tuple(result)


def result_layout(
    out: Operand, dtype: DType, shape: Shape, name: str, order: Sequence[int] | None = None
) -> Layout:
    """Return the layout of `out`, checked against the result, or a dense one if `out` is None."""
    if out is None:
        return dense_layout(dtype, shape, range(len(shape)) if order is None else order)
    layout = layout_of(out, f"{name}: out")
    same_dtype(layout.dtype, dtype, f"{name}: out")
    if layout.shape != shape:
        raise ShapeError(f"{name}: out needs shape {shape}; got {layout.shape}")
    if may_repeat(layout):
        raise LayoutError(f"{name}: out needs an address of its own for each element; got {layout}")
    return layout


def as_inplace(inplace: InPlace, results: int, inputs: int, name: str) -> dict[int, int]:
    """Return `inplace` as a dict from each in-place result to the input that it overwrites."""
    if inplace is None or inplace is False:
        return {}
    pairs = {0: 0} if inplace is True else inplace
    if not (
        isinstance(pairs, dict)
        and all(is_number_below(result, results) for result in pairs)
        and all(is_number_below(source, inputs) for source in pairs.values())
        and len(set(pairs.values())) == len(pairs)
    ):
        raise InvalidValueError(
            f"{name}: inplace needs True, or a dict from results (below {results}) to distinct "
            f"inputs (below {inputs}); got {inplace!r}"
        )
    return {int(result): int(source) for result, source in pairs.items()}


def result_layouts(
    out: Any,
    results: Sequence[tuple[DType, Shape, Sequence[int] | None]],
    inputs: Sequence[Layout],
    inplace: dict[int, int],
    name: str,
) -> tuple[Layout, ...]:
    """Call `result_layout` for each result. An in-place result takes its input's layout."""
    outs = [None] * len(results) if out is None else out if isinstance(out, tuple | list) else [out]
    if len(outs) != len(results):
        raise ArityError(
            f"{name}: out needs {len(results)} entries, one per result; got {len(outs)}"
        )
    layouts = []
    for index, (given, (dtype, shape, order)) in enumerate(zip(outs, results, strict=True)):
        if index in inplace:
            source = inputs[inplace[index]]
            if given is not None and result_layout(given, dtype, shape, name) != source:
                raise LayoutError(f"{name}: out {index} is in place, so it needs {source}")
            layouts.append(result_layout(source, dtype, shape, f"{name} in place"))
        else:
            layouts.append(result_layout(given, dtype, shape, name, order))
    return tuple(layouts)
