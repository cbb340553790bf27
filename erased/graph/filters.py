"""Filters of arrays that are extended past their edges, as stencils."""

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from erased.errors import ShapeError
from erased.geometry.index_maps import affine
from erased.graph import views
from erased.graph.values import Value, apply, kernel, scalar
from erased.graph.windows import combined, shifted
from erased.layout import Shape
from erased.primitives.movement import concatenate, pad
from erased.products.dot import dot

MAX_TURNS = 8  # how often an array may repeat in its extension on one side
_LEAST_PRODUCT_TAPS = 26  # fewer make a formula


class Border(NamedTuple):
    """How far an array is extended before each axis, and with what. The modes are SciPy's."""

    mode: str
    fill: float
    low: Shape


def _piece(x: Value, axis: int, start: int, count: int, step: int) -> Value:
    return shifted(x, {axis: start}, {axis: count}, {axis: step})


def _outwards(extent: int, width: int, mode: str) -> Iterator[tuple[int, int, int]]:
    """Yield the start, count and step of the runs that follow the end of an axis."""
    if mode == "nearest" or extent == 1:
        yield extent - 1, width, 0
        return
    skip = int(mode == "mirror")
    for turn in range(MAX_TURNS):
        count = width if width <= extent - skip else extent - skip
        yield (skip, count, 1) if turn % 2 or mode == "wrap" else (extent - 1 - skip, count, -1)
        if (width := width - count) == 0:
            return
    raise ShapeError(f"a window needs to be at most {MAX_TURNS} times as wide as its array")


def extended(x: Value, window: Shape, border: Border) -> Value:
    """Return `x`, extended so that each of its elements has a whole window."""
    high = tuple([n - 1 - low for n, low in zip(window, border.low, strict=True)])
    if border.mode == "constant" and max(window) > 1:
        padding = pad(x, border.low, high, None, "filter").keeping_order()
        return kernel(padding, x, scalar(border.fill, x.dtype))
    for axis in [axis for axis, n in enumerate(window) if n > 1]:
        last, pieces = x.shape[axis] - 1, [x]
        for start, count, step in _outwards(last + 1, border.low[axis], border.mode):
            first = last - start - (count - 1) * step  # of the run's mirror image
            pieces[:0] = [_piece(x, axis, first, count, step)] if count else []
        for run in _outwards(last + 1, high[axis], border.mode):
            pieces += [_piece(x, axis, *run)] if run[1] else []
        x = kernel(concatenate(pieces, axis, "filter").keeping_order(), *pieces)
    return x


def taps_of(x: Value, window: Shape) -> list[Value]:
    """Return, for each place in the window in C order, what all windows have there."""
    counts = {axis: x.shape[axis] - n + 1 for axis, n in enumerate(window)}
    places = itertools.product(*map(range, window))
    return [shifted(x, dict(enumerate(place)), counts, {}) for place in places]


def _item(vector: Value, index: int) -> Value:
    return views.mapped(vector, affine((), (index,), [{}]))


def weighted_sum(terms: Sequence[Value], weights: Value | Sequence[int]) -> Value:
    """Add up the products, strictly in order. Whole weights are part of the formula."""
    if isinstance(weights, Value):
        products = [apply("multiply", x, _item(weights, n)) for n, x in enumerate(terms)]
        return combined("sum", products)
    total = None
    for x, weight in sorted(zip(terms, weights, strict=True), key=lambda pair: pair[1] <= 0):
        size = weight if total is None else abs(weight)
        term = x if size == 1 else apply("multiply", x, scalar(size, x.dtype))
        total = (
            term if total is None else apply("add" if size == weight else "subtract", total, term)
        )
    assert total is not None
    return total


def correlated(x: Value, window: Shape, weights: Value) -> Value:
    """Return the sum of each window's elements times `weights`, which is flat, in any order."""
    if math.prod(window) < _LEAST_PRODUCT_TAPS:
        return weighted_sum(taps_of(x, window), weights)
    axes = range(x.ndim)
    shape = (*[extent - n + 1 for extent, n in zip(x.shape, window, strict=True)], *window)
    windows = views.mapped(x, affine(shape, (0,) * x.ndim, [{a: 1, x.ndim + a: 1} for a in axes]))
    weights, contract = views.reshaped(weights, window), ([x.ndim + a for a in axes], axes)
    return kernel(
        dot(windows, weights, contract, ((), ()), (False,) * 2, None, "filter"), windows, weights
    )


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Yield the pairs of Batcher's merge exchange, which sorts `count` items."""
    top = 1 << (count - 1).bit_length() >> 1
    for bit in [top >> n for n in range(top.bit_length())]:
        limit, wanted, gap = top, 0, bit
        while gap:
            yield from [(n, n + gap) for n in range(count - gap) if n & bit == wanted]
            limit, wanted, gap = limit >> 1, bit, limit - bit


def _in_order(items: Sequence[Value]) -> list[Value]:
    """Sort arrays that have no NaN, element by element. What nobody reads is never computed."""
    items = list(items)
    for low, high in _comparators(len(items)):
        pair = items[low], items[high]
        items[low], items[high] = combined("lesser", pair), combined("greater", pair)
    return items


def ranked(x: Value, window: Shape, footprint: Sequence[bool], rank: int) -> Value:
    """Return each window's element of that `rank`, among the places in the `footprint`.

    In a full window the columns are sorted first, once for all windows that share them, and then
    the rows. Most places in that table are then known to be before or after the one that is wanted.
    """
    taps = list(itertools.compress(taps_of(x, window), footprint))
    if rank in (0, len(taps) - 1):
        return combined("greater" if rank else "lesser", taps)
    axis, height = next((axis, n) for axis, n in enumerate(window) if n > 1)
    if not all(footprint) or height == len(taps):
        return _in_order(taps)[rank]
    column = tuple([height if other == axis else 1 for other in range(x.ndim)])
    across, width = tuple(map(operator.floordiv, window, column)), len(taps) // height
    rows = [_in_order(taps_of(level, across)) for level in _in_order(taps_of(x, column))]
    candidates, before = [], 0
    for i, j in itertools.product(range(height), range(width)):
        if (height - i) * (width - j) > len(taps) - rank:
            before += 1
        elif (i + 1) * (j + 1) <= rank + 1:
            candidates.append(rows[i][j])
    return _in_order(candidates)[rank - before]
