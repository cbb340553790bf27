"""Nonsense in place of any argument ends in a sound result, or a typed error and no write."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from samples import PLANS, alone, random_instructions, random_use
from support import CANARY, THREADED, assert_same, blank, pick, random_array, rngs

import erased as er
from erased import ops
from erased.op_table import ALL, OPS
from erased.ops.definition import DEFINITIONS

pytestmark = pytest.mark.usefixtures("thresholds")

NUMBERS = [0, 1, 2, 3, -1, -2, 64, 2**31, 2**62, 2**63 - 1, 2**63, -(2**63), 2**64, 10**30]
NONSENSE = [
    *NUMBERS, None, True, 1.5, float("nan"), 1j, "", "x", "f4", "\ud800", b"\x01", (), [[]], [None],
    [0] * 65, {}, {0: 1}, range(10**12), slice(1), ..., object, np.int8(-1), np.uint64(2**63),
    np.arange(2), np.ones((2, 2)), np.array([]), np.array(1), np.array("x"),
]  # fmt: skip


def damaged(rng, value):
    if not isinstance(value, list | tuple) or rng.random() < 0.3:
        return pick(rng, NONSENSE)
    entries, at = list(value), int(rng.integers(len(value) + 1))
    if at < len(value) and isinstance(value[at], list | tuple):
        entries[at] = damaged(rng, value[at])
    else:
        entries[at : at + rng.integers(2)] = [pick(rng, pick(rng, [NUMBERS, NONSENSE]))]
    return entries


@given(rngs)
def test_a_damaged_plan(rng):
    plan, inputs = pick(rng, [entry for name, entry in PLANS.items() if name != "program"])
    arguments, options = plan._arguments
    changed = dict(enumerate(arguments)) | options
    victim = pick(rng, list(changed))
    changed[victim] = damaged(rng, changed[victim])
    dest, memory = blank(rng, plan.outputs[0].shape, plan.outputs[0].dtype)
    changed["out"] = changed["out"] if victim == "out" else dest
    try:
        plan = type(plan)(*[changed.pop(n) for n in range(len(arguments))], **changed)
        plan.execute(dest, *inputs, ctx=THREADED)
    except er.ErasedError:
        assert (memory == CANARY).all()
    else:
        assert_same(dest, pickle.loads(pickle.dumps(plan))(*inputs))


@given(rngs)
def test_a_damaged_op(rng):
    name = pick(
        rng, [name for name in DEFINITIONS if name not in (*OPS, "top_k") and "." not in name]
    )
    x = random_array(rng, pick(rng, [(5,), (4, 4), (3, 5, 2), (0, 3)]), "i8")
    extras, attrs = random_use(rng, name, x)
    arrays = [] if extras is None else [x] + [x if extra is None else extra for extra in extras]
    try:
        sound = ops.call(name, *arrays, **attrs)
    except er.ErasedError:
        sound = x
    attrs = DEFINITIONS[name].named(DEFINITIONS[name].bind(len(arrays), attrs))
    victim = pick(rng, [*attrs, *range(len(arrays))])
    if victim in attrs:
        attrs[victim] = damaged(rng, attrs[victim])
    else:  # NumPy itself would try to build the range
        arrays[victim] = pick(rng, [x for x in NONSENSE if not isinstance(x, range)])
    dest, memory = blank(rng, sound.shape, sound.dtype)
    try:
        ops.call(name, *arrays, **attrs, out=dest, ctx=THREADED)
    except er.ErasedError:
        assert (memory == CANARY).all()
    else:
        assert_same(dest, ops.call(name, *arrays, **attrs))


@given(rngs)
def test_a_damaged_instruction_list(rng):
    xs = [random_array(rng, (3, 5), pick(rng, ALL)) for _ in range(2)]
    instructions, results = random_instructions(rng, xs)
    dest, memory = blank(rng, (3, 5), results[-1].dtype)
    instructions = damaged(rng, instructions)
    try:
        er.fused_into(instructions, dest, *xs)
    except er.ErasedError:
        assert (memory == CANARY).all()
        return
    results = list(xs)
    for op, *rest in instructions:
        numbers = [] if op == "constant" else rest[:1] if op == "convert" else rest
        step = (op, *range(len(numbers)), *rest[len(numbers) :])
        results.append(alone(step, *[results[n] for n in numbers]))
    assert_same(dest, np.broadcast_to(results[-1], dest.shape))


@given(rngs)
def test_a_damaged_program(rng):
    x = random_array(rng, (4, 4), "i8")
    parts = [
        1,
        [
            ["add", [0, 0], {}],
            ["reduce_sum", [1], {"axes": [0], "keepdims": True}],
            ["transpose", [2], {"perm": [1, 0]}],
            ["multiply", [3, 1], {}],
        ],
        [4],
    ]
    victim = pick(rng, [0, 1, 1, 1, 1, 1, 2])
    parts[victim] = damaged(rng, parts[victim])
    dest, memory = blank(rng, x.shape, x.dtype)
    try:
        if isinstance(parts[1], list):
            parts[1] = [
                er.Instruction(*row) if isinstance(row, list) and len(row) == 3 else row
                for row in parts[1]
            ]
        program = er.Program(*parts)
        program.compile(x, out=dest).execute(dest, x)
    except er.ErasedError:
        assert (memory == CANARY).all()
    else:
        assert_same(dest, program.run(x))
