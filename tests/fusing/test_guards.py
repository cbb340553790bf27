"""A call that skips Python must not outlive anything that its first call depended on."""

import math

import numpy as np
import pytest
from support import assert_same

import erased as er

X, BUFFER = np.ones(100), np.arange(200.0)
WEIGHT = 1.0


class Box:
    def __init__(self, w):
        self.w = w


class Weighing:
    def __enter__(self):
        return WEIGHT

    def __exit__(self, *_):
        pass


def agrees(function, calls):
    fused = er.fuse(function)
    for arguments in calls:
        assert_same(fused(*arguments), function(*arguments))


def unpacked(x, view):
    a, b = view
    return x + a * b


@pytest.mark.parametrize(
    "function",
    [
        lambda x, view: x + sum(a * a for a in view),
        lambda x, view: x + list(view)[1],
        lambda x, view: x + np.add(*view),
        unpacked,
    ],
)
@pytest.mark.parametrize("kind", [float, X.__mul__])
def test_a_dict_s_view(function, kind):
    agrees(function, [(X, {"u": kind(n), "v": kind(n + 1)}.values()) for n in range(3)])


def test_objects_in_a_frozen_set():
    box = Box(1.0)
    boxes, fused = frozenset([box]), er.fuse(lambda x, boxes: x * sum([b.w for b in boxes]))
    for box.w in (1.0, 2.0, X * 3, X * 4):
        assert_same(fused(X, boxes), X * box.w)


def test_what_a_context_manager_reads(monkeypatch):
    @er.fuse
    def weighed(x, manager):
        with manager as weight:
            return x * weight

    for weight in (1.0, 2.0, 3.0):
        monkeypatch.setitem(globals(), "WEIGHT", weight)
        assert_same(weighed(X, Weighing()), X * weight)


@pytest.mark.parametrize(
    ("formula", "bad"),
    [(lambda t: 1 / t, 0.0), (lambda t: 7 // t, 0), (math.log, 0.0), (int, math.inf)],
)
def test_arithmetic_that_raised_once(formula, bad):
    def function(x, t):
        try:
            return x * formula(t)
        except (ArithmeticError, ValueError):
            return x - 1

    agrees(function, [(X, t) for t in (bad, type(bad)(2), type(bad)(4), bad)])


@pytest.mark.parametrize(
    "test",
    [
        lambda p: p in (None, np.nan),
        lambda p: p in {np.nan},
        lambda p: {np.nan: 1}.get(p),
        lambda p: [p] == [np.nan],
        lambda p: len({p, np.nan}) == 1,
    ],
)
def test_containers_find_a_nan_by_its_address(test):
    calls = [(X, p) for p in (np.nan, float("nan"), 1.0, np.nan)]
    for order in (calls, calls[1:], calls[2:]):
        agrees(lambda x, p: x * 2 if test(p) else x + 5, order)


def test_equal_values_that_differ():
    agrees(lambda x, r: x + r.stop, [(X, range(0, n, 2)) for n in (9, 10)])
    days = [np.datetime64("2020-01-01"), np.datetime64("2020-01-01T00")]
    agrees(lambda x, day: x + len(str(day)), [(X, day) for day in days])
    steps = [(X, np.timedelta64(1, unit)) for unit in "hDm"]
    agrees(lambda x, step: x * step.astype("m8[s]").astype(float), steps)


def test_whether_arguments_share_memory():
    pairs = [(BUFFER[:100], BUFFER[n : n + 100]) for n in (100, 50, 100)]
    agrees(lambda a, b: a * 2 if np.may_share_memory(a, b) else a + b, pairs)


def test_a_copy_that_was_once_onto_itself():
    @er.fuse
    def copy(a, b, x):
        a[:] = b
        return x * 2

    a = np.zeros(100)
    copy(a[:], a[:], X)
    copy(a, BUFFER[:100], X)
    assert_same(a, BUFFER[:100])


@pytest.mark.parametrize(
    "x",
    [
        np.arange(200_000.0),
        np.tile(np.float32([8, 0.125]), (500, 200)),
        np.tile(np.float32([0, 1e20, 1e20, 1e20]), (100_000, 1)),
        np.tile([1e160, 1e-160], (100_000, 4)),
    ],
)
def test_a_product_overflows_only_where_numpy_s_does(x):
    agrees(lambda x: (x * 1).prod(-1), [(x,)] * 2)


def test_the_root_of_a_complex_infinity():
    agrees(lambda z: z**0.5, [(np.full(200_000, complex(np.inf, 1)),)])


def test_an_exponent_that_becomes_a_root():
    with np.errstate(invalid="ignore"):
        agrees(lambda x, p: x**p, [(X * -np.inf, p) for p in (2.5, 0.5, 3.5)])


def test_out_is_never_taken_for_an_argument():
    for order in (0, 1), (1, 0):
        fused = er.fuse(lambda x, bias=None: x * 2 if bias is None else x * 2 + bias)
        for is_out in order * 2:
            other = X * 10
            result = fused(X, out=other) if is_out else fused(X, other)
            assert (result is other, result[0], other[0]) == [(False, 12, 10), (True, 2, 2)][is_out]


def test_a_number_that_is_placed():
    def filled(x, number):
        y = x * 2
        np.place(y, y > 9, y.mean())
        np.putmask(y, y < 3, number)
        return y

    agrees(filled, [(BUFFER, np.float64(n)) for n in (5, 6)])


def shifted(x):
    x += 1
    try:
        yield x
    finally:
        x -= 1


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_trial_leaves_no_generator_to_clean_up():
    x = np.ones(100)
    total = er.fuse(lambda x: [float(y.sum()) for g in [shifted(x)] for y in g])(x)
    assert total == [200] and (x == 1).all()


def scattered(number):
    x = np.zeros(300_000, "u1")
    x[np.arange(0, 300_000, 2)] = number
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda n: np.full(300_000, n, "u1"),
        lambda n: np.full_like(np.empty(300_000, "u1"), n),
        lambda n: np.add.outer(np.ones(300_000, "u1"), np.uint8(0)) + n,
        scattered,
    ],
)
def test_an_integer_that_stops_fitting(function):
    fused = er.fuse(function)
    for n in (3, 4, 5, 6):
        assert_same(fused(n), function(n))
    with pytest.raises(OverflowError):
        fused(300)


def test_the_length_of_a_vast_range():
    agrees(lambda n: np.arange(10**18, 10**18 + n * 10**11 + 1, 10**11), [(300_000,)])


def test_a_trial_leaves_the_error_state_alone():
    def long_loop(x):
        with np.errstate(divide="ignore"):
            return sum([1 / n for n in range(1, 30_000)]) / x

    def given(x, state):
        with state:
            return np.partition(1 / x, 3)

    before = np.geterr()
    agrees(long_loop, [(X,)])
    assert_same(er.fuse(given)(X, np.errstate(all="ignore")), X)
    assert np.geterr() == before


def test_a_class_as_a_key():
    ranks = [0, 1]

    class Rank(int):
        def __new__(cls, n):
            return ranks[n]

    fused = er.fuse(lambda x: x + min((0, 1), key=Rank))
    for ranks[0] in (0, 2):
        assert_same(fused(X), X + (ranks[0] > 1))


def test_an_integer_whose_only_use_is_dropped():
    def widened(x, n):
        try:
            x + n
        except OverflowError:
            x = x.astype("i4")
        return x * 200

    agrees(widened, [(np.full(100, 2, "u1"), n) for n in (5, -7, 6, 300)])


def test_a_tuple_whose_subscript_is_its_own():
    class Stuck(tuple):
        def __getitem__(self, _):
            return 1

    fused, x = er.fuse(lambda x, pair: [x * v for v in pair]), np.ones(2)
    assert [fused(x, Stuck([n, n]))[0][0] for n in (1, 2)] == [1, 2]


@pytest.mark.parametrize("view", [np.s_[::-1, 0], np.s_[:, 1]])
def test_a_dropped_write_that_can_fail(view):
    def function(x, indices):
        dropped, scale = np.zeros((2000, 2)), float(np.ones(3).sum())
        dropped[view][indices] = x
        return x * scale

    fused, x = er.fuse(function), np.ones(2000)
    assert fused(x, np.arange(2000)).tolist() == [3] * 2000
    with pytest.raises(IndexError):
        fused(x, np.arange(2000) + 1)
