"""Which way a call runs: skipped, by its twin or plain. None may show in its results."""

import types
import warnings

import numpy as np
import pytest
from comparing import SIZE, assert_like_plain, described, is_skipped

import erased as er
from erased._kernels.fusing.ledger import ops_put_off

SETTINGS = {"scale": 2.0}


def test_numbers_that_vary_need_no_new_trial():
    def function(x, rate, step, p):
        return x * (1 - rate**step) + p.shift if step > 0 else -x

    fused, x, p = er.fuse(function), np.arange(3.0), types.SimpleNamespace(shift=0.5)
    fused(x, 0.5, 64, p)
    before = ops_put_off()
    for step in range(65, 99):
        p.shift = step / 7
        assert described(fused(x, 1 / step, step, p)) == described(function(x, 1 / step, step, p))
    assert ops_put_off() == before


class Scaler:
    factor = 2

    def apply(self, x, shift=1):
        return x * self.factor + shift


def changes(monkeypatch, thing, items):
    yield
    for holder, name, value in [
        (Scaler, "factor", 3), (thing, "factor", 4), (Scaler.apply, "__defaults__", (5,)),
        (Scaler.apply, "__code__", (lambda self, x, shift: x - shift).__code__),
        (Scaler, "apply", lambda self, x: x + 7), (thing, "apply", np.negative),
        (np, "abs", np.square),
    ]:  # fmt: skip
        yield monkeypatch.setattr(holder, name, value, raising=False)
    yield monkeypatch.setitem(SETTINGS, "scale", 2)
    yield monkeypatch.setitem(globals(), "len", lambda _: 9)
    yield items.append(2.0)
    yield items.reverse()


def test_whatever_a_skipped_function_read_is_checked(monkeypatch):
    def function(x, thing, items):
        return np.abs(thing.apply(x)) * SETTINGS["scale"] + len(items) * items[0]

    fused, arguments = er.fuse(function), (np.arange(3, dtype="i4"), Scaler(), [1.0])
    assert is_skipped(fused, *arguments)
    for _ in changes(monkeypatch, *arguments[1:]):
        assert described(fused(*arguments)) == described(function(*arguments))


def test_a_skipped_function_follows_its_arguments_overlap_and_flags():
    def function(a, b):
        a += 1
        return a * b

    fused, pools = er.fuse(function), np.arange(24.0).reshape(2, 12)
    assert is_skipped(fused, pools[0, :4], pools[1, :4])
    for start in (8, 0, 1, 4, 0, 8):
        pools[1] = pools[0]
        ours, theirs = (
            f(x[:4], x[start:][:4]) for f, x in zip((fused, function), pools, strict=True)
        )
        assert ours.tolist() == theirs.tolist() and pools[0].tolist() == pools[1].tolist()
    pools.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        fused(pools[0, :4], pools[1, :4])


def test_a_skipped_function_follows_the_error_state_and_its_data():
    fused, x = er.fuse(lambda x, n, i: 1 / x[i] + 6 // n), np.array([0.0, 1])
    assert is_skipped(fused, x, np.array([1]), np.array([1]))
    with warnings.catch_warnings(action="ignore"):
        assert [fused(x, np.array([n]), np.array([1]))[0] for n in (1, 0, 2)] == [7, 1, 4]
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        fused(x, np.array([1]), np.array([2]))
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        fused(x, np.array([1]), np.array([0]))
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        fused(x, np.array([1]), np.array([0]))


def test_a_skipped_function_may_read_the_small_arrays_that_it_makes():
    def function(x, width):
        weights = np.exp(-np.arange(5) / width)
        assert weights.flags.contiguous
        return x * weights[: int((weights > 0.1).sum())].sum()

    fused, x = er.fuse(function), np.arange(9.0)
    assert is_skipped(fused, x, 1.0)
    for width in (1.0, 0.5, 1.0, 4.0):
        np.testing.assert_array_equal(fused(x, width), function(x, width))


@pytest.mark.parametrize("size", [0, 9])
def test_the_flags_of_an_argument_are_read_at_each_call(size):
    fused, x = er.fuse(lambda x, y: y + x.flags.owndata), np.zeros(size)
    assert [fused(a, np.zeros(1))[0] for a in (x, x[:], x)] == [1, 0, 1]


def test_a_trial_has_no_effect():
    log = []

    def function(x):
        try:
            x += 1
            log.append(1)
        except BaseException:
            log.append(2)
        finally:
            x *= 2

    er.fuse(function)(x := np.zeros(3))
    assert log == [1] and x.tolist() == [2, 2, 2]


@pytest.mark.parametrize("rows", [3, 3000, 30_000])
@pytest.mark.parametrize("dtype", ["f2", "f4", "c8"])
def test_every_call_on_the_same_data_has_the_same_bits(rows, dtype):
    def function(x, branches):
        total = np.einsum("ij->j", x), np.exp(x * x).sum(), np.sin(x.sum(0) / 7)
        return total if not branches or x[0, 0] else None

    fused, x = er.fuse(function), np.random.default_rng(0).random((rows, 4)).astype(dtype) / 9
    for branches in (True, False):
        first = described(fused(x, branches))
        for other in range(1, 50):
            fused(x[: 1 + rows // other], other % 2 == 0)
            assert described(fused(x, branches)) == first


@pytest.mark.parametrize("shape", [(48, 3000), (30_000, 3), (5000, 20), (100, 40, 30)])
def test_float32_sums_down_columns_have_numpys_bits(shape):
    def function(x):
        return x.sum(0), (x + 1).mean(0), x.std(0)

    assert assert_like_plain(function, lambda: [np.random.default_rng(0).random(shape, "f4")])


def test_what_gains_nothing_goes_back_to_its_own_code():
    def function(x, out):
        y = (x + 1)[:8]
        for row in range(len(out)):
            out[row] = y
        return sum(int(v) for v in out[:, 0])

    fused, arguments, before = (
        er.fuse(function),
        (np.ones(SIZE), np.empty((9000, 8))),
        ops_put_off(),
    )
    assert fused(*arguments) == 18_000
    first = ops_put_off()
    assert fused(*arguments) == 18_000
    assert first - before < 1000 and ops_put_off() == first


class Rewinding:
    def __iter__(self):
        self.count = 0
        return self

    def __next__(self):
        self.count += 1
        if self.count > 5000:
            raise StopIteration
        return self.count


def test_a_loop_that_stops_fusing_goes_on_where_it_was():
    def function(x):
        total, y = 0, np.exp(x * 0) * 2
        for n in Rewinding():
            total += n
        for n in range(10**20):
            if n > 5000:
                break
        last = [lambda: n for n in range(5000)][0]()  # noqa: B023, RUF015
        last += sum([(n for _ in "a") for n in range(5000)][0])  # noqa: RUF015
        return y, total, last, len([n + 1 for n in Rewinding()]), sum(n + 1 for n in Rewinding())

    assert_like_plain(function, lambda: (np.ones(300_000),))


def searches(x, wanted):
    y, found = x + 1, []
    for _ in range(2):
        for n in range(5000):
            if n == wanted:
                break
        else:
            found.append(y * 2)
            continue
        found.append(n)
    return found


def counts_up(x, wanted):
    y, n = x + 1, 0
    while n < 5000:
        n += 1
        if n == wanted:
            break
    else:
        y = y * 2
    return y, n


def nests(x, wanted):
    y, total = x + 1, 0
    for a in range(3):
        for b in range(4):
            total += len([a * b + n + wanted for n in range(2) for _ in range(1000)])
    return y, total


@pytest.mark.parametrize("wanted", [3, 4000, -1])
@pytest.mark.parametrize("function", [searches, counts_up, nests])
def test_short_loops_and_those_with_an_else_stop_fusing_too(function, wanted):
    assert_like_plain(function, lambda: (np.ones(300_000), wanted))
    if wanted != 3:
        assert "a loop had nothing to gain" in er.fuse(function).explain(np.ones(300_000), wanted)


def test_long_iterables_and_foreign_generators_see_the_work_before_them():
    def function(x):
        x += 1
        totals = [
            sum(x[:900]),
            max(x[:900]),
            [*(x + 1)[:900]],
            len(list(zip(x + 2, x, strict=True))),
        ]
        x += 1
        return (
            totals,
            ",".join(str(v + x[0]) for v in (x + 3)[:4]),
            np.fromiter((v for v in x * 2), "f4"),
        )

    assert assert_like_plain(function)


@pytest.mark.parametrize("formula", [lambda x: x**2, lambda x: (x > 1).sum()])
def test_what_is_exact_can_go_back_to_numpy(formula):
    def function(x):
        return formula(x), len([id(n) for n in range(9) for _ in range(900)])

    assert "run as plain NumPy" in er.fuse(function).explain(np.ones(100_000))


@pytest.mark.parametrize(
    "write",
    [
        lambda a: np.copyto(dst=a[:10], src=7.0),
        lambda a: np.place(arr=a[:10], mask=a[:10] > 0, vals=7.0),
    ],
)
def test_a_destination_that_comes_by_keyword(write):
    def function(a):
        y = a * 2
        write(a)
        return y if y.max() > 0 else -y

    assert_like_plain(function, lambda: (np.ones(300_000),))


def test_shortcuts_that_turn_out_to_copy_or_convert(checked):
    assert_like_plain(lambda x: (x * 2)[::2].astype(float, order="A", copy=False))
    assert_like_plain(lambda x: (x * 2).astype("f4")[:2].view(None))


def test_keywords_that_the_function_takes_are_its_own():
    def function(x, **options):
        return x + 1, options

    assert er.fuse(function)(np.ones(2), out=1, ctx=2)[1] == {"out": 1, "ctx": 2}


def test_profile():
    def function(x, log):
        x += 1
        y = np.exp(x) * 2
        log.append(1)
        return np.partition(y, 1)

    x, log, first = np.zeros(200_000), [], function.__code__.co_firstlineno
    report = er.fuse(function).profile(x, log)
    reasons = {line.line - first: line.reason for line in report.lines}
    assert reasons == {
        1: None, 2: None, 3: "append, which erased cannot see into",
        4: "partition, which has no rule",
    }  # fmt: skip
    assert not (x.any() or log) and {line.file for line in report.lines} == {__file__}
    times = [line.fused_seconds for line in report.lines]
    assert times == sorted(times, reverse=True) and sum(times) == pytest.approx(
        report.fused_seconds
    )
    assert sum([line.plain_seconds for line in report.lines]) == pytest.approx(report.plain_seconds)
    assert (
        "y = np.exp(x) * 2" in str(report)
        and "<td>return np.partition(y, 1)</td>" in report._repr_html_()
    )
    strict = er.fuse(lambda x: x * 2, strict=True).profile(x)
    assert [line.reason for line in strict.lines] == [None]


@pytest.mark.parametrize("size", [3, SIZE])
def test_a_dtypes_metadata_is_passed_on_as_by_numpy(size):
    def function(x, dtype):
        return x * 2, x.copy(), np.ones(size, dtype), x.astype(dtype) + x

    fused, marked = er.fuse(function), np.dtype(float, metadata={"unit": "m"})
    for kind, dtype in [(float, np.dtype(float)), (marked, np.dtype(float)), (float, marked)] * 3:
        x = np.ones(size, kind)
        found, wanted = ([y.dtype.metadata for y in f(x, dtype)] for f in (fused, function))
        assert found == wanted


def test_running_sums_of_halves_are_numpys():
    def function(x):
        return (x / 4).cumsum(), (x * 2).var(), (x + 1).reshape(-1, 4).sum(0)

    assert assert_like_plain(function, lambda: (np.ones(SIZE, "f2"),))


def test_results_keep_numpys_choice_between_equal_c_types(checked):
    def function(x, y):
        return x + y, x % 3 + y, -(x + y), (x + y).sum(dtype=y.dtype)

    fused = er.fuse(function)
    for pair in ("ll", "lq", "ql", "qq", "ii", "il", "li"):
        x, y = (np.ones(9, kind) for kind in pair)
        assert [z.dtype.char for z in fused(x, y)] == [z.dtype.char for z in function(x, y)]
