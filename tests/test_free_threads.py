"""Many threads at once on whatever they share. With a GIL, they switch as often as it lets them."""

import itertools
import os
import sys
import sysconfig
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import THREADED, assert_same, run_python

import erased as er
from erased import ops
from erased._kernels.python.cache import PlanCache

THREADS, ROUNDS = 12, int(os.environ.get("ROUNDS", 60))


def together(work, rounds=ROUNDS):
    """`work(thread, turn)`, in threads that start at once."""
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def run(thread):
        barrier.wait()
        for turn in range(rounds):
            work(thread, turn)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(run, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="there is a GIL")
def test_no_module_turns_the_gil_on():
    code = """
    import sys
    from erased._kernels.runtime.machine import all_loops
    all_loops(), [getattr(er, name) for name in er.__all__], er.CopyPlan(np.ones(1)).capsule()
    print(sys._is_gil_enabled())
    """
    assert run_python(code) == "False"


def test_first_calls_in_a_new_process():
    code = """
    from concurrent.futures import ThreadPoolExecutor
    x = np.ones((90, 90))
    calls = [
        lambda: er.ops.exp(x * 0).sum(), lambda: er.ops.reduce_sum(x),
        lambda: er.fuse(lambda x: np.sort(x * x).sum())(x), lambda: er.trace(np.sum, x).run(x),
        lambda: er.ops.take(x, np.arange(90)).sum(), lambda: er.ops.matmul(x, x)[0].sum(),
    ]
    print(set(map(float, ThreadPoolExecutor(12).map(lambda call: call(), calls * 2))))
    """
    assert run_python(code) == "{8100.0}"


def test_a_cache_that_keeps_overflowing():
    cache = PlanCache(3)

    def build(_, key):
        return [key]

    def work(thread, turn):
        for key in range(thread, thread + 40):
            assert cache.get(build, (), (key, b"extra")) == [(key, b"extra")]

    together(work)
    assert len(cache) <= 2 * (3 + THREADS)


def test_ops_and_one_plan():
    layout = er.Layout("f8", (300, 200))
    plan = er.ReducePlan("sum", layout, 0)

    def work(thread, turn):
        x = np.arange(1.0 + thread * ROUNDS + turn) % 5
        assert_same(ops.add(ops.reverse(x, 0), turn), x[::-1] + turn)
        assert (plan(np.full(layout.shape, 1.0 + thread), ctx=THREADED) == 300 + 300 * thread).all()

    together(work)


def test_a_fused_function_whose_surroundings_change():
    scale, history = 1.0, [0]

    @er.fuse
    def function(x, n):
        return np.roll(x, n) * scale + history[0], x[:n].sum()

    def work(thread, turn):
        nonlocal scale
        scale = float(1 + turn % 3)
        history.append(0) if thread % 2 else history.__delitem__(slice(2, None))
        x, n = np.arange(5.0 + turn % 70), thread % 3
        rolled, total = function(x, n)
        assert total == x[:n].sum()
        assert any((rolled == np.roll(x, n) * k).all() for k in (1, 2, 3))

    together(work)


@pytest.mark.parametrize(
    ("holder", "weights_of"),
    [(types.SimpleNamespace, lambda x: x.weights), (dict, lambda x: x["weights"])],
)
def test_segments_on_a_shared_holder(holder, weights_of):
    shared, private = (holder(weights=np.arange(6000.0)) for _ in range(2))

    def relax(shared, x, steps):
        for _ in range(steps):
            x[1:] = (x[:-1] + weights_of(shared)[1:]) % 7
            if x.max() > 7 + steps:
                x -= 1
        return x[::2] * weights_of(shared)[::2], x.sum()

    fused = er.fuse(relax)
    assert "Segment" in fused.explain(shared, np.ones(6000), 1)

    def work(thread, turn):
        x = np.full(6000, float(thread))
        np.testing.assert_equal(fused(shared, x.copy(), turn % 4), relax(private, x, turn % 4))

    together(work)
    assert type(weights_of(shared)) is np.ndarray


def test_other_threads_read_and_drop_what_a_call_has_put_off():
    mailbox, turns, results = [], itertools.count(), []

    def produce(x, mailbox):
        for n in range(20):
            y = x * n + 1
            mailbox.append((n, y[::2]))
            if x[n] > 1 or y[n] != n + 1:
                return None
        return (y - 1).sum()

    fused = er.fuse(produce)

    def work(thread, turn):
        if not thread:
            results.append(fused(np.ones(9000), mailbox))
        for _ in range(20):
            try:
                n, view = mailbox.pop()
            except IndexError:
                continue
            if next(turns) % 2:
                assert view.shape == (4500,) and (view + 1 == n + 2).all()

    together(work)
    assert set(results) == {19 * 9000}


def test_each_thread_updates_its_own_entry_of_one_list():
    buffers = [np.zeros(6000) for _ in range(THREADS)]

    @er.fuse
    def bump(buffers, n):
        for _ in range(3):
            buffers[n] += buffers[n] * 0 + 1
        return float(buffers[n][0])

    def work(thread, turn):
        assert bump(buffers, thread) == 3 * turn + 3

    together(work)
    assert all(type(x) is np.ndarray and (x == 3 * ROUNDS).all() for x in buffers)


def test_a_call_undoes_no_write_to_its_arguments_or_cells():
    state, lock, calls = {n: np.zeros(6000) for n in range(THREADS)}, threading.Lock(), 0

    @er.fuse
    def total(state):
        nonlocal calls
        with lock:
            calls += 1
        return float((state[0] * 2 + 1).sum())

    def work(thread, turn):
        if thread % 2:
            assert state[thread][0] == turn
            state[thread] = np.full(6000, turn + 1.0)
        else:
            assert total(state) == 6000

    together(work)
    assert calls == THREADS // 2 * ROUNDS


def test_a_fused_function_may_start_threads():
    def function(x):
        y = x + 1
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda n: y[n].__iadd__(n), range(4)))
        return y * 2

    x = np.ones((4, 20_000))
    assert_same(er.fuse(function)(x), function(x))
