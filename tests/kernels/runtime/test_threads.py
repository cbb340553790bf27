"""The thread pool and the process around it."""

import ctypes
import hashlib
import platform
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from support import THREADED, assert_same, run_python

import erased as er
from erased import ops
from erased._kernels.runtime import cpus, machine

UNSET = {"ERASED_NUM_THREADS": "", "OMP_NUM_THREADS": ""}
SPEC = er.ScatterSpec([], [0], [0], 1)
SUM = "x = np.ones(2**22); plan = er.ReducePlan('sum', x); ctx = er.ExecContext.max_threads(4)\n"


def test_contexts():
    contexts = [er.ExecContext.serial(), er.ExecContext.max_threads(3), er.ExecContext.ambient()]
    assert [(c.is_serial, c.limit) for c in contexts] == [(True, 1), (False, 3), (False, None)]


@pytest.mark.parametrize(
    ("before", "environment", "expected"),
    [("er.set_num_threads(7)", {"ERASED_NUM_THREADS": "5"}, "7"),
     ("", {"ERASED_NUM_THREADS": "5", "OMP_NUM_THREADS": "3"}, "5"),
     ("", {"OMP_NUM_THREADS": "3,2"}, "3"),
     pytest.param("import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}, "1",
                  marks=pytest.mark.linux)],
)  # fmt: skip
def test_the_ambient_budget(before, environment, expected):
    assert run_python(f"{before}\nprint(er.get_num_threads())", **UNSET | environment) == expected


@pytest.mark.parametrize("pod", ["system.slice/p.slice:cri-containerd:d24f", "a b", "\udcff"])
@pytest.mark.linux
def test_container_quotas(tmp_path, pod):
    for path, text in [("proc/self/cgroup", f"1:name=x:/\n0::/{pod}/box\n"),
                       ("sys/fs/cgroup/cpu.max", "max 100000"),
                       (f"sys/fs/cgroup/{pod}/cpu.max", "200000 100000"),
                       ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000"),
                       ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000")]:  # fmt: skip
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text, errors="surrogateescape")
    assert sorted(cpus.quotas(str(tmp_path))) == [2]
    (tmp_path / "sys/fs/cgroup/cpu.max").unlink()
    assert sorted(cpus.quotas(str(tmp_path))) == [2, 3]


@pytest.mark.parametrize(
    ("ours", "everyone", "expected"), [(0b1010, 0xFF, 2), (-1, -1, 96), (0, 0, 96)]
)
def test_affinity_on_windows(monkeypatch, ours, everyone, expected):
    def get_masks(_, process, system):
        process[0], system[0] = ours, everyone

    kernel32 = types.SimpleNamespace(GetProcessAffinityMask=get_masks)
    monkeypatch.setattr(ctypes, "windll", types.SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(cpus, "sys", types.SimpleNamespace(platform="win32"))
    monkeypatch.setattr(cpus, "os", types.SimpleNamespace(cpu_count=lambda: 96, environ={}))
    monkeypatch.setattr(cpus, "quotas", lambda _: [])
    assert cpus.default_threads() == expected


@pytest.mark.parametrize("threads", [63, 64, 65, 200, 256])
def test_each_unit_is_done_once_by_a_large_team(monkeypatch, threads):
    monkeypatch.setattr(machine.TUNING, "thread_cost", 1)
    x = np.zeros((threads * 3 + 1, 8192), "f4")
    for _ in range(10):
        ops.add(x, 1, out=x, ctx=er.ExecContext.max_threads(threads))
    assert_same(x, np.full_like(x, 10))


def test_threadpoolctl_sees_and_limits_the_pool():
    before = er.get_num_threads()
    with threadpoolctl.threadpool_limits(5, user_api="erased"):
        assert er.get_num_threads() == 5
    (info,) = [x for x in threadpoolctl.threadpool_info() if x["user_api"] == "erased"]
    assert info["num_threads"] == er.get_num_threads() == before


def test_threads_start_only_when_a_budget_asks_and_do_not_hold_up_exit():
    code = """
from erased._kernels.runtime.pool import worker_count
plan(x, ctx=er.ExecContext.serial())
print(worker_count(), plan(x, ctx=ctx), worker_count())
"""
    assert run_python(SUM + code) == "0 4194304.0 3"


def test_exit_while_a_daemon_thread_replays():
    code = """
import threading
import types
started = threading.Event()
def spin():
    while True:
        plan(x, ctx=ctx)
        started.set()
threading.Thread(target=spin, daemon=True).start()
print(started.wait())
"""
    assert run_python(SUM + code) == "True"


@pytest.mark.native
@pytest.mark.linux
def test_fork_while_another_thread_replays():
    code = """
import os, threading, warnings
warnings.simplefilter("ignore")
def spin():
    while True:
        plan(x, ctx=ctx)
threading.Thread(target=spin, daemon=True).start()
for _ in range(20):
    plan(x, ctx=ctx)
    if not (child := os.fork()):
        os._exit(int(plan(x, ctx=ctx) != 2**22))
    assert os.waitpid(child, 0)[1] == 0
print("done")
"""
    assert run_python(SUM + code) == "done"


@pytest.mark.native
@pytest.mark.linux
def test_without_memory_there_are_fewer_threads_or_an_error():
    code = """
from support import cap_memory
big = np.broadcast_to(np.float16(1), (2**15, 2**15))
needy = er.trace(lambda big: big.cumsum(0).sum(), big).compile(big)
plan(x, ctx=er.ExecContext.serial())
cap_memory(2**22)
print(plan(x, ctx=ctx))
try:
    needy(big)
except MemoryError:
    print("refused")
"""
    assert run_python(SUM + code).split() == ["4194304.0", "refused"]


def test_many_python_threads_on_one_plan():
    layout = er.Layout("f8", (3000, 200))
    plan = er.trace(lambda x: (x + x.sum(0)).max(), layout).compile(layout)

    def replay(n):
        x = np.full(layout.shape, float(n))
        return {plan(x, ctx=THREADED).item() for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(replay, range(8))) == [{3001.0 * n} for n in range(8)]


@pytest.mark.native
def test_indices_that_change_during_a_replay_stay_inside():
    x, indices, done = np.ones(100), np.zeros(200_000, int), threading.Event()

    def scramble():
        while not done.is_set():
            indices[:] = 2**40
            indices[:] = 0

    thread = threading.Thread(target=scramble)
    thread.start()
    try:
        for _ in range(100):
            try:
                assert (ops.take(x, indices) == 1).all()
                assert ops.index_add(x, indices, 1.0).sum() == 200_100
            except er.OutOfBoundsError as error:
                assert "out of range" in str(error)
    finally:
        done.set()
        thread.join()


@pytest.mark.linux
def test_the_floating_point_environment_is_neither_used_nor_changed():
    libm = ctypes.CDLL("libm.so.6")
    x = np.linspace(-200, 200, 100_000, dtype="f4")
    plan = er.FusedPlan([("exp", 0)], x)
    expected, dest = plan(x), np.empty_like(x)
    toward_zero = 0xC00 if platform.machine() == "x86_64" else 0xC00000
    assert libm.fesetround(toward_zero) == 0
    try:
        libm.feclearexcept(-1)
        plan.execute(dest, x, ctx=THREADED)
        overflowed = libm.fetestexcept(0x08 if platform.machine() == "x86_64" else 0x04)
        assert (libm.fegetround(), overflowed) == (toward_zero, 0)
    finally:
        libm.fesetround(0)
    assert_same(dest, expected)


def digest():
    """Of many results whose bits must not depend on the SIMD level."""
    rng, total = np.random.default_rng(0), hashlib.sha256()
    for dtype in ("f2", "f4", "f8", "c8", "c16"):
        for shape in [(300_001,), (700, 301), (9000, 3), (50, 17, 40)]:
            x = (
                1
                + rng.normal(size=shape) / 99
                + (1j * rng.normal(size=shape) / 99 if "c" in dtype else 0)
            ).astype(dtype)
            results = [ops.divide(x, x[::-1]), ops.multiply(x, x[::-1]), ops.abs(x), ops.sign(x)]
            for axis in range(x.ndim):
                results += [
                    ops.reduce_sum(x, axis),
                    ops.reduce_prod(x.T, axis),
                    ops.cumprod(x, axis),
                ]
                results += [ops.reduce_sum_squares(x.real, axis)]
                zeros = np.copysign(x.real * 0, x.real - 1)  # which ties win depends on the order
                results += [ops.reduce_max(zeros, axis), ops.reduce_min(zeros, axis)]
            results += [ops.convert(x, kind) for kind in ("f2", "u4", "i8")]
            if "c" in dtype:  # small products, and a scatter's, multiply too
                tiny, at = x.ravel()[:900].reshape(-1, 3, 3), np.arange(900) % 7
                results += [
                    ops.matmul(tiny, tiny),
                    er.ScatterPlan(
                        *(xs := (x.ravel(), at, tiny.ravel())), SPEC, combine="multiply"
                    )(*xs),
                ]
            for result in results:
                total.update(np.nan_to_num(result).tobytes())
    return total.hexdigest()


@pytest.mark.parametrize("level", [x for x in machine.usable_levels() if x != er.simd_level()])
@pytest.mark.thorough
def test_the_same_bits_at_each_simd_level(level):
    code = f"import runpy; print(er.simd_level(), runpy.run_path({__file__!r})['digest']())"
    assert run_python(code, ERASED_SIMD=level, ERASED_NUM_THREADS="5") == f"{level} {digest()}"


def test_the_best_level_is_the_one_that_numpy_finds():
    has = np._core._multiarray_umath.__cpu_features__
    best = "x86-64-v4" if has.get("AVX512_SKX") else "x86-64-v3" if has.get("AVX2") else "baseline"
    assert machine.LEVELS[machine.best_rank()] == best


def test_an_unknown_level_is_refused_with_those_that_would_work():
    with pytest.raises(AssertionError, match=f"needs one of .*{er.simd_level()}.*; got 'sse9'"):
        run_python("", ERASED_SIMD="sse9")


def test_loops_load_only_when_they_are_wanted():
    code = """
    import sys
    def loaded():
        print(*{x.split(".")[3].split("_")[0] for x in sys.modules if "_kernels.loops." in x}, ".")
    loaded(), er.CopyPlan(np.ones(3)), loaded()
    """
    assert run_python(code).split() == [".", "move", "."]


def test_show_config(capsys):
    er.show_config()
    assert (
        f"SIMD level: {er.simd_level()}\nthreads: {er.get_num_threads()}" in capsys.readouterr().out
    )
