"""Arrays in awkward layouts, between unreadable pages, and checks on what a plan does to them."""

import contextlib
import ctypes
import linecache
import math
import mmap
import os
import pickle
import re
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import hypothesis
import ml_dtypes  # noqa: F401
import numpy as np
import pytest
from hypothesis import strategies as st

import erased as er
from erased._kernels.fusing.caller import set_mode
from erased._kernels.runtime.machine import TUNING
from erased.op_table import ALL

ROOT = Path(__file__).parents[1]
CANARY = 0xA5
CACHE_LINE = 64
MAX_ELEMENTS = int(os.environ.get("MAX_ELEMENTS", 150_000))
SERIAL, THREADED = er.ExecContext.serial(), er.ExecContext.max_threads(3)
MOVABLE = [*ALL, "S3", "V5", "U3", "V24", "V40", "M8[s]", "i1,f8"]
EXTENTS = [1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 64, 70, 129, 256, 300, 1030, 5000, 70001]
ROUND_EXTENTS = [2, 3, 4, 16, 48, 64, 128, 256, 384, 512, 1024, 2048]


class Draws:
    """Stands for a NumPy `Generator`. Hypothesis draws each single choice, of which shapes, strides
    and programs are made, and so shrinks a failure to a small one. Only bulk data come from a seed.

    The simplest `integers` is the least, and so `pick` takes the first option. The simplest
    `random` is the greatest, and so no test of the form `random() < p` holds.
    """

    def __init__(self, choices, seed):
        self._choices, self._bulk = choices, np.random.default_rng(seed)

    def __getattr__(self, name):
        return getattr(self._bulk, name)

    def integers(self, low, high=None, size=None, *args, **options):
        if size is not None or args or options or np.ndim(low) or np.ndim(high):
            return self._bulk.integers(low, high, size, *args, **options)
        low, high = (0, int(low)) if high is None else (int(low), int(high))
        return np.int64(low + self._choices.randrange(high - low))

    def random(self, size=None, *args):
        if size is not None:
            return self._bulk.random(size, *args)
        return 1 - (self._choices.randrange(100) + 0.5) / 100

    def permutation(self, items):
        items = np.arange(items) if np.ndim(items) == 0 else np.array(items)
        if len(items) > 16:
            return self._bulk.permutation(items)
        left = list(range(len(items)))
        return items[[left.pop(self._choices.randrange(len(left))) for _ in items]]


rngs = st.builds(Draws, st.randoms(use_true_random=False), st.integers(0, 2**32))


def _make_unreadable(address, size):
    address, size = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        no_access, old = 1, ctypes.c_uint32()
        assert ctypes.windll.kernel32.VirtualProtect(address, size, no_access, ctypes.byref(old))
    else:
        assert ctypes.pythonapi.mprotect(address, size, 0) == 0


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_shape(rng, limit=150_000, least_rank=0):
    limit = min(limit, MAX_ELEMENTS)
    if rng.random() < 0.08:
        return tuple(pick(rng, [2, 2, 2, 3]) for _ in range(rng.integers(6, 12)))
    # Strides that are multiples of 1024 bytes have paths of their own.
    shape, extents = [], [1, *ROUND_EXTENTS] if rng.random() < 0.2 else EXTENTS
    for _ in range(max(least_rank, pick(rng, [0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5]))):
        shape.append(pick(rng, [n for n in extents if n * math.prod(shape) <= limit]))
    if shape and rng.random() < 0.03:
        shape[0] = 0
    return tuple(int(n) for n in rng.permutation(shape))


def random_axes(rng, rank):
    return tuple(int(axis) for axis in rng.permutation(rank)[: rng.integers(rank + 1)])


def values(rng, shape, dtype):
    """Small whole numbers, whose sums are exact in any order; random bytes for other dtypes."""
    dtype = np.dtype(dtype)
    if dtype.name not in ALL:
        data = rng.integers(1, 100, math.prod(shape) * dtype.itemsize, np.uint8)
        return (
            (data.astype("u4")[: len(data) // 4] if dtype.kind == "U" else data)
            .view(dtype)
            .reshape(shape)
        )
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    numbers = rng.integers(0 if dtype.kind == "u" else -50, 50, shape)
    if dtype.kind == "c":
        numbers = numbers + 1j * rng.integers(-50, 50, shape)
    return np.asarray(numbers).astype(dtype)


def fenced_bytes(count, at_end):
    """`count` canary bytes that touch an unreadable page at one end."""
    page = mmap.PAGESIZE
    usable = -(-max(count, 1) // page) * page
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    for start in (0, page + usable):
        _make_unreadable(memory.ctypes.data + start, page)
    start = page + (usable - count if at_end else 0)
    memory[start : start + count] = CANARY
    return memory[start : start + count]


def blank(rng, shape, dtype):
    """An array of canaries in a random layout, and the bytes that it spans."""
    style = 1 - rng.random()
    order = rng.permutation(len(shape)) if style > 0.45 else range(len(shape))
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        factor = pick(rng, [1, 1, 1, -1, 2, -2, 3]) if style > 0.75 or 0.33 < style < 0.45 else 1
        factor = factor if step * abs(factor) < 500_000 else 1
        strides[axis] = step * factor
        step *= abs(factor) * max(shape[axis], 1) + (rng.random() < 0.08)
    layout = er.Layout(dtype, shape, strides)
    # Either end of a round array would otherwise be at the start of a cache line.
    lead = int(rng.integers(CACHE_LINE)) // layout.dtype.alignment * layout.dtype.alignment
    lead *= rng.random() < 0.4
    memory = fenced_bytes(lead + layout.span, not lead and rng.random() < 0.5)
    offset = sum(-s * (n - 1) for s, n in zip(strides, shape, strict=True) if s < 0)
    return layout.view(
        memory[lead:], byte_offset=offset * layout.dtype.itemsize * bool(layout.size)
    ), memory


def scattered(rng, array):
    """The same values in a random layout."""
    array = np.asarray(array)
    copy, _ = blank(rng, array.shape, array.dtype)
    copy[...] = array
    return copy


def random_array(rng, shape, dtype, repeats=True):
    """Random values in a random layout, sometimes with zero strides."""
    stored = [1 if repeats and n and rng.random() < 0.05 else n for n in shape]
    array = scattered(rng, values(rng, tuple(stored), dtype))
    return np.broadcast_to(array, shape) if tuple(stored) != tuple(shape) else array


def assert_same(got, expected):
    """Equal dtype, shape and values, with the signs of zeros; any NaN matches any other."""
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind == "c":
        assert_same(got.real, expected.real)
        assert_same(got.imag, expected.imag)
    elif got.ravel().tobytes() != expected.ravel().tobytes():  # NumPy 2.3 needs it past rank 32
        assert "float" in got.dtype.name, (got, expected)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            got, expected = got.astype("f8"), expected.astype("f8")
        np.testing.assert_array_equal(got, expected)
        np.testing.assert_array_equal(
            np.signbit(got) & (got == 0), np.signbit(expected) & (got == 0)
        )


@contextlib.contextmanager
def caches_near(rng, size):
    """Plans as on a machine whose caches are a little smaller or larger than `size` bytes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TUNING, "stream_bytes", int(size * 2 ** rng.uniform(-1, 5)))
        patch.setattr(TUNING, "cache_bytes", int(size * 2 ** rng.uniform(-5, 1)))
        yield


def check_plan(rng, make, inputs, expected, compare=assert_same):
    """`make(out=...)` gives `expected` in any layout, on any threads, and writes nowhere else."""
    expected = np.asarray(expected)
    before = [np.asarray(x).tobytes() for x in inputs]
    dest, memory = blank(rng, expected.shape, expected.dtype)
    if hypothesis.currently_in_test_context():
        layouts = [(x.dtype, x.shape, x.strides) for x in map(np.asarray, (dest, *inputs))]
        hypothesis.note(f"{getattr(make, 'func', make)}, into and from {layouts}")
    compare(make(out=None)(*inputs), expected)
    plan = make(out=dest)
    with caches_near(rng, max(map(len, [memory, *before]))):
        rebuilt = pickle.loads(pickle.dumps(plan))
    assert rebuilt.execute(dest, *inputs, ctx=THREADED) is dest
    compare(dest, expected)
    assert_same(plan(*inputs, ctx=SERIAL), dest)
    dest[...] = np.full(dest.itemsize, CANARY, np.uint8).view(dest.dtype)[0:1].reshape(())
    assert (memory == CANARY).all(), "a gap was written"
    assert before == [np.asarray(x).tobytes() for x in inputs]


def with_source(text, mode="exec"):
    """Code whose source `er.fuse` can find, as it can a notebook's."""
    name = f"<drawn {zlib.crc32(text.encode())} {len(text)}>"
    linecache.cache[name] = len(text), None, (text + "\n").splitlines(True), name
    return compile(text, name, mode)


def lambda_of(parameters, text, **names):
    return eval(with_source(f"lambda {parameters}: {text}", "eval"), {"np": np, **names})


@contextlib.contextmanager
def fuse_mode(name):
    """As `ERASED_FUSE=name`."""
    before = set_mode(name)
    try:
        yield
    finally:
        set_mode(before)


def run_examples(page):
    """All the Python on a page of the manual, as one program."""
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    assert "assert" in code
    exec(with_source(code), {"__name__": "manual"})


def run_python(code, **environment):
    """The output of `code` in a new interpreter."""
    tests = os.path.dirname(__file__)
    done = subprocess.run(
        [sys.executable, "-P", "-c", "import numpy as np, erased as er\n" + textwrap.dedent(code)],
        env={**os.environ, "PYTHONPATH": tests, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def cap_memory(spare_bytes):
    """Let this process map only so much more."""
    import resource

    with open("/proc/self/statm") as statm:
        used = int(statm.read().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, resource.RLIM_INFINITY))
