"""Other threads and processes see a fused function's effects as they would the plain one's."""

import concurrent.futures
import gc
import mmap
import os
import queue
import signal
import threading
import time
import types

import numpy as np
import pytest
from comparing import SIZE, assert_like_plain

import erased as er

pytestmark = pytest.mark.usefixtures("checked")
FLAG = False


def by_sleeping(a, shared):
    a += 1
    while not shared.seen:
        time.sleep(0.001)


def by_spinning(a, shared):
    a += 1
    while not shared.seen:
        pass


def by_an_attribute(a, shared):
    a += 1
    shared.flag = True
    a += 1


def by_an_element(a, shared):
    a += 1
    shared.flags[0] = 1
    a += 1


def by_a_list(a, shared):
    a += 1
    shared.items.append(1)
    a += 1


def by_a_global(a, shared):
    global FLAG
    a += 1
    FLAG = True
    a += 1


def by_a_cell(a, shared):
    is_ready = False
    shared.peeks.extend((lambda: is_ready) for _ in "a")
    a += 1
    is_ready = True
    a += 1


def by_a_queue(a, shared):
    a += 1
    shared.queue.put(1)
    a += 1


def by_a_lock(a, shared):
    with shared.lock:
        shared.was_locked = True
        a += 1
    a += 1


def state():
    return types.SimpleNamespace(
        seen=False, flag=False, flags=np.zeros(1), items=[], peeks=[], queue=queue.Queue(),
        lock=threading.Lock(), was_locked=False,
    )  # fmt: skip


@pytest.mark.parametrize("function", [by_sleeping, by_spinning])
def test_a_thread_that_is_waited_for_sees_the_write(function):
    a, shared = np.zeros(SIZE), state()
    thread = threading.Thread(target=er.fuse(function), args=(a, shared))
    thread.start()
    deadline = time.monotonic() + 60
    while not a[-1] and time.monotonic() < deadline:
        time.sleep(0.001)
    seen, shared.seen = a[-1], True
    thread.join()
    assert seen == 1


@pytest.mark.parametrize(
    "function",
    [by_an_attribute, by_an_element, by_a_list, by_a_global, by_a_cell, by_a_queue, by_a_lock],
)
def test_a_write_is_done_before_the_signal_that_follows_it(function, monkeypatch):
    """The segment that is told of the first write must run before any signal is given."""
    from erased.fusing.explanation import Observer, observe

    a, shared, seen = np.zeros(SIZE), state(), []
    monkeypatch.setitem(globals(), "FLAG", False)

    class Onlooker(Observer):
        def ran(self, *_):
            signals = shared.flag, shared.flags[0], shared.items, FLAG, shared.queue.qsize()
            is_released = shared.was_locked and not shared.lock.locked()
            seen.append((a[-1], any(signals) or is_released or any(x() for x in shared.peeks)))

    observe(er.fuse(function), Onlooker(), (a, shared), {}, None)
    assert seen == [(1, False), (2, True)]


@pytest.mark.linux
@pytest.mark.native
@pytest.mark.filterwarnings("ignore:This process")
def test_a_forked_child_sees_the_write():
    def function(a):
        a += 1
        if not (child := os.fork()):
            os._exit(int(a[-1]))
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert er.fuse(function)(np.zeros(SIZE)) == 1


def test_two_maps_of_one_file(tmp_path):
    def function(a, b):
        before = b + 1
        a += 5
        after = b * 2
        a[...] = b[::-1] + np.arange(SIZE)
        return before, after, a + 0

    def maps():
        with open(tmp_path / str(len(os.listdir(tmp_path))), "w+b") as file:
            file.truncate(8 * SIZE)
            return [np.frombuffer(mmap.mmap(file.fileno(), 0)) for _ in range(2)]

    assert assert_like_plain(function, maps)


@pytest.mark.linux
@pytest.mark.native
def test_an_interrupt_leaves_a_prefix_of_the_statements():
    def function(a, b):
        while True:
            a += 1
            b += 1

    def interrupt(*_):
        raise KeyboardInterrupt

    before, fused = signal.signal(signal.SIGALRM, interrupt), er.fuse(function)
    gc.disable()  # Python drops an exception that comes inside Hypothesis's collector callback
    try:
        for turn in range(20):
            a, b = np.zeros((2, SIZE))
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.001 + 0.0007 * turn)
                fused(a, b)
            assert np.ptp(a) == np.ptp(b) == 0 and a[0] - b[0] in (0, 1)
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, before)


def by_number(out, mask, values):
    out[mask] = 7


def by_selection(out, mask, values):
    out[mask] = values[mask] * 1


@pytest.mark.parametrize(
    "write",
    [
        by_number,
        by_selection,
        lambda out, mask, values: np.copyto(out, values, where=mask),
        lambda out, mask, values: np.multiply(values, 1, out=out, where=mask),
        lambda out, mask, values: np.putmask(out, mask, values),
        lambda out, mask, values: np.putmask(out, mask, 7),
        lambda out, mask, values: np.place(out, mask, 7),
    ],
)
def test_a_masked_write_leaves_the_other_elements_to_other_threads(write):
    fused, values = er.fuse(write), np.full(500_003, 7.0)
    first = np.random.default_rng(0).random(len(values)) < 0.5
    first[:999], first[-999:] = True, False
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for _ in range(12):
            out = np.zeros_like(values)
            list(pool.map(fused, [out] * 2, [first, ~first], [values] * 2))
            assert (out == 7).all()
    assert_like_plain(write, lambda: (np.zeros_like(values), first, values))
