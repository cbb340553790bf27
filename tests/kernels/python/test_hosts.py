"""Calls on a host's own threads and memory."""

import ctypes
import ctypes.util
import os
import platform
import runpy
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from samples import random_instructions, random_program
from support import (
    CANARY,
    ROOT,
    SERIAL,
    assert_same,
    blank,
    fenced_bytes,
    pick,
    random_array,
    random_shape,
    rngs,
    run_python,
)

import erased as er

API = runpy.run_path(str(ROOT / "examples/embed/erased_ctypes.py"))
OVERLAP, VALUE, BOUNDS, NULL = 6, 7, 9, 13


class Call:
    """A plan, with its operands described for C."""

    def __init__(self, plan, *inputs, dests=None):
        self.plan, self.inputs = plan, inputs
        self.dests = dests or [x.view(np.zeros(x.span, "u1")) for x in plan.outputs]
        self.handle = API["open_capsule"](plan.capsule())
        self.address, self.tensors = (
            ctypes.addressof(self.handle),
            API["planned_tensors"](self.handle),
        )
        for tensor, array in zip(self.tensors, [*self.dests, *inputs], strict=True):
            tensor.data = array.ctypes.data

    def need(self, threads):
        return self.handle.scratch_for(self.address, threads)

    def execute(self, pool, scratch=None, version=API["VERSION"]):
        """`pool` may be a number of erased's own threads."""
        count = len(self.dests)
        entry = self.handle.execute if isinstance(pool, int) else self.handle.execute_on
        operands = self.tensors, count, ctypes.byref(self.tensors[count]), len(self.inputs)
        memory = (None, 0) if scratch is None else (scratch.ctypes.data, len(scratch))
        return entry(self.address, version, *operands, pool, *memory, None)

    def check(self, expected=None):
        expected = self.plan(*self.inputs, ctx=SERIAL) if expected is None else expected
        for dest, wanted in zip(
            self.dests, expected if len(self.dests) > 1 else [expected], strict=True
        ):
            assert_same(dest, wanted)


def pool_of(threads, run, counts=None):
    def noting(_, task, argument, count):
        ([] if counts is None else counts).append(count)
        run(lambda k: task(argument, k), count)

    return API["Pool"](None, threads, API["Run"](noting))


def backwards(task, count):
    for k in reversed(range(count)):
        task(k)


def at_once(task, count):
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(task, range(count)))


def random_call(rng):
    kind = rng.integers(3)
    if kind == 0:
        shape = pick(rng, [(5,), (3, 5, 2), (70, 70), (601, 130), (3, 150, 200), (9000, 3)])
        xs = [random_array(rng, x, "i8") for x in (shape, shape, shape[-1:])]
        return Call(random_program(rng, xs)[0].compile(*xs), *xs)
    shape = random_shape(rng)
    xs = [random_array(rng, shape, pick(rng, ["f4", "f8", "i2", "u1"])) for _ in range(3)]
    if kind == 1:
        dest = blank(rng, shape, xs[0].dtype)[0]
        return Call(er.CopyPlan(xs[0], out=dest), xs[0], dests=[dest])
    instructions, values = random_instructions(rng, xs)
    return Call(er.FusedPlan(instructions, *xs, outputs=[len(values) - 1, len(values) - 2]), *xs)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_any_pool_gives_the_same_bits_within_the_scratch_asked_for(rng):
    call, threads, counts = random_call(rng), pick(rng, [1, 2, 3, 7, 1000]), []
    scratch = fenced_bytes(call.need(threads), rng.random() < 0.7)
    scratch = pick(rng, [scratch] * 4 + [None, scratch[: call.plan.scratch_bytes]])
    pool = pool_of(threads, pick(rng, [backwards, at_once][: 1 + (threads < 9)]), counts)
    assert call.execute(pick(rng, [pool, pool, min(threads, 3)]), scratch) == 0
    assert all(1 < count <= threads for count in counts)
    call.check()


def large_calls():
    """One of each kernel, large enough for threads. Whole numbers make every product exact."""
    rng = np.random.default_rng(0)
    x = rng.integers(-9, 9, (600, 600)).astype("f4")
    indices, many = rng.integers(600, size=900), [x[n] for n in range(300)]

    def smooth(x):
        return x + np.roll(x * x, 1, 0) + np.roll(x * x, -1, 1)

    programs = {
        "transpose": lambda x, i: x.T.copy(),
        "formula": lambda x, i: np.tanh(x) * x + 1,
        "slabs": lambda x, i: np.exp(x - x.max(1, keepdims=True)),
        "fed reduction": lambda x, i: ((x - 1) * x).sum(0),
        "scan": lambda x, i: x.cumsum(1),
        "gather": lambda x, i: x[i],
        "scatter": lambda x, i: er.ops.index_add(x, i[:600], x),
        "product": lambda x, i: x @ x,
        "stencil": lambda x, i: smooth(x),
    }
    calls = {
        name: Call(er.trace(f, x, indices).compile(x, indices), x, indices)
        for name, f in programs.items()
    }
    negated = er.trace(lambda *xs: [-x for x in xs], *many).compile(*many)
    return calls | {"many operands": Call(negated, *many)}


def test_a_pool_may_run_another_call_while_one_waits():
    calls = large_calls()
    del calls["many operands"]
    inner, statuses = calls.pop("fed reduction"), []

    def interleaving(task, count):
        for k in range(count):
            statuses.append(inner.execute(pool_of(2, backwards)))
            task(k)

    for call in calls.values():
        statuses.clear()
        assert call.execute(pool_of(2, interleaving)) == 0 and set(statuses) == {0}
        call.check(), inner.check()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the modes' numbers are x86's")
@pytest.mark.linux
def test_a_task_neither_follows_nor_changes_its_threads_rounding():
    libm, upward, modes = ctypes.CDLL(ctypes.util.find_library("m")), 0x800, []

    def rounding_up(task, count):
        libm.fesetround(upward)
        backwards(task, count)
        modes.append(libm.fegetround())
        libm.fesetround(0)

    x = np.linspace(1, 2, 200_000)
    call = Call(er.FusedPlan([("divide", 0, 1)], x, x[::-1]), x, x[::-1])
    assert call.execute(pool_of(2, rounding_up)) == 0 and modes == [upward]
    call.check(x / x[::-1])


def test_refusals_write_nothing():
    x = np.ones((100, 40))
    plan = er.trace(lambda *xs: np.cumsum(sum(xs)) + 1, *x).compile(*x)
    call, pool = Call(plan, *x), pool_of(2, backwards)
    memory = np.full(call.need(2), CANARY, "u1")
    inside = Call(plan, *x[1:], memory[:320].view("f8"))
    assert inside.execute(pool, memory) == OVERLAP and (memory == CANARY).all()
    assert call.execute(None) == call.execute(API["Pool"](None, 2)) == NULL
    assert call.execute(pool_of(0, backwards)) == call.execute(pool, memory[:1]) == VALUE
    assert not call.dests[0].any() and not inside.dests[0].any() and (x == 1).all()


def test_a_fault_in_a_task_is_reported():
    x, indices = np.ones(9), np.arange(10**6) // (10**5 + 1)
    call = Call(er.trace(lambda x, i: x[i], x, indices).compile(x, indices), x, indices)
    assert call.execute(pool_of(3, at_once)) == BOUNDS and not call.dests[0].any()


def test_a_small_plan_needs_little_whatever_the_pool():
    x = np.ones(16)
    call = Call(er.FusedPlan([("add", 0, 1)], x, x), x, x)
    assert call.need(-1) == call.need(1) == call.need(2**31 - 1) < 1024


def test_a_first_release_caller_has_only_the_planned_scratch_written():
    call = large_calls()["slabs"]
    memory = np.full(call.need(1), CANARY, "u1")
    assert call.execute(1, memory, version=1 << 16) == 0
    assert (memory[call.plan.scratch_bytes :] == CANARY).all()
    call.check()


def other_threads():
    """How long each has run, once they are all asleep."""
    times = None
    while times != (times := {
        path: path.read_text() for path in Path("/proc/self/task").glob("*/schedstat")
        if path.parent.name != str(os.getpid())
    }):  # fmt: skip
        time.sleep(0.2)
    return times


def count_requests(library):
    host = ctypes.CDLL(library)
    host.counted_call.argtypes = [
        *[ctypes.c_void_p] * 2,
        *[ctypes.c_int] * 2,
        *[ctypes.c_size_t] * 2,
    ]

    def counted(call, threads, lends, size=None):
        scratch = np.empty(call.need(threads) if size is None else size, "u1")
        memory = scratch.ctypes.data, len(scratch)
        assert host.counted_call(call.address, call.tensors, threads, lends, *memory) == 0
        return [ctypes.c_int.in_dll(host, name).value for name in ("requests", "tasks")]

    calls = large_calls()
    for _ in ("before erased has threads", "after"):
        before = other_threads()
        for name, call in calls.items():
            assert counted(call, 1, False) == [0, 0], name
            requests, tasks = counted(call, 4, True)
            assert not requests and (tasks or name == "many operands"), name
        assert other_threads() == before
        for call in calls.values():
            call.check()
            assert counted(call, 2, False, call.plan.scratch_bytes)[0]  # so counting does work
            assert counted(call, 2, False) == [0, 0]
        assert other_threads() != before


@pytest.mark.native
@pytest.mark.linux
def test_no_allocation_and_no_thread(tmp_path):
    library, source = tmp_path / "host.so", Path(__file__).with_name("counting_host.c")
    flags = "-shared", "-fPIC", "-pthread", f"-I{er.get_include()}"
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    code = f"import runpy; runpy.run_path({__file__!r})['count_requests']({str(library)!r})"
    assert not run_python(code, LD_PRELOAD=str(library))
