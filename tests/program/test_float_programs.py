"""Random float programs against NumPy itself."""

import numpy as np
import pytest
from hypothesis import given
from support import SERIAL, THREADED, assert_same, pick, rngs, scattered, with_source

import erased as er

SHAPES = [(7,), (4, 4), (3, 5, 2), (70, 70), (601, 130), (3, 150, 200), (50_001,), (9000, 3)]
# These round correctly in both libraries, so any program of them has NumPy's very bits.
EXACT = """
a + b; a - b; a * b; a / (abs(b) + 1); a * 0.3 + b; 2 - a * b; a / 3 * b + a; np.sqrt(abs(a)); -a
np.maximum(a, b) + 0; np.where(a > b, a, b * 2); np.floor(a * 4); a.clip(-1, 1); a[::-1] - b
a - a.max(-1, keepdims=True); a * b.min(0); np.roll(a, 2, -1) * b; a.astype("f2").astype(a.dtype)
(a.T + b.T).T; a.cumsum(-1) / 9; np.concatenate([a[1:], b[:1]]); a + b[..., :1]
a.ravel()[::-1].reshape(a.shape)
"""
# On positive numbers, none of these makes a relative error larger, and each adds a few ULP.
STABLE = """
a + b; np.sqrt(a * b); np.sqrt(a / b); np.tanh(a); np.log1p(a); np.exp(-np.tanh(a)); a ** 0.7
np.sin(np.tanh(a)); np.arctan2(a, 1); a.mean(-1, keepdims=True) + b; a.mean(0) + b; a.mean() + b
np.sqrt((a * a).sum(-1, keepdims=True)) / a.shape[-1] + b; np.maximum(a, b[::-1]); np.roll(a, 1) + b
"""
ULP_PER_STEP = 3


def random_function(rng, menu):
    """Its source, the function, and the most steps on the way to each result."""
    steps = [text.strip() for line in menu.strip().splitlines() for text in line.split(";")]
    lines, depths = ["def function(v0, v1):"], [0, 0]
    for n in range(2, 2 + pick(rng, [2, 6, 20])):
        a, b = n - 1 - rng.integers(2), rng.integers(n)
        lines += [f"    a, b = v{a}, v{b}", f"    v{n} = {pick(rng, steps)}"]
        depths.append(1 + max(depths[a], depths[b]))
    outputs = [n, rng.integers(n)]
    source, names = "\n".join([*lines, "    return v{}, v{}".format(*outputs)]), {"np": np}
    exec(with_source(source), names)
    return source, names["function"], [depths[n] for n in outputs]


def operands(rng, low):
    shape, dtype = pick(rng, SHAPES), pick(rng, ["f4", "f8"])
    xs = [rng.uniform(low, 2, shape).astype(dtype) for _ in range(2)]
    return xs if rng.random() < 0.6 else [scattered(rng, x) for x in xs]


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_programs_of_exact_ops_have_numpys_bits(rng):
    (source, function, _), xs = random_function(rng, EXACT), operands(rng, -2)
    with np.errstate(all="ignore"):
        expected = function(*xs)
    for got, wanted in zip(er.fuse(function)(*xs, ctx=THREADED), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, source, strict=True)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_programs_that_round_are_near_numpys_in_a_wider_type(rng):
    (source, function, depths), xs = random_function(rng, STABLE), operands(rng, 0.5)
    if xs[0].dtype == "f8":  # long double is slow
        xs = [x[(slice(60),) * x.ndim] for x in xs]
    expected = function(*[x.astype("f8" if x.dtype == "f4" else np.longdouble) for x in xs])
    fused = er.fuse(function, strict=True)  # a plain one has NumPy's drift in float32 sums
    for got, serial, wanted, depth in zip(
        fused(*xs, ctx=THREADED), fused(*xs, ctx=SERIAL), expected, depths, strict=True
    ):
        assert_same(got, serial)
        tolerance = depth * ULP_PER_STEP * np.finfo(xs[0].dtype).eps
        assert got.dtype == xs[0].dtype and (abs(got - wanted) <= tolerance * wanted).all(), source
