"""Values that only change strides."""

from collections.abc import Sequence

from erased._kernels.python.layout import View
from erased.dtypes import DType
from erased.errors import ShapeError
from erased.graph.values import Value, Viewing, view
from erased.lowering.checks import Shape
from erased.plans.movement import reversed_along, sliced


def transposed(x: Value, perm: Sequence[int]) -> Value:
    """Axis `n` of the result is axis `perm[n]` of `x`."""
    if list(perm) == sorted(perm):
        return x
    back = sorted(range(x.ndim), key=perm.__getitem__)
    shape = tuple([x.shape[axis] for axis in perm])
    return view(x, shape, ("transpose", *perm), lambda v: v.picked(perm), lambda v: v.picked(back))


def _reshape(source: View, shape: Shape) -> View | None:
    """Each new axis must lie within one run of old axes that are evenly spaced."""
    if not source.size:
        return source.restrided(shape, (0,) * len(shape))
    old = [(n, stride) for n, stride in zip(source.shape, source.strides, strict=True) if n > 1]
    strides, left, step = [], 1, 0
    for extent in reversed(shape):
        while left % extent:
            more, stride = old.pop()
            if left == 1:
                step = stride
            elif stride != step * left:
                return None
            left *= more
        strides.append(step if extent > 1 else 0)
        left, step = left // extent, step * extent
    return source.restrided(shape, tuple(reversed(strides)))


def reshaped(x: Value, shape: Shape) -> Value:
    """The same elements in C order. The shape must have `x`'s size."""
    if shape == x.shape:
        return x
    before = x.shape
    return view(
        x, shape, ("reshape", shape), lambda v: _reshape(v, shape), lambda v: _reshape(v, before)
    )


def broadcast(x: Value, shape: Shape, where: str) -> Value:
    """`x`, repeated by NumPy's rule."""
    if shape == x.shape:
        return x
    trailing = zip(reversed(x.shape), reversed(shape), strict=False)
    if x.ndim > len(shape) or any(have not in (1, need) for have, need in trailing):
        raise ShapeError(f"{where} needs a shape that broadcasts to {shape}; got {x.shape}")
    return view(x, shape, ("broadcast", shape), lambda v: v.broadcast(shape))


def part(x: Value, starts: Shape, limits: Shape, steps: Shape) -> Value:
    """A slice, with checked bounds."""
    shape = tuple(map(len, map(range, starts, limits, steps)))
    if shape == x.shape:
        return x
    return view(
        x, shape, ("slice", starts, limits, steps), lambda v: sliced(v, starts, limits, steps)
    )


def flipped(x: Value, axes: Shape) -> Value:
    """`x` with `axes` reversed."""

    def flip(source: View) -> View:
        return reversed_along(source, axes)

    return view(x, x.shape, ("reverse", axes), flip, flip)


def diagonal_of(source: View, kept: int, dropped: int) -> View:
    """The diagonal of two axes, in the place of `kept`."""
    shape, strides = list(source.shape), list(source.strides)
    shape[kept] = min(shape[kept], shape[dropped])
    strides[kept] = strides[kept] + strides[dropped] if shape[kept] > 1 else 0
    del shape[dropped], strides[dropped]
    return source.restrided(tuple(shape), tuple(strides))


def retyped(x: Value, dtype: DType) -> Value:
    """The same bytes as another dtype of the same size."""
    before = x.dtype
    viewing = Viewing(lambda v: v.retyped(dtype), lambda v: v.retyped(before))
    return x if dtype == before else Value("view", dtype, x.shape, (x,), viewing, ("retype", dtype))
