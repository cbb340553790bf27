"""Lowering a contraction to batches of matrix products, moving as little as possible."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from erased._kernels.dot.dot_step import DotStep
from erased._kernels.runtime.step import Step
from erased.dtypes import dtype_named, name_of
from erased.layout import Shape, View, dense_layout
from erased.lowering.assembly import fill_with, move
from erased.lowering.expression import Expression
from erased.lowering.primitive import Allocate
from erased.op_table import COMPLEX, INTEGER, OPS, signless_dtype, working_dtype

_A, _B, _DEST = range(3)
_TINY_PRODUCTS = 64  # multiplications; a BLAS call costs more than so few
_EFFICIENT_EXTENT = 48  # smaller matrices run well below BLAS's peak, so they are worth a move
_VECTOR_EXTENT = 8  # shorter rows gain nothing from being contiguous
_BLAS_INT_LIMIT = 2**31 - 1


class Contraction(NamedTuple):
    """Checked axis lists: each is (a's, b's)."""

    contract: tuple[Shape, Shape]
    batch: tuple[Shape, Shape]
    free: tuple[Shape, Shape]
    conj: tuple[bool, bool]


class _Arrangement(NamedTuple):
    """Axes of the joint space, outermost first, by their part in the products."""

    batch: list[int]
    rows: list[int]
    depth: list[int]
    columns: list[int]

    def of(self, operand: int) -> tuple[list[int], list[int]]:
        sides = (self.rows, self.depth), (self.depth, self.columns), (self.rows, self.columns)
        return sides[operand]


def _merged(view: View, axes: Sequence[int]) -> int | None:
    """The stride of `axes` as one axis, if they are one."""
    for outer, inner in itertools.pairwise(axes):
        if view.strides[outer] != view.strides[inner] * view.shape[inner]:
            return None
    return view.strides[axes[-1]] if axes else 0


def _matrix(
    view: View, sides: tuple[list[int], list[int]], blas: bool
) -> tuple[Shape, Shape] | None:
    """The shape and strides of `view` as a matrix that the loop takes, if it is one."""
    down, across, item = _merged(view, sides[0]), _merged(view, sides[1]), view.itemsize
    if down is None or across is None:
        return None
    rows, columns = (math.prod([view.shape[axis] for axis in side]) for side in sides)
    if not blas:
        return (rows, columns), (down, across)
    # A unit axis takes whichever stride BLAS would like.
    if columns == 1:
        down, across = down if rows > 1 else item, item
    elif rows == 1:
        down = columns * item if across == item else item
    for unit, leading, extent in ((across, down, columns), (down, across, rows)):
        if unit == item and extent * item <= leading <= _BLAS_INT_LIMIT * item:
            return (rows, columns), (down, across)
    return None


def _orders(
    axes: list[int], views: Sequence[View], peel: bool
) -> list[tuple[list[int], list[int]]]:
    """Ways to make one matrix axis of `axes`: (those left as batch axes, those merged)."""
    options: list[tuple[list[int], list[int]]] = []
    for view in views:
        order = sorted(axes, key=lambda axis: -abs(view.strides[axis]))
        for cut in range(len(order) if peel and order else 1):
            option = order[:cut], order[cut:]
            extent = math.prod([view.shape[axis] for axis in order[cut:]])
            if (not cut or extent >= _EFFICIENT_EXTENT) and option not in options:
                options.append(option)
    return options


def _convert(dest: View, source: View, conj: bool) -> list[Step]:
    if dest.dtype == source.dtype and not conj:
        return move(dest, source)
    expression = Expression([name_of(source.dtype)])
    value = (
        expression.apply(OPS["conj"], [0]) if conj else expression.convert(0, name_of(dest.dtype))
    )
    return expression.lower(dest.shape, [dest], [source], [value], cached=True)


def _outer_product(views: Sequence[View], conj: Sequence[bool]) -> list[Step]:
    expression = Expression([name_of(views[_A].dtype)] * 2)
    factors = [expression.apply(OPS["conj"], [n]) if conj[n] else n for n in (_A, _B)]
    product = expression.apply(OPS["multiply"], factors)
    return expression.lower(views[_DEST].shape, views[_DEST:], views[:_DEST], [product])


def _joint_views(
    dest: View, a: View, b: View, axes: Contraction
) -> tuple[list[View], _Arrangement]:
    """The three operands over one list of axes, of extent 1 where an operand lacks one."""
    count = itertools.count()
    groups: list[list[tuple[Any, ...]]] = [
        [(*pair, next(count)) for pair in zip(*axes.batch, strict=True)],
        [(axis, None, next(count)) for axis in axes.free[0]],
        [(*pair, None) for pair in zip(*axes.contract, strict=True)],
        [(None, axis, next(count)) for axis in axes.free[1]],
    ]
    joint: list[tuple[int | None, ...]] = []
    parts: list[list[int]] = [[], [], [], []]
    for part, group in zip(parts, groups, strict=True):
        for axis in group:
            if (b.shape[axis[_B]] if axis[_A] is None else a.shape[axis[_A]]) > 1:
                part.append(len(joint))
                joint.append(axis)
    views = [view.picked([axis[n] for axis in joint]) for n, view in enumerate((a, b, dest))]
    return views, _Arrangement(*parts)


def lower_dot(dest: View, a: View, b: View, axes: Contraction, allocate: Allocate) -> list[Step]:
    """Contract `a` with `b`. `allocate` gives room for an operand that no view can serve."""
    if not a.size or not b.size:
        return fill_with(dest)
    views, parts = _joint_views(dest, a, b, axes)
    kind = name_of(dest.dtype)
    conj = [wanted and kind in COMPLEX for wanted in (*axes.conj, False)]
    if not parts.depth:
        return _outer_product(views, conj)

    working = working_dtype(kind)
    shape = tuple(map(max, *[view.shape for view in views]))
    products = math.prod([n for axis, n in enumerate(shape) if axis not in parts.batch])
    blas = kind not in INTEGER and products > _TINY_PRODUCTS

    def must_move(arrangement: _Arrangement, n: int) -> bool:
        matrix = _matrix(views[n], arrangement.of(n), blas)
        # Our own loop is fast along contiguous rows of b and of the result.
        slow = (
            not blas
            and n != _A
            and matrix
            and min(matrix[0]) >= _VECTOR_EXTENT
            and matrix[1][1] != dest.itemsize
        )
        return bool(matrix is None or slow or conj[n] or working != kind)

    arrangements = [
        _Arrangement(parts.batch + left + right, rows, depth, columns)
        for left, rows in _orders(parts.rows, [views[_A], views[_DEST]], True)
        for _, depth in _orders(parts.depth, views[:_DEST], False)
        for right, columns in _orders(parts.columns, [views[_B], views[_DEST]], True)
    ]
    best = min(
        arrangements,
        key=lambda way: (
            sum([views[n].size for n in range(3) if must_move(way, n)]),
            len(way.batch),
        ),
    )

    before: list[Step] = []
    after: list[Step] = []
    matrices = []
    for n, view in enumerate(views):
        first, second = best.of(n)
        if must_move(best, n):
            fastest = min(first + second, key=lambda axis: abs(view.strides[axis]), default=None)
            sides = second + first if blas and n != _DEST and fastest in first else first + second
            order = [axis for axis in range(len(shape)) if axis not in sides] + sides
            view = allocate(dense_layout(dtype_named(working), view.shape, order))
            if n == _DEST:
                after = _convert(views[n], view, False)
            else:
                before += _convert(view, views[n], conj[n])
        matrix = _matrix(view, (first, second), blas)
        assert matrix is not None
        outer = view.broadcast(shape).picked(best.batch)
        matrices.append(view.restrided(outer.shape + matrix[0], outer.strides + matrix[1]))

    left_matrix, right_matrix, result = matrices
    if blas and result.strides[-1] != result.itemsize:  # write the transposed product instead
        swapped = [*range(len(best.batch)), len(best.batch) + 1, len(best.batch)]
        right_matrix, left_matrix, result = (view.picked(swapped) for view in matrices)
    loop = None if blas else f"product {signless_dtype(kind)}"
    return [*before, DotStep(loop, result, left_matrix, right_matrix), *after]
