"""The matrix kernel. Its factors are small whole numbers, so every sum is exact in any order."""

import functools
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from support import SERIAL, THREADED, assert_same, check_plan, pick, random_array, rngs, scattered

import erased as er

SIDES = [1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 16, 17, 23, 31, 32, 33, 47, 64, 65, 96, 130, 200, 515]
DEPTHS = [8, 16, 17, 31, 32, 33, 63, 64, 65, 100, 255, 257, 385, 770, 1030, 8200]
WIDENINGS = [
    *[("f4", "f4", "f4")] * 4, ("f8", "f8", "f8"), ("c8", "c8", "c8"), ("c16", "c16", "c16"),
    ("i1", "i1", "i4"), ("u1", "i1", "i4"), ("i2", "i1", "i4"), ("bfloat16", "bfloat16", "f4"),
    *[(narrow, "f4", "f4") for narrow in ("f2", "bfloat16", "i1", "u1")], ("f2", "f8", "f8"),
]  # fmt: skip


def equal_values(got, expected):
    np.testing.assert_array_equal(got + 0, expected + 0, strict=True)


def exact(a, b, dtype):
    wide = "c16" if a.dtype.kind == "c" else "f8"
    with np.errstate(over="ignore"):
        return (a.astype(wide) @ b.astype(wide)).astype(dtype)


def drawn_factors(rng, dtypes):
    """Most are dense in either order, which the loops read in place."""
    rows, columns, depth, stack = 0, 0, 0, pick(rng, [(), (), (), (2,)])
    while not 1 << 15 <= rows * columns * depth <= 1 << 23 or max(rows, columns) * depth > 1 << 19:
        rows, columns, depth = pick(rng, SIDES), pick(rng, SIDES), pick(rng, DEPTHS)
    shapes = (*stack, rows, depth), (*stack[: rng.integers(2)], depth, columns)
    factors = [random_array(rng, *x) for x in zip(shapes, dtypes, strict=False)]
    return [pick(rng, [np.ascontiguousarray, np.asfortranarray, np.asarray])(x) for x in factors]


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_every_edge_of_a_tile(rng):
    dtype = pick(rng, ["f4", "f4", "f4", "f8", "c8", "c16", "f2", "i1"])
    (a, b), sums = drawn_factors(rng, [dtype] * 2), "i4" if dtype == "i1" else dtype
    conj = (rng.random(2) < 0.3).tolist()
    expected = exact(a.conj() if conj[0] else a, b.conj() if conj[1] else b, sums)
    batch = [range(b.ndim - 2)] * 2
    make = functools.partial(er.DotPlan, a, b, (-1, -2), batch, conj=conj, dtype=sums)
    check_plan(rng, make, [a, b], expected, equal_values)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_narrow_and_constant_factors(rng):
    *dtypes, sums = pick(rng, WIDENINGS)
    xs = drawn_factors(rng, dtypes[:: pick(rng, [1, -1])])
    program = er.trace(lambda a, b: a.astype(sums) @ b.astype(sums), *xs)
    expected = exact(*xs, sums)
    fixed = {n: xs[n] for n in pick(rng, [(), (0,), (1,), (0,), (1,)])}
    xs = [x for n, x in enumerate(xs) if n not in fixed]
    make = functools.partial(program.compile, *xs, constants=fixed)
    check_plan(rng, make, xs, expected, equal_values)


@given(rngs)
def test_formulas_on_a_tile_change_no_bits(rng):
    a, b = (
        scattered(rng, rng.standard_normal(x.shape, "f4")) for x in drawn_factors(rng, ["f4"] * 2)
    )
    product = er.trace(np.matmul, a, b)
    fixed = pick(rng, [{}, {1: b}])
    sums = product.compile(a, b, constants=fixed)(*[a, b][: 2 - len(fixed)])
    bias, residual = (random_array(rng, x, "f4") for x in (sums.shape[-1:], sums.shape))
    after = pick(
        rng,
        [
            lambda y, bias, residual: (np.maximum(y + bias, 0) + residual,),
            lambda y, bias, residual: (y * bias, y, (y > residual).astype("i1")),
            lambda y, bias, residual: ((y + bias).reshape(-1) - residual.reshape(-1),),
            lambda y, bias, residual: (y.swapaxes(-1, -2) * 2, y[..., 1:] + bias[1:]),
        ],
    )
    xs = [a, b, bias, residual]
    plan = er.trace(lambda a, b, *rest: after(a @ b, *rest), *xs).compile(*xs, constants=fixed)
    got = plan(*[x for n, x in enumerate(xs) if n not in fixed], ctx=THREADED)
    for one, expected in zip(_results(got), after(sums, bias, residual), strict=True):
        assert_same(one, expected)


def _results(got):
    return got if isinstance(got, tuple) else (got,)


def test_a_layer_is_one_step_and_needs_no_scratch():
    x, weights = er.Layout("f4", (256, 512)), np.ones((512, 512), "i1")
    scale = np.ones(512, "f4")
    layer = er.trace(lambda x, w, s: np.tanh(x @ w.T.astype("f4") * s) + x, x, weights, scale)
    for constants in ({}, {1: weights}):
        plan = layer.compile(x, weights, scale, constants=constants)
        assert plan.scratch_bytes == 0


def test_a_constant_is_packed_once():
    x, w = er.Layout("f4", (256, 512)), np.ones((512, 512), "f4")
    assert "packed once" in er.trace(np.matmul, x, w).compile(x, constants={1: w}).explain()


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_constants_that_fit_in_halves_are_read_so(half):
    rng = np.random.default_rng(0)
    x, w = (
        rng.standard_normal((2, 300), "f4"),
        rng.standard_normal((300, 200)).astype(half).astype("f4"),
    )
    near = w.copy()
    near[-1, -1] += 1e-6
    narrow, wide = (er.trace(np.matmul, x, w).compile(x, constants={1: y}) for y in (w, near))
    assert f"matrix {half}" in narrow.explain() and "matrix float32" in wide.explain()
    assert_same(narrow(x)[:, :-1], wide(x)[:, :-1])


def test_a_residual_may_be_overwritten():
    x, w = np.arange(200 * 200.0).reshape(200, 200) % 7, np.eye(200)[::-1].copy()
    for function in (lambda x, w: x @ w + x, lambda x, w: w @ w + x, lambda x, w: w @ w + x.T):
        y = x.copy()
        er.trace(function, x, w).compile(x, w, inplace={0: 0})(y, w)
        assert_same(y, function(x, w))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize(
    "shape", [(300, 1100, 200), (1, 3000, 700), (700, 3000, 2), (40, 9000, 40)]
)
def test_threads_change_no_bits(shape, dtype):
    rng, results = np.random.default_rng(0), []
    a, b = (rng.standard_normal(x).astype(dtype) for x in (shape[:2], shape[1:]))
    for threads in (1, 2, 7):
        before = er.get_num_threads()
        er.set_num_threads(threads)  # which the tiles are chosen for
        try:
            results.append(er.DotPlan(a, b, (1, 0))(a, b))
        finally:
            er.set_num_threads(before)
    for result in results:
        assert_same(result, results[0])
    np.testing.assert_allclose(results[0], a.astype("c16") @ b, 0, 1e-3)


@pytest.mark.parametrize("rows", [2, 130])
def test_bytes_are_summed_exactly(rows):
    for value, depth in (127, 4), (127, 500), (-128, 501):
        a, b = np.full((rows, depth), value, "i1"), np.full((depth, 130), value, "i1")
        assert (er.ops.dot_general(a, b, (1, 0), dtype="i4") == value * value * depth).all()


@pytest.mark.parametrize(("rows", "depth"), [(2, 3), (130, 33), (2, 333)])
@pytest.mark.parametrize("dtype", ["bfloat16", "f4"])
def test_an_odd_depth_reads_nothing_of_the_next_row(rows, depth, dtype):
    a = np.full((rows, depth), np.nan, dtype)
    a[::2] = 2
    got = er.ops.dot_general(a, np.ones((depth, 130), dtype), (1, 0), dtype="f4")
    assert (got[::2] == 2 * depth).all() and np.isnan(got[1::2]).all()


def test_constants_are_copied_and_pickled():
    x, w = np.ones((50, 64), "f4"), np.arange(64 * 70, dtype="f4").reshape(64, 70) % 5
    free = er.Layout("f4", (None, 64))
    program, expected = er.trace(np.matmul, free, w), x @ w
    plans = [program.compile(x, w, constants={1: w}), program.compile(free, constants={1: w})]
    w[...] = 0
    for plan in plans + pickle.loads(pickle.dumps(plans)):
        assert len(plan.inputs) == 1
        assert_same(plan(x, ctx=SERIAL), expected)
    for rows in (1, 3, 17, 49):
        assert_same(plans[1](x[:rows]), expected[:rows])


def test_a_constant_that_is_returned_stays_the_plans_own():
    x = np.ones(3)
    plan = er.trace(lambda x, w: (x + w, w), x, x).compile(x, constants={1: x})
    plan(x)[1][...] = 7
    assert plan(x)[0].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("error", "options"),
    [(er.InvalidValueError, {"constants": {2: np.ones(3)}}),
     (er.InvalidValueError, {"constants": [np.ones(3)]}),
     (er.InvalidValueError, {"constants": {0: np.ones(3)}, "inplace": {0: 0}}),
     (er.ShapeError, {"constants": {1: np.ones(4)}}),
     (er.DTypeError, {"constants": {1: np.ones(3, "f4")}})],
)  # fmt: skip
def test_refused_constants(error, options):
    x = np.ones(3)
    with pytest.raises(error):
        er.trace(np.add, x, x).compile(x, x, **options)


@pytest.mark.parametrize(("narrow", "wide"), [("i1", "f8"), ("f2", "f8"), ("u1", "c8")])
def test_one_constant_in_products_of_two_widths(narrow, wide):
    def both(a, b, w):
        return a @ w, b @ w

    w, a = (np.arange(64 * 200).reshape(64, 200) % 9).astype(narrow), np.ones((50, 64), "f4")
    b = a.astype(wide)
    plan = er.trace(both, a, b, w).compile(a, b, constants={2: w})
    for got, expected in zip(plan(a, b), both(a, b, w), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_a_tile_whose_summed_axes_change_places():
    def product(a, b):
        return np.einsum("mij,jin->mn", a.astype("i1").astype("i4"), b.astype("i4"))

    rng = np.random.default_rng(0)
    a, b = rng.random((64, 1024, 5)) * 9, rng.integers(9, size=(5, 1024, 8), dtype="i1")
    np.testing.assert_array_equal(er.trace(product, a, b).compile(a, b)(a, b), product(a, b))


def test_slices_of_a_constant_take_bounded_memory():
    w, like = np.arange(256 * 128, dtype="f4").reshape(256, 128) % 7, er.Layout("f4", (32, None))
    plan = er.trace(lambda x, w: x @ w[: x.shape[1]], like, w).compile(like, constants={1: w})
    tracemalloc.start()
    try:
        for x in [np.ones((32, n), "f4") for n in range(256, 0, -1)]:
            np.testing.assert_array_equal(plan(x), x @ w[: x.shape[1]])
        assert tracemalloc.get_traced_memory()[0] < 48 * w.nbytes  # all would take 128 times
    finally:
        tracemalloc.stop()
