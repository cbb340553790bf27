"""Limits are refused in little memory, and calls leak none."""

import contextlib
import copy
import ctypes
import gc
import sys

import numpy as np
import pytest
from samples import INDICES, PLANS, X
from support import THREADED, run_python

import erased as er
from erased import ops

CALLS, WINDOWS = 100_000, 4
LEAST_BLOCK = 32  # bytes, from malloc
OVERSIZED = {
    "er.Layout('f4', [1] * 65)": "ShapeError",
    "er.Layout('f4', range(10**12))": "ShapeError",
    "er.Layout('f4', (2**31, 2**31))": "LayoutError",
    "er.Layout('f4', (2**32, 2**32), (0, 0))": "LayoutError",
    "er.Layout('f4', (3,), (2**61,))": "LayoutError",
    "er.Layout('u1', (2, 2), (2**62, -2**62))": "LayoutError",
    "er.PadPlan(x, [2**62], [2**62])": "LayoutError",
    "er.PadPlan(x, [0], [0], [2**62])": "LayoutError",
    "er.ConcatenatePlan([er.Layout('u1', (2**61,))] * 8, 0)": "LayoutError",
    "er.FusedPlan([('add', 0, 1)], vast[:, None], vast)": "LayoutError",
    "er.DotPlan(vast, vast, ((), ()))": "LayoutError",
    "er.GatherPlan(vast, many, er.GatherSpec([1], [], [0], 1, [2**40]))": "LayoutError",
    "er.FusedPlan([('negate', 0)], *[x] * 65)": "ProgramError",
    "er.FusedPlan([('negate', 0)] * 4097, x)": "ProgramError",
    "er.FusedPlan(range(10**12), x)": "ProgramError",
    "er.FusedPlan([('negate', 0)], x, outputs=range(10**12))": "ProgramError",
    "er.Program(1, [step] * 100_001, [0])": "ProgramError",
    "er.Program(1, itertools.repeat(step), [0])": "ProgramError",
    "er.Program(1, [], range(10**12))": "ProgramError",
    "er.Program(10**12, [], [0]).run(x)": "ArityError",
    "er.ops.reshape(x, [3] + [1] * 64)": "ShapeError",
    "er.ops.stack([np.ones([1] * 64)] * 2, 0)": "ShapeError",
    "er.ops.broadcast_to(x, [2**40, 2**40, 3])": "LayoutError",
    "er.ops.arange(2**63)": "LayoutError",
    "er.ops.arange(2**40)": "MemoryError",
    "er.ops.negate(vast)": "MemoryError",
    "er.ops.take(x, many)": "MemoryError",
    "er.ops.tril(np.broadcast_to(1.0, (2**20, 2**20)))": "MemoryError",
}
REFUSALS = """
import itertools, resource
from support import cap_memory
x, step = np.ones(3), er.Instruction('negate', [0])
vast, many = np.broadcast_to(1.0, 2**40), np.broadcast_to(0, 2**40)
cap_memory(2**26)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
"""


@pytest.mark.native
@pytest.mark.linux
def test_whatever_is_too_large_is_refused_under_a_memory_cap():
    code = REFUSALS + "".join(
        f"try: {call}\nexcept (er.ErasedError, MemoryError) as error: print(type(error).__name__)\n"
        for call in OVERSIZED
    )
    errors = run_python(code).replace("_Array", "").split()
    assert dict(zip(OVERSIZED, errors, strict=True)) == OVERSIZED


@pytest.mark.native
@pytest.mark.linux
def test_planning_takes_no_memory_for_the_elements():
    code = """
huge = er.Layout('f4', (2**20, 2**20), order='F')
plans = [
    er.CopyPlan(huge), er.PadPlan(huge, [1, 1], [1, 1]), er.ConcatenatePlan([huge, huge], 0),
    er.FusedPlan([('exp', 0)], huge), er.ReducePlan('argmax', huge, 1), er.ScanPlan('sum', huge, 0),
    er.GatherPlan(x, many, er.GatherSpec([], [0], [0], 1, [1])),
    er.trace(lambda x: x / x.sum(0), huge).compile(huge),
]
print(len(plans))
"""
    assert run_python(REFUSALS + code) == "8"


class MallocInfo(ctypes.Structure):
    _fields_ = [("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t),
                ("between", ctypes.c_size_t * 2), ("in_use", ctypes.c_size_t),
                ("after", ctypes.c_size_t * 2)]  # fmt: skip


def assert_no_leak(calls, watched):
    """A leak grows in every window, and a cache that is filling does not."""
    mallinfo = ctypes.CFUNCTYPE(MallocInfo)(("mallinfo2", ctypes.CDLL(None)))
    rounds = CALLS // len(calls) // WINDOWS + 1

    def churn():
        for _ in range(rounds):
            for call in calls:
                with contextlib.suppress(er.ErasedError):
                    call()
        gc.collect()
        heap = mallinfo()
        references = sum(map(sys.getrefcount, watched))
        return references, sys.getallocatedblocks(), (heap.mapped + heap.in_use) // LEAST_BLOCK

    growth = np.diff([churn() for _ in range(WINDOWS)], axis=0)
    assert not growth[:, 0].any() and (growth.min(0) < rounds / 2).all()


@pytest.mark.slow
@pytest.mark.usefixtures("thresholds")
@pytest.mark.parametrize(("plan", "inputs"), PLANS.values(), ids=PLANS)
@pytest.mark.linux
def test_replays_leak_nothing(plan, inputs):
    dest = plan(*inputs)
    calls = [
        lambda: plan.execute(dest, *inputs, ctx=THREADED),
        lambda: plan(*inputs),
        lambda: plan.execute(dest[None], *inputs),
    ]
    assert_no_leak(calls, [dest, plan, *inputs])


@pytest.mark.slow
@pytest.mark.linux
def test_other_calls_leak_nothing():
    fused, dest, outside = er.fuse(lambda x, n: x * n), X.copy(), INDICES + 1
    divide = er.FusedPlan([("mod", 0, 0)], INDICES)
    calls = [
        lambda: ops.add(X, 2.5),
        lambda: ops.add(dest[::-1], 0, out=dest),
        lambda: ops.take(X, outside),
        lambda: divide(INDICES),
        lambda: fused(X, 2),
        lambda: er.zip_into("add", dest, X, memoryview(X)),
    ]
    assert_no_leak(calls, [X, INDICES, dest, outside, divide, fused])


@pytest.mark.slow
@pytest.mark.linux
def test_planning_leaks_nothing():
    calls = [lambda plan=plan: copy.copy(plan) for plan, _ in PLANS.values()]
    calls += [PLANS["copy"][0].capsule, lambda: er.CopyPlan(X, out=INDICES)]
    assert_no_leak(calls, [X, INDICES])
