"""Other walks over an array's elements: slices, flips, transposes, broadcasts and diagonals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from erased.checks import Axes, per_axis
from erased.errors import ShapeError
from erased.layout import Shape, View


class Walk(NamedTuple):
    """A view in terms of its base's indices, so it holds however the base is stored.

    Its element `i` is the base's at `offset[n] + strides[n] * i[axes[n]]` along each axis `n`.
    Where the base's index never moves, its stride is 0, and its axis None.
    """

    shape: Shape
    offset: Shape
    strides: Shape
    axes: tuple[int | None, ...]

    def then(self, outer: "Walk") -> "Walk":
        """`outer`, a view of this view, as a view of the base."""
        offset, strides, axes = list(self.offset), list(self.strides), list(self.axes)
        for n, axis in enumerate(self.axes):
            if axis is not None:
                offset[n] += strides[n] * outer.offset[axis]
                strides[n] *= outer.strides[axis]
                axes[n] = outer.axes[axis]
        return Walk(outer.shape, tuple(offset), tuple(strides), tuple(axes))

    def over(self, base: View) -> View:
        """The same walk in memory."""
        return base.walked(*self)

    def inverse(self, base: Shape) -> "Walk | None":
        """The base as a view of this, if this has each of its elements once."""
        long = {self.axes[n]: n for n, extent in enumerate(base) if extent != 1}
        places = [long.get(axis) for axis in range(len(self.shape))]
        extents = [1 if n is None else base[n] for n in places]
        if 0 in base or tuple(extents) != self.shape or math.prod(extents) != math.prod(base):
            return None
        offset, strides = [tuple([0 if n is None else x[n] for n in places]) for x in self[1:3]]
        return Walk(base, offset, strides, tuple(places))

    def __str__(self) -> str:
        indices = [
            f"{start}" if axis is None else f"{start}{step:+}*i{axis}"
            for start, step, axis in zip(*self[1:], strict=True)
        ]
        return f"[{', '.join(x.removeprefix('0+').removeprefix('1*') for x in indices)}]"


def _walk(shape: Shape, offset: Shape, strides: Shape, axes: tuple[int | None, ...]) -> Walk:
    """Equal views get equal walks: along an axis of one element, or none, nothing moves."""
    if None in axes or 0 in shape or 1 in shape:
        axes = tuple([axis if axis is not None and shape[axis] > 1 else None for axis in axes])
        strides = tuple([0 if axis is None else strides[n] for n, axis in enumerate(axes)])
    return Walk(shape, offset, strides, axes)


def rearranged(shape: Shape, places: Sequence[int | None]) -> Walk:
    """The base's axis `n` becomes axis `places[n]` of `shape`. Any other axis repeats."""
    return _walk(shape, (0,) * len(places), (1,) * len(places), tuple(places))


def transposed(base: Shape, perm: Sequence[int]) -> Walk:
    """Axis `n` of the result is axis `perm[n]`."""
    return rearranged(
        tuple([base[n] for n in perm]), sorted(range(len(base)), key=perm.__getitem__)
    )


def broadcast(base: Shape, shape: Shape, where: str) -> Walk:
    """Repeated by NumPy's rule."""
    first = len(shape) - len(base)
    if first < 0 or any(n not in (1, need) for n, need in zip(base, shape[first:], strict=True)):
        raise ShapeError(f"{where} needs a shape that broadcasts to {shape}; got {base}")
    return rearranged(shape, [None if n == 1 else axis for axis, n in enumerate(base, first)])


def slice_bounds(
    base: Shape, starts: Axes, limits: Axes, steps: Axes | None, name: str
) -> tuple[Shape, Shape, Shape]:
    """The checked starts, limits and steps."""
    rank = len(base)
    starts = per_axis(starts, rank, f"{name}: starts")
    limits = per_axis(limits, rank, f"{name}: limits")
    steps = (1,) * rank if steps is None else per_axis(steps, rank, f"{name}: steps")
    for axis, extent in enumerate(base):
        if not 0 <= starts[axis] <= limits[axis] <= extent or steps[axis] < 1:
            raise ShapeError(
                f"{name}: axis {axis} needs 0 <= start <= limit <= {extent} and a positive step; "
                f"got start {starts[axis]}, limit {limits[axis]}, step {steps[axis]}"
            )
    return starts, limits, steps


def sliced(starts: Shape, limits: Shape, steps: Shape) -> Walk:
    """`base[start:limit:step, ...]`, for checked bounds."""
    shape = tuple(map(len, map(range, starts, limits, steps)))
    return _walk(shape, starts, steps, tuple(range(len(shape))))


def flipped(base: Shape, axes: Shape) -> Walk:
    """With `axes` reversed."""
    offset, strides = [0] * len(base), [1] * len(base)
    for axis in axes:
        offset[axis], strides[axis] = max(base[axis] - 1, 0), -1
    return _walk(base, tuple(offset), tuple(strides), tuple(range(len(base))))


def diagonal(base: Shape, kept: int, dropped: int) -> Walk:
    """The diagonal of two axes, in the place of `kept`."""
    shape, places = list(base), [axis - (axis > dropped) for axis in range(len(base))]
    shape[kept], places[dropped] = min(base[kept], base[dropped]), places[kept]
    del shape[dropped]
    return rearranged(tuple(shape), places)


def reshaped(source: View, shape: Shape) -> View | None:
    """The same elements in C order, unless a new axis spans old ones that are not evenly spaced."""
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
