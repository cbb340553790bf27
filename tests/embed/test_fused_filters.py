"""`scipy.ndimage` under `er.fuse`, against SciPy itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import ndimage
from support import assert_same, fuse_mode, pick, rngs

import erased as er
from erased._kernels.runtime.machine import TUNING
from erased.fusing import ndimage as shortcuts

MODES = ["reflect", "nearest", "mirror", "constant", "wrap"]
DTYPES = ["f4", "f4", "f8", "u1", "u1", "u1", "i1", "u2", "i2", "i4", "u4", "i8", "?"]


@er.fuse
def fused(function, *args, **options):
    return function(*args, **options)


def drawn_image(rng):
    extents = pick(rng, [[1, 2, 7, 300], [1, 3, 20, 70], [2, 3, 9, 40]])
    shape = [pick(rng, extents) for _ in range(1 + (extents[1] > 2) + (extents[0] > 1))]
    dtype = np.dtype(pick(rng, DTYPES))
    if dtype.kind == "f":
        x = rng.standard_normal(shape).astype(dtype)
        specials = pick(rng, [[0.0, -0.0]] * 3 + [[np.nan], [np.inf, -np.inf]])
        x.flat[rng.integers(x.size, size=2)] = rng.choice(specials, 2)
    else:
        x = rng.integers(-(2**62), 2**62, shape) >> pick(rng, [0, 0, 54])
        x = (x if dtype.kind != "b" else x % 2).astype(dtype)
    x[: pick(rng, [0, len(x) // 2])] = x.flat[-1]  # where a sum is all but whole
    return x.copy(pick(rng, "CCF"))


def drawn_weights(rng, shape):
    weights = pick(rng, [rng.random(shape), rng.integers(-3, 4, shape), rng.normal(size=shape)])
    weights = pick(rng, [weights, weights + np.flip(weights), weights - np.flip(weights)])
    return weights / weights.sum() if weights.min() > 0 else weights


def drawn_call(rng, x):
    axis, size = int(rng.integers(x.ndim)), pick(rng, [1, 2, 3, 3, 4, 5, 11, 21])
    small = [pick(rng, [1, 2, 3, 3, 5][: 7 - x.ndim]) for _ in x.shape]
    origin = {"origin": pick(rng, [0, 0, -(size // 2), (size - 1) // 2])}
    footprint = rng.random(small) < pick(rng, [0.7, 1])
    footprint.flat[0] = True
    name, args, options = pick(
        rng,
        [
            (pick(rng, ["correlate1d", "convolve1d"]), [drawn_weights(rng, size), axis], origin),
            (
                pick(rng, ["correlate", "convolve"]),
                [drawn_weights(rng, small)],
                {"origin": -(min(small) // 2)},
            ),
            (
                "gaussian_filter",
                [pick(rng, [0.6, 2.0]), pick(rng, [0, 0, 1])],
                {"axes": pick(rng, [None, axis])},
            ),
            ("uniform_filter", [size], origin),
            (pick(rng, ["sobel", "prewitt"]), [axis], {}),
            ("laplace", [], {}),
            (pick(rng, ["minimum_filter", "maximum_filter"]), [size], origin),
            (pick(rng, ["minimum_filter", "median_filter"]), [], {"footprint": footprint}),
            ("median_filter", [small], {}),
            ("rank_filter", [int(rng.integers(np.prod(small))), small], {}),
        ],
    )
    if x.ndim == 1 and name in ("median_filter", "rank_filter"):
        return drawn_call(rng, x)  # SciPy keeps those, and its loop for them overruns its arrays
    options = {"mode": pick(rng, MODES), "cval": pick(rng, [0, 0, 3, -1.5]), **options}
    output = pick(rng, [None] * 4 + ["f4", "f8", "i2"])
    return getattr(ndimage, name), args, options | {"output": output}


@settings(max_examples=3 * settings().max_examples)
@given(rngs)
def test_filters_give_scipys_results(rng):
    x = drawn_image(rng)
    function, args, options = drawn_call(rng, x)
    with np.errstate(all="ignore"):
        expected = function(x, *args, **options)
        with fuse_mode("check"), pytest.MonkeyPatch.context() as patch:
            patch.setattr(TUNING, "cache_bytes", pick(rng, [8192, TUNING.cache_bytes]))
            got = fused(function, x, *args, **options)
    assert (got.dtype, got.strides) == (expected.dtype, expected.strides)
    if got.dtype.kind != "f":
        return assert_same(got, expected)
    finite = [abs(y[np.isfinite(y)].astype("f8")).max(initial=0) for y in (x, expected)]
    np.testing.assert_allclose(got, expected, 0, 30 * np.finfo(got.dtype).eps * max(finite))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize(
    ("name", "argument"),
    [("gaussian_filter", 2.0), ("uniform_filter", 7), ("sobel", 0), ("maximum_filter", 11),
     ("median_filter", 5), ("correlate", np.full((5, 5), 0.04))],
)  # fmt: skip
def test_a_large_filter_is_one_segment(name, argument, dtype, monkeypatch):
    x, function = (
        np.random.default_rng(0).integers(256, size=(600, 700)).astype(dtype),
        getattr(ndimage, name),
    )
    expected, made, put_off = function(x, argument), [], shortcuts.put_off
    monkeypatch.setattr(
        shortcuts, "put_off", lambda *a, **k: made.append(put_off(*a, **k)) or made[-1]
    )
    for _ in range(3):
        np.testing.assert_allclose(fused(function, x, argument), expected, 0, 1e-3, strict=True)
    assert made and not any(result is NotImplemented for result in made)
    assert fused.explain(function, x, argument).count("segment ") <= 2


@pytest.mark.parametrize(
    ("function", "x", "argument", "expected"),
    [(ndimage.median_filter, [[7]], 5, [[7]]), (ndimage.median_filter, [[1, 9]], (1, 5), [[9, 1]]),
     (ndimage.correlate1d, [60000, 60000, 40000], [0.25, 0.5, 0.25], [60000, 55000, 45000])],
)  # fmt: skip
def test_pitfalls(function, x, argument, expected):
    with fuse_mode("check"):
        assert fused(function, np.array(x, "u2"), argument).tolist() == expected


def test_an_output_may_be_the_input_or_a_view():
    def smooth(x):
        ndimage.gaussian_filter(x, 1.0, output=x)
        ndimage.maximum_filter1d(x[:, :40], 3, output=x[:, 40:80])
        ndimage.uniform_filter1d(x[1:], 3, output=x[:-1])
        return ndimage.median_filter(x, 3, output=x)

    x = np.random.default_rng(0).integers(256, size=(50, 90), dtype="u1")
    with fuse_mode("check"):
        assert_same(fused(smooth, x.copy()), smooth(x))


def test_float32_neither_cancels_nor_overflows_midway():
    near, least = np.tile(np.float32([10000, 10000.001]), (9, 20)), np.finfo("f4").min
    with fuse_mode("check"):
        for x, weights in (near, [-0.1, 0.1]), (np.full((9, 40), least), [-2, 2]):
            got, expected = fused(ndimage.correlate1d, x, weights), ndimage.correlate1d(x, weights)
            np.testing.assert_allclose(got, expected, 1e-6)
        assert (fused(ndimage.uniform_filter, np.ones((60, 60)), 49) == 1).all()


@pytest.mark.parametrize("options", [{"origin": 1.0}, {"cval": "3"}, {"cval": None}])
def test_scipy_refuses_what_it_would(options):
    with fuse_mode("check"), pytest.raises(TypeError):
        fused(ndimage.correlate1d, np.ones((9, 9)), [1, 2, 1], **options)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("name", ["gaussian", "median", "maximum", "uniform"])
def test_a_filter_skips_scipys_python_and_follows_its_arguments(name, dtype):
    function, rng = getattr(ndimage, f"{name}_filter"), np.random.default_rng(0)
    skipping = er.fuse(lambda x, size: function(x, size))
    for size, special in [(3, 7), (3, 9), (2, 7), (3, np.nan), (3, np.inf), (3, 7)]:
        x = rng.integers(0, 255, (70, 80)).astype(dtype)
        x[5, 6] = special if dtype == "f4" else 0
        np.testing.assert_allclose(skipping(x, size), function(x, size), 1e-6)
    assert skipping.explain(x, 3).startswith("Python is skipped")
