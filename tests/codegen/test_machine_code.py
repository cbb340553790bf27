"""Machine code against the block loops, with each array against an unreadable page."""

import gc
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from drawn_formulas import drawn_instructions, emitting, fenced, hard_values, single_ops
from erased._kernels.elementwise.machine_code import LIVE_CODE
from hypothesis import given
from support import CANARY, THREADED, assert_same, pick, rngs, run_python

import erased as er
from erased._kernels.elementwise.elementwise_planner import assembler_of
from erased.codegen.loop import lane_of
from erased.codegen.stages import native_target
from erased.formulas.ir import FormulaBuilder
from erased.formulas.narrowing import narrow
from erased.op_table import ALL, INTEGER, OPS, ORDERED

pytestmark = pytest.mark.skipif(not native_target(), reason="this level only interprets")


def both_ways(instructions, xs, **options):
    plans = []
    for always in (True, False):
        with emitting(always):
            plans.append(er.FusedPlan(instructions, *xs, **options))
    return plans


@pytest.mark.thorough
def test_each_op_and_conversion():
    rng, emitted = np.random.default_rng(0), set()
    for instruction, dtypes in single_ops():
        op, dtype = OPS.get(instruction[0]), dtypes[-1]
        for is_tame in (False, True, "positive") if op and not op.exact else (False,):
            xs = [hard_values(rng, 777, x, is_tame) for x in dtypes]
            if op and op.guard and dtype in INTEGER:
                xs[1] = np.maximum(xs[1], 1)
            uses = [([instruction], xs)]
            if len(xs) == 2:  # with a scalar, and with constants
                uses += [([instruction], [xs[0], xs[1][n : n + 1]]) for n in range(3)]
                uses += [([("constant", x), instruction], xs[:1]) for x in xs[1][:8]]
            for instructions, operands in uses:
                fast, slow = both_ways(instructions, operands)
                assert_same(fast(*operands), slow(*operands))
                if "machine code" in fast.explain():
                    emitted.add((instruction[0], dtype))
    for name in "add multiply maximum less select abs clamp convert".split():
        assert {(name, x) for x in OPS.get(name, OPS["less"]).dtypes if x in ORDERED} <= emitted
    assert {("multiply", "complex64"), ("tanh", "float64"), ("mod", "int32")} <= emitted


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_division_by_constants(dtype):
    rng, top = np.random.default_rng(0), np.iinfo(dtype).max
    for divisor in {*range(1, 24), top, top // 2, top // 2 + 1, *rng.integers(1, top, 20).tolist()}:
        near = (rng.integers(top // divisor + 1, size=200) * divisor + [[-1], [0]]).astype(dtype)
        x = np.concatenate([hard_values(rng, 300, dtype), *near, *-near])
        steps = [("constant", x.dtype.type(divisor)), ("floor_divide", 0, 1), ("fmod", 0, 1)]
        with emitting(True):
            quotient, rest = er.FusedPlan(steps, x, outputs=[2, 3])(x)
        assert_same(quotient, x // divisor)
        assert_same(rest, np.fmod(x, divisor))


@pytest.mark.parametrize("step", [1, -1, 2, 3, 4])
@pytest.mark.parametrize(
    ("dtype", "working"),
    [
        ("u1", "u1"),
        ("u1", "i2"),
        ("i1", "f4"),
        ("u1", "f8"),
        ("f2", "f4"),
        ("f4", "c16"),
        ("f8", "f8"),
    ],
)
def test_every_tail_length(dtype, working, step):
    rng = np.random.default_rng(0)
    steps = [("convert", 0, working), ("add", 1, 1), ("convert", 2, dtype)]
    steps[2:] = [("real", 2), ("convert", 3, dtype)] if working[0] == "c" else steps[2:]
    lanes = native_target().vector_bytes // np.dtype(working).itemsize
    for length in [*range(1, 6 * lanes + 2), 17 * lanes + 3, 140]:
        values = hard_values(rng, 2 * length, dtype)
        (x, _), (dest, memory) = (fenced(rng, values, (2, length), n, 3) for n in (step, 1))
        fast, slow = both_ways(steps, [x], out=dest)
        assert_same(fast.execute(dest, x), slow(x))
        dest.view("u1")[...] = CANARY
        assert (memory == CANARY).all()


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_drawn_formulas(rng):
    shape = pick(rng, [1, 1, 2, 7]), int(rng.integers(1, pick(rng, [70, 300, 5000])))
    kinds = [pick(rng, ALL) for _ in range(pick(rng, [1, 1, 2, 3]))]
    dtypes, xs = [pick(rng, kinds) for _ in range(pick(rng, [1, 2, 3, 4, 14]))], []
    is_tame = pick(rng, [False, True, "positive"])
    for dtype in dtypes:
        own = tuple(n if not xs or rng.random() < 0.8 else 1 for n in shape)
        values, step = (
            hard_values(rng, np.prod(own), dtype, is_tame),
            pick(rng, [1] * 8 + [-1, 2, 3, 4, 5]),
        )
        xs.append(fenced(rng, values, own, step if xs else 1, pick(rng, [0, 0, 5]))[0])
    steps, dtypes = drawn_instructions(rng, dtypes, pick(rng, [1, 3, 8, 25, 200]))
    outputs = [
        len(dtypes) - 1,
        *[int(rng.integers(len(dtypes))) for _ in range(pick(rng, [0, 0, 1, 12]))],
    ]
    inplace = dtypes[-1] == dtypes[0] and rng.random() < 0.5
    fast, slow = both_ways(steps, xs, outputs=outputs, inplace=inplace)
    before = xs[0].copy()
    wanted = slow(*xs)
    wanted = [x.copy() for x in (wanted if len(outputs) > 1 else [wanted])]
    xs[0].view(f"V{before.itemsize}")[...] = before.view(f"V{before.itemsize}")
    got = fast(*xs, ctx=THREADED)
    for pair in zip(got if len(outputs) > 1 else [got], wanted, strict=True):
        assert_same(*pair)


@given(rngs)
def test_wide_arithmetic_on_narrow_numbers(rng):
    """Whichever lanes their ranges allow."""
    wide, names = pick(rng, ["int32", "int64", "uint32", "uint64"]), "add subtract multiply maximum"
    xs = [hard_values(rng, 500, pick(rng, ["u1", "u1", "i1", "?", "i2", "u2"])) for _ in range(3)]
    steps = [("convert", n, wide) for n in range(3)]
    numbers = [3, 4]
    for _ in range(rng.integers(1, 9)):
        numbers.append(last := 2 + len(steps))
        other = pick(rng, numbers)
        if rng.random() < 0.6:
            op = pick(rng, f"{names} floor_divide mod shift_left shift_right bitwise_and".split())
            steps += [("constant", np.dtype(wide).type(pick(rng, [1, 3, 8, 17, 255, 40000])))]
            steps += [(op, last, last + 1)]
        elif rng.random() < 0.3:
            steps += [("less", last, other), ("select", last + 1, other, last), ("abs", last + 2)]
        else:
            steps += [(pick(rng, f"{names} minimum bitwise_xor bitwise_or".split()), other, last)]
    steps += [("convert", 2 + len(steps), pick(rng, [wide, "u1", "i2", "f4", "f8", "?"]))]
    fast, slow = both_ways(steps, xs)
    assert_same(fast(*xs), slow(*xs))


def test_pixels_stay_in_narrow_lanes():
    builder = FormulaBuilder(["uint8"] * 2)
    a, b = (builder.convert(n, "int64") for n in range(2))
    scaled = builder.apply(OPS["multiply"], [a, builder.constant(np.array(100))])
    formula = builder.finish(
        [builder.convert(builder.apply(OPS["subtract"], [scaled, b]), "uint8")]
    )
    assert (lane_of(formula), lane_of(narrow(formula))) == (8, 2)


def curve(scale):
    return [("constant", np.float64(scale)), ("multiply", 0, 1), ("tanh", 2), ("add", 3, 0)]


def test_code_is_shared_and_then_freed():
    assembler_of.cache_clear()
    gc.collect()
    before = set(LIVE_CODE)
    with emitting(True):
        plans = [er.FusedPlan([*curve(n + 0.3), ("erf", 4)], np.ones(99)) for n in range(5)]
    assert len(set(LIVE_CODE) - before) == 1
    del plans
    assembler_of.cache_clear()
    gc.collect()
    assert set(LIVE_CODE) <= before


@pytest.mark.linux
def test_no_page_of_code_is_writable_and_a_child_can_run_it():
    def unnamed(permissions):
        return re.findall(
            rf"^\S+ {permissions} \S+ 00:00 0 *$", Path("/proc/self/maps").read_text(), re.M
        )

    x, before = np.ones(5000), unnamed("rwxp")
    with emitting(True):
        plan = er.FusedPlan(curve(2), x)
    assert "machine code" in plan.explain() and unnamed("r-xp") and unnamed("rwxp") == before
    if not (child := os.fork()):
        negated = er.FusedPlan([*curve(2), ("negate", 4)], x)
        er.set_num_threads(1)  # qemu cannot start a thread in a child
        os._exit(int(not (-plan(x) == negated(x)).all()))
    assert os.waitpid(child, 0)[1] == 0


EXPLAINED = """
    x = np.linspace(-3, 3, 5000)
    plan = er.FusedPlan([("multiply", 0, 0), ("tanh", 1), ("add", 2, 0)], x[::-1])
    text = plan.explain()
    print("machine code" in text, "interpreted" in text, plan(x[::-1]).sum().hex())
"""


def test_turning_it_off():
    on, off = (run_python(EXPLAINED, ERASED_CODEGEN=x).split() for x in "10")
    assert (on[:2], off[:2], on[2]) == (["True", "False"], ["False", "True"], off[2])


@pytest.mark.linux
def test_a_system_that_refuses_executable_memory():
    refusing = """
    import ctypes
    if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE: no page may become executable
        raise SystemExit(print("unknown"))
    """
    refused = run_python(refusing.rstrip(" ") + EXPLAINED.lstrip("\n"))
    if refused == "unknown" or "qemu" in sys.executable:
        pytest.skip("this kernel cannot be told to refuse")
    assert refused.split() == ["False", "True", run_python(EXPLAINED).split()[2]]
