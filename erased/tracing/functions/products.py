"""Products of vectors and matrices, and norms."""

import functools
import operator
import string
from typing import Any

import numpy as np

from erased import ops
from erased.checks import as_axes
from erased.products.subscripts import parse
from erased.tracing.functions.forms import Integers, checking
from erased.tracing.functions.rules import as_type, lifted, rule, unsupported
from erased.tracing.memory import ViewStep
from erased.tracing.stand_ins import FUNCTIONS, UFUNCS, as_result
from erased.tracing.traced import viewed

_LETTERS = dict(enumerate(string.ascii_uppercase + string.ascii_lowercase))

_MAX_OVERHANG = 512  # taps of a kernel whose windows may stick out of the array


@rule()
def _dot(a: Any, b: Any) -> Any:
    a, b = lifted(a, b)
    if not a.ndim or not b.ndim:
        return a * b
    return as_result(ops.dot_general(a, b, (-1, -min(2, b.ndim))))


@rule()
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = lifted(a, b)
    return ops.tensordot(a, b, axes)


def _as_subscripts(labels: Any) -> str:
    """Convert integer labels to letters, by NumPy's own numbering, so that they sort alike."""
    if any(type(x) is bool for x in labels):
        raise unsupported("a label that NumPy refuses")
    return "".join(["..." if x is Ellipsis else _LETTERS[operator.index(x)] for x in labels])


@rule()
def _einsum(*operands: Any, dtype: Any = None, optimize: Any = False) -> Any:
    text, *xs = operands
    if not isinstance(text, str):  # the form (array, labels, array, labels, ..., result's labels)
        xs, terms = list(operands[:-1:2]), list(map(_as_subscripts, operands[1::2]))
        text = ",".join(terms) + "".join(
            [f"->{_as_subscripts(x)}" for x in operands[len(xs) * 2 :]]
        )
    if not text.isascii():
        raise unsupported("a label that NumPy refuses")
    path = optimize if isinstance(optimize, list) and optimize[:1] == ["einsum_path"] else None
    if path is None and optimize not in (True, False, "greedy", "optimal"):
        raise unsupported("this `optimize`")
    xs = lifted(*[np.asarray(x) if type(x) in (int, float, complex) else x for x in xs])
    result = ops.einsum(text, *xs, path=path, dtype=dtype)
    if xs[1:]:
        return as_result(result)
    subscripts = parse(text, [xs[0].shape], "einsum")
    labels, kept = subscripts.inputs[0], subscripts.output
    if set(labels) != set(kept):
        return as_result(result)
    if dtype is not None or not labels:
        raise unsupported("this einsum, which may give a view,")
    if len(labels) == len(kept):
        return xs[0].transpose([labels.index(label) for label in kept])
    return viewed(xs[0], ViewStep(functools.partial(ops.einsum, text)), read_only=True)


@rule()
def _outer(a: Any, b: Any) -> Any:
    a, b = lifted(a, b)
    return a.reshape(-1, 1) * b.reshape(1, -1)


def _vecdot(a: Any, b: Any, axis: int = -1) -> Any:
    a, b = (np.moveaxis(x, axis, -1) for x in lifted(a, b))
    if a.shape[-1] != b.shape[-1]:
        raise unsupported("a product of vectors of two lengths")
    terms = a.conj() * b
    return terms.any(-1) if terms.dtype == bool else terms.sum(-1, terms.dtype)


@rule()
def _vdot(a: Any, b: Any) -> Any:
    return _vecdot(*[x.reshape(-1) for x in lifted(a, b)])


@rule()
def _kron(a: Any, b: Any) -> Any:
    a, b = lifted(a, b)
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([extent for n in left for extent in (n, 1)])
    b = b.reshape([extent for n in right for extent in (1, n)])
    return (a * b).reshape([m * n for m, n in zip(left, right, strict=True)])


@rule("linalg.cross")
def _cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    (ax, ay, az), (bx, by, bz) = (np.moveaxis(x, axis, 0)[:, ..., None] for x in lifted(a, b))
    parts = [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx]
    return np.moveaxis(np.concatenate(parts, -1), -1, axis)


@rule()
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)


def _vector_norm(x: Any, *, axis: Integers = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = as_type(x, "f8") if x.dtype.kind in "biu" else x
    if ord == 2:
        squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else ops.multiply(x, x)
        return np.sqrt(as_result(ops.reduce_sum(squares, axis, keepdims)))
    size = abs(x)
    if ord in (np.inf, -np.inf):
        return (size.max if ord > 0 else size.min)(axis, keepdims=keepdims)
    if ord in (0, 1):
        return (size if ord else as_type(x != 0, size.dtype)).sum(axis, keepdims=keepdims)
    return (size ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))


def _norm(x: Any, ord: Any = None, axis: Integers = None, keepdims: bool = False) -> Any:
    count = len(as_axes(axis, x.ndim, "axis"))
    is_euclidean = (ord is None and (axis is None or count in (1, 2))) or (ord, count) == ("fro", 2)
    if not is_euclidean and (count != 1 or isinstance(ord, str)):
        raise unsupported("this norm of a matrix")
    return _vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if is_euclidean else ord)


FUNCTIONS.update({"linalg.norm": checking(_norm), "linalg.vector_norm": checking(_vector_norm)})


def _matmul(a: Any, b: Any) -> Any:
    """A weighted sum of a pixel's channels is a formula, which converts them in registers."""
    is_pixels = (
        getattr(a, "ndim", 0) > 1
        and getattr(b, "ndim", 0) == 1
        and a.dtype.kind in "iu"
        and b.dtype.char in "fd"
    )
    if not (is_pixels and a.shape[-1] == b.shape[0] and b.shape[0] in (2, 3, 4)):
        return ops.matmul(a, b)
    a, b = lifted(a, b)
    return (
        functools.reduce(operator.add, [a[..., n] * b[n : n + 1] for n in range(b.shape[0])]) + 0.0
    )


UFUNCS.update(vecdot=_vecdot, matmul=_matmul)


def _overhanging(end: Any, weights: Any) -> Any:
    """Return the sums of the windows that start before the array. No weight meets the padding,
    since an infinite one would make a NaN of it."""
    taps = weights.shape[0]
    windows = np.lib.stride_tricks.sliding_window_view(ops.pad(end, 0, [taps - 1], [0]), taps)
    return ops.reduce_sum(ops.triu((windows * weights)[::-1], 1)[::-1], 1, dtype=end.dtype)


@rule()
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = lifted(a, v)
    dtype = np.result_type(a.dtype, v.dtype)
    if a.ndim != 1 or v.ndim != 1 or not (a.size and v.size) or dtype.char not in "bBhHiIlLqQfd":
        raise unsupported("this correlation")
    if v.shape[0] > a.shape[0]:
        return _correlate(v, a, mode)[::-1]._copied("K")
    a, v, taps = as_type(a, dtype), as_type(v, dtype), v.shape[0]
    before, after = {
        "valid": (0, 0),
        "same": (taps // 2, (taps - 1) // 2),
        "full": (taps - 1,) * 2,
    }[mode]
    if before and taps > _MAX_OVERHANG:
        raise unsupported("so long a kernel")
    parts = [ops.convolution(a[None, None], v[None, None])[0, 0]]
    if before:
        parts.insert(0, _overhanging(a[: taps - 1], v)[taps - 1 - before :])
    if after:
        parts.append(_overhanging(a[::-1][: taps - 1], v[::-1])[::-1][:after])
    return ops.concatenate(parts, 0) if parts[1:] else parts[0]._copied("K")


@rule()
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = lifted(a, v)
    a, v = (v, a) if v.size > a.size else (a, v)
    return _correlate(a, v[::-1], mode)
