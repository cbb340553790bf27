import functools

import numpy as np
import pytest
from hypothesis import given
from oracle import evaluate
from samples import alone, random_instructions
from support import (
    THREADED,
    assert_same,
    blank,
    check_plan,
    pick,
    random_array,
    random_shape,
    rngs,
    scattered,
)

import erased as er
from erased._kernels.runtime.machine import TUNING
from erased.op_table import ALL, NUMBER

pytestmark = pytest.mark.usefixtures("thresholds")


def broadcastable(rng, shape, dtype):
    own = [1 if rng.random() < 0.25 else n for n in shape][pick(rng, [0, 0, 0, 1]) :]
    return random_array(rng, tuple(own), dtype)


@given(rngs)
def test_any_layouts(rng):
    shape, dtype = random_shape(rng), pick(rng, NUMBER)
    a = random_array(rng, shape, dtype)
    b, c = broadcastable(rng, shape, dtype), broadcastable(rng, shape, dtype)
    make = functools.partial(er.FusedPlan, [("multiply", 0, 1), ("subtract", 2, 3)], a, b, c)
    check_plan(rng, make, [a, b, c], evaluate("subtract", c, evaluate("multiply", a, b)))


@given(rngs)
def test_same_bits_as_one_op_at_a_time(rng):
    shape, dtype = random_shape(rng, 20_000), pick(rng, ALL)
    xs = [
        random_array(rng, shape, dtype),
        broadcastable(rng, shape, dtype),
        broadcastable(rng, shape, pick(rng, ALL)),
    ]
    instructions, results = random_instructions(rng, xs)
    outputs = [len(results) - 1, *map(int, rng.integers(len(results), size=3))]
    dests = tuple(blank(rng, shape, results[n].dtype)[0] for n in outputs)
    assert er.fused_into(instructions, dests, *xs, outputs=outputs, ctx=THREADED) is dests
    for dest, number in zip(dests, outputs, strict=True):
        assert_same(dest, np.broadcast_to(results[number], shape))


@given(rngs)
def test_in_place_reads_everything_first(rng):
    shape = random_shape(rng)
    a, b = (random_array(rng, shape, "f8", repeats=False) for _ in range(2))
    expected = b.copy(), a - b * a, a.copy()
    instructions = [("multiply", 1, 2), ("subtract", 0, 3)]
    plan = er.FusedPlan(instructions, a, b, a, outputs=[1, 4, 0], inplace={0: 0, 1: 1})
    results = plan(a, b, a, ctx=THREADED)
    assert results[0] is a and results[1] is b
    for result, wanted in zip(results, expected, strict=True):
        assert_same(result, wanted)


@pytest.mark.parametrize("size", [8, 100_003])
def test_in_place_where_only_the_twin_is_read(size):
    x = np.full(size, 3, "f4")
    er.FusedPlan([("multiply", 1, 1), ("add", 2, 1)], x, x, inplace=True)(x, x)
    plan = er.FusedPlan([("negate", 1), ("add", 1, 1)], x, x, outputs=[2, 3], inplace=True)
    assert (plan(x, x)[1] == 24).all() and (x == -12).all()


def test_in_place_refusals():
    x, other = np.arange(9.0), np.zeros(8)
    plan = er.FusedPlan([("add", 0, 1)], x[:8], x[1:], inplace=True)
    with pytest.raises(er.OverlapError) as caught:
        plan(x[:8], x[1:])
    assert caught.value.input == 1
    with pytest.raises(er.LayoutError, match="same view"):
        plan.execute(other, x[:8], np.ones(8))
    with pytest.raises(er.ShapeError):
        er.FusedPlan([("add", 0, 1)], x[:1], x, inplace=True)
    with pytest.raises(er.DTypeError):
        er.FusedPlan([("less", 0, 1)], x, x, inplace=True)
    with pytest.raises(er.InvalidValueError):
        er.FusedPlan([("add", 0, 1)], x, x, inplace={0: 2})
    assert x.tolist() == list(range(9)) and not other.any()


def test_results_keep_an_agreed_memory_order():
    f, c = np.ones((4, 5), order="F"), np.ones((4, 5))
    add = functools.partial(alone, ("add", 0, 1))
    assert add(f, f).flags.f_contiguous and add(f, c[0]).flags.f_contiguous
    assert add(f, c).flags.c_contiguous


def test_many_conflicting_orders():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 99, (7,) * 6)
    xs = [x.transpose(np.roll(range(6), n)) for n in range(6)]
    instructions = [("add", 5 + n, n) for n in range(5)]
    assert_same(er.FusedPlan(instructions, *xs)(*xs), sum(xs))


@pytest.mark.parametrize(
    ("op", "error"), [("mod", er.IntegerDivisionError), ("pow", er.InvalidValueError)]
)
def test_computed_operands_are_checked_before_any_write(op, error):
    a, b, dest = np.full(100_000, 3), np.ones(100_000, int), np.full(100_000, 77)
    b[-1] = 3 if op == "mod" else 4
    plan = er.FusedPlan([("subtract", 0, 1), (op, 0, 2)], a, b)
    with pytest.raises(error):
        plan.execute(dest, a, b, ctx=THREADED)
    assert (dest == 77).all()


def test_the_largest_plan_with_every_value_live():
    rng = np.random.default_rng(0)
    xs = [scattered(rng, rng.integers(0, 9, (9, 40)) + 0j) for _ in range(64)]
    instructions = [("add", 63 + n, n % 64) for n in range(2048)]
    instructions += [("add", 2111 + n, 64 + n) for n in range(2048)]
    results = list(xs)
    for _, left, right in instructions:
        results.append(results[left] + results[right])
    plan = er.FusedPlan(instructions, *xs)
    assert_same(plan(*xs), results[-1])
    assert plan.scratch_bytes == 0
    with pytest.raises(er.ProgramError, match="4096"):
        er.FusedPlan([*instructions, ("negate", 0)], *xs)
    with pytest.raises(er.ProgramError, match="64"):
        er.FusedPlan([("negate", 0)], *xs, xs[0])


def test_an_interpreted_chain_reuses_its_registers(monkeypatch):
    monkeypatch.setattr(TUNING, "least_emitted", 1 << 62)
    plan = er.FusedPlan([("negate", n) for n in range(100)], er.Layout("i4", (999,)))
    assert "2 registers" in plan.explain()


@pytest.mark.parametrize(
    "bad",
    [(), "add", None, ("add", 0), ("add", 0, 2), ("add", 0, -1), ("add", 0, 1.0), ("add", 0, True),
     ("constant", 2.0), ("constant",), ("constant", np.ones(2)), ("convert", 0), (3, 0)],
)  # fmt: skip
def test_a_malformed_instruction_is_named(bad):
    with pytest.raises(er.ProgramError, match="instruction 1"):
        er.FusedPlan([("negate", 0), bad], np.ones(3))


@pytest.mark.parametrize(
    ("bad", "error"),
    [(("nope", 0), er.UnsupportedOpError), (("add", 0, 1), er.DTypeError),
     (("select", 0, 0, 0), er.DTypeError), (("convert", 0, "S3"), er.DTypeError)],
)  # fmt: skip
def test_a_mistyped_instruction_is_named(bad, error):
    with pytest.raises(error, match="instruction 1"):
        er.FusedPlan([("convert", 0, "f4"), bad], np.ones(3))


@given(rngs)
def test_one_shot_calls(rng):
    shape, dtype = random_shape(rng), pick(rng, ["int32", "uint32", "float32", "float16"])
    a, b = random_array(rng, shape, dtype), random_array(rng, shape, dtype)
    dest, _ = blank(rng, shape, dtype)
    assert er.map_into("negate", dest, a) is dest
    assert_same(dest, evaluate("negate", a))
    b = scattered(rng, np.where(b == 0, 1, b).astype(dtype))
    for op, meaning in [("maximum", "maximum"), ("remainder", "fmod"), ("divide", "divide")]:
        assert er.zip_into(op, dest, a, b, ctx=THREADED) is dest
        assert_same(dest, evaluate(meaning, a, b))


@pytest.mark.parametrize("size", [4, 40_000])
def test_one_shot_refusals(size):
    x, dest = np.zeros(size, "i4"), np.full(size + 1, 7, "i4")
    frozen = dest[:-1]
    frozen.flags.writeable = False
    for error, op, *operands in [
        (er.IntegerDivisionError, "divide", dest[1:], x, x),
        (er.OverlapError, "add", dest[1:], x, dest[:-1]),
        (er.OverlapError, "add", dest[1:], dest[1:], x),
        (er.ShapeError, "add", dest[1:], x, x[:1]),
        (er.ShapeError, "add", dest, x, x),
        (er.DTypeError, "add", dest[1:], x, x.astype("u4")),
        (er.DTypeError, "add", dest[1:], x, x.astype(">i4")),
        (er.DTypeError, "less", dest[1:], x, x),
        (er.LayoutError, "add", frozen, x, x),
        (er.ArityError, "negate", dest[1:], x, x),
        (er.UnsupportedOpError, "atan2", dest[1:], x, x),
        (er.UnsupportedOpError, ["add"], dest[1:], x, x),
    ]:
        with pytest.raises(error):
            er.zip_into(op, *operands)
        assert (dest == 7).all()


def test_the_most_outputs_all_packed():
    x = np.arange(600.0) + 1j
    dests = tuple(np.zeros((1024, 1200), complex)[:, ::2])
    er.fused_into([("negate", 0)], dests, x, outputs=[1] * 1024)
    assert_same(np.array(dests), np.tile(-x, (1024, 1)))


@given(rngs)
def test_chained_arithmetic_rounds_at_each_step(rng):
    shape, dtype = random_shape(rng, 20_000, 1), pick(rng, ["f4", "f8"])
    xs = [
        rng.uniform(1, 2, pick(rng, [shape, shape, shape[-1:], ()])).astype(dtype) for _ in "abcd"
    ]
    names = ["add", "subtract", "multiply", "divide"]
    names = pick(rng, [["divide", "multiply", "add"], [pick(rng, names) for _ in range(3)]])
    instructions, results, last = [], list(xs), 0
    for other, name in enumerate(names, 1):
        pair = pick(rng, [(last, other), (other, last)])
        instructions.append((name, *pair))
        results.append(evaluate(name, *[results[n] for n in pair]))
        last = len(results) - 1
    check_plan(rng, functools.partial(er.FusedPlan, instructions, *xs), xs, results[-1])


@given(rngs)
def test_a_long_formula_gives_the_bits_of_one_op_at_a_time(rng):
    shape, dtype = random_shape(rng, 20_000), pick(rng, ["f4", "f8"])
    xs = [random_array(rng, shape, dtype), *[broadcastable(rng, shape, dtype) for _ in range(3)]]
    results, instructions, numbers = list(xs), [], [0, 1, 2, 3]

    def emit(name, *operands):
        instructions.append((name, *operands))
        results.append(evaluate(name, *[results[n] for n in operands]))
        return len(results) - 1

    for _ in range(pick(rng, [3, 10, 40, 600])):
        a, b, c, d = [pick(rng, pick(rng, [numbers[-3:], numbers[:4], numbers])) for _ in range(4)]
        name = pick(rng, ["add", "subtract", "multiply"] * 3 + ["divide", "maximum", "minimum", ""])
        if rng.random() < 0.15:
            test = pick(
                rng, ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]
            )
            numbers.append(emit("select", emit(test, a, b), c, d))
        elif name:
            numbers.append(emit(name, a, b))
        else:
            numbers.append(emit(pick(rng, ["negate", "abs", "sqrt", "floor"]), a))
    outputs = [numbers[-1], *[pick(rng, numbers) for _ in range(3)]]
    dests = tuple(blank(rng, shape, dtype)[0] for _ in outputs)
    er.fused_into(instructions, dests, *xs, outputs=outputs, ctx=THREADED)
    for dest, number in zip(dests, outputs, strict=True):
        assert_same(dest, np.broadcast_to(results[number], shape))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8", "c16"])
@pytest.mark.parametrize("columns", [3, 15, 47, 130, 392])
def test_short_rows_that_are_packed_once_or_streamed_together(dtype, columns):
    rng = np.random.default_rng(columns)
    x = rng.integers(100, size=(2, 200_001 // np.dtype(dtype).itemsize // columns, columns))
    x = x.astype(dtype)
    for y in (x[:, :1].copy(), x[..., :1].copy(), x[..., ::-1]):
        assert_same(er.FusedPlan([("add", 0, 1)], x, y)(x, y, ctx=THREADED), x + y)
