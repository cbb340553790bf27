"""The C API's checks, called through ctypes."""

import ctypes
import runpy

import numpy as np
import pytest
from hypothesis import given
from support import ROOT, assert_same, blank, pick, random_array, random_shape, rngs

import erased as er

API = runpy.run_path(str(ROOT / "examples/embed/erased_ctypes.py"))
DTYPE, ARITY, SHAPE, LAYOUT, OVERLAP, VALUE, DIVISION, BOUNDS, VERSION, NULL = (
    1,
    3,
    4,
    5,
    6,
    7,
    8,
    9,
    12,
    13,
)


def call(plan, arrays, damage=lambda tensors: None, /, **changes):
    """The status and the message."""
    handle = API["open_capsule"](plan.capsule())
    tensors, message = API["planned_tensors"](handle), ctypes.create_string_buffer(256)
    for tensor, array in zip(tensors, arrays, strict=True):
        tensor.data = array.ctypes.data
    damage(tensors)
    arguments = {
        "plan": ctypes.addressof(handle),
        "version": API["VERSION"],
        "outputs": tensors,
        "output_count": len(plan.outputs),
        "inputs": ctypes.byref(tensors[len(plan.outputs)]),
        "input_count": len(plan.inputs),
        "threads": 3,
        "scratch": None,
        "scratch_bytes": 0,
        "message": message,
    }
    return handle.execute(*(arguments | changes).values()), message.value.decode()


def numbers(*entries):
    return (ctypes.c_int64 * len(entries))(*entries)


DAMAGE = [
    (DTYPE, "device_type", 2),
    (DTYPE, "code", 4),
    (DTYPE, "bits", 7),
    (DTYPE, "lanes", 2),
    (SHAPE, "ndim", 65),
    (SHAPE, "ndim", -1),
    (SHAPE, "shape", numbers(*[-1] * 64)),
    (LAYOUT, "strides", numbers(*[2**62] * 64)),
    (LAYOUT, "byte_offset", 1),
    (LAYOUT, "byte_offset", 2**64 - 8),
    (NULL, "data", None),
    (NULL, "shape", None),
]


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_a_descriptor_is_right_or_nothing_is_written(rng):
    x = random_array(rng, (2, *[max(n, 1) for n in random_shape(rng, 20_000)]), "i8")
    dest, memory = blank(rng, x.shape, x.dtype)
    plan, before = er.trace(lambda x: x - x.sum(0), x).compile(x, out=dest), memory.copy()
    (status, field, value), victim = pick(rng, DAMAGE), rng.integers(2)
    refusal = call(plan, [dest, x], lambda tensors: setattr(tensors[victim], field, value))
    assert refusal[0] == status and ["output 0", "input 0"][victim] in refusal[1]
    assert (memory == before).all()
    assert call(plan, [dest, x]) == (0, "")
    assert_same(dest, x - x.sum(0))


def test_the_other_arguments():
    weights, x, dest = np.arange(4), np.arange(4), np.full(4, 7)
    plan = er.trace(lambda x: (x * weights).cumsum() + 1, x).compile(x)
    scratch = np.empty(plan.scratch_bytes, "u1")
    for status, changes in [
        (VERSION, {"version": 2 << 16}),
        (VERSION, {"version": API["VERSION"] + 1}),
        (VERSION, {"version": 0}),
        (NULL, {"plan": None}),
        (NULL, {"inputs": None}),
        (NULL, {"outputs": None}),
        (ARITY, {"input_count": 2}),
        (ARITY, {"output_count": 0}),
        (VALUE, {"threads": 0}),
        (VALUE, {"scratch": scratch.ctypes.data, "scratch_bytes": 1}),
        (OVERLAP, {"scratch": x.ctypes.data, "scratch_bytes": 10**6}),
    ]:
        refusal = call(plan, [dest, x], **changes)
        assert refusal[0] == status and refusal[1]
        assert call(plan, [dest, x], message=None, **changes)[0] == status
    assert call(plan, [dest, dest])[0] == call(plan, [weights, x])[0] == OVERLAP
    assert (dest == 7).all()
    assert call(plan, [dest, x], scratch=scratch.ctypes.data, scratch_bytes=len(scratch))[0] == 0
    assert dest.tolist() == [1, 2, 6, 15]


def test_a_refusal_names_both_sides():
    x = np.ones((2, 3))

    def message(**fields):
        changes = fields.items()
        return call(er.CopyPlan(x), [x * 1, x], lambda t: [setattr(t[1], *c) for c in changes])[1]

    assert message(shape=numbers(3, 2)) == "input 0 needs the planned shape (2, 3); got (3, 2)"
    assert message(ndim=0).endswith("got ()") and message(ndim=1).endswith("got (2,)")
    assert message(ndim=64, shape=numbers(*[-(2**63)] * 64)).endswith("808, ...)")
    assert message(strides=numbers(1, 2)).endswith("strides (3, 1); got (1, 2)")
    assert message(device_type=3) == ""


@given(rngs)
def test_many_outputs_are_refused_just_if_their_ranges_meet(rng):
    memory, count = np.ones(202), 20
    starts = rng.permutation(40)[: count + 2] * 5
    starts[rng.integers(len(starts))] += rng.integers(-4, 5)
    *dests, x, y = [memory[abs(n) :][:3] for n in starts]
    x = dests[1] if (inplace := pick(rng, [{}, {1: 0}])) else x
    plan = er.FusedPlan([("add", 0, 1)], x, y, outputs=[2] * count, inplace=inplace)
    others = [*dests, y] if inplace else [*dests, y, x]
    meet = any(np.shares_memory(a, b) for n, a in enumerate(dests) for b in others[n + 1 :])
    assert call(plan, [*dests, x, y])[0] == (OVERLAP if meet else 0)
    assert memory.sum() == 202 + (0 if meet else 3 * count)


def test_faults_in_data():
    x, dest = np.array([0, 5]), np.full(2, 7)
    assert call(er.FusedPlan([("mod", 0, 0)], x), [dest, x])[0] == DIVISION
    status, message = call(er.trace(lambda x: x[x], x).compile(x), [dest, x])
    assert status == BOUNDS and "index 5" in message and (dest == 7).all()
