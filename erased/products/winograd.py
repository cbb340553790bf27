"""Winograd's method for 3 x 3 convolutions with a constant float32 kernel.

A tile of m x m results takes (m + 2)^2 multiplications for each pair of channels, and not 9 m^2.
Along each axis, the kernel and the tile are evaluated at m + 2 points, multiplied there, and
interpolated. See Lavin and Gray, "Fast algorithms for convolutional neural networks" (2016).
"""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from erased._kernels.dot.panels import Frozen, frozen_array, frozen_forms
from erased._kernels.runtime.extent import most
from erased.dtypes import Array
from erased.formulas.ir import Formula, FormulaBuilder
from erased.formulas.passes import optimise
from erased.layout import Layout, View, constant_view
from erased.op_table import OPS
from erased.primitives.base import Allocate, Part
from erased.primitives.elementwise import Map
from erased.products.dot import Dot

# The finite points for each m. These round better than the usual 0, 1, -1, 2, -2.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
_LEAST_CHANNELS, _LEAST_PIXELS = 16, 36
# Costs, in multiplications: to read a weight from memory, and to transform an element.
_READ_COST, _TRANSFORM_COST = 22, 24
_BAND_TILES, _BAND_BYTES, _MAX_BANDS = 48, 1 << 20, 32  # of what is transformed at a time


def tile_side(kernel: View, dest: View) -> int:
    """Return the m that saves most, or 0 if none saves a fifth."""
    if kernel.shape[2:] != (3, 3):
        return 0
    (outer, inner, *_), (batch, _, rows, columns) = kernel.shape, dest.shape
    is_known = frozen_forms(kernel) is not None and kernel.dtype == dest.dtype == np.float32
    if not is_known or min(inner, outer) < _LEAST_CHANNELS or rows * columns < _LEAST_PIXELS:
        return 0
    best, least = 0, 9 * batch * rows * columns * inner * outer * 4 // 5
    for m in _POINTS:
        tiles = batch * -(-rows // m) * -(-columns // m)
        products = most(tiles, _READ_COST) * inner * outer
        cost = (m + 2) ** 2 * (products + tiles * (inner + outer) * _TRANSFORM_COST)
        best, least = (m, cost) if cost < least else (best, least)
    return best


def _powers(m: int, count: int) -> Array:
    """Evaluates a polynomial of `count` coefficients at each point, of which infinity is last."""
    return np.vstack([np.vander(_POINTS[m], count, increasing=True), np.eye(count)[-1]])


def _basis(m: int) -> Array:
    """Return the coefficients of the polynomials that vanish at all the points but one."""
    points = _POINTS[m]
    rows = [np.append(np.poly([q for q in points if q != p])[::-1], 0) for p in points]
    return np.vstack([*rows, np.poly(points)[::-1]])


@functools.cache
def _transform(m: int, is_inverse: bool, count: int) -> Formula:
    """Return the formula for the first `count` results along one axis."""
    builder, results = FormulaBuilder(["float32"] * (m + 2)), []
    for row in (_powers(m, m).T if is_inverse else _basis(m))[:count].astype("f4"):
        terms = [
            n if row[n] == 1 else builder.apply(OPS["multiply"], [n, builder.constant(row[n])])
            for n in np.flatnonzero(row).tolist()
        ]
        results.append(functools.reduce(lambda *pair: builder.apply(OPS["add"], pair), terms))
    return optimise(builder.finish(results))


def _weights(kernel: View, m: int) -> View:
    """Return the kernel at each pair of points, as (m + 2, m + 2, out channels, channels)."""
    forms, key = frozen_forms(kernel), ("winograd", m, kernel.offset, kernel.shape, kernel.strides)
    if key not in forms:
        taps = frozen_array(kernel)
        scales = [*np.diag(_basis(m) @ _powers(m, m + 2).T)[:-1], 1]
        along = _powers(m, 3) / np.array(scales)[:, None]
        both = np.kron(along, along) @ taps.reshape(-1, 9).T
        forms[key] = both.astype("f4").reshape(m + 2, m + 2, *taps.shape[:2]).view(Frozen)
    return constant_view(forms[key])


def _every(view: View, axis: int, step: int, count: int, starts: int) -> list[View]:
    """Return the views of `count` elements that are `step` apart, from each of the first starts."""
    return [view.sliced(axis, start, count, step) for start in range(starts)]


def _layers(view: View, axis: int) -> list[View]:
    kept = [other for other in range(len(view.shape)) if other != axis]
    return [view.sliced(axis, n, 1).picked(kept) for n in range(view.shape[axis])]


def _band(x: View, weights: View, y: View, m: int, allocate: Allocate) -> Iterator[Part]:
    """Yield the work for `y` and its padded `x`, which are (batch, rows, columns, channels)."""
    (batch, rows, columns, outer), inner, n = y.shape, x.shape[3], m + 2
    down, across = -(-rows // m), -(-columns // m)

    def new(*shape: int) -> View:
        return allocate(Layout(y.dtype, shape))

    forward, inverse = (Map(_transform(m, *x), cached=True) for x in ((False, n), (True, m)))
    half, tiles = new(n, batch, down, across * m + 2, inner), new(n, n, batch, down, across, inner)
    yield forward, _layers(half, 0), _every(x, 1, m, down, n)
    yield forward, _layers(tiles, 1), _every(half, 3, m, across, n)
    sums, half = new(n, n, batch, down, across, outer), new(n, batch, down, across * m, outer)
    labels = (0, 1, 2, 3, 4, 5), (0, 1, 6, 5), (0, 1, 2, 3, 4, 6)
    yield Dot(y.dtype, sums.shape, labels), [sums], [tiles, weights]
    yield inverse, _every(half, 3, m, across, m), _layers(sums, 1)
    whole, sources = rows // m, _layers(half.sliced(3, 0, columns), 0)
    for first, count, length in (0, whole, m), (whole, 1, rows % m):
        if count and length:
            results = operator.index(length)
            dests = _every(y.sliced(1, first * m, count * length), 1, m, count, results)
            yield (
                Map(_transform(m, True, results)),
                dests,
                [x.sliced(1, first, count) for x in sources],
            )


def _runs(extent: int, length: int) -> Sequence[tuple[int, int]]:
    count = -(-extent // length)
    cuts = [extent * n // count for n in range(count + 1)]
    return [(start, stop - start) for start, stop in itertools.pairwise(cuts)]


def winograd_parts(x: View, kernel: View, dest: View, m: int, allocate: Allocate) -> list[Part]:
    """Return the work, for an `x` that is padded to whole tiles. It goes by bands that stay in
    cache, unless the extents are free."""
    x, y, weights = x.picked([0, 2, 3, 1]), dest.picked([0, 2, 3, 1]), _weights(kernel, m)
    batch, rows, columns, outer = y.shape
    if any(type(n) is not int for n in y.shape):
        return list(_band(x, weights, y, m, allocate))
    down, across, tile_bytes = (
        -(-rows // m),
        -(-columns // m),
        4 * (m + 2) ** 2 * max(outer, x.shape[3]),
    )
    tiles = max(_BAND_TILES, _BAND_BYTES // tile_bytes, batch * down * across // _MAX_BANDS, outer)
    parts: list[Part] = []
    for image, images in _runs(batch, max(1, tiles // (down * across))):
        xs, ys = x.sliced(0, image, images), y.sliced(0, image, images)
        for first, count in _runs(down, -(-tiles // across)):
            band = ys.sliced(1, first * m, min(count * m, rows - first * m))
            parts += _band(xs.sliced(1, first * m, count * m + 2), weights, band, m, allocate)
    return parts
