"""Ops that walk an array another way. In a program they are views, and cost nothing."""

import math
from typing import Any

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.layout import as_integers
from erased.dtypes import Array
from erased.errors import InvalidValueError, ProgramError, ShapeError
from erased.graph import views
from erased.graph.compiler import compile_graph, private_plan
from erased.graph.prune import ancestors
from erased.graph.values import Value, copied, view
from erased.lowering.checks import Axes, as_axes, as_axis, one_of, per_axis
from erased.ops.definition import Context, Definition, defines
from erased.plans.movement import slice_bounds


def copy(x: Any, order: str = "C", *, out: Any = None, ctx: Context = None) -> Array:
    """A copy of `x`, dense in `order`: "C" or "F"."""
    return _copy.call((x,), (order,), out, ctx)


@defines(copy)
def _copy(x: Value, order: str) -> Value:
    return copied(x, range(x.ndim)[:: 1 if one_of(order, ("C", "F"), "copy: order") == "C" else -1])


def transpose(x: Any, perm: Axes, *, out: Any = None, ctx: Context = None) -> Array:
    """`x` with its axes permuted: axis `n` of the result is axis `perm[n]`."""
    return _transpose.call((x,), (perm,), out, ctx)


@defines(transpose)
def _transpose(x: Value, perm: Any) -> Value:
    perm = range(x.ndim)[::-1] if perm is None else per_axis(perm, x.ndim, "transpose: perm")
    return views.transposed(x, as_axes(perm, x.ndim, "transpose: perm"))


def reverse(x: Any, axes: Axes | None, *, out: Any = None, ctx: Context = None) -> Array:
    """`x` with `axes` reversed."""
    return _reverse.call((x,), (axes,), out, ctx)


@defines(reverse)
def _reverse(x: Value, axes: Any) -> Value:
    return views.flipped(x, as_axes(axes, x.ndim, "reverse: axes"))


def slice(
    x: Any,
    starts: Axes,
    limits: Axes,
    steps: Axes | None = None,
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """`x[start:limit:step, ...]`, where `0 <= start <= limit <= extent` and steps are positive."""
    return _slice.call((x,), (starts, limits, steps), out, ctx)


@defines(slice)
def _slice(x: Value, starts: Any, limits: Any, steps: Any) -> Value:
    return views.part(x, *slice_bounds(x.shape, starts, limits, steps, "slice"))


def reshape(
    x: Any, shape: Axes, order: str = "C", *, out: Any = None, ctx: Context = None
) -> Array:
    """`x` in another shape, one of whose extents may be -1. "F" reads and stores column-major."""
    return _reshape.call((x,), (shape, order), out, ctx)


@defines(reshape)
def _reshape(x: Value, shape: Any, order: str) -> Value:
    asked = shape = as_integers(shape, "reshape: shape")
    known = -math.prod(shape)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple([x.size // known if extent == -1 else extent for extent in shape])
    if math.prod(shape) != x.size or min(shape, default=0) < 0:
        raise ShapeError(
            f"reshape: shape needs to hold the {x.size} elements of {x.shape}; got {asked}"
        )
    if one_of(order, ("C", "F"), "reshape: order") == "C":
        return views.reshaped(x, shape)
    backwards = range(len(shape))[::-1]
    result = views.reshaped(views.transposed(x, range(x.ndim)[::-1]), shape[::-1])
    return copied(views.transposed(result, backwards), backwards)


def broadcast_to(x: Any, shape: Axes, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, repeated to `shape` by NumPy's rule."""
    return _broadcast_to.call((x,), (shape,), out, ctx)


@defines(broadcast_to)
def _broadcast_to(x: Value, shape: Any) -> Value:
    return views.broadcast(x, as_integers(shape, "broadcast_to: shape"), "broadcast_to: x")


def broadcast_in_dim(
    x: Any, shape: Axes, dims: Axes, *, out: Any = None, ctx: Context = None
) -> Array:
    """`x`, repeated to `shape`, with its axis `n` as the result's axis `dims[n]`."""
    return _broadcast_in_dim.call((x,), (shape, dims), out, ctx)


@defines(broadcast_in_dim)
def _broadcast_in_dim(x: Value, shape: Any, dims: Any) -> Value:
    shape, where = as_integers(shape, "broadcast_in_dim: shape"), "broadcast_in_dim: dims"
    dims = as_axes(per_axis(dims, x.ndim, where), len(shape), where)
    aligned = tuple(
        [x.shape[dims.index(axis)] if axis in dims else 1 for axis in range(len(shape))]
    )
    ordered = views.transposed(x, sorted(range(x.ndim), key=dims.__getitem__))
    return views.broadcast(
        views.reshaped(ordered, aligned), shape, "broadcast_in_dim: x, placed by dims,"
    )


def extract_diag(
    x: Any, axis_a: int, axis_b: int, *, out: Any = None, ctx: Context = None
) -> Array:
    """The diagonal of two axes. It takes `axis_a`'s place, and `axis_b` goes."""
    return _extract_diag.call((x,), (axis_a, axis_b), out, ctx)


@defines(extract_diag)
def _extract_diag(x: Value, axis_a: int, axis_b: int) -> Value:
    kept, dropped = as_axes((axis_a, axis_b), x.ndim, "extract_diag: axis_a and axis_b")
    shape = list(x.shape)
    shape[kept] = min(shape[kept], shape[dropped])
    del shape[dropped]
    return view(
        x, tuple(shape), ("diagonal", kept, dropped), lambda v: views.diagonal_of(v, kept, dropped)
    )


def dynamic_truncate(
    x: Any, size: Any, axis: int, *, out: Any = None, ctx: Context = None
) -> Array:
    """The first `size` elements along `axis`.

    `size` is 0-d and finite. It is rounded half away from zero, and clamped to the extent.
    """
    if hasattr(x, "__erased_op__") or hasattr(size, "__erased_op__"):
        return _dynamic_truncate.call((x, size), (axis,), out, ctx)
    return _truncate.call(
        (x,), (_length(as_ndarray(size, "dynamic_truncate: size")), axis), out, ctx
    )


def _length(size: Array) -> int:
    if size.ndim:
        raise ShapeError(f"dynamic_truncate: size needs to be 0-d; got shape {size.shape}")
    number = size.item()
    if not isinstance(number, int | float) or not math.isfinite(number):
        raise InvalidValueError(
            f"dynamic_truncate: size needs a finite real number; got {number!r}"
        )
    return max(0, math.floor(number) + (number % 1 >= 0.5))


def _first(x: Value, length: int, axis: Any) -> Value:
    axis, limits = as_axis(axis, x.ndim, "dynamic_truncate: axis"), list(x.shape)
    limits[axis] = min(length, limits[axis])
    return views.part(x, (0,) * x.ndim, tuple(limits), (1,) * x.ndim)


_truncate = Definition("dynamic_truncate", dynamic_truncate, _first, 1)  # once the size is read


@defines(dynamic_truncate, 2, prepares=True)
def _dynamic_truncate(x: Value, size: Value, axis: int) -> Value:
    if any(value.kind == "input" for value in ancestors([size])):
        raise ProgramError(
            "dynamic_truncate: the result's shape depends on data, so the program cannot be "
            "compiled or traced; use Program.run"
        )
    name = "dynamic_truncate: size"
    return _first(x, _length(private_plan(name, compile_graph([], [size], None, {}, name))()), axis)
