"""Programs: compiled against run op by op, and what the passes achieve."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from samples import random_program
from support import SERIAL, THREADED, assert_same, blank, pick, random_array, rngs, scattered

import erased as er
from erased import Instruction, ops

SHAPES = [(), (5,), (4, 4), (3, 5, 2), (70, 70), (601, 130), (3, 150, 200), (50_001,), (9000, 3)]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.usefixtures("thresholds")
@pytest.mark.parametrize("dense", [True, False])
@given(rng=rngs)
def test_random_programs(rng, dense):
    shape = pick(rng, SHAPES)
    inputs = [random_array(rng, s, "i8", repeats=False) for s in (shape, shape, shape[-1:])]
    inputs = [x.copy() for x in inputs] if dense else inputs
    program, expected = random_program(rng, inputs)
    dests = tuple(
        np.empty(x.shape, x.dtype) if dense else blank(rng, x.shape, x.dtype)[0] for x in expected
    )
    pickle.loads(pickle.dumps(program.compile(*inputs, out=dests))).execute(
        dests, *inputs, ctx=THREADED
    )
    everything = [program.run(*inputs), dests, program.compile(*inputs)(*inputs, ctx=SERIAL)]
    fitting = [n for n, x in enumerate(expected) if (x.shape, x.dtype) == (shape, "i8")]
    inplace = dict(zip(fitting, rng.permutation(2).tolist(), strict=False))
    everything.append(program.compile(*inputs, inplace=inplace)(*inputs))
    assert all(as_tuple(everything[-1])[n] is inputs[source] for n, source in inplace.items())
    for results in everything:
        for result, wanted in zip(as_tuple(results), expected, strict=True):
            assert_same(result, wanted)


def compiled(function, *shapes, **options):
    layouts = [er.Layout("f4", shape) for shape in shapes]
    return er.trace(function, *layouts).compile(*layouts, **options)


def steps(plan):
    return len(
        [line for line in plan.explain().splitlines() if line[2:3].isdigit() and line[0] == " "]
    )


def test_dead_and_repeated_code_goes():
    plan = compiled(lambda x: [np.sin(x), np.exp(x.T) + np.exp(x.T)][1], (9, 9))
    assert plan.explain().count("exp") == 1 and "sin" not in plan.explain()
    assert steps(plan) == 1 and plan.scratch_bytes == 0


def test_several_outputs_share_a_pass():
    plan = compiled(lambda x: (np.sin(e := np.exp(x)), e * 2, e), (999,))
    assert steps(plan) == 1 and plan.scratch_bytes == 0


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (softmax, [(1, 1001, 512)]),
        (
            lambda x, g: (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * g,
            [(1001, 512), (512,)],
        ),
        (lambda a, b: np.sqrt(((a[:, None] - b) ** 2).sum(-1)), [(500, 3), (600, 3)]),
        (lambda a, b: (a * b).sum(), [(1_000_003,)] * 2),
        (lambda a: np.abs(a).max(0), [(50_001, 16)]),
    ],
)
def test_temporaries_stay_out_of_memory(function, shapes):
    rng, plan = np.random.default_rng(0), compiled(function, *shapes)
    assert plan.scratch_bytes < 20_000
    xs = [rng.random(shape, "f4") for shape in shapes]
    np.testing.assert_allclose(plan(*xs), function(*[x.astype("f8") for x in xs]), 1e-5, 1e-5)
    assert_same(plan(*xs, ctx=SERIAL), plan(*xs, ctx=THREADED))


def test_the_arena_is_reused():
    def chain(x):
        for _ in range(20):
            x = x @ x
        return x

    assert compiled(chain, (64, 64)).scratch_bytes < 2.1 * 64 * 64 * 4


def test_chained_updates_in_place_cost_the_updates_alone():
    def append(cache, row):
        cache = ops.dynamic_update_slice(ops.dynamic_update_slice(cache, row, [3, 0]), row, [5, 0])
        return cache, cache[:8].sum()

    plan = compiled(append, (10_000, 64), (1, 64), inplace=True)
    assert steps(plan) == 3 and plan.scratch_bytes == 0


def test_a_long_chain_needs_no_recursion():
    instructions = [
        Instruction("negate" if n % 3 else "cumsum", [n], {} if n % 3 else {"axis": 0})
        for n in range(3000)
    ]
    instructions += [Instruction("add", [n, 0]) for n in range(3000, 12_000)]
    program, x = er.Program(1, instructions, [12_000]), np.ones(1, int)
    assert program.run(x) == program.compile(x)(x) == 9001
    with pytest.raises(er.ProgramError, match="100000"):
        er.Program(1, instructions[:1] * 100_001, [0])


def test_run_frees_values_after_their_last_use():
    program, x = (
        er.Program(1, [Instruction("negate", [n]) for n in range(30)], [30]),
        np.ones(10**6),
    )
    tracemalloc.start()
    program.run(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * x.nbytes


def test_dims_and_shapes_that_depend_on_data():
    size = (er.dim(2, 0) * er.dim(2, -1) + 1 - 1).min(99).max(0) // 1
    program = er.Program(
        2,
        [
            Instruction("dynamic_truncate", [0, 1], {"axis": 0}),
            Instruction("reshape", [2], {"shape": [size]}),
        ],
        [3],
    )
    x = np.arange(12).reshape(4, 3)
    assert pickle.loads(pickle.dumps(program)).run(x, 1.5).tolist() == list(range(6))
    assert "%2 = dynamic_truncate(%0, %1, axis=0)" in str(program) and "dim(2, -1)" in str(program)
    with pytest.raises(er.ProgramError, match=r"instruction 0 .* depends on data"):
        program.compile(x, np.array(1.5))


def test_errors_name_the_instruction():
    first, x = Instruction("negate", [0]), scattered(np.random.default_rng(0), np.arange(3))
    for error, second in [
        (er.ProgramError, Instruction("negate", [2])),
        (er.ProgramError, "add"),
        (er.UnsupportedOpError, Instruction("nope", [0])),
        (er.ArityError, Instruction("add", [0])),
        (er.ArityError, Instruction("copy", [0], {"colour": 1})),
        (er.ShapeError, Instruction("reshape", [1], {"shape": [2]})),
        (er.IntegerDivisionError, Instruction("mod", [0, 1])),
        (er.OutOfBoundsError, Instruction("take", [0, 0], {"axis": 0})),
    ]:
        for call in (lambda p: p.run(x * 2), lambda p: p.compile(x * 2)(x * 2)):
            with pytest.raises(error, match="instruction 1"):
                call(er.Program(1, [first, second], [2]))
