"""What goes into a segment of a fused call, and how much memory the call takes."""

import copy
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
