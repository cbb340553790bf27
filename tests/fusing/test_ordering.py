"""Sorting, order statistics and one-dimensional convolutions, against the plain functions."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from support import assert_same, pick, rngs, scattered

import erased as er
from erased._kernels.fusing.ledger import ops_put_off

pytestmark = pytest.mark.usefixtures("checked")


@er.fuse
def fused(function, *args, **options):
    return function(*args, **options)


def drawn(rng, shape, dtype):
    x = rng.integers(0, 100, shape).astype(dtype)
    if x.dtype.kind == "f":
        x = (x - 50) / 7
        specials = pick(rng, [[0.0, -0.0], [np.nan], [np.nan, np.inf, -np.inf]])
        chosen = rng.random(shape) < pick(rng, [0, 0.02, 0.6])
        x[chosen] = rng.choice(specials, chosen.sum())
    return scattered(rng, x)


def check(function, *args, **options):
    """Returns whether anything was put off."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        expected, before = function(*args, **options), ops_put_off()
        got = fused(function, *args, **options)
    assert (type(got), got.dtype, got.strides) == (type(expected), expected.dtype, expected.strides)
    np.testing.assert_allclose(got, expected, *[1e-5 if got.dtype == "f4" else 1e-12] * 2)
    return ops_put_off() > before


def drawn_array(rng):
    shape = [pick(rng, [1, 2, 5, 8, 31]) for _ in range(pick(rng, [1, 2, 2, 3]))]
    return drawn(rng, shape, pick(rng, ["f4", "f8", "u1", "i4"]))


@given(rngs)
def test_sorts(rng):
    x = drawn_array(rng)
    axis = pick(rng, [None, -1, 0])
    check(np.sort, x, axis)
    check(np.argsort, x, axis, **pick(rng, [{}, {"kind": "stable"}, {"stable": True}]))
    assert_same(fused(np.sort, x, axis, kind="stable"), np.sort(x, axis, kind="stable"))


def test_a_sort_in_place():
    def sorted_twice(x):
        y = x * 2
        y.sort(0)
        return x.sort(), y

    x = np.random.default_rng(0).random((40, 50))
    ours, theirs = x.copy(), x.copy()
    assert_same(fused(sorted_twice, ours)[1], sorted_twice(theirs)[1])
    assert_same(ours, theirs)


@settings(max_examples=2 * settings().max_examples)
@given(rngs)
def test_order_statistics(rng):
    x, prefix = drawn_array(rng), pick(rng, ["", "nan"])
    options = {
        "axis": pick(rng, [None, 0, -1, tuple(range(x.ndim))[-2:]]),
        "keepdims": rng.random() < 0.3,
    }
    name, q = pick(
        rng,
        [("median", None), ("quantile", pick(rng, [0.3, 0.5, 1.0, 1, [0.0, 0.25], rng.random(3)])),
         ("percentile", pick(rng, [50, 99.5, (10, 100), np.array([5, 75])]))],
    )  # fmt: skip
    if q is not None:
        options["method"] = pick(
            rng, ["linear"] * 4 + ["lower", "higher", "nearest", "midpoint", "hazen"]
        )
    check(getattr(np, prefix + name), x, *[q] * (q is not None), **options)


@pytest.mark.parametrize("name", ["median", "nanmedian", "percentile", "nanquantile"])
def test_order_statistics_have_rules(name):
    x = np.random.default_rng(0).random((20, 30), "f4")
    explained = fused.explain(getattr(np, name), x, *[0.5] * ("median" not in name), axis=1)
    assert "sort [" in explained and "partition" not in explained


def test_a_quantile_out_of_range_is_numpys_error():
    with pytest.raises(ValueError, match="Quantiles must be in the range"):
        fused(np.quantile, np.arange(9.0), 1.5)


@given(rngs)
def test_convolutions(rng):
    dtypes = pick(rng, [("f4", "f4"), ("f8", "f8"), ("u1", "f8"), ("i4", "i4"), ("u1", "u1")])
    a, v = (drawn(rng, pick(rng, [1, 2, 3, 4, 11, 200]), dtype) for dtype in dtypes)
    function, mode = pick(rng, [np.convolve, np.correlate]), pick(rng, ["full", "same", "valid"])
    scale = np.float32(1 / 64) if dtypes[0] == "f4" else 1
    assert check(function, a * scale, v, mode)
