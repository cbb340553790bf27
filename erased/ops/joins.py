"""Ops that put arrays together, or put zeros around them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.layout import View, constant_view
from erased._kernels.runtime.step import Step
from erased.dtypes import Array, DType, as_item, name_of
from erased.errors import ArityError, DTypeError, ShapeError
from erased.graph import views
from erased.graph.values import Value, apply, constant, convert, kernel, scalar
from erased.lowering import assembly
from erased.lowering.checks import Axes, as_axes, as_axis, as_integer, per_axis
from erased.lowering.contraction import Allocate
from erased.op_table import INTEGER
from erased.ops.creation import counting
from erased.ops.definition import Context, defines
from erased.ops.promotion import INT64, cast, checked_convert, promote
from erased.plans.movement import concatenated_shape, pad_widths

_NUMBER_OF_SIZE = {
    np.dtype(name).itemsize: np.dtype(name) for name in ("u1", "u2", "u4", "u8", "c16")
}


def _zero(dtype: DType) -> Value:
    return constant(np.zeros((), dtype))


def pad(
    x: Any,
    fill: Any,
    low: Axes,
    high: Axes,
    interior: Axes | None = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """`x` with `fill` before, after and between its elements. A negative `low` or `high` crops."""
    if isinstance(fill, bytes | str):
        x = x if hasattr(x, "__erased_op__") else as_ndarray(x, "pad: x")
        fill = as_item(fill, x.dtype.newbyteorder("="), "pad: fill")
    return _pad.call((x, fill), (low, high, interior), out, ctx)


def _padded(x: Value, fill: Value, low: Any, high: Any, interior: Any) -> Value:
    low, high, interior, shape = pad_widths(x.shape, low, high, interior, "pad")
    if fill.ndim:
        raise ShapeError(f"pad: fill needs to be 0-d; got shape {fill.shape}")
    if name_of(x.dtype) in INTEGER and fill.weak is not int and fill.dtype != x.dtype:
        fill = checked_convert(fill, x.dtype)

    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        return assembly.pad(dests[0], sources[0], sources[1], low, interior)

    return kernel(
        x.dtype, shape, (x, cast(fill, x.dtype, "pad: fill")), ("pad", low, high, interior), lower
    )


_pad = defines(pad, 2, prepares=True)(_padded)


def pad_to_match(
    x: Any, reference: Any, axis: int, *, out: Any = None, ctx: Context = None
) -> Array:
    """`x` with zeros at the end of `axis`, up to `reference`'s extent there. It never shortens."""
    return _pad_to_match.call((x, reference), (axis,), out, ctx)


@defines(pad_to_match, 2)
def _pad_to_match(x: Value, reference: Value, axis: int) -> Value:
    wanted = reference.shape[as_axis(axis, reference.ndim, "pad_to_match: reference")]
    axis, high = as_axis(axis, x.ndim, "pad_to_match: x"), [0] * x.ndim
    high[axis] = max(0, wanted - x.shape[axis])
    return _padded(x, _zero(x.dtype), [0] * x.ndim, high, None)


def _as_tuple(xs: Any, name: str) -> tuple[Any, ...]:
    try:
        return tuple(xs)
    except TypeError:
        raise ArityError(f"{name} needs a sequence of arrays; got {type(xs).__name__}") from None


def concatenate(xs: Sequence[Any], axis: int, *, out: Any = None, ctx: Context = None) -> Array:
    """The arrays `xs`, end to end along `axis`."""
    return _concatenate.call(_as_tuple(xs, "concatenate"), (axis,), out, ctx)


def _joined(xs: Sequence[Value], axis: Any, name: str = "concatenate") -> Value:
    axis, shape = concatenated_shape([x.shape for x in xs], axis, name)
    dtype = promote(xs, name)

    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        return assembly.concatenate(dests[0], sources, axis)

    return kernel(dtype, shape, [convert(x, dtype) for x in xs], ("concatenate", axis), lower)


_concatenate = defines(concatenate, None)(_joined)


def stack(xs: Sequence[Any], axis: int, *, out: Any = None, ctx: Context = None) -> Array:
    """The arrays `xs`, all of one shape, side by side along a new `axis`."""
    return _stack.call(_as_tuple(xs, "stack"), (axis,), out, ctx)


@defines(stack, None)
def _stack(xs: Sequence[Value], axis: int) -> Value:
    if len({x.shape for x in xs}) > 1:
        raise ShapeError(f"stack needs arrays of one shape; got {[x.shape for x in xs]}")
    axis = as_axis(axis, xs[0].ndim + 1, "stack: axis") if xs else 0
    return _joined(
        [views.reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in xs], axis, "stack"
    )


def _triangle(x: Value, k: Any, axes: Any, comparison: str, name: str) -> Value:
    down, across = as_axes(per_axis(axes, 2, f"{name}: axes"), x.ndim, f"{name}: axes")
    k = max(-x.shape[down], min(as_integer(k, f"{name}: k"), x.shape[across]))
    bits = x.dtype if name_of(x.dtype) else _NUMBER_OF_SIZE.get(x.dtype.itemsize)
    if bits is None:
        raise DTypeError(f"{name} needs items of 1, 2, 4, 8 or 16 bytes; got {x.dtype}")
    index = np.dtype("i4") if x.shape[down] + x.shape[across] < 2**31 else INT64
    rows, columns = (counting(x.shape, index, axis) for axis in (down, across))
    kept = apply(comparison, columns, apply("add", rows, scalar(k, index)))
    return views.retyped(apply("select", kept, views.retyped(x, bits), _zero(bits)), x.dtype)


def tril(
    x: Any, k: int = 0, axes: Axes = (-2, -1), *, out: Any = None, ctx: Context = None
) -> Array:
    """`x` with zeros above the `k`th diagonal of two axes."""
    return _tril.call((x,), (k, axes), out, ctx)


@defines(tril)
def _tril(x: Value, k: int, axes: Any) -> Value:
    return _triangle(x, k, axes, "less_equal", "tril")


def triu(
    x: Any, k: int = 0, axes: Axes = (-2, -1), *, out: Any = None, ctx: Context = None
) -> Array:
    """`x` with zeros below the `k`th diagonal of two axes."""
    return _triu.call((x,), (k, axes), out, ctx)


@defines(triu)
def _triu(x: Value, k: int, axes: Any) -> Value:
    return _triangle(x, k, axes, "greater_equal", "triu")


def embed_diag(x: Any, axis_a: int, axis_b: int, *, out: Any = None, ctx: Context = None) -> Array:
    """`x` on the diagonal of its `axis_a` and a new result axis `axis_b`, with zeros off it."""
    return _embed_diag.call((x,), (axis_a, axis_b), out, ctx)


@defines(embed_diag)
def _embed_diag(x: Value, axis_a: int, axis_b: int) -> Value:
    old, new = (
        as_axis(axis_a, x.ndim, "embed_diag: axis_a"),
        as_axis(axis_b, x.ndim + 1, "embed_diag: axis_b"),
    )

    def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
        diagonal = views.diagonal_of(dests[0], old + (old >= new), new)
        zeros = assembly.move(dests[0], constant_view(np.zeros((), dests[0].dtype)))
        return zeros + assembly.move(diagonal, sources[0])

    shape = (*x.shape[:new], x.shape[old], *x.shape[new:])
    return kernel(x.dtype, shape, (x,), ("embed_diag", old, new), lower)
