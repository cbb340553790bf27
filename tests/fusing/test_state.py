"""A fused function has the plain one's effects, and nothing that it reads goes stale."""

import collections
import dataclasses
import enum
import functools
import gc
import pickle
import types
import weakref

import numpy as np
import pytest
from comparing import is_skipped
from support import assert_same

import erased as er

SIZES = pytest.mark.parametrize("size", [2, 70_000])
SCALE, TOTAL = 1.0, None


@dataclasses.dataclass
class Model:
    w: np.ndarray
    dt: float = 1.0

    def scaled(self, x):
        return x * self.w * self.dt

    @er.fuse
    def predict(self, x):
        return self.scaled(x) + 1

    @er.fuse
    def advance(self, x):
        self.w = self.w + x * self.dt
        return self


@dataclasses.dataclass(slots=True)
class Slotted:
    w: np.ndarray


@SIZES
@pytest.mark.parametrize("kind", [Model, Slotted, lambda w: types.SimpleNamespace(w=w)])
@pytest.mark.parametrize("strict", [False, True])
def test_two_objects_are_never_mixed_up(kind, size, strict):
    x, fused = np.ones(size), er.fuse(lambda p, x: x * p.w, strict=strict)
    first, second = kind(np.ones(size)), kind(np.ones(size))
    fused(first, x)
    first.w *= 10
    assert (fused(second, x)[0], fused(first, x)[0]) == (1, 10)
    assert is_skipped(fused, first, x)


@SIZES
def test_methods_see_and_set_attributes(size):
    model, x = Model(np.ones(size)), np.ones(size)
    assert model.predict(x)[0] == 2 and is_skipped(model.predict, x)
    model.dt = 3.0
    assert model.predict(x)[0] == 4
    assert model.advance(x).advance(x) is model
    assert type(model.w) is np.ndarray and model.w[0] == 7
    assert model.predict == model.predict and pickle.loads(pickle.dumps(model.predict))(x)[0] == 22


@SIZES
def test_stores_in_containers(size):
    @er.fuse
    def step(state, log):
        state["v"] = state["v"] + 1
        log.append((state["v"] * 2, state["v"].sum()))
        return Model(state["v"] - 1)

    state, log = {"v": np.zeros(size)}, collections.deque()
    made = [step(state, log) for _ in range(3)]
    assert [type(x) for x in (state["v"], *log[2], made[2].w)] == [
        np.ndarray, np.ndarray, np.float64, np.ndarray,
    ]  # fmt: skip
    assert (state["v"][0], log[1][0][0], made[2].w[0]) == (3, 4, 2)


@SIZES
def test_globals_closures_and_generators(size, monkeypatch):
    x, w, offset, rng = np.ones(size), np.ones(size), 0, np.random.default_rng(0)
    shares = er.fuse(lambda x: x * w / w.sum() * SCALE + offset)
    noisy = er.fuse(lambda x: x + rng.normal(size=x.shape))
    assert shares(x)[0] == 1 / size and is_skipped(shares, x)
    w[1:], offset = 0, 5
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert shares(x)[0] == 7
    assert_same(np.stack([noisy(x), noisy(x)]), 1 + np.random.default_rng(0).normal(size=(2, size)))


@SIZES
def test_rebinding_globals_and_cells(size):
    kept = None

    @er.fuse
    def remember(x):
        global TOTAL
        nonlocal kept
        TOTAL, kept = x + 1, x + 2
        return lambda: x * 3

    later = remember(np.ones(size))
    assert [(type(x), x[0]) for x in (TOTAL, kept, later())] == [(np.ndarray, n) for n in (2, 3, 3)]


def store_300(t, k):
    t[0] = k


@SIZES
def test_python_numbers_keep_pythons_arithmetic(size):
    x = np.ones(size, "f4")
    shift = er.fuse(lambda x, k: x * (1 << k))
    assert [shift(x, k)[0] for k in (2, 63, 64, 2)] == [4, 2.0**63, 2.0**64, 4]
    assert er.fuse(lambda x, a, b: x * ((a > 0) + (b > 0)))(x, 1, 2)[0] == 2
    assert er.fuse(lambda x, h: x * ((h > 0) * 0.5))(x, 1).dtype == "f4"
    assert er.fuse(lambda x, n: (x + 1, n + 1, n > 2))(x, 3)[1:] == (4, True)
    with pytest.raises(ZeroDivisionError, match=r"^(float )?division by zero"):
        er.fuse(lambda x, dt: x * (1 / dt))(x, 0.0)
    with pytest.raises(OverflowError):
        er.fuse(store_300)(np.zeros(size, "u1"), 300)


@SIZES
def test_a_masks_power_has_the_dtype_that_its_exponent_gives(size):
    mask = np.arange(size) % 2 == 0
    for function in (lambda m, n: m**n, lambda m, n: m ** (n - 1)):
        fused = er.fuse(function)
        for n in (2, 3, 4, 2, 3):
            assert_same(fused(mask, n), function(mask, n))


@SIZES
def test_python_sees_real_values(size, capsys):
    def function(x, width):
        try:
            width = float(width)
        except ValueError:
            width = -1.0
        print(x[:2] * 2, f"{x.max():.1f}", type(x).__name__, isinstance(x.sum(), float))
        while x.sum() < 5 * len(x):
            x = x + width
        return x if type(x) is np.ndarray else None

    assert er.fuse(function)(np.ones(size), 3)[0] == 7
    assert capsys.readouterr().out == "[2. 2.] 1.0 ndarray True\n"


@SIZES
def test_an_exception_comes_through_with_earlier_writes_done(size):
    error = KeyError("mine")

    def function(x, i):
        x += 1
        x[:1] = x[i]
        raise error

    x, fused = np.zeros(size), er.fuse(function)
    with pytest.raises(KeyError) as caught:
        fused(x, np.array([0]))
    assert caught.value is error and x[-1] == 1
    with pytest.raises(IndexError):
        fused(x, np.array([size]))
    assert x[-1] == 2


@SIZES
def test_results_are_the_arguments_or_views_that_numpy_gives(size):
    x = np.zeros(size)
    same, view, twice, again = er.fuse(lambda x: (x, x[1:], (y := x + 1), y))(x)
    assert same is x and view.base is x and twice is again
    assert er.fuse(lambda x: x)(x) is x
    assert_same(er.fuse(lambda x: x, strict=True)(x + 1), x + 1)


def transposed_sum(x):
    x[:] = x + x.T


def shifted(x):
    x[1:] = x[:-1] + 10


def stepped(x):
    x[::2, ::-3] += x[1::2, ::3]
    x[[1, 1], [0, 2]] = 5
    np.add.at(x, [0, 0], 1)
    x[x > 7] = 2 * x[x > 7]


@pytest.mark.parametrize("function", [transposed_sum, shifted, stepped])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("extent", [4, 300])
def test_writes_to_arguments(function, strict, extent):
    x = np.arange(extent**2.0).reshape(extent, extent)
    function(expected := x.copy())
    assert er.fuse(function, strict=strict)(x) is None
    assert_same(x, expected)


def test_own_out_and_ctx_parameters():
    def function(x, out, ctx=2):
        np.multiply(x, ctx, out=out)

    out = np.zeros(2)
    assert er.fuse(function)(np.ones(2), out=out, ctx=3) is None and out.tolist() == [3, 3]


@er.fuse
def halve_until_small(x):
    return x if x.max() < 1 else halve_until_small(x / 2) + 1


@SIZES
def test_recursion(size):
    assert halve_until_small(np.full(size, 12.0))[0] == 4.75


def test_a_call_keeps_no_array_alive():
    fused, x = er.fuse(lambda x: np.partition(x + 1, 1)[::2] * 2), np.ones(70_000)
    gc.disable()
    try:
        references = [weakref.ref(x), weakref.ref(fused(x))]
        del x
        assert [reference() is None for reference in references] == [True, True]
    finally:
        gc.enable()


class Mode(enum.Enum):
    UP = 1
    DOWN = 2


Pair = collections.namedtuple("Pair", "low high")


def relu(x, floor=0):
    return np.maximum(x, floor)


@pytest.mark.parametrize(
    ("function", "other"),
    [
        (lambda x, mode: x + 1 if mode == Mode.UP else x - 1, Mode.UP),
        (lambda x, pair: Pair(x * pair.low, x * pair.high), Pair(1.0, 2.0)),
        (lambda x, f: f(x), functools.partial(relu, floor=2)),
        (lambda x, f: f(x), er.fuse(relu)),
        (lambda x, f: f(x), np.tanh),
        (lambda x, f: f(x), Model(np.full(3, 2.0)).scaled),
        (lambda x, n: x[:n] * np.arange(n), 2),
        (lambda x, verbose: (verbose and print(x)) or x + 1, False),
    ],
)
def test_what_needs_no_python(function, other):
    x, fused = np.arange(3.0), er.fuse(function)
    np.testing.assert_allclose(fused(x, other), function(x, other), strict=True)
    assert is_skipped(fused, x, other)


def test_explain_changes_nothing_and_says_why():
    log, outside = [], np.zeros(70_000)

    @er.fuse
    def function(x, rng):
        x += rng.random()
        outside[:] = x
        log.append(1)
        return np.partition(x * 2, 1)

    x, rng = np.zeros(70_000), np.random.default_rng(0)
    text, line = function.explain(x, rng), function.__wrapped__.__code__.co_firstlineno
    assert (
        not (log or x.any() or outside.any()) and rng.random() == np.random.default_rng(0).random()
    )
    assert text.startswith(
        f"Python runs on each call: test_state.py:{line + 2}: it uses Generator.random"
    )
    assert f"ended at test_state.py:{line + 4} because it called append" in text
    assert f"  test_state.py:{line + 5}: partition, which has no rule" in text


def test_explain_names_an_error_state_that_stops_fusing():
    fused, x = er.fuse(lambda x: np.exp(x) + x), np.zeros(70_000)
    with np.errstate(all="raise"):
        assert "add, since np.errstate" in fused.explain(x)
        assert "exp, since np.errstate" in fused.profile(x).lines[0].reason


def test_the_plan_of_a_function():
    w, x = np.full(3, 2.0), np.ones(3)
    plan = er.fuse(lambda x, s: x * w + s).plan(x, 1.0)
    assert plan(x, 3.0).tolist() == pickle.loads(pickle.dumps(plan))(x, 3.0).tolist() == [5] * 3
    assert er.fuse(shifted).plan(x)(x) is x and x.tolist() == [1, 11, 11]
    with pytest.raises(er.ProgramError, match=r"not one plan: test_state.py:\d+: numpy.partition"):
        er.fuse(lambda x: np.partition(x, 1)).plan(x)


def test_strict_fixes_outside_state(monkeypatch):
    fused = er.fuse(lambda x: x * SCALE, strict=True)
    fused(np.ones(1))
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert fused(np.ones(1)) == 1


def test_strict_never_loses_a_write():
    state, log, outside, model = {"v": np.ones(2)}, [], np.zeros(2), Model(np.ones(2))
    for function, argument in [
        (lambda state: state.update(v=state["v"] + 1) or state["v"], state),
        (lambda model: Model.advance.__wrapped__(model, 1.0).w, model),
        (lambda x: log.append(x + 1) or x * 2, np.ones(2)),
        (lambda x: outside.fill(1) or x * 2, np.ones(2)),
        (lambda x: np.add(x, 1, out=outside), np.ones(2)),
        (lambda x: x * 2 if x.sum() else x, np.ones(2)),
        (lambda rng: np.ones(2) * rng.random(), np.random.default_rng(0)),
    ]:
        with pytest.raises(er.ProgramError, match="not one plan"):
            er.fuse(function, strict=True)(argument)
    assert (log, outside.tolist(), state["v"].tolist(), model.w.tolist()) == (
        [], [0, 0], [1, 1], [1, 1],
    )  # fmt: skip


class Wrapper:
    def __init__(self, x):
        self.x = x

    def __array__(self, dtype=None, copy=None):
        return self.x

    def __float__(self):
        return self.x.sum()


def permute(x, k):
    x[k] = x


def store_largest(x, k):
    np.zeros(3, "i1")[0] = (k + 500).max()
    return x + 1


def fail_and_discard(x, k):
    x[k + len(x)]
    return x + 1


def write_if_a_view(x, k):
    padded = np.pad(x.reshape(2, -1).T, 1)
    padded.ravel()[1] = 9
    return padded


@SIZES
@pytest.mark.filterwarnings("ignore:Wrapper.__float__ returned non-float")
@pytest.mark.parametrize(
    "function",
    [
        permute, store_largest, fail_and_discard, write_if_a_view,
        lambda x, k: np.concatenate([x, [0.0] * (k.min() + 2)]),
        lambda x, k: 1j * x.max() * x.astype("f4"),
        lambda x, k: np.asarray(Wrapper(x * 2)) + x,
        lambda x, k: float(Wrapper(x * 2)),
        lambda x, k: {k.max(): (x > 0).any() is np.True_},
        lambda x, k: np.random.default_rng(0).permutation((x < 3).sum()),
        lambda x, k: np.zeros_like(x.astype(">f8")),
    ],
)  # fmt: skip
def test_corners_of_python_and_numpy(function, size):
    outcomes = []
    for callee in (function, er.fuse(function)):
        x = np.arange(float(size))
        try:
            result = callee(x, np.roll(np.arange(size), 1))
        except (IndexError, OverflowError) as error:
            result = isinstance(error, IndexError)
        outcomes.append((repr(result), x.tolist()))
    assert outcomes[0] == outcomes[1]


def test_other_things_that_a_plan_would_miss():
    ordered = collections.OrderedDict(a=1, b=2)
    er.fuse(lambda d, x: d.move_to_end("a") or x * 2)(ordered, np.ones(2))
    assert list(ordered) == ["b", "a"]
    assert er.fuse(lambda x: x.copy())(np.ones(2, ">i4")).dtype == ">i4"
    assert er.fuse(lambda x, n: np.append(x, (0,) * n))(np.ones(1), 2).tolist() == [1, 0, 0]


def parted_if_possible(x, _):
    try:
        return np.partition(x, 1)
    except ValueError:
        return x + 0


@pytest.mark.parametrize("function", [parted_if_possible, lambda x, n: x * len(str(n))])
def test_strict_sees_a_refusal_that_was_swallowed(function):
    with pytest.raises(er.ProgramError):
        er.fuse(function, strict=True)(np.ones(2), 3)
