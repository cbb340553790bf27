"""A compiled program's scratch, beside what running it op by op keeps alive."""

import numpy as np
import pytest
from hypothesis import given
from support import assert_same, pick, rngs

import erased as er
from erased._kernels.runtime.machine import TUNING
from erased.compiler.prune import prune
from erased.compiler.schedule import Operands, Schedule
from erased.graph.views import Alias, base_of

TERMS = {
    "cumsum": lambda u, i: (u * i).cumsum(0),
    "roll": lambda u, i: np.roll(u, i, i % 2),
    "rolled formula": lambda u, i: np.roll(u * i, 7 * i, 0),
    "pad": lambda u, i: np.pad(u * i, 1)[2:, :-2],
    "product": lambda u, i: (u * i) @ u,
    "transpose": lambda u, i: (u + i).T,
    "centre": lambda u, i: u * i - (u * i).max(i % 2, keepdims=True),
    "row": lambda u, i: (u + i).cumsum(1)[i % 9],
    "take": lambda u, i: (u + i)[np.arange(len(u))[::-1]],
}


@pytest.fixture(params=[256, 512, 1024, 2048])
def common_caches(request, monkeypatch):
    """Plans for each common size of L2 in KiB, whatever the machine has."""
    monkeypatch.setattr(TUNING, "cache_bytes", request.param << 10)
    monkeypatch.setattr(TUNING, "stream_bytes", 32 << 20)


def layouts(*shapes):
    return [er.Layout("f8", shape) for shape in shapes]


def scratch(function, *shapes, **options):
    return er.trace(function, *layouts(*shapes)).compile(*layouts(*shapes), **options).scratch_bytes


def peak_op_by_op(program):
    """Of the values that own memory, each from its op to its last reader."""
    pruned = prune(
        Schedule(program._traced.graph(program.instructions, program.outputs), Operands())
    )
    values, results = pruned.items, pruned.graph.outputs
    last = {base_of(arg): n for n, value in enumerate(values) for arg in value.args}
    last |= dict.fromkeys(results, len(values))
    owners = [(n, x) for n, x in enumerate(values) if x.args and not isinstance(x, Alias)]
    return max(sum(x.nbytes for n, x in owners if n <= now <= last[x]) for now, _ in owners)


@pytest.mark.parametrize("name", TERMS)
@pytest.mark.usefixtures("common_caches")
@pytest.mark.thorough
def test_a_long_sum_keeps_few_terms_alive(name):
    def function(u):
        return sum(TERMS[name](u, i) for i in range(1, 61))

    arrays = round(scratch(function, (3600, 3600)) / (3600 * 3600 * 8))
    assert arrays <= (7 if name == "rolled formula" else 5)
    u = np.arange(144.0).reshape(12, 12)
    assert_same(er.trace(function, u).compile(u)(u), function(u))


@given(rngs)
def test_scratch_is_a_small_multiple_of_what_ops_keep_alive(rng):
    def function(u):
        live = [u]
        for i in range(rng.integers(5, 50)):
            term = pick(rng, list(TERMS.values()))(pick(rng, live), i)
            place = rng.integers(len(live) + (len(live) < 4))
            live[place : place + 1] = [pick(rng, live) * 0.5 + term]
        return tuple(live)

    shape = (pick(rng, [9, 300, 2000]),) * 2
    program = er.trace(function, *layouts(shape))
    assert program.compile(*layouts(shape)).scratch_bytes <= 3 * peak_op_by_op(program)


@pytest.mark.parametrize("terms", [24, 100, 300])
@pytest.mark.parametrize("profile", [(50,), (60, 1)])
@pytest.mark.thorough
def test_a_long_formula_with_a_profile_needs_no_array(terms, profile):
    def function(a, depth):
        parts = [(a + k) * a for k in range(terms)]
        top = a
        for k, part in enumerate(parts):
            top = top * np.exp(depth * -k) + part * parts[-1 - k]
        return top

    assert scratch(function, (5000, 60, 50), profile) < terms * 1000
    a, depth = np.random.default_rng(0).random((20, 60, 50)), np.ones(profile)
    np.testing.assert_allclose(er.fuse(function, strict=True)(a, depth), function(a, depth), 1e-12)


def test_a_row_is_read_before_the_next_is_written():
    def function(t, x):
        s = x[0] * 0
        for i in range(1, 200):
            t[i] = t[i - 1] * 0.5 + x[i]
            s = s + t[i]
        return s

    t, x = np.ones((200, 500)), np.random.default_rng(0).random((200, 500))
    fused, plain = er.fuse(function, strict=True), t.copy()
    assert_same(fused(t, x), function(plain, x))
    assert_same(t, plain)
    assert "loops 100000" not in fused.explain(t, x)


@pytest.mark.parametrize("shape", [(40_000_000,), (3, 9_000_000), (9_000_000, 3), (300, 301, 302)])
def test_reductions_of_formulas_store_no_array(shape):
    for axis in [None, *range(len(shape))]:
        for function in (
            lambda a, b, axis=axis: ((a - b) ** 2).sum(axis),
            lambda a, b, axis=axis: abs(a[1:] - b[..., :1].max()).max(axis),
            lambda a, b, axis=axis: (a > b).sum(axis),
        ):
            assert scratch(function, shape, shape) < np.prod(shape) * 8 / 50


@pytest.mark.parametrize("shape", [(4000, 4000), (300, 300, 300)])
@pytest.mark.usefixtures("common_caches")
def test_stencils_store_no_array(shape):
    def smooth(u):
        return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]

    def periodic(u):
        return u + sum(np.roll(u, step, axis) for step in (1, -1) for axis in range(u.ndim))

    def update(u):
        return er.ops.dynamic_update_slice(u, smooth(u), [1, 1, 0][: u.ndim])

    assert scratch(lambda u: smooth(smooth(smooth(u))), shape) == 0
    assert scratch(lambda u: periodic(periodic(u)), shape) == 0
    assert scratch(lambda u: smooth(np.pad(u, 1)), shape) < 1000
    for function in (update, periodic):
        assert scratch(function, shape, inplace=True) < np.prod(shape) * 8 / 10


def test_an_empty_formula_feeds_nothing():
    x = np.ones((500_000, 0))
    assert_same(er.trace(lambda x: (x + 1).sum(1), x).compile(x)(x), np.zeros(500_000))


@pytest.mark.parametrize("shape", [(2, 8192, 64), (8191, 80), (3, 2, 5000, 32)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.usefixtures("common_caches")
def test_attention_stores_no_scores(shape, dtype):
    def attention(q, k, v):
        scores = q @ np.swapaxes(k, -1, -2) / 8
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v

    operands = [er.Layout(dtype, shape)] * 3
    plan = er.trace(attention, *operands).compile(*operands)
    assert plan.scratch_bytes < 8e6 * np.dtype(dtype).itemsize


def test_windows_are_not_copied():
    windows = np.lib.stride_tricks.sliding_window_view
    assert scratch(lambda x: windows(x, 29).max(-1), (4_000_000,)) == 0
    assert scratch(lambda x, w: windows(x * 2, 29) @ w, (4_000_000,), (29,)) < 1000
    assert scratch(lambda x: windows(x, (5, 5))[::2, ::2].sum((2, 3)), (2000, 2000)) == 0
