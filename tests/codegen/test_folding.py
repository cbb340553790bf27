"""A reduction that takes its terms from registers has the bits of one that reads them stored."""

import collections

import numpy as np
import pytest
from drawn_formulas import emitting, fenced
from hypothesis import given
from support import SERIAL, THREADED, assert_same, pick, rngs

import erased as er
from erased._kernels.runtime.machine import TUNING
from erased.codegen.stages import native_target

pytestmark = pytest.mark.skipif(not native_target(), reason="this level only interprets")
FORMULAS = [lambda a, b: a * b + a, lambda a, b: (a - b) * (a - b), np.less, np.minimum]


@pytest.fixture(autouse=True)
def small_cache(monkeypatch):
    monkeypatch.setattr(TUNING, "cache_bytes", 4096)
    monkeypatch.setattr(TUNING, "thread_cost", 100)


def check(formula, name, axis, a, b, **options):
    def function(a, b):
        return getattr(formula(a, b), name)(axis, **options)

    with emitting(True):
        plan = er.trace(function, a, b).compile(a, b)
    with emitting(False):
        assert_same(
            plan(a, b, ctx=THREADED), er.trace(function, a, b).compile(a, b)(a, b, ctx=SERIAL)
        )
    return plan.explain()


def check_drawn(rng):
    dtype, name = (
        pick(rng, "f4 f4 f8 f2 u1 i2 i8 c8".split()),
        pick(rng, "sum sum max min prod".split()),
    )
    formula = pick(rng, FORMULAS[: 2 if dtype == "c8" else 4])
    name = "sum" if dtype == "c8" else name
    length = int(rng.integers(1, pick(rng, [100, 300, 1200, 9000, 70_000])))
    shape = int(rng.integers(1, min(90, 2 + 200_000 // length))), length
    xs, step = [], pick(rng, [1, 1, 1, -1, 2])
    for own in (shape, tuple(n if rng.random() < 0.8 else 1 for n in shape)):
        values = rng.standard_normal(np.prod(own)) * (9 if dtype[0] in "iu" else 1)
        values = pick(rng, [values, values, np.where(values > 0, 0.0, -0.0), 1 + values / 999])
        values[rng.integers(len(values))] = pick(rng, [1] * 9 + [np.nan if dtype[0] == "f" else 0])
        values = (
            values.astype("i8") if dtype[0] in "iu" else values * (1 + 1j if dtype == "c8" else 1)
        )
        xs.append(
            fenced(rng, values.astype(dtype), own, step if xs else 1, pick(rng, [0, 0, 3]))[0]
        )
    return check(formula, name, pick(rng, [None, 0, 1, 1]), *xs)


@given(rngs)
def test_drawn_reductions(rng):
    check_drawn(rng)


def test_the_drawn_reductions_reach_each_path():
    texts = [check_drawn(np.random.default_rng(seed)) for seed in range(100)]
    seen = collections.Counter("along rows" in x for x in texts if "from registers" in x)
    assert min(seen[True], seen[False]) >= 3, seen


@pytest.mark.parametrize("name", ["sum", "max"])
@pytest.mark.parametrize("start", [64, 256, 2040])
def test_every_tail_length(name, start):
    rng = np.random.default_rng(0)
    for length in range(start, start + (9 if start < 256 else 66)):
        values = rng.standard_normal((2, 40 * length), "f4")
        values = np.copysign(0 * values, values) if name == "max" else values
        a, b = (fenced(rng, x, (40, length))[0] for x in values)
        assert "from registers" in check(np.multiply, name, 1, a, b)


@pytest.mark.parametrize("length", [2_200_000, 2_200_003])
def test_a_long_row_in_quarters(length):
    a, b = np.random.default_rng(0).standard_normal((2, length), "f4")
    assert "from registers" in check(FORMULAS[0], "sum", None, a, b)


def test_columns_in_numpys_order():
    def function(a, b):
        return (a * b).sum(0)

    a, b = np.random.default_rng(0).standard_normal((2, 500, 301), "f4")
    fused = er.fuse(function)
    assert_same(fused(a, b), function(a, b))
    assert "from registers" in fused.explain(a, b)
