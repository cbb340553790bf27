"""Programs: compiled against run op by op, and what the passes achieve."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from support import SERIAL, THREADED, assert_same, blank, pick, random_array, rngs, scattered

import erased as er
from erased import Instruction, ops
from erased.elementwise import OPS
from erased.ops.definition import DEFINITIONS

SHAPES = [(), (5,), (4, 4), (3, 5, 2), (70, 70), (601, 130), (3, 150, 200), (50_001,), (9000, 3)]


def random_use(rng, name, x):
    """Operands beyond the first, as arrays or as None for any earlier value, and attributes."""
    axis, other = (int(n) for n in rng.integers(max(x.ndim, 1), size=2))
    extent = x.shape[axis] if x.ndim else 1
    ones, some = [1] * x.ndim, [int(rng.integers(1, n + 1)) if n else 0 for n in x.shape]
    rows = rng.integers(extent or 1, size=3)
    rest = {"window": list(range(1, x.ndim)), "sizes": [1, *x.shape[1:]], "zeros": np.zeros(3, int)}
    if name in OPS:
        return [None] * (OPS[name].arity - 1), {}
    if name.startswith("reduce_"):
        return [], {"axes": pick(rng, [None, axis, -1, -1, 0]), "keepdims": rng.random() < 0.7}
    return {
        "convert": ([], {"dtype": pick(rng, ["i8", "i4", "u1"])}),
        "copy": ([], {"order": pick(rng, "CF")}),
        "transpose": ([], {"perm": rng.permutation(x.ndim).tolist()}),
        "reverse": ([], {"axes": [axis]}),
        "slice": (
            [],
            {
                "starts": [n // 2 for n in some],
                "limits": x.shape,
                "steps": [pick(rng, [1, 2])] * x.ndim,
            },
        ),
        "reshape": ([], {"shape": pick(rng, [[-1], x.shape[::-1], [1, *x.shape]])}),
        "broadcast_to": ([], {"shape": [2, *x.shape]}),
        "broadcast_in_dim": ([], {"shape": [*x.shape, 2], "dims": list(range(x.ndim))}),
        "pad": ([np.array(1, x.dtype)], {"low": ones, "high": ones}),
        "pad_to_match": ([None], {"axis": axis}),
        "extract_diag": ([], {"axis_a": axis, "axis_b": other}),
        "embed_diag": ([], {"axis_a": axis if extent < 9 else 99, "axis_b": other}),
        "gather": (
            [rest["zeros"]],
            {
                "offset_dims": rest["window"],
                "collapsed_slice_dims": [0],
                "start_index_map": [0],
                "index_vector_dim": 1,
                "slice_sizes": rest["sizes"],
            },
        ),
        "scatter": (
            [np.zeros(len(x) if x.ndim else 0, int), None],
            {
                "update_window_dims": rest["window"],
                "inserted_window_dims": [0],
                "scatter_dims_to_operand_dims": [0],
                "index_vector_dim": 1,
            },
        ),
        "take": ([rows], {"axis": axis}),
        "take_along_axis": ([np.zeros(ones, int)], {"axis": axis}),
        "index_add": ([rows, np.array(3, x.dtype)], {"axis": axis}),
        "dynamic_slice": ([np.array(ones, int)], {"sizes": some}),
        "dynamic_update_slice": (
            [pick(rng, [None, np.ones(some, x.dtype)]), np.array(ones, int)],
            {},
        ),
        "dynamic_truncate": ([np.float32(3)], {"axis": axis}),
        "dot_general": ([np.arange(extent)], {"contract": (axis, 0)}),
        "matmul": ([np.arange(2 * x.shape[-1] if x.ndim else 0).reshape(-1, 2)], {}),
        "iota": (None, {"shape": x.shape, "dtype": "i4", "axis": axis}),
        "arange": (None, {"n": extent}),
        "constant": (None, {"value": 3, "dtype": "i4"}),
        "concatenate": ([None], {"axis": axis}),
        "stack": ([None], {"axis": axis}),
        "tril": ([], {}),
        "triu": ([], {}),
    }.get(name, ([], {"axis": axis}))


def random_program(rng, inputs):
    """Integer values, or floats only on their way back to integers, so that every sum is exact."""
    names = [name for name in DEFINITIONS if "." not in name]
    names += ["add", "subtract", "multiply", "reduce_sum", "reduce_max", "dynamic_update_slice"] * 7
    results, instructions = list(inputs), []

    def append(op, numbers, attrs):
        result = ops.call(op, *[results[n] for n in numbers], **attrs)
        instructions.append(Instruction(op, numbers, attrs))
        results.append(result)
        return len(results) - 1

    def earlier():
        usable = [n for n, x in enumerate(results) if x.dtype.kind in "biu" and x.size < 200_000]
        return pick(rng, usable[-3:] if rng.random() < 0.7 else usable)

    for _ in range(pick(rng, [2, 6, 25])):
        name, first = pick(rng, names), earlier()
        extras, attrs = random_use(rng, name, results[first])
        numbers = [] if extras is None else [first]
        for extra in extras or ():
            fitting = [
                n
                for n in (earlier() for _ in range(5))
                if results[n].ndim <= results[first].ndim
                and all(
                    a in (1, b)
                    for a, b in zip(
                        results[n].shape[::-1], results[first].shape[::-1], strict=False
                    )
                )
            ]
            numbers.append(
                (fitting or [first])[0]
                if extra is None
                else append("constant", [], {"value": extra, "dtype": extra.dtype})
            )
        try:
            made = append(name, numbers, attrs)
        except er.ErasedError:
            continue
        if results[made].dtype.kind not in "biu":
            append("convert", [made], {"dtype": "i4"})
    outputs = [len(results) - 1] + [earlier() for _ in range(rng.integers(3))]
    return er.Program(len(inputs), instructions, outputs), [results[n].copy() for n in outputs]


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
def test_slabs_keep_temporaries_out_of_memory(function, shapes):
    rng, plan = np.random.default_rng(0), compiled(function, *shapes)
    assert "slabs" in plan.explain() and plan.scratch_bytes < 20_000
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
