"""Plans a large contraction as BLAS's matrix products, copying as little as possible."""

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

from erased._kernels.dot.blas_step import BlasStep
from erased._kernels.dot.contraction import Contraction
from erased.dtypes import name_of
from erased.formulas.ir import FormulaBuilder
from erased.formulas.passes import optimise
from erased.layout import Shape, View, dense_layout
from erased.op_table import COMPLEX, NATIVE_FLOAT, OPS
from erased.primitives.assembly import move
from erased.primitives.base import Allocate, Steps
from erased.primitives.elementwise import Map

_LEAST_MOVED_EXTENT = 768  # smaller matrices do not repay copying an operand first
_BLAS_INT_LIMIT = 2**31 - 1
_SIDES = (0, 1), (1, 2), (0, 2)  # which of M, K and N make the rows and columns of a, b and c

_Axes: TypeAlias = list[tuple[int, list[int]]]  # each an extent, and its stride in a, b and c


def _matrix(view: View, batch: int, rows: int) -> tuple[Shape, Shape] | None:
    """Return a view's shape and strides as a stack of BLAS matrices, or None if it is not one. It
    has `batch` axes first, then the `rows` axes that merge into the rows, and then the columns."""
    shape, strides = view.shape[:batch], view.strides[:batch]
    for side in (range(batch, batch + rows), range(batch + rows, len(view.shape))):
        pairs = itertools.pairwise(side)
        if any(view.strides[x] != view.strides[y] * view.shape[y] for x, y in pairs):
            return None
        shape, strides = (*shape, view.picked(side).size), (*strides, view.strides[side[-1]])
    for unit, leading in ((-1, -2), (-2, -1)):
        if strides[unit] == view.itemsize and (
            shape[unit] <= strides[leading] // view.itemsize <= _BLAS_INT_LIMIT
        ):
            return shape, strides
    return None


def _convert(dest: View, source: View, conj: bool, allocate: Allocate) -> Steps:
    if dest.dtype == source.dtype and not conj:
        return move(dest, source)
    builder = FormulaBuilder([name_of(source.dtype)])
    value = builder.convert(0, name_of(dest.dtype))
    value = builder.apply(OPS["conj"], [value]) if conj else value
    return Map(optimise(builder.finish([value])), cached=True).lower([dest], [source], allocate)


def blas_steps(product: Contraction, allocate: Allocate) -> Steps | None:
    """Plan a large product on BLAS, or return None if erased's own kernel does as well."""
    dtype, (batch, *sides), conj = product.views[2].dtype, product.sides(), (*product.conj, False)
    if name_of(dtype) not in NATIVE_FLOAT + COMPLEX:
        return None

    def view_of(way: Sequence[_Axes], n: int) -> View:
        shape, strides = zip(*batch, *way[_SIDES[n][0]], *way[_SIDES[n][1]], strict=True)
        return product.views[n].restrided(shape, tuple([x[n] for x in strides]))

    def matrix(view: View, way: Sequence[_Axes], n: int) -> tuple[Shape, Shape] | None:
        return _matrix(view, len(batch), len(way[_SIDES[n][0]]))

    def moved(way: Sequence[_Axes]) -> dict[int, View]:
        views = {n: view_of(way, n) for n in range(3)}
        return {
            n: x for n, x in views.items() if conj[n] or x.dtype != dtype or not matrix(x, way, n)
        }

    # Each side's axes may follow the order of either operand that has them.
    orders = [
        [sorted(axes, key=lambda x: -abs(x[1][n])) for n in range(3) if side in _SIDES[n]]
        for side, axes in enumerate(sides)
    ]
    best = min(
        itertools.product(*orders), key=lambda way: sum([x.size for x in moved(way).values()])
    )
    if (
        moved(best)
        and min([math.prod([n for n, _ in axes]) for axes in sides]) < _LEAST_MOVED_EXTENT
    ):
        return None
    before, after, matrices = Steps(), Steps(), []
    for n in range(3):
        view = given = view_of(best, n)
        if n in moved(best):
            view = allocate(dense_layout(dtype, view.shape, range(len(view.shape))))
            before += _convert(view, given, conj[n], allocate) if n < 2 else []
            after += move(given, view) if n == 2 else []
        found = matrix(view, best, n)
        assert found
        matrices.append(view.restrided(*found))
    left, right, result = matrices
    if result.strides[-1] != result.itemsize:  # write the transposed product instead
        swapped = [*range(len(batch)), len(batch) + 1, len(batch)]
        right, left, result = (view.picked(swapped) for view in matrices)
    return [*before, BlasStep(result, left, right), *after]
