"""Every inner loop of this SIMD level runs, in a plan whose result is checked.

Each loop's address is swapped for a stub that notes the call and passes it on.
"""

import ctypes
import itertools
import math
import re

import numpy as np
import pytest
from oracle import evaluate
from support import SERIAL, assert_same, run_python, values

import erased as er
from erased._kernels.runtime import machine
from erased.codegen.stages import native_target
from erased.op_table import ALL, COMPLEX, HALF, INEXACT, INTEGER, NATIVE_FLOAT, NUMBER, OPS

Loop = ctypes.CFUNCTYPE(*[ctypes.c_ssize_t] * 8)  # none has more arguments, and all are words
STUBS = []  # never freed, since cached plans may keep their addresses
RNG = np.random.default_rng(0)
WIDE = {
    "rsqrt": lambda x: x**-0.5,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
}
UP_TO_ONE = ("arcsin", "arccos", "arctanh", "erfc")  # beyond, undefined or too small for a half


def run(make, *arrays):
    return make(*arrays)(*arrays, ctx=SERIAL)


def formula(instructions, *xs, **options):
    return run(lambda *xs: er.FusedPlan(instructions, *xs, **options), *xs)


def small(shape, dtype):
    """From 1 to 3, or for bools either, so that every op is defined and nothing overflows."""
    return RNG.integers(dtype != "bool", 2 if dtype == "bool" else 4, shape).astype(dtype)


def elementwise_ops():
    for op in OPS.values():
        for dtype, scalar in itertools.product(op.dtypes, [None, *range(op.arity)]):
            kinds = ["bool" if name == "pred" else dtype for name in op.operands.split()]
            xs = [small(() if n == scalar else 70, kind) for n, kind in enumerate(kinds)]
            xs = [x / x.dtype.type(4) for x in xs] if op.name in UP_TO_ONE else xs
            got = formula([(op.name, *range(op.arity))], *xs)
            if dtype not in INEXACT or (op.exact and not (dtype in COMPLEX and op.rare)):
                assert_same(got, evaluate(op.name, *xs))
                continue
            function = WIDE.get(op.name) or getattr(np, op.name)
            expected = function(*[x.astype("c16" if dtype in COMPLEX else "f8") for x in xs])
            tolerance = 4 * (2.0**-8 if dtype in HALF else np.finfo(dtype).eps)
            np.testing.assert_allclose(got.astype(expected.dtype), expected, tolerance)


def tails_of_stepped_inputs():
    for dtype in ("u1", "i2", "f4", "f8", "c16"):
        x = small((2, 1001), dtype)[:, ::-1]
        plan = er.FusedPlan([("add", 0, 1)], y := x * 1, x, inplace=True)
        assert_same(plan(y, x), x + x)


def conversions_and_stores():
    for source, target in itertools.product(ALL, ALL):
        x = small(70, source)
        assert_same(formula([("convert", 0, target)], x), x.real.astype("f8").astype(target))
    for dtype in ("u1", "u2", "u4", "u8", "c16"):
        x = small(5000, dtype)
        assert_same(formula([("add", 0, 0)], x.copy(), inplace=True), x + x)
        assert_same(formula([("add", 0, 0)], x), x + x)
    x = small(70, "i8")
    checked = er.Program(1, [er.Instruction("convert", [0], {"dtype": "i1", "checked": True})], [1])
    assert_same(run(checked.compile, x), x.astype("i1"))


def moves():
    for width in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 40):
        x = values(RNG, (64, 192), f"V{width}")
        sources = [
            x,
            x.T,
            x[:, ::17],
            x[:, ::-1],
            x[:, :1].T,
            x.reshape(8, 8, 4, 48)[:5, :3, :3, 0].T,
        ]
        sources += [np.broadcast_to(x[:, :1], (64, n)) for n in (5, 70)]
        sources += [x[:n].T for n in range(2, 9)] + [x.reshape(-1, n).T for n in (2, 3, 4)]
        sources += [x.ravel()[::n] for n in range(2, 7)] + [x.reshape(64, -1, 3)[:, ::-1]]
        sources += [x.reshape(-1, 4)[:, ::-1], x[:, :7][:, ::-1]]
        sources += [x.reshape(-1, 3)[:, ::-1], x[:, :60][:, ::-1], x[:, :120:2]]
        for source in sources:
            assert_same(run(er.CopyPlan, source), source)


def reductions():
    functions = {"sum_squares": lambda x, axis, **kind: np.sum(x * x, axis, **kind)}
    shapes = [((9, 3000), 1), ((9, 100), 1), ((300, 2), 1), ((9, 300), 0), ((300, 40), 0)]
    for dtype, (shape, axis) in itertools.product(ALL, shapes):
        x = np.where(RNG.random(shape) < 0.003, 2, 1).astype(dtype)
        names = ["all", "any"] + ["max", "min", "argmax", "argmin"] * (dtype not in COMPLEX)
        names += ["sum", "prod"] * (dtype in NUMBER and dtype not in HALF)
        for name in names + ["sum_squares"] * (dtype in INTEGER + NATIVE_FLOAT):
            kind = {"dtype": dtype} if name in ("sum", "prod", "sum_squares") else {}
            expected = (functions.get(name) or getattr(np, name))(x, axis, **kind)
            assert_same(run(lambda x, a=(name, x, axis): er.ReducePlan(*a), x), expected)
            if name in ("sum", "prod"):
                got = run(lambda x, a=(name, x, axis): er.ScanPlan(*a), x)
                assert_same(got, getattr(np, f"cum{name}")(x, axis, dtype))
            if name in ("max", "min"):
                got = run(lambda x, a=(name, x, axis): er.ScanPlan(*a), x)
                assert_same(got, getattr(np, f"{name}imum").accumulate(x, axis))


def searches_past_nans():
    for dtype in NATIVE_FLOAT:
        x = np.where(np.eye(99), np.nan, 1).astype(dtype)
        assert_same(er.ops.argmax(x, 1), np.arange(99))


def column_sums_in_numpys_order():
    x = RNG.random((700, 300), "float32")
    for f in (lambda x: (x + x).sum(0), lambda x: (x + x).var(0)):
        assert_same(er.fuse(f)(x, ctx=SERIAL), f(x))


def gathers_and_scatters():
    rows, gather = RNG.permutation(40), er.GatherSpec([], [0], [0], 1, [1])
    scatter = er.ScatterSpec([], [0], [0], 1)
    for width, mode in itertools.product(
        (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48), ("clamp", "raise")
    ):
        x, at = values(RNG, (40,), f"V{width}"), (rows + (mode == "clamp")).astype("u8")
        got = run(lambda *xs, mode=mode: er.GatherPlan(*xs, gather, mode=mode), x, at)
        assert_same(got, x.take(at.astype(int), mode="clip"))
        got = run(lambda *xs: er.ScatterPlan(*xs, scatter, combine="set"), x, rows, x)
        assert_same(got, x[np.argsort(rows)])
    got = run(lambda *xs: er.GatherPlan(*xs, gather, mode="fill"), rows, rows + 1)
    assert_same(got, np.append(rows, 0)[rows + 1])
    for name in ("add", "multiply", "maximum", "minimum"):
        for dtype in OPS[name].dtypes:
            x = small(40, dtype)
            got = run(lambda *xs, name=name: er.ScatterPlan(*xs, scatter, combine=name), x, rows, x)
            assert_same(got, evaluate(name, x, x[np.argsort(rows)]))


def products():
    for dtype in INTEGER + NATIVE_FLOAT + COMPLEX:
        for x in (small((3, 3), dtype), small((40, 40), dtype), small((20, 20), dtype)):
            assert_same(run(lambda a, b: er.DotPlan(a, b, (1, 0)), x, x), x @ x)
        x = small((2, 2, 99), dtype)
        got = run(lambda a, b: er.DotPlan(a, b, (1, 0), (2, 2)), x, x)
        assert_same(got, np.einsum("ijn,jkn->nik", x, x))
    for dtype, side, kind in itertools.product(NATIVE_FLOAT, (2, 3, 4, 5), ["nij,njk", "ni,ij"]):
        a, b = (small([999 if x == "n" else side for x in term], dtype) for term in kind.split(","))
        for other in (b, b.mT, b[..., :1].copy()):
            assert_same(er.ops.matmul(a, other), a @ other)


def matrix_products():
    for dtype in NATIVE_FLOAT + COMPLEX + HALF + ("int8", "uint8"):
        wide = dtype if dtype in NATIVE_FLOAT + COMPLEX else "f4"
        x = small((200, 200), dtype)
        pairs = [(x.T, x[0].astype(wide)), (x, x[0].astype(wide)), (x, x)]
        for a, b in pairs + [(x, x[0])] * (dtype == "int8"):
            sums = "i4" if b.dtype == "int8" else wide
            product = er.trace(lambda a, b, t=sums: a.astype(t) @ b.astype(t), a, b)
            expected = a.astype(sums) @ b.astype(sums)
            assert_same(run(product.compile, a, b), expected)
            assert_same(product.compile(b, constants={0: a})(b, ctx=SERIAL), expected)
    for dtype in NATIVE_FLOAT:
        x, kernel = small((1, 20, 20, 32), dtype), small((32, 1, 3, 3), dtype)
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
        got = run(lambda *xs: er.ConvolutionPlan(*xs, groups=32), x.transpose(0, 3, 1, 2), kernel)
        assert_same(got, np.einsum("nhwcij,cij->nchw", windows, kernel[:, 0]))


def sorts():
    for dtype, shape in itertools.product(INTEGER + NATIVE_FLOAT, [(70, 30), (1, 9000)]):
        x = (RNG.integers(-9, 9, shape) * RNG.random(shape) * 1e4).astype("i8").astype(dtype)
        x[:, 0] = np.nan if dtype in NATIVE_FLOAT else 0
        assert_same(run(er.SortPlan, x), np.sort(x))
    for x in (
        RNG.integers(-128, 128, (2, 2000), "i1"),
        RNG.integers(256, size=(2, 2000), dtype="u1"),
    ):
        assert_same(run(er.SortPlan, x), np.sort(x))


def check_every_loop():
    er.set_num_threads(1)  # a short plan keeps the GIL, which a worker's stub would wait for
    reached, loops = set(), machine.all_loops()
    names = {name for name, address in loops.items() if address}
    for name in names:

        def noting(*arguments, name=name, loop=Loop(loops[name])):  # noqa: B008
            reached.add(name)
            return loop(*arguments)

        STUBS.append(Loop(noting))
        loops[name] = ctypes.cast(STUBS[-1], ctypes.c_void_p).value
    tails_of_stepped_inputs()
    if not native_target():
        reached |= {name for name in names if re.fullmatch(r"stepped \d+", name)}
    elif native_target().vector_bytes == 16:  # one such item leaves no tail
        reached.add("stepped 16")
    machine.TUNING.least_emitted = 1 << 62
    for family in (elementwise_ops, reductions, column_sums_in_numpys_order, products):
        family()
    searches_past_nans()
    matrix_products()
    loops["panel extension int16_pairs"] = 0  # which hides the plain one
    matrix_products()
    x = small((200, 200), "i2")
    assert_same(er.ops.dot_general(x, x, (1, 0), dtype="i4"), x.astype("i4") @ x)
    sorts()
    for stream_bytes in (machine.TUNING.stream_bytes, 0):
        machine.TUNING.stream_bytes = stream_bytes
        for family in (conversions_and_stores, moves, gathers_and_scatters):
            family()
    assert not names - reached, sorted(names - reached)


if __name__ == "check":
    check_every_loop()


@pytest.mark.thorough
def test_every_loop_runs_and_is_right():
    """In a process of its own, since caches keep the stubs, which need the GIL."""
    run_python(f"import runpy; runpy.run_path({__file__!r}, run_name='check')")
