"""Drawn stencils, rolls, pads and reductions, with caches so small that every array is tiled."""

import collections
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from support import (
    SERIAL,
    THREADED,
    assert_same,
    fuse_mode,
    pick,
    random_axes,
    rngs,
    scattered,
    with_source,
)

import erased as er
from erased._kernels.runtime.machine import TUNING
from erased.codegen.stages import native_target

EXTENTS = [1, 2, 3, 5, 8, 13, 24, 40, 70, 150, 300, 1100]


@pytest.fixture(autouse=True)
def small_caches(monkeypatch):
    """Each example then chooses its own."""
    for name in ("cache_bytes", "stream_bytes", "thread_cost", "least_emitted"):
        monkeypatch.setattr(TUNING, name, getattr(TUNING, name))
    with fuse_mode("check"):
        yield


def tune(rng):
    TUNING.cache_bytes, TUNING.thread_cost = pick(rng, [512, 4096, 32768]), pick(rng, [1, 2500])
    TUNING.stream_bytes, TUNING.least_emitted = pick(rng, [0, 1 << 25]), pick(rng, [0, 99])


def drawn_shape(rng, limit):
    while True:
        shape = tuple(pick(rng, EXTENTS) for _ in range(pick(rng, [1, 2, 2, 2, 3, 3, 4])))
        if limit // 50 <= math.prod(shape) <= limit:
            return shape


def window(rng, shape, part):
    starts = [rng.integers(n - m + 1) for n, m in zip(shape, part, strict=True)]
    return ", ".join(f"{start}:{start + m}" for start, m in zip(starts, part, strict=True))


def drawn_source(rng, shape):
    """Of a function of two arrays of this shape. Its arithmetic is exact, so NumPy's bits are."""
    shapes, lines = {"a": shape, "b": shape}, []

    def term(part):
        names = [x for x in shapes if all(np.greater_equal(shapes[x], part))]
        name = names[-1] if rng.random() < 0.6 else pick(rng, names)
        text, axis = f"{name}[{window(rng, shapes[name], part)}]", rng.integers(len(part))
        line = [1 if n == axis else extent for n, extent in enumerate(part)]
        return pick(rng, [
            *[text] * 6,
            *[f"np.roll({text}, {pick(rng, [1, -1, 2, -3, 77])}, {axis})"] * 2,
            f"np.roll({text}, (1, -1), ({axis}, 0))",
            f"np.flip({text}, {axis})" if rng.random() < 0.3 else text,
            f"({text} + b[{window(rng, shape, np.minimum(line, 1))}])",
            f"np.concatenate([{text} + 1, {text}], {axis})[{':, ' * axis}1:{part[axis] + 1}]",
        ])  # fmt: skip

    def formula(part):
        text = term(part)
        for _ in range(rng.integers(1, 5)):
            text = pick(rng, [
                "({} + {})", "({} - {} * 2)", "({} * {})", "np.maximum({}, {})",
                "np.where({} > 1, {}, 3)",
            ]).format(text, term(part))  # fmt: skip
        return text

    for name in "cdefg"[: rng.integers(1, 6)]:
        last = shapes[list(shapes)[-1]]
        part = tuple(
            max(1, n - pick(rng, [0, 0, 1, 2, 2])) for n in np.minimum(last, shape).tolist()
        )
        kind = rng.random()
        if kind < 0.4:
            lines.append(f"{pick(rng, 'ab')}[{window(rng, shape, part)}] = {formula(part)}")
        elif kind < 0.55:
            widths, mode = rng.integers(0, 3, (len(part), 2)), pick(rng, ["constant", "edge"])
            lines.append(f"{name} = np.pad({formula(part)}, {widths.tolist()}, {mode!r})")
            shapes[name] = tuple(np.add(part, widths.sum(1)).tolist())
        else:
            lines.append(f"{name} = {formula(part)}")
            shapes[name] = part
    results = [f"{x} + 1" for x in shapes if x == list(shapes)[-1] or rng.random() < 0.1]
    return "\n    ".join(["def function(a, b):", *lines, f"return {', '.join(results)},"])


def check_stencil(rng):
    """Returns what `explain` says."""
    tune(rng)
    shape, dtype = drawn_shape(rng, 20_000), pick(rng, ["f4", "f8", "f8", "u1", "i4"])
    exec(with_source(source := drawn_source(rng, shape)), names := {"np": np})
    order = pick(rng, ["C", "C", "C", "F", None])
    plain = [np.asarray(rng.random(shape) * 3, dtype, order) for _ in range(2)]
    ours = [x.copy("K") if order else scattered(rng, x) for x in plain]
    function = names["function"]
    if rng.random() < 0.5:
        fused = er.fuse(function, strict=True)
    else:
        fused = er.fuse(lambda a, b: function(a, b) if a is not b else None)  # so Python runs
    expected = function(*plain)
    for got, wanted in zip([*fused(*ours), *ours], [*expected, *plain], strict=True):
        np.testing.assert_array_equal(got, wanted, source, strict=True)
    return fused.explain(*ours)


@given(rngs)
def test_drawn_stencils_give_numpys_bits(rng):
    check_stencil(rng)


@pytest.mark.thorough
def test_the_drawn_stencils_reach_each_path():
    paths, seen = (
        (" tiles;", "stored one late", "across gaps", "machine code"),
        collections.Counter(),
    )
    for seed in range(150):
        text = check_stencil(np.random.default_rng(seed))
        seen.update(path for path in paths if path in text)
    assert all(seen[path] >= 3 for path in paths[: 3 + bool(native_target())]), seen


@pytest.mark.parametrize("shape", [(5, 70, 300), (2, 4, 700, 30), (4, 5, 9000)])
@pytest.mark.parametrize("stream_bytes", [0, 1 << 25])
def test_wide_planes_go_in_bands(shape, stream_bytes):
    def stencil(u):
        return u[..., 2:, 1:-1, 1:] + u[..., :-2, 2:, 1:] * u[..., 1:-1, :-2, :-1]

    TUNING.cache_bytes, TUNING.stream_bytes, TUNING.thread_cost = 1 << 18, stream_bytes, 1
    u = np.random.default_rng(0).random(shape)
    plan = er.trace(stencil, u).compile(u)
    assert "in bands" in plan.explain()
    assert_same(plan(u, ctx=THREADED), stencil(u))


def check_reduction(rng):
    tune(rng)
    shape, dtype = (
        drawn_shape(rng, pick(rng, [30_000, 600_000])),
        pick(rng, ["f4", "f8", "f2", "i2"]),
    )
    other = tuple(1 if rng.random() < 0.3 else n for n in shape)
    a, b = [(rng.standard_normal(x) * 9).astype(dtype) for x in (shape, other)]
    a = pick(rng, [a, a, np.asfortranarray(a), scattered(rng, a)])
    name, axes = pick(rng, ["sum"] * 5 + ["max", "argmin", "any"]), tuple(random_axes(rng, a.ndim))
    axes, also = rng.integers(a.ndim) if name == "argmin" else axes, rng.integers(3)

    def function(a, b):
        gap = (a - b) * (a - b) if name != "any" else a - b > 30
        return getattr(gap, name)(axes), *[(), (gap,), (a + b,)][also]

    plan = er.trace(function, a, b).compile(a, b)
    got = plan(a, b, ctx=THREADED)
    got = got if also else (got,)
    gap = er.trace(lambda a, b: (a - b) * (a - b) if name != "any" else a - b > 30, a, b)
    gap = gap.compile(a, b)(a, b)
    alone = er.trace(lambda x: getattr(x, name)(axes), gap).compile(gap)(gap, ctx=SERIAL)
    for ours, wanted in zip(got, [alone, *[(), (gap,), (a + b,)][also]], strict=True):
        assert_same(ours, wanted)
    return plan.explain()


@given(rngs)
def test_a_fused_reduction_keeps_its_bits(rng):
    check_reduction(rng)


def test_the_drawn_reductions_reach_each_path():
    texts = [check_reduction(np.random.default_rng(seed)) for seed in range(60)]
    for words in itertools.product(["fed ", " tiles;"], ["along rows", "across rows"]):
        assert any(all(word in text for word in words) for text in texts), words
