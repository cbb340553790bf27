"""A view is data: chains of views compose to one walk, which means what NumPy's chain does."""

import numpy as np
from hypothesis import given
from support import assert_same, pick, random_array, random_axes, rngs

from erased.geometry import index_maps as views
from erased.layout import Layout, view_of


def one_more(rng, x):
    """A walk over an array of `x`'s shape, and NumPy's view."""
    perm, axes = rng.permutation(x.ndim).tolist(), random_axes(rng, x.ndim)
    starts = tuple(int(rng.integers(n // 2 + 1)) for n in x.shape)
    steps = tuple(pick(rng, [1, 1, 2]) for _ in x.shape)
    wider = (2, *[3 if n == 1 else n for n in x.shape])
    choices = [
        (views.transposed(x.shape, perm), x.transpose(perm)),
        (views.flipped(x.shape, axes), np.flip(x, axes)),
        (views.sliced(starts, x.shape, steps), x[tuple(map(slice, starts, x.shape, steps))]),
        (views.broadcast(x.shape, wider, ""), np.broadcast_to(x, wider)),
    ]
    if x.ndim > 1:
        choices.append((views.diagonal(x.shape, x.ndim - 1, 0), x.diagonal(0, 0, -1)))
    return pick(rng, choices)


def read(walk, base):
    view = walk.over(view_of(Layout.of(base), 0))
    address = base.__array_interface__["data"][0] + view.offset

    class Described:
        __array_interface__ = base.__array_interface__ | {
            "data": (address, True), "shape": view.shape, "strides": view.strides,
        }  # fmt: skip

    return np.array(Described())


@given(rngs)
def test_a_chain_of_views(rng):
    shape = tuple(pick(rng, [1, 2, 3, 5]) for _ in range(rng.integers(1, 5)))
    base = random_array(rng, shape, "i8", repeats=False)
    base[...] = np.arange(base.size).reshape(shape)
    walk, expected = one_more(rng, base)
    for _ in range(rng.integers(4)):
        outer, expected = one_more(rng, expected)
        walk = walk.then(outer)
    assert_same(read(walk, base), expected)
    back = walk.inverse(shape)
    assert (back is not None) == (sorted(expected.flat) == list(range(base.size)))
    if back:
        assert_same(read(back, expected.copy()), base)


def test_equal_views_are_equal_walks():
    flip = views.flipped((4, 6), (1,))
    evens = views.sliced((0, 0), (4, 6), (1, 2))
    other_way = views.sliced((0, 1), (4, 6), (1, 2)).then(views.flipped((4, 3), (1,)))
    assert {flip.then(evens)} == {other_way} and str(other_way) == "[i0, 5-2*i1]"
