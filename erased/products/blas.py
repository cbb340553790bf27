"""Plans a large contraction as BLAS's matrix products, copying as little as possible."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from erased._kernels.dot.blas_step import BlasStep
from erased.dtypes import name_of
from erased.formulas.ir import FormulaBuilder
from erased.formulas.passes import optimise
from erased.layout import Shape, View, dense_layout
from erased.op_table import COMPLEX, NATIVE_FLOAT, OPS
from erased.primitives.assembly import move
from erased.primitives.base import Allocate, Steps
from erased.primitives.elementwise import Map
from erased.products.contraction import BATCH, A, Axis, B, C, Contraction, K, M, N, size_of

_LEAST_EXTENT = 192  # of a matrix; BLAS's packing and threads cost smaller ones more than it gains
_LEAST_MOVED_EXTENT = 768  # the same, where an operand must be copied first
_BLAS_INT_LIMIT = 2**31 - 1


class _Arrangement(NamedTuple):
    """An order for the axes of each kind, outermost first."""

    batch: list[Axis]
    m: list[Axis]
    k: list[Axis]
    n: list[Axis]

    def of(self, operand: int) -> tuple[list[Axis], list[Axis]]:
        sides = (self.m, self.k), (self.k, self.n), (self.m, self.n)
        return sides[operand]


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


def _orders(axes: list[Axis], operands: Sequence[int]) -> list[list[Axis]]:
    return [sorted(axes, key=lambda axis: -abs(axis.strides[n])) for n in operands]


def _convert(dest: View, source: View, conj: bool, allocate: Allocate) -> Steps:
    if dest.dtype == source.dtype and not conj:
        return move(dest, source)
    builder = FormulaBuilder([name_of(source.dtype)])
    value = builder.convert(0, name_of(dest.dtype))
    value = builder.apply(OPS["conj"], [value]) if conj else value
    return Map(optimise(builder.finish([value])), cached=True).lower([dest], [source], allocate)


def blas_steps(product: Contraction, allocate: Allocate) -> Steps | None:
    """Plan a product on BLAS, or return None if erased's own kernel does at least as well."""
    dtype, sides = product.views[C].dtype, [product.of_kind(x) for x in (M, K, N)]
    shortest = min(map(size_of, sides))
    if name_of(dtype) not in NATIVE_FLOAT + COMPLEX or shortest < _LEAST_EXTENT:
        return None
    conj, batch = (*product.conj, False), product.of_kind(BATCH)

    def view_for(way: _Arrangement, n: int) -> View:
        return product.view(n, way.batch + way.of(n)[0] + way.of(n)[1])

    def moved(way: _Arrangement) -> list[int]:
        return [
            n
            for n in (A, B, C)
            if conj[n]
            or product.views[n].dtype != dtype
            or not _matrix(view_for(way, n), len(batch), len(way.of(n)[0]))
        ]

    orders = map(_orders, sides, [(A, C), (A, B), (B, C)])
    ways = [_Arrangement(batch, *each) for each in itertools.product(*orders)]
    best = min(ways, key=lambda way: sum(map(product.size, moved(way))))
    if moved(best) and shortest < _LEAST_MOVED_EXTENT:
        return None
    before, after, matrices = Steps(), Steps(), []
    for n in (A, B, C):
        view = given = view_for(best, n)
        if n in moved(best):
            view = allocate(dense_layout(dtype, view.shape, range(len(view.shape))))
            before += _convert(view, given, conj[n], allocate) if n != C else []
            after += move(given, view) if n == C else []
        matrix = _matrix(view, len(batch), len(best.of(n)[0]))
        assert matrix
        matrices.append(view.restrided(*matrix))
    left, right, result = matrices
    if result.strides[-1] != result.itemsize:  # write the transposed product instead
        swapped = [*range(len(batch)), len(batch) + 1, len(batch)]
        right, left, result = (view.picked(swapped) for view in matrices)
    return [*before, BlasStep(result, left, right), *after]
