"""Functions that give another view of the same elements, and plain copies."""

from typing import Any

from erased import ops
from erased.errors import ShapeError
from erased.layout import as_integers
from erased.lowering.checks import as_axes, as_axis, is_axis_of_scalar
from erased.tracing.functions.rules import rule, viewed
from erased.tracing.recorder import source_line, untraceable
from erased.tracing.traced import FUNCTIONS, METHODS, as_view, like_source


@rule()
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        raise untraceable(f"order={order!r}, which depends on strides,", 'use "C" or "F"')
    return viewed(ops.reshape, a, shape, order)


@rule()
def _ravel(a: Any, order: str = "C") -> Any:
    return _reshape(a, -1, order)


@rule("permute_dims")
def _transpose(a: Any, axes: Any = None) -> Any:
    return viewed(ops.transpose, a, range(a.ndim)[::-1] if axes is None else axes)


@rule()
def _swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    perm, (i, j) = list(range(a.ndim)), (as_axis(n, a.ndim, source_line()) for n in (axis1, axis2))
    perm[i], perm[j] = j, i
    return _transpose(a, perm)


@rule()
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    sources, places = (as_axes(axes, a.ndim, source_line()) for axes in (source, destination))
    perm = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        perm.insert(place, axis)
    return _transpose(a, perm)


@rule()
def _squeeze(a: Any, axis: Any = None) -> Any:
    axis = None if is_axis_of_scalar(axis, a.ndim) else axis
    axes = [n for n in as_axes(axis, a.ndim, source_line()) if axis is not None or a.shape[n] == 1]
    if any(a.shape[n] != 1 for n in axes):
        raise ShapeError(
            f"{source_line()}: squeeze needs axes of extent 1; got {axis} of {a.shape}"
        )
    return _reshape(a, [extent for n, extent in enumerate(a.shape) if n not in axes])


@rule()
def _expand_dims(a: Any, axis: Any) -> Any:
    rank, extents = a.ndim + len(as_integers(axis, source_line())), iter(a.shape)
    axes = as_axes(axis, rank, source_line())
    return _reshape(a[...], [1 if n in axes else next(extents) for n in range(rank)])


@rule()
def _broadcast_to(array: Any, shape: Any) -> Any:
    return as_view(ops.broadcast_to(array, shape), array, read_only=True)


@rule()
def _copy(a: Any, order: str = "K") -> Any:
    # Values never change, so a copy only has to stop being a view.
    return ops.copy(a, order) if order in ("C", "F") else ops.reshape(a, a.shape)


@rule()
def _flip(m: Any, axis: Any = None) -> Any:
    return viewed(ops.reverse, m, axis) if m.ndim or axis is not None else m[()]


def _spread(arguments: tuple[Any, ...]) -> Any:
    """A shape or axes that a method takes as one argument or as several."""
    return arguments[0] if len(arguments) == 1 else arguments


FUNCTIONS.update(shape=lambda a: a.shape, ndim=lambda a: a.ndim, size=lambda a: a.size)
METHODS.update(
    reshape=lambda a, *shape, order="C": _reshape(a, _spread(shape), order),
    transpose=lambda a, *axes: _transpose(a, _spread(axes) if axes else None),
    copy=lambda a, order="K": like_source(_copy(a, order), a),
    flatten=lambda a, order="C": _copy(_ravel(a, order)),
    T=_transpose,
    mT=lambda a: _swapaxes(a, -1, -2),
)
