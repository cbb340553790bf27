"""Drawn programs of every primitive that can be tiled, with caches so small that most of them are.

A tiled plan must give the bits of the same program with no tiles, and NumPy's values.
"""

import collections
import dataclasses
import math
import re

import numpy as np
import pytest
from hypothesis import given
from numpy.lib.stride_tricks import sliding_window_view
from support import SERIAL, THREADED, assert_same, pick, rngs, scattered

import erased as er
from erased._kernels.runtime.machine import TUNING
from erased.compiler.pipeline import compile_graph, private_plan
from erased.compiler.schedule import Operands
from erased.graph import values
from erased.primitives.base import Primitive
from erased.primitives.reduction import Reduce

EXTENTS = [2, 3, 4, 6, 12, 16, 30, 48, 70, 128, 250, 600]
NAMES = {"np": np, "windows": sliding_window_view}


def drawn_step(rng, x, constants):
    """The text of an expression of the array `x`."""

    def constant(array):
        constants.append(array)
        return f"c[{len(constants) - 1}]"

    axis = pick(rng, [x.ndim - 1, rng.integers(x.ndim)])
    n, before, width = x.shape[axis], ":, " * axis, pick(rng, EXTENTS[:9])
    weights = (rng.standard_normal((x.shape[-1], width)) / x.shape[-1] ** 0.5).astype(x.dtype)
    split = next(k for k in (4, 3, 2, 1) if n % k == 0)
    gaps = [int(a == axis) for a in range(x.ndim)]
    indices = rng.integers(-n, n, pick(rng, [n, width]))
    return pick(rng, [
        *[lambda: "np.tanh(x) + x * 0.5"] * 2,
        lambda: f"x - x.max({axis}, keepdims=True)",
        lambda: f"x - (x * x).mean({axis}, keepdims=True) / 9",
        lambda: f"x.mean({axis})",
        lambda: f"x.cumsum({axis}) / {n}",
        lambda: f"x + np.roll(x, {pick(rng, [1, -1, 5])}, {axis})",
        lambda: f"np.pad(x, {rng.integers(0, 3, (x.ndim, 2)).tolist()})",
        lambda: f"np.pad(x, 1, {pick(rng, ['edge', 'wrap'])!r})",
        lambda: f"er.ops.pad(x, 1, {[-1] * x.ndim}, {[2] * x.ndim}, {gaps})",
        lambda: f"np.concatenate([x, -x], {axis})",
        lambda: f"np.stack([x, x * 2], {axis + 1})",
        lambda: f"x[{before}1:] - x[{before}:-1]",
        lambda: f"x[{before}::{pick(rng, [2, -1])}]",
        lambda: f"np.swapaxes(x, {axis}, 0){pick(rng, ['', '.copy()'])}",
        lambda: f"x.reshape({(*x.shape[:axis], split, n // split, *x.shape[axis + 1:])})",
        lambda: f"x.reshape({(*x.shape[: max(0, axis - 1)], -1, *x.shape[axis + 1:])})",
        lambda: "np.diagonal(x, 0, 0, -1) + x.mean(0)[..., :1]" if x.ndim > 2 else "x * 3",
        lambda: f"windows(x, {min(n, 3)}, {axis})",
        lambda: f"np.take(x, {constant(indices)}, {axis})",
        *[lambda: f"x @ {constant(weights)}"] * 3,
        lambda: f"x @ {constant(weights[:, 0].copy())}",
        lambda: f"x @ np.swapaxes(x, -1, {-min(2, x.ndim)}) / {x.shape[-1]}",
    ])()  # fmt: skip


def drawn_program(rng):
    """A function, its argument, its text, and whether its first result can replace the argument."""
    shape = (1 << 30,)
    while not 2000 <= math.prod(shape) <= 60_000:
        shape = tuple(pick(rng, EXTENTS) for _ in range(pick(rng, [1, 2, 2, 2, 3, 3])))
    first = x = rng.standard_normal(shape).astype(pick(rng, ["f4", "f8"]))
    names, lines, count = {**NAMES, "er": er, "c": []}, [], rng.integers(2, 9)
    for _ in range(40):
        text = drawn_step(rng, x, names["c"])
        is_huge = "@ np" in text and x.size * x.shape[-min(2, x.ndim)] > 200_000 * x.shape[-1]
        y = x[:0] if is_huge else eval(text, names, {"x": x})
        if len(lines) < count and 500 <= y.size <= 200_000 and y.ndim <= 5:
            x, is_kept = y, rng.random() < 0.15
            lines.append(f"x = {text}" + "; kept.append(x)" * is_kept)
    source = "\n    ".join(["def function(x):", "kept = []", *lines, "return x * 2, *kept"])
    exec(source, names)
    argument = pick(rng, [first, first, np.asfortranarray(first), scattered(rng, first)])
    return names["function"], argument, source, x.shape == shape and rng.random() < 0.7


def check_program(rng):
    """Returns what the tiler made."""
    function, x, source, inplace = drawn_program(rng)
    program, results = er.trace(function, x), []
    for cache_bytes, ctx in (1 << 40, SERIAL), (pick(rng, [2048, 8192, 32768]), THREADED):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(TUNING, "cache_bytes", cache_bytes)
            patch.setattr(TUNING, "stream_bytes", pick(rng, [0, 1 << 25]))
            patch.setattr(TUNING, "thread_cost", pick(rng, [1, 2500]))
            argument = x.copy("K") if inplace else x
            plan = program.compile(argument, inplace=inplace)
            got = plan(argument, ctx=ctx)
            results.append(got if isinstance(got, tuple) else (got,))
            text = "\n".join(program._passes(argument, inplace=inplace).stages["tile"])
    for whole, tiled, expected in zip(*results, function(x), strict=True):
        np.testing.assert_array_equal(tiled, whole, source, strict=True)
        np.testing.assert_allclose(
            tiled, expected, 0, 1e-3 * max(1, abs(expected).max()), err_msg=source
        )
    return text


@given(rngs)
def test_tiles_change_no_bit(rng):
    check_program(rng)


@pytest.mark.thorough
def test_each_primitive_is_tiled_as_a_producer_and_as_a_consumer():
    seen = collections.Counter()
    for seed in range(150):
        text = re.sub(r"<.*?>", "", check_program(np.random.default_rng(seed)))
        for how, works in re.findall(r"(\S+) tiles of \[.*?\] \[(.*?)\]", text):
            works = works.split(", ")
            seen.update([how, *[f"{x} >" for x in works[:-1]], *[f"> {x}" for x in works[1:]]])
    kinds = "map reduce scan pad concatenate gather dot".split()
    wanted = ["parallel", "sequential", *[f"{x} >" for x in kinds], *[f"> {x}" for x in kinds]]
    assert [x for x in wanted if not seen[x]] == [], seen


def test_a_result_whose_diagonal_is_read_is_stored_whole():
    def function(x):
        y = x.cumsum(2)
        return y, np.diagonal(y).transpose(1, 0) * 2

    x = np.random.default_rng(0).random((40, 40, 2000))
    for ours, wanted in zip(er.trace(function, x).compile(x)(x), function(x), strict=True):
        assert_same(ours, wanted)


@dataclasses.dataclass(frozen=True)
class RowRange(Primitive):
    """The least and the greatest element of each row."""

    can_tile = True
    results = property(lambda self: [(self.dtype, self.shape)] * 2)

    def needs(self, box, operands):
        return Reduce(self.dtype, self.shape, "min", (1,)).needs(box, operands)

    def lower(self, dests, sources, allocate):
        halves = [Reduce(self.dtype, self.shape, op, (1,)) for op in ("min", "max")]
        return [x.lower([d], sources, allocate)[0] for x, d in zip(halves, dests, strict=True)]


@pytest.mark.parametrize("returned", [(), (0,), (1,), (1, 0)])
@pytest.mark.parametrize("used", [(0,), (1,), (0, 1)])
def test_a_primitive_with_two_results_is_placed_and_tiled(used, returned):
    array = np.random.default_rng(0).random((20_000, 50))
    expected = [array.min(1, keepdims=True), array.max(1, keepdims=True)]
    total = x = values.Input(array.dtype, array.shape, ())
    ends = values.results_of(RowRange(x.dtype, (len(array), 1)), values.apply("abs", x))
    for n in used:
        total = values.apply("subtract", total, ends[n])
    graph = values.Graph([x], [values.apply("abs", x), total, *[ends[n] for n in returned]])
    plan = private_plan("test", compile_graph(graph, Operands("test", [er.Layout.of(array)])))
    _, got, *others = plan(array)
    for n in used:
        array = array - expected[n]
    for ours, wanted in zip([got, *others], [array, *[expected[n] for n in returned]], strict=True):
        assert_same(ours, wanted)
    assert plan.scratch_bytes == 0 and " tiles;" in plan.explain()


def test_a_product_that_overwrites_its_factor_is_not_tiled_with_a_later_task():
    def function(w, x):
        y = w @ x
        return y, w * y[:, None]

    w = np.random.default_rng(0).integers(-9, 9, (1024, 1024), "i4")
    x = w[0].copy()
    expected, plan = function(w, x), er.trace(function, w, x).compile(w, x, inplace={0: 1})
    for ours, wanted in zip(plan(w, x), expected, strict=True):
        assert_same(ours, wanted)


@pytest.mark.parametrize("rows", [4099, 1001])
def test_the_ends_of_an_update_in_place_store_what_is_read_later(rows):
    def function(u):
        t = u[2:] + u[:-2]
        u = er.ops.dynamic_update_slice(u, t, [1, 0])
        return u, (t + u[0, 0]).sum(0)

    u = np.random.default_rng(0).integers(-9, 9, (rows, 1024), "i4")
    expected, program = function(u), er.trace(function, u)
    assert "one late" in program.compile(u, inplace=True).explain()
    for ours, wanted in zip(program.compile(u, inplace=True)(u), expected, strict=True):
        assert_same(ours, wanted)
