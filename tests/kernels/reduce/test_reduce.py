import functools
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from support import (
    THREADED,
    assert_same,
    check_plan,
    fenced_bytes,
    pick,
    random_array,
    random_axes,
    random_shape,
    rngs,
    scattered,
    values,
)

import erased as er
from erased.op_table import ALL, FLOAT, HALF, NUMBER, ORDERED, REAL

pytestmark = pytest.mark.usefixtures("thresholds")


def equal_values(got, expected):
    assert got.dtype == expected.dtype
    if got.dtype.name == "bfloat16":  # whose NaN is none to NumPy 2.3's comparison
        got, expected = got.astype("f4"), expected.astype("f4")
    np.testing.assert_array_equal(got + 0, expected + 0, strict=True)


def check_reduce(rng, op, x, axes, expected, **options):
    keepdims = rng.random() < 0.3
    expected = np.expand_dims(expected, axes) if keepdims else expected
    make = functools.partial(er.ReducePlan, op, x, axes, keepdims=keepdims, **options)
    check_plan(rng, make, [x], expected, equal_values)


def exactly(function, x, dtype, *arguments):
    wide = "c16" if np.dtype(dtype).kind == "c" else "i8"
    with np.errstate(over="ignore"):
        return np.asarray(function(x.astype(wide), *arguments)).astype(dtype)


@given(rngs)
def test_sum(rng):
    x = random_array(rng, random_shape(rng), pick(rng, NUMBER))
    axes = random_axes(rng, x.ndim)
    check_reduce(rng, "sum", x, axes, exactly(np.sum, x, x.dtype, axes))


@given(rngs)
def test_widening_sum(rng):
    x = random_array(rng, random_shape(rng), pick(rng, ALL))
    dtype = pick(rng, [dtype for dtype in NUMBER if np.can_cast(x.dtype, dtype)])
    axes = random_axes(rng, x.ndim)
    check_reduce(rng, "sum", x, axes, exactly(np.sum, x, dtype, axes), dtype=dtype)


@given(rngs)
def test_sum_squares(rng):
    x = scattered(rng, (values(rng, random_shape(rng), "u1") % 8).astype(pick(rng, REAL)))
    axes = random_axes(rng, x.ndim)
    expected = exactly(lambda x: np.sum(x * x, axes), x, x.dtype)
    check_reduce(rng, "sum_squares", x, axes, expected)


@given(rngs)
def test_prod(rng):
    dtype = np.dtype(pick(rng, NUMBER))
    factors = {"c": [1, -1, 1j], "i": [1, 3, -5], "u": [1, 3, 5]}.get(dtype.kind, [1, -1])
    x = scattered(rng, np.asarray(rng.choice(factors, random_shape(rng))).astype(dtype))
    axes = random_axes(rng, x.ndim)
    check_reduce(rng, "prod", x, axes, exactly(np.prod, x, dtype, axes))


def with_outliers(rng, dtype):
    """Values with few, tied extremes, and sometimes NaNs."""
    x = values(rng, tuple(max(n, 1) for n in random_shape(rng)), dtype)
    for outlier in [100, 100, 101, -100, -100] + [np.nan] * 2 * (
        "float" in dtype and rng.random() < 0.5
    ):
        x.flat[rng.integers(x.size)] = abs(outlier) if dtype[0] == "u" else outlier
    return scattered(rng, x)


@given(rngs)
def test_extremes(rng):
    x, op = with_outliers(rng, pick(rng, ORDERED)), pick(rng, ["max", "min"])
    axes = random_axes(rng, x.ndim)
    check_reduce(rng, op, x, axes, np.asarray(getattr(x.astype("f8"), op)(axes)).astype(x.dtype))


@given(rngs)
def test_all_and_any(rng):
    op, shape = pick(rng, ["all", "any"]), random_shape(rng)
    rare = rng.random(shape) < pick(rng, [0, 1e-4, 0.1])
    x = np.asarray(rare ^ (op == "all")).astype(pick(rng, ALL))
    if x.dtype.name in FLOAT:
        x[...] = np.where(x, pick(rng, [1, np.nan, -np.inf, 1e-7]), pick(rng, [0.0, -0.0]))
    x = scattered(rng, x)
    axes = random_axes(rng, x.ndim)
    check_reduce(rng, op, x, axes, getattr(x != 0, op)(axes))


@given(rngs)
def test_float_sums_are_accurate_and_repeatable(rng):
    x = scattered(rng, np.asarray(rng.random(random_shape(rng)), "f4"))
    axes = random_axes(rng, x.ndim)
    make = functools.partial(er.ReducePlan, "sum", x, axes)
    close = functools.partial(np.testing.assert_allclose, rtol=5e-7)
    check_plan(rng, make, [x], x.sum(axes, "f8").astype("f4"), close)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((100_000, 2), 0), ((2, 100_000), 1), ((4_000_000,), 0), ((30_000, 200), 0),
     ((500, 3, 500), (0, 2)), ((300, 300, 9), (0, 1))],
)  # fmt: skip
def test_no_drift_along_any_axis(shape, axes):
    x = np.full(shape, 0.1, "f4")
    total = er.ReducePlan("sum", x, axes)(x, ctx=THREADED)
    np.testing.assert_array_max_ulp(total, x.sum(axes, "f8").astype("f4"), 3)


@pytest.mark.parametrize("dtype", HALF)
def test_half_sums_round_once(dtype):
    x = np.ones(4096, dtype)
    assert er.ReducePlan("sum", x)(x) == 4096


def test_each_square_is_rounded():
    x = np.array([1 + 2**-12, 2**-12], "f4")  # a fused multiply-add would keep 2**-24 of the first
    assert er.ReducePlan("sum_squares", x)(x) == np.float32(1 + 2**-11)


def test_a_sum_of_negative_zeros_is_negative():
    x = np.full(45, -0.0)
    assert math.copysign(1, er.ReducePlan("sum", x)(x)) == -1


def test_foreign_true_bytes():
    x = np.array([2, 128, 7] * 20, "u1").view(bool)
    assert er.ReducePlan("sum", x, dtype="i4")(x) == 60
    for op in ("max", "min", "all", "any"):
        assert er.ReducePlan(op, x)(x).view("u1") == 1


def test_a_full_reduction_takes_any_single_element():
    x, out = np.arange(6.0).reshape(2, 3), np.empty((1, 1, 1))
    assert er.ReducePlan("sum", x, out=out).execute(out, x).item() == 15


def test_nothing_to_reduce():
    x = np.empty((3, 0))
    assert_same(er.ReducePlan("prod", x, 1)(x), np.ones(3))
    assert er.ReducePlan("max", x, 0)(x).shape == (0,)
    with pytest.raises(er.ShapeError, match="needs an element"):
        er.ReducePlan("max", x, 1)


def test_scratch_is_partial_sums_only():
    for shape, axes in [((10**9,), 0), ((10**5, 10**4), 0), ((10**8, 3), 0), ((10**8, 3), 1)]:
        assert er.ReducePlan("sum", er.Layout("f4", shape), axes).scratch_bytes < 2**21


@given(rngs)
def test_arg_reductions(rng):
    x, op = with_outliers(rng, pick(rng, ORDERED)), pick(rng, ["argmax", "argmin"])
    axes = random_axes(rng, x.ndim)
    kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
    rows = np.moveaxis(x, sorted(axes), range(len(kept), x.ndim)).reshape(*kept, -1)
    check_reduce(rng, op, x, axes, getattr(rows.astype("f8"), op)(-1))


@given(rngs)
def test_scan(rng):
    op, dtype = pick(rng, ["sum", "prod"]), np.dtype(pick(rng, NUMBER))
    x = values(rng, random_shape(rng, least_rank=1), pick(rng, [dtype, dtype, "?"]))
    if x.dtype.name in FLOAT:  # inexact, so that any other order would show
        x = (1 + rng.normal(size=x.shape) / 300).astype(dtype)
    elif dtype.kind == "c":
        x = (1j ** x.real.astype(int) if op == "prod" else x).round().astype(dtype)
    x, axis, reverse = scattered(rng, x), rng.integers(-x.ndim, x.ndim), rng.random() < 0.4
    flip = functools.partial(np.flip, axis=axis if reverse else ())
    working = "f4" if dtype.name in HALF else dtype
    expected = flip(getattr(np, f"cum{op}")(flip(x).astype(working), axis, working)).astype(dtype)
    make = functools.partial(er.ScanPlan, op, x, axis, reverse=reverse, dtype=dtype)
    check_plan(rng, make, [x], expected, equal_values)


@given(rngs)
def test_running_extremes(rng):
    op, x = (
        pick(rng, ["max", "min"]),
        values(rng, random_shape(rng, least_rank=1), pick(rng, ORDERED)),
    )
    if x.dtype.name in FLOAT:
        x[rng.random(x.shape) < 0.02] = pick(rng, [np.nan, np.inf, -np.inf])
    x, axis, reverse = scattered(rng, x), rng.integers(-x.ndim, x.ndim), rng.random() < 0.4
    flip = functools.partial(np.flip, axis=axis if reverse else ())
    wide = flip(x).astype("f4" if x.dtype.name in HALF else x.dtype)
    expected = flip(getattr(np, f"{op}imum").accumulate(wide, axis)).astype(x.dtype)
    make = functools.partial(er.ScanPlan, op, x, axis, reverse=reverse)
    check_plan(rng, make, [x], expected, equal_values)


@pytest.mark.parametrize("op", ["max", "min"])
def test_what_a_running_extreme_takes(op):
    truths = np.uint8([[0, 2, 128], [2, 0, 1]]).view(bool)
    for x in (truths, truths[:1]):
        expected = getattr(np, f"{op}imum").accumulate(x.view("u1") != 0)
        assert_same(er.ScanPlan(op, x, 0)(x).view("u1"), expected.view("u1"))
    assert er.ScanPlan(op, np.ones((0, 3)), 0)(np.ones((0, 3))).shape == (0, 3)
    with pytest.raises(er.UnsupportedOpError, match="not defined for complex64"):
        er.ScanPlan(op, np.ones(3, "c8"), 0)
    with pytest.raises(er.DTypeError, match="takes no other dtype"):
        er.ScanPlan(op, np.ones(3, "f4"), 0, dtype="f8")


@pytest.mark.parametrize("op", ["all", "any"])
@pytest.mark.parametrize("length", [511, 512, 1500, 9000, 70_001])
def test_the_one_element_that_settles_a_row(op, length):
    positions = np.r_[0, length - 1, np.random.default_rng(0).integers(length, size=20)]
    x = np.full((len(positions) + 1, length), op == "all")
    x[range(len(positions)), positions] ^= True
    expected = getattr(x, op)(1)
    assert_same(er.ReducePlan(op, x, 1)(x), expected)
    assert [er.ReducePlan(op, row)(row) for row in x] == expected.tolist()


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c8"])
def test_every_narrow_row(dtype):
    rng = np.random.default_rng(0)
    for width in range(1, 70):
        x = values(rng, (1100, width), dtype)
        equal_values(er.ReducePlan("sum", x, 1)(x), exactly(np.sum, x, dtype, 1))
        equal_values(er.ScanPlan("sum", x, 1)(x), exactly(np.cumsum, x, dtype, 1))
        if dtype != "c8":
            assert_same(er.ReducePlan("min", x, 1)(x), x.min(1))
            assert_same(er.ReducePlan("argmin", x, 1)(x), x.argmin(1))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_every_count_of_short_rows(dtype):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    for rows, row_bytes in itertools.product(range(1, 19), [32, 48, 64, 112, 1008, 1024, 1040]):
        x = fenced_bytes(rows * row_bytes, True).view(dtype).reshape(rows, row_bytes // size)
        x[...] = values(rng, x.shape, dtype)
        out = fenced_bytes(rows * size, True).view(dtype)
        equal_values(er.ReducePlan("sum", x, 1).execute(out, x), exactly(np.sum, x, dtype, 1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("op", ["argmax", "argmin", "max", "min"])
@pytest.mark.parametrize("rare", [[np.inf, -np.inf], [np.nan], [np.nan, np.inf, -np.inf]])
def test_extremes_among_infinities_and_nans(dtype, op, rare):
    rng = np.random.default_rng(0)
    for rows, share in itertools.product([1, 2, 5, 37, 121, 300], [0.002, 0.05, 0.7]):
        x = rng.choice([-1, -0.0, 0, 1], (rows, 43))
        x = np.where(rng.random(x.shape) < share, rng.choice(rare, x.shape), x).astype(dtype)
        for axis in (0, 1):
            equal_values(er.ReducePlan(op, x, axis)(x), getattr(x, op)(axis))


@given(rngs)
def test_many_results_in_another_order(rng):
    shape = [pick(rng, [1, 2, 3, 4, 5]), pick(rng, [70, 300]), pick(rng, [1, 3]), 131]
    x = values(rng, shape, pick(rng, ["u1", "i2", "f4", "f8", "c16"]))
    order, op = rng.permutation(4), pick(rng, ["sum", "any", "argmax"][: 2 + (x.dtype != "c16")])
    x, axis = x.transpose(order), int(np.argmin(order))
    expected = exactly(np.sum, x, x.dtype, axis) if op == "sum" else getattr(x, op)(axis)
    equal_values(er.ReducePlan(op, x, axis)(x, ctx=THREADED), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_the_first_of_two_extremes_at_every_place_in_a_row(op, dtype):
    for length in (33, 64, 77, 200):
        first, second = np.triu_indices(length)
        for ground, peak in [(0, 1), (-np.inf, 0), (-1, np.inf), (0, np.nan), (-np.inf, -np.inf)]:
            x = np.full((len(first), length), ground, dtype)
            x[np.arange(len(x)), first] = x[np.arange(len(x)), second] = peak
            x = x if op == "argmax" else -x
            assert_same(er.ReducePlan(op, x, 1)(x), getattr(x, op)(1))
