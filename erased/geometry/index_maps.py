"""Views as affine maps. Slices, flips, transposes, broadcasts, diagonals and windows are all one
kind of thing, and so is any chain of them."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from erased._kernels.runtime.extent import least, most
from erased.checks import Axes, per_axis
from erased.errors import ShapeError
from erased.geometry.boxes import Box, Interval, motion
from erased.layout import Shape, View


class IndexMap(NamedTuple):
    """A view of `shape`, whose element `i` is its base's element `offset + matrix @ i`.

    The matrix has a row for each axis of the base. Windows of three over `x` are `x[i0 + i1]`,
    with the matrix `((1, 1),)`. A map has no strides, so it holds however the base is stored.
    """

    shape: Shape
    offset: Shape
    matrix: tuple[Shape, ...]

    def at(self, index: Sequence[int]) -> Shape:
        """Return the base's index for one of the view's."""
        rows = zip(self.offset, self.matrix, strict=True)
        return tuple([start + sum(map(operator.mul, row, index)) for start, row in rows])

    def then(self, outer: "IndexMap") -> "IndexMap":
        """Return `outer`, which is a view of this view, as a view of the base."""
        columns = list(zip(*outer.matrix, strict=True)) or [()] * len(outer.shape)
        matrix = [tuple([sum(map(operator.mul, row, x)) for x in columns]) for row in self.matrix]
        return IndexMap(outer.shape, self.at(outer.offset), tuple(matrix))

    def over(self, base: View) -> View:
        """Return where the view lies in memory, given where its base does."""
        return base.mapped(*self)

    def image(self, box: Box) -> Box:
        """Return the smallest box of the base that holds a box of the view."""
        intervals = []
        for low, row in zip(self.offset, self.matrix, strict=True):
            high = low
            for factor, (start, stop, _) in zip(row, box, strict=True):
                if factor:
                    low += factor * (start if factor > 0 else stop - 1)
                    high += factor * (stop - 1 if factor > 0 else start)
            intervals.append(Interval(low, high + 1, motion(box, row)))
        return tuple(intervals)

    def inverse(self, base: Shape) -> "IndexMap | None":
        """Return the base as a view of this view, or None unless this only permutes and flips."""
        terms = [sum(map(abs, row)) for row in self.matrix]
        if terms != [int(n > 1) for n in base] or not 0 < math.prod(base) == math.prod(self.shape):
            return None
        matrix = tuple(zip(*self.matrix, strict=True)) or ((),) * len(self.shape)
        if [sum(map(abs, row)) for row in matrix] != [int(n > 1) for n in self.shape]:
            return None
        offset = [-sum(map(operator.mul, row, self.offset)) for row in matrix]
        return IndexMap(base, tuple(offset), matrix)

    def __str__(self) -> str:
        indices = [
            str(start) + "".join([f"{n:+}*i{axis}" for axis, n in enumerate(row) if n])
            for start, row in zip(self.offset, self.matrix, strict=True)
        ]
        return f"[{', '.join(x.replace('+1*', '+').removeprefix('0+') for x in indices)}]"


def affine(shape: Shape, offset: Shape, terms: Sequence[Mapping[Any, int]]) -> IndexMap:
    """Return the map whose base index `n` adds `factor * i[axis]` for each item of `terms[n]`.

    An axis of under two elements gets no factor, so that equal views have equal maps.
    """
    rows = [tuple([row.get(a, 0) if n > 1 else 0 for a, n in enumerate(shape)]) for row in terms]
    return IndexMap(shape, offset, tuple(rows))


def rearranged(shape: Shape, places: Sequence[int | None]) -> IndexMap:
    """Make axis `n` of the base axis `places[n]` of the view. Other axes of the view broadcast."""
    return affine(shape, (0,) * len(places), [{place: 1} for place in places])


def transposed(base: Shape, perm: Sequence[int]) -> IndexMap:
    """Make axis `perm[n]` of the base axis `n` of the view."""
    places = sorted(range(len(base)), key=perm.__getitem__)
    return rearranged(tuple([base[n] for n in perm]), places)


def broadcast(base: Shape, shape: Shape, where: str) -> IndexMap:
    """Repeat the base to `shape`, by NumPy's rule."""
    first = len(shape) - len(base)
    if first < 0 or any(n not in (1, need) for n, need in zip(base, shape[first:], strict=True)):
        raise ShapeError(f"{where} needs a shape that broadcasts to {shape}; got {base}")
    return rearranged(shape, [None if n == 1 else axis for axis, n in enumerate(base, first)])


def slice_bounds(
    base: Shape, starts: Axes, limits: Axes, steps: Axes | None, name: str
) -> tuple[Shape, Shape, Shape]:
    """Check a slice's starts, limits and steps, and return them as tuples."""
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


def sliced(starts: Shape, limits: Shape, steps: Shape) -> IndexMap:
    """Return the map of `base[start:limit:step, ...]`, for bounds that have been checked."""
    shape = tuple([-((a - b) // step) for a, b, step in zip(starts, limits, steps, strict=True)])
    return affine(shape, starts, [{axis: step} for axis, step in enumerate(steps)])


def flipped(base: Shape, axes: Shape) -> IndexMap:
    """Reverse the base along `axes`."""
    offset = tuple([most(n - 1, 0) if axis in axes else 0 for axis, n in enumerate(base)])
    return affine(base, offset, [{axis: -1 if axis in axes else 1} for axis in range(len(base))])


def diagonal(base: Shape, kept: int, dropped: int) -> IndexMap:
    """Take the diagonal of two axes, and put it in the place of `kept`."""
    shape, places = list(base), [axis - (axis > dropped) for axis in range(len(base))]
    shape[kept], places[dropped] = least(base[kept], base[dropped]), places[kept]
    del shape[dropped]
    return rearranged(tuple(shape), places)


def between(view: View, base: View) -> IndexMap | None:
    """Recover the map of a view of a dense array from its offset and strides, or return None if it
    is no view of that array's elements. If it merges axes, the map's indices overrun the inner."""
    start, size = view.offset - base.offset, base.itemsize
    ends = [(n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True)]
    is_inside = 0 <= start + sum([n for n in ends if n < 0]) <= base.span() - view.span()
    is_aligned = view.itemsize == size and not math.gcd(start, *view.strides) % size
    if not (is_inside and is_aligned and base.is_dense()):
        return None
    after = [start + stride * bool(end) for stride, end in zip(view.strides, ends, strict=True)]
    axes = [
        (stride, n) if n > 1 else (1, 1) for stride, n in zip(base.strides, base.shape, strict=True)
    ]
    offset = [start // stride % n for stride, n in axes]
    rows = [
        [x // stride % n - first for x in after]
        for (stride, n), first in zip(axes, offset, strict=True)
    ]
    return IndexMap(view.shape, tuple(offset), tuple(map(tuple, rows)))


def reshaped(source: View, shape: Shape) -> View | None:
    """Return `source` in another shape, or None if that would merge axes that are not evenly
    spaced. Unlike an affine view, a reshape so depends on the strides."""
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


def from_start(index: int, extent: int) -> int:
    """Count a negative index from the end. It compares nothing, so it serves unknown extents."""
    return index - least(most(index, -1), 0) * extent


def slice_end(index: int, extent: int, shift: int = 0) -> int:
    """Return where a Python slice's start or stop falls, after moving it by `shift`."""
    return least(most(from_start(index, extent) + shift, 0), extent)
