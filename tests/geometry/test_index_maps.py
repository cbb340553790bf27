"""Chains of views compose to one affine map, which means what NumPy's chain does."""

import numpy as np
from hypothesis import given
from support import assert_same, pick, random_array, random_axes, rngs

from erased.geometry import boxes, index_maps
from erased.layout import Layout, view_of


def one_more(rng, x):
    """A map over an array of `x`'s shape, and NumPy's view."""
    perm, axes = rng.permutation(x.ndim).tolist(), random_axes(rng, x.ndim)
    starts = tuple(int(rng.integers(n // 2 + 1)) for n in x.shape)
    steps = tuple(pick(rng, [1, 1, 2]) for _ in x.shape)
    wider = (2, *[3 if n == 1 else n for n in x.shape])
    choices = [
        (index_maps.transposed(x.shape, perm), x.transpose(perm)),
        (index_maps.flipped(x.shape, axes), np.flip(x, axes)),
        (index_maps.sliced(starts, x.shape, steps), x[tuple(map(slice, starts, x.shape, steps))]),
        (index_maps.broadcast(x.shape, wider, ""), np.broadcast_to(x, wider)),
    ]
    width, terms = int(rng.integers(1, x.shape[0] + 1)), [{n: 1} for n in range(x.ndim)]
    windows = np.lib.stride_tricks.sliding_window_view(x, width, 0)
    terms[0][x.ndim] = 1
    choices.append((index_maps.affine(windows.shape, (0,) * x.ndim, terms), windows))
    if x.ndim > 1:
        choices.append((index_maps.diagonal(x.shape, x.ndim - 1, 0), x.diagonal(0, 0, -1)))
    return pick(rng, choices)


def read(index_map, base):
    view = index_map.over(view_of(Layout.of(base), 0))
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
    index_map, expected = one_more(rng, base)
    for _ in range(rng.integers(4)):
        outer, expected = one_more(rng, expected)
        index_map = index_map.then(outer)
    assert_same(read(index_map, base), expected)
    box = boxes.whole(expected.shape)
    box = tuple(boxes.Interval(*sorted(rng.choice(x.stop + 1, 2, False).tolist())) for x in box)
    indices = np.unravel_index(expected[tuple(slice(*x[:2]) for x in box)], shape)
    assert [x[:2] for x in index_map.image(box)] == [(x.min(), x.max() + 1) for x in indices]
    back = index_map.inverse(shape)
    assert (back is not None) == (sorted(expected.flat) == list(range(base.size)))
    if back:
        assert_same(read(back, expected.copy()), base)


def test_equal_views_are_equal_maps():
    flip = index_maps.flipped((4, 6), (1,))
    evens = index_maps.sliced((0, 0), (4, 6), (1, 2))
    other_way = index_maps.sliced((0, 1), (4, 6), (1, 2)).then(index_maps.flipped((4, 3), (1,)))
    assert {flip.then(evens)} == {other_way} and str(other_way) == "[i0, 5-2*i1]"
