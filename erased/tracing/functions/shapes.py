"""Functions that give another view of the same elements, and plain copies."""

import itertools
import operator
from typing import Any

import numpy as np

from erased import ops
from erased.checks import as_axes, as_axis, is_axis_of_scalar, one_of
from erased.errors import ShapeError
from erased.layout import as_integers
from erased.ops.definition import DEFINITIONS
from erased.tracing.functions.forms import Extents, Integers
from erased.tracing.functions.rules import between, rule
from erased.tracing.memory import ViewStep, step
from erased.tracing.recorder import source_line
from erased.tracing.stand_ins import FUNCTIONS, METHODS, StandIn, like_source
from erased.tracing.traced import Traced, viewed


@rule()
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    return a._reshaped(shape, order, False)


@rule()
def _ravel(a: Any, order: str = "C") -> Any:
    return a._reshaped(-1, order, True)


@rule("permute_dims", views=True)
def _transpose(a: Any, axes: Any = None) -> Any:
    a._recorded.recorder.is_all_dense &= a.ndim < 2
    perm = range(a.ndim)[::-1] if axes is None else as_integers(axes, source_line())
    return viewed(a, step("transpose", perm))


@rule(views=True)
def _swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    perm, (i, j) = list(range(a.ndim)), (as_axis(n, a.ndim, source_line()) for n in (axis1, axis2))
    perm[i], perm[j] = j, i
    return _transpose(a, perm)


@rule("linalg.matrix_transpose", views=True)
def _matrix_transpose(x: Any) -> Any:
    return _swapaxes(x, -1, -2)


@rule(views=True)
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    sources, places = (as_axes(axes, a.ndim, source_line()) for axes in (source, destination))
    perm = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        perm.insert(place, axis)
    return _transpose(a, perm)


@rule(views=True)
def _squeeze(a: Any, axis: Integers = None) -> Any:
    axis = None if is_axis_of_scalar(axis, a.ndim) else axis
    axes = [n for n in as_axes(axis, a.ndim, source_line()) if axis is not None or a.shape[n] == 1]
    if any(a.shape[n] != 1 for n in axes):
        raise ShapeError(
            f"{source_line()}: squeeze needs axes of extent 1; got {axis} of {a.shape}"
        )
    return _reshape(a, [extent for n, extent in enumerate(a.shape) if n not in axes])


@rule(views=True)
def _expand_dims(a: Any, axis: Any) -> Any:
    rank, extents = a.ndim + len(as_integers(axis, source_line())), iter(a.shape)
    axes = as_axes(axis, rank, source_line())
    return _reshape(a[...], [1 if n in axes else next(extents) for n in range(rank)])


@rule(views=True)
def _atleast_1d(a: Any) -> Any:
    return a if a.ndim else a[None]


@rule(views=True)
def _atleast_2d(a: Any) -> Any:
    return a if a.ndim > 1 else _atleast_1d(a)[None]


@rule(views=True)
def _broadcast_to(array: Any, shape: Any) -> Any:
    return viewed(array, step("broadcast_to", as_integers(shape, source_line())), read_only=True)


@rule(views=True)
def _flip(m: Any, axis: Any = None) -> Any:
    axes = as_axes(axis, m.ndim, source_line())
    return viewed(m, step("reverse", axes)) if m.ndim else m[()]


@rule(views=True)
def _flipud(m: Any) -> Any:
    return _flip(m, 0)


@rule(views=True)
def _fliplr(m: Any) -> Any:
    return _flip(m, 1)


@rule(views=True)
def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    a = _moveaxis(a, (axis1, axis2), (-2, -1))[..., max(0, -offset) :, max(0, offset) :]
    return viewed(a, step("extract_diag", -2, -1), read_only=True)


@rule(views=True)
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    extent, cuts = ary.shape[as_axis(axis, ary.ndim, source_line())], indices_or_sections
    if np.ndim(cuts) == 0:
        cuts = operator.index(cuts)
        if cuts < 1 or extent % cuts:
            raise ShapeError(
                f"{source_line()}: split needs a count that divides {extent}; got {cuts}"
            )
        cuts = [extent // cuts * n for n in range(1, cuts)]
    return [between(ary, axis, *ends) for ends in itertools.pairwise([0, *cuts, extent])]


@rule("lib.stride_tricks.sliding_window_view", views=True)
def _sliding_window_view(x: Any, window_shape: Extents, axis: Any = None) -> Any:
    axes = range(x.ndim) if axis is None else as_integers(axis, source_line())
    windows = [
        (as_axis(along, x.ndim, source_line()), width)
        for along, width in zip(axes, as_integers(window_shape, source_line()), strict=True)
    ]

    def windowed(x: Any) -> Any:
        for along, width in windows:
            if not 0 <= width <= x.shape[along]:
                raise ShapeError(f"{source_line()}: a window of {width} does not fit its axis")
            # A gather at every start in turn, which the graph knows for an affine view.
            count = x.shape[along] - width + 1
            starts = x.__erased_op__(DEFINITIONS["arange"], (), (count, np.dtype("int64")), None)
            others = [axis for axis in range(x.ndim + 1) if axis != along]
            x = ops.gather(
                x, starts, mode="clamp", offset_dims=others, collapsed_slice_dims=(),
                start_index_map=(along,), index_vector_dim=1,
                slice_sizes=(*x.shape[:along], width, *x.shape[along + 1 :]),
            )  # fmt: skip
            x = ops.transpose(x, [*[n for n in range(x.ndim) if n != along + 1], along + 1])
        return x

    x._recorded.recorder.is_all_dense = False
    return viewed(x, ViewStep(windowed), read_only=True)


@rule()
def _copy(a: Any, order: str = "K") -> Any:
    return a._copied(one_of(order, tuple("CFKA"), "order"))


def _spread(arguments: tuple[Any, ...]) -> Any:
    """Return a shape or axes that a method was given as one argument or as several."""
    return arguments[0] if len(arguments) == 1 else arguments


def _part(name: str, val: Traced) -> Any:
    def put(whole: Any, part: Any) -> Any:
        return ops.complex(*((part, whole.imag) if name == "real" else (whole.real, part)))

    if val.dtype.kind == "c":
        return viewed(val, ViewStep(getattr(ops, name), put))
    if name == "real":
        return val
    return like_source(Traced(ops.imag(val)._recorded, read_only=True), val)  # type: ignore[attr-defined]


def _described(x: Any) -> Any:
    """Return something with no data that promotes as `x` does."""
    if not isinstance(x, StandIn):
        return x
    kind: type = x.__class__
    return kind() if kind in (bool, int, float) else x.dtype


FUNCTIONS.update(
    shape=lambda a: a.shape,
    ndim=lambda a: a.ndim,
    size=lambda a, axis=None: a.size if axis is None else a.shape[axis],
    iscomplexobj=lambda x: x.dtype.kind == "c",
    isrealobj=lambda x: x.dtype.kind != "c",
    result_type=lambda *xs: np.result_type(*map(_described, xs)),
    real=lambda val: val.real,
    imag=lambda val: val.imag,
)
METHODS.update(
    reshape=lambda a, first, *more, order="C": _reshape(a, _spread((first, *more)), order),
    transpose=lambda a, *axes: _transpose(a, _spread(axes) if axes else None),
    copy=lambda a, order="C": like_source(_copy(a, order), a),
    __copy__=lambda a: like_source(_copy(a), a),
    flatten=lambda a, order="C": _copy(_ravel(a, order)),
    T=_transpose,
    mT=_matrix_transpose,
    real=lambda a: _part("real", a),
    imag=lambda a: _part("imag", a),
)
