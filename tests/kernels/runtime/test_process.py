"""What a call takes from the process around it, and leaves there: modes, signals and CPUs."""

import contextlib
import ctypes
import os
import platform
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import SERIAL, THREADED, assert_same, run_python

import erased as er
from erased import ops

pytestmark = pytest.mark.linux
libm = ctypes.pythonapi  # which reaches the libraries that Python uses
IS_X86 = platform.machine() == "x86_64"
# Where fenv_t has the mode, and its bits for flushing subnormals and for rounding up.
WORD, FLUSH, UPWARD = (7, 0x8040, 0x4000) if IS_X86 else (0, 1 << 24, 1 << 22)


@contextlib.contextmanager
def float_mode(bits):
    saved, changed, left = [(ctypes.c_uint32 * 8)() for _ in range(3)]
    libm.fegetenv(saved), libm.fegetenv(changed)
    changed[WORD] |= bits
    libm.fesetenv(changed)
    try:
        yield
        libm.fegetenv(left)
    finally:
        libm.fesetenv(saved)
    assert left[WORD] & (FLUSH | UPWARD) == bits


def stored(x, number):
    t = x.copy()
    t[...] = number
    return t


@pytest.mark.parametrize("number", [1e-40, 0.7, 1e-60])
@pytest.mark.parametrize(
    "around",
    [lambda: float_mode(FLUSH), lambda: float_mode(UPWARD), lambda: np.errstate(all="raise")],
    ids=["flush", "upward", "errstate"],
)
def test_constants_ignore_the_callers_mode(around, number):
    x, expected = np.ones(1, "f4"), np.array([number]).astype("f4")
    item = expected[0]
    with around():
        results = [
            er.fuse(lambda x: x * number)(x),
            er.fuse(lambda x, n: x * n)(x, number),
            er.fuse(lambda x: np.full_like(x, number))(x),
            er.fuse(lambda x: stored(x, number))(x),
            er.trace(lambda x: x * number, x).run(x),
            er.trace(lambda x, n: x * n, x, item).compile(x, item)(x, number),
            ops.multiply(x, number),
            ops.constant([number], "f4"),
            ops.convert([item, 0.0], "f4")[:1],
            er.PadPlan(x, 1, -1)(x, number),
            er.PadPlan(x, 1, -1)(x, item),
        ]
    for result in results:
        assert_same(result, expected)


def test_long_double_ignores_the_callers_mode():
    z = np.exp(np.linspace(1, 9, 2000) * (1 + 1j))
    expected = ops.pow(z, z[::-1] / 99)
    w = z[::-1] / 99
    assert libm.fesetround(0x800 if IS_X86 else UPWARD) == 0
    try:
        got = ops.pow(z, w, ctx=SERIAL)
    finally:
        libm.fesetround(0)
    assert_same(got, expected)


def test_beside_a_threadpoolctl_with_no_register(tmp_path):
    (tmp_path / "threadpoolctl.py").write_text("class LibController: ...")
    assert run_python("print(er.ops.add(1, 2))", PYTHONPATH=str(tmp_path)) == "3"


WORKERS = """
import os, signal, threading, time
plan = er.ReducePlan("sum", x := np.ones(2**22))
def replay():
    plan(x, ctx=er.ExecContext.max_threads(3))
def until(condition):
    while not condition():
        replay()
        time.sleep(0.02)
before = set(os.listdir("/proc/self/task"))
def workers():
    return [int(n) for n in set(os.listdir("/proc/self/task")) - before]
"""


@pytest.mark.native
@pytest.mark.skipif(er.get_num_threads() < 2, reason="needs two CPUs")
def test_workers_use_the_cpus_of_the_process():
    code = """
cpus, budget = os.sched_getaffinity(0), er.get_num_threads()
def pinned():
    os.sched_setaffinity(0, [min(cpus)])
    print(er.get_num_threads() == budget)
    replay()
(thread := threading.Thread(target=pinned)).start()
thread.join()
before.add(str(thread.native_id))
signal.alarm(60)
for wanted in (cpus, {max(cpus)}, cpus):
    os.sched_setaffinity(0, wanted)
    until(lambda: [os.sched_getaffinity(n) for n in workers()] == [wanted] * 2)
"""
    assert run_python(WORKERS + code) == "True"


@pytest.mark.native
@pytest.mark.skipif(er.get_num_threads() < 2, reason="needs two CPUs")
@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("count", [1, 2])
def test_openmps_binding_is_no_limit_but_tasksets_is(is_first, count):
    cpus = sorted(os.sched_getaffinity(0))[:count]
    imports = ["import erased as er", "ctypes.CDLL('libgomp.so.1')"][:: 1 if is_first else -1]
    code = f"""
import ctypes, os
os.sched_setaffinity(0, {cpus})
import numpy as np
{"; ".join(imports)}
{WORKERS}
signal.alarm(60)
until(lambda: [os.sched_getaffinity(n) for n in workers()] == [{{*{cpus}}}] * 2)
print(len(os.sched_getaffinity(0)), er.get_num_threads())
"""
    environment = os.environ | {
        "OMP_PROC_BIND": "true",
        "ERASED_NUM_THREADS": "",
        "OMP_NUM_THREADS": "",
    }
    printed = subprocess.check_output(
        [sys.executable, "-P", "-c", code], env=environment, text=True
    )
    assert printed.split() == ["1", str(count)]


@pytest.mark.native
def test_workers_block_every_signal_but_their_own_faults():
    code = """
replay()
time.sleep(0.2)  # a thread starts with every signal blocked
for n in workers():
    mask = int(open(f"/proc/self/task/{n}/status").read().split("SigBlk:")[1].split()[0], 16)
    names = "SIGINT SIGTERM SIGALRM SIGSEGV SIGBUS SIGFPE SIGILL".split()
    print("".join(str(mask >> getattr(signal, name) - 1 & 1) for name in names))
"""
    assert run_python(WORKERS + code).split() == ["1110000"] * 2


@contextlib.contextmanager
def alarms(handler, seconds):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def many_steps(x):
    for _ in range(1000):
        x = np.sin(x).cumsum()[::-1]
    return x


@pytest.mark.parametrize("ctx", [SERIAL, THREADED])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: many_steps(x).sum(),
        lambda x: np.sin(x[:, None] - x[:30_000]).sum(1).max(),  # one step, of slabs
    ],
)
def test_a_signal_stops_a_long_program(function, ctx):
    """Each would take a minute or more to reach its last step, which writes the result."""
    x, dest = np.ones(2**22), np.array(7.0)
    plan = er.trace(function, x).compile(x)
    with pytest.raises(KeyboardInterrupt), alarms(signal.default_int_handler, 0.05):
        plan.execute(dest, x, ctx=ctx)
    assert dest == 7


@pytest.mark.native  # 200 million sines
@pytest.mark.parametrize("ctx", [SERIAL, THREADED])
def test_a_handler_that_returns_leaves_the_result_right(ctx):
    x, y, seen = np.linspace(0, 1, 1500), np.ones(2000), []
    other = er.trace(lambda y: y.cumsum().cumsum(), y).compile(y)
    plan = er.trace(
        lambda x: many_steps(np.sin(x[:, None, None] * x[:, None] - x[:90]).sum((1, 2))), x
    ).compile(x)
    expected, dest = plan(x), np.zeros_like(x)

    def handler(*_):
        other(y)  # on this thread's workspace
        seen.append(True)

    with alarms(handler, 0.01):
        plan.execute(dest, x, ctx=ctx)
    assert seen
    assert_same(dest, expected)
