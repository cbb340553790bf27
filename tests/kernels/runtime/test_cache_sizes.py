"""Plans choose their paths by the sizes of the caches. Every size must give the same result."""

import numpy as np
import pytest
from hypothesis import given
from support import (
    CACHE_LINE,
    CANARY,
    ROUND_EXTENTS,
    THREADED,
    assert_same,
    fenced_bytes,
    pick,
    rngs,
    values,
)

import erased as er
from erased._kernels.runtime.machine import TUNING

MAX_BYTES = 1 << 19


def copy(rng, x):
    return (lambda: er.CopyPlan(x)), [x], x


def reverse(rng, x):
    axis = rng.integers(x.ndim)
    return (lambda: er.ReversePlan(x, [axis])), [x], np.flip(x, axis)


def pad(rng, x):
    widths = [pick(rng, [0, 0, 1, 8]) * (n > 16) for n in x.shape]
    expected = np.pad(x, [(width, width) for width in widths])
    return (lambda: er.PadPlan(x, widths, widths)), [x, np.zeros((), x.dtype)], expected


def concatenate(rng, x):
    axis, xs = rng.integers(x.ndim), [x, (x + x).astype(x.dtype)]
    return (lambda: er.ConcatenatePlan(xs, axis)), xs, np.concatenate(xs, axis)


def add(rng, x):
    y = values(rng, x.shape, x.dtype)
    return (lambda: er.FusedPlan([("add", 0, 1)], x, y, out=y)), [x, y], x + y


def take(rng, x):
    rows = rng.integers(len(x), size=len(x))
    spec = er.GatherSpec(tuple(range(1, x.ndim)), (0,), (0,), 1, (1, *x.shape[1:]))
    return (lambda: er.GatherPlan(x, rows, spec)), [x, rows], x[rows]


def centre(rng, x):
    def centred(x):
        return (x - (x + x).sum(-1, x.dtype, keepdims=True)) * 2

    return (
        (lambda: er.trace(centred, x).compile(x, out=er.Layout(x.dtype, x.shape))),
        [x],
        centred(x),
    )


def assert_right_at(start, plan, inputs, expected):
    """With the result `start` bytes into a cache line."""
    memory = fenced_bytes(start + expected.nbytes + CACHE_LINE, False)
    dest = plan.outputs[0].view(memory, byte_offset=start)
    assert_same(plan.execute(dest, *inputs, ctx=THREADED), expected)
    assert (memory[:start] == CANARY).all() and (memory[-CACHE_LINE:] == CANARY).all()


@pytest.mark.parametrize("job", [copy, reverse, pad, concatenate, add, take, centre])
@given(rngs)
def test_every_band_between_thresholds(job, rng):
    dtype, shape = np.dtype(pick(rng, ["u1", "i2", "f4", "f4", "f8", "c16"])), []
    room = MAX_BYTES // dtype.itemsize
    for _ in range(rng.integers(1, 4)):
        shape.append(pick(rng, [n for n in ROUND_EXTENTS if n <= room // 2] or [1]))
        room //= shape[-1]
    x = values(rng, rng.permutation([*shape, min(room, 2048)]), dtype)
    x = x.transpose(rng.permutation(x.ndim)) if rng.random() < 0.7 else x
    make, inputs, expected = job(rng, x)
    with pytest.MonkeyPatch.context() as patch:
        for doublings in range(6):
            patch.setattr(TUNING, "stream_bytes", x.nbytes * 3 // 4 << doublings)
            patch.setattr(TUNING, "cache_bytes", TUNING.stream_bytes >> rng.integers(8))
            start = int(rng.integers(CACHE_LINE)) // dtype.alignment * dtype.alignment
            assert_right_at(start, make(), inputs, expected)


@pytest.mark.parametrize("start", range(0, CACHE_LINE, 4))
def test_colliding_rows_that_stream_from_within_the_cache(start, monkeypatch):
    monkeypatch.setattr(TUNING, "stream_bytes", 4 << 20)
    x = np.arange(48 * 48 * 96, dtype="f4").reshape(48, 48, 96).transpose(2, 0, 1)
    plan = er.CopyPlan(x)
    assert "streamed" in plan.explain()
    assert_right_at(start, plan, [x], x)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("row_bytes", [64, 448, 1088, 2112])
def test_transposes_that_stream_from_registers(dtype, row_bytes, monkeypatch):
    monkeypatch.setattr(TUNING, "stream_bytes", 0)
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    for rows in (17, 33, 70, 257, 530):
        x = values(rng, (row_bytes // dtype.itemsize, rows), dtype).T
        plan = er.CopyPlan(x)
        assert "streamed transposed" in plan.explain() or row_bytes == 64
        for start in range(0, CACHE_LINE, dtype.alignment):
            assert_right_at(start, plan, [x], x)
