"""What goes into a segment of a fused call, and how much memory the call takes."""

import copy
import functools
import tracemalloc

import numpy as np
import pytest

import erased as er


def peak_bytes(function, *arguments):
    function(*copy.deepcopy(arguments))
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def bump_rows(x, v):
    x[5:7] += v


@pytest.mark.parametrize("strict", [False, True])
def test_an_update_costs_no_copy(strict):
    x = np.zeros((1000, 1000))
    assert peak_bytes(er.fuse(bump_rows, strict=strict), x, np.ones(1000)) < x.nbytes / 20


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] + u[:-2] - 2 * u[1:-1])


def accumulate(u, steps):
    total = np.zeros(u.shape)
    for step in range(steps):
        total = total + (u * step).cumsum(0)
    return total


def iterate(u, steps):
    for _ in range(steps):
        u = np.sqrt(u * u + 1) - np.roll(u, 1, 0) / 2
    return u


@pytest.mark.parametrize("function", [diffuse, accumulate, iterate])
def test_a_long_loop_is_a_few_segments_in_numpys_memory(function):
    u, fused = np.ones((500, 500)), er.fuse(function)
    assert fused.explain(u, 60).count("Segment") <= 4
    assert peak_bytes(fused, u, 60) <= peak_bytes(function, u, 60) + u.nbytes / 10


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_scalar_is_reduced_without_storing_its_operand(is_kept):
    def function(x, y):
        gaps = [abs(x - y)]
        largest = gaps[0].max()
        if not is_kept:
            gaps.clear()
        x += largest if largest > 0 else 0
        return gaps

    x, y = np.random.default_rng(0).random((2, 300_000))
    fused, plain = er.fuse(function), x.copy()
    np.testing.assert_equal((fused(x, y), x), (function(plain, y), plain))
    assert "-> float64[], bool[]>" in fused.explain(x, y)


@pytest.mark.parametrize(
    ("shapes", "dtype", "is_ours"),
    [([(30_000, 3), (3, 3)], "f4", True), ([(4000, 4, 4), (4000, 4, 4)], "f8", True),
     ([(900, 90), (90,)], "i4", True), ([(900, 90), (90, 90)], "f8", False)],
)  # fmt: skip
def test_products_that_numpy_does_badly_join_a_segment(shapes, dtype, is_ours):
    def function(a, b):
        return (a @ b) + 1 if a is not b else None

    xs = [np.random.default_rng(0).integers(9, size=shape).astype(dtype) for shape in shapes]
    fused = er.fuse(function)
    np.testing.assert_array_equal(fused(*xs), function(*xs), strict=True)
    assert ("dot [" in fused.explain(*xs)) == is_ours


def test_a_products_dead_operand_counts_as_memory():
    def function(x, w):
        near = x**2 @ w
        return [near + n for n in range(12)]

    arguments = np.ones((100_000, 16)), np.ones(16)
    assert peak_bytes(er.fuse(function), *arguments) < 1.1 * peak_bytes(function, *arguments)


def scale_what_was_reduced(x):
    light = x.cumsum(0)
    low = light.min()
    light *= 0.5
    return light, low


def centre_columns(x):
    joined = np.concatenate([x.T, x.T], -1)
    joined = joined - joined.mean(-1, keepdims=True)
    return joined, joined.sum(-1)


def squares(x):
    first, second = x * x, x + x
    return first + second


def allocate_after_a_call(x):
    total = squares(x)
    return total, np.empty((2, *x.shape))[:0]


def recur_on_a_selection(x):
    picked = new = old = x[x > 0.2]
    for _ in range(4):
        new, old = picked * new - old, new
    return new


@pytest.mark.parametrize(
    "function",
    [scale_what_was_reduced, centre_columns, allocate_after_a_call, recur_on_a_selection],
)
def test_a_call_takes_no_more_memory_than_numpy_does(function):
    x = np.random.default_rng(0).random((1000, 600))
    fused = er.fuse(lambda x: id(0) and function(x))
    np.testing.assert_allclose(fused(x)[0], function(x)[0], atol=1e-12)
    assert peak_bytes(fused, x) < 1.1 * peak_bytes(function, x)


def test_a_gather_is_stored_only_if_nothing_else_would_check_its_indices():
    x, good, bad = np.ones(5000), np.zeros(5000, int), np.full(5000, 5000)
    for function, outputs in (lambda x, i: x[i] + 1, 1), (lambda x, i: (x[i], x + 1)[1], 2):
        fused = er.fuse(function)
        assert fused.explain(x, good).partition("->")[2].count("float64[5000]") == outputs
        assert fused(x, good).tolist() == [2] * 5000
        with pytest.raises(IndexError):
            fused(x, bad)


class Forwarding:
    def __init__(self, array):
        self.array = array

    def __getattr__(self, name):
        return getattr(self.array, name)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: pow(2.0, x),
        lambda x: divmod(x, 3)[1],
        lambda x: functools.reduce(np.add, [x, x, x]),
        lambda x: np.piecewise(x, [x < 9], [lambda v: v * v, 0]),
        lambda x: Forwarding(x).T * 2,
    ],
)
def test_other_spellings_are_fused(formula):
    x, fused = np.linspace(0, 12, 300_000), er.fuse(lambda x: formula(x + 1) + 1)
    np.testing.assert_allclose(fused(x), formula(x + 1) + 1, 1e-14)
    assert "cannot see into" not in fused.explain(x) and "no rule" not in fused.explain(x)


@pytest.mark.parametrize(("trips", "is_fused"), [(1, False), (50, True)])
def test_a_loop_repays_smaller_arrays(trips, is_fused):
    def function(x):
        total = len([id(n) for n in range(500)])
        for n in range(trips):
            total = total + np.cos(x + n)
        return total

    x, fused = np.ones(20_000), er.fuse(function)
    np.testing.assert_allclose(fused(x), function(x))
    assert ("cos" in fused.explain(x)) == is_fused
