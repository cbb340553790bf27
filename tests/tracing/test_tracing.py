"""Traced code means what it means to NumPy, or raises."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from support import assert_same, lambda_of, pick, rngs, scattered

import erased as er

W = np.arange(8.0).reshape(4, 2)
EXPRESSIONS = """
x + y; 2 - x; x * 0.5; x / 3; y // 2; y % 3; x ** 2; x ** 3; abs(x) ** 0.5; 2 ** abs(y); -x; +x
(x > y) & ~(y < 0) | (x == 1); x != 300; np.float32(2) * x; np.maximum(x, 0); np.arctan2(x, y)
np.exp(x / 9); np.log1p(abs(x)); np.rint(x); np.floor(x); np.square(x); np.sign(x); np.isnan(x)
np.logical_and(x, y); np.logical_not(x); np.logical_or(x, 0); np.add.reduce(x); np.fabs(x)
x.sum(); x.sum(1, keepdims=True); np.prod(x, 0); x.mean(); np.mean(x, (0, 2)); x.var(1, ddof=1)
x.std(-1); x.max(0); np.min(x); x.all(); np.any(x, 1); x.argmax(); np.argmin(x, 2); x.cumsum()
np.cumsum(x, 1); x.reshape(4, -1); x.reshape((6, 4), order="F"); x.ravel(); x.T; x.mT; x.flatten()
x.transpose(1, 0, 2); x.swapaxes(0, -1); np.moveaxis(x, [0, 1], [-1, 0]); x[:1].squeeze()
np.expand_dims(x, (0, -1)); np.broadcast_to(y, (3, 4)); x.astype("f4"); x.copy(); x.real; x.conj()
np.where(x > 0, x, 0.5); np.where(y, 1, x); x.clip(-1, 2); np.clip(x, None, y)
np.clip(x, -999, 999)
np.concatenate([x, x * 2], 1); np.concatenate([x, y], None); np.stack([y, y], -1)
np.split(x, 2, -1)[1]; np.split(x, [1, 2], 1)[2]; np.flip(x); np.roll(x, 5)
np.roll(x, (1, -1), (1, 2))
np.pad(x, 1); np.pad(x, [(0, 1), (2, 0), (0, 0)], constant_values=3); np.tril(x); np.triu(y, 1)
x.take([1, -1]); np.take(x, i, 2); np.take_along_axis(x, x.argmax(1, keepdims=True), 1)
x @ W; x @ y; np.dot(x, W); x.dot(2); np.tensordot(x, x, ([0, 2], [0, 2])); np.tensordot(x, W, 1)
np.zeros_like(x); np.ones_like(x, "i2"); np.full_like(x, 2.5); x + [1, 2, 3, 4]; sum(x); x * len(x)
x[0]; x[-1, 1, 2]; x[..., ::-2]; x[:, None, 1:9, 3:1]; x[::-1, -2::-1]; x[i]; x[:, i]; x[i, i]
x[i, :, i]; x[0, :, i]; x[:, i, 1]; x[..., i[:, None], i]; x[i, ..., None, i]; x[:, [0, 2], None]
x[i[0]]; x[:, i, ..., i]; x * n; x + s; x * (n + 1) / (s * 2); x[n - 2]; x * np.sqrt(s); x ** n
np.where(x > s, n, x); x // n; x * -s; x * n**2; (x > n) * s
x * isinstance(x, np.ndarray) * isinstance(n, int) * np.isscalar(s) * np.isscalar(x.sum())
"""
EXPRESSIONS = [
    text.strip() for line in EXPRESSIONS.strip().splitlines() for text in line.split(";")
]


def operands(rng, dtype):
    x, y = (scattered(rng, rng.integers(-4, 5, shape).astype(dtype)) for shape in [(2, 3, 4), 4])
    return x, y, np.array([1, -2, 0]), 3, 1.5


def assert_like_numpy(text, arguments):
    function = lambda_of("x, y, i, n, s", text, W=W)
    with np.errstate(all="ignore"):
        expected = np.asarray(function(*arguments))
    for got in (er.fuse(function)(*arguments), er.trace(function, *arguments).run(*arguments)):
        got = np.asarray(got)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), text
        # Each side may be 2 ULP off, and an expression has a step or two.
        tolerance = 4 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, expected, tolerance, err_msg=text)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8"])
@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expressions(text, dtype):
    assert_like_numpy(text, operands(np.random.default_rng(0), dtype))


@given(rngs)
def test_random_compositions(rng):
    arguments, text = operands(rng, "i8"), "x"
    for _ in range(12):
        outer = pick(rng, EXPRESSIONS)
        candidate = f"(lambda x: {outer})({text})"
        try:
            with np.errstate(all="raise"):
                value = eval(candidate, dict(zip("xyins", arguments, strict=True), np=np, W=W))
        except (ValueError, IndexError, TypeError, AttributeError, FloatingPointError):
            continue
        if (
            isinstance(value, np.ndarray)
            and value.dtype == "i8"
            and value.ndim
            and 0 < value.size < 5000
        ):
            text = candidate
    assert_like_numpy(text, arguments)


def writes_to_temporaries(x):
    t = x * 2
    alias = t
    t += 1
    t[0, 1:] = x[1, :2]
    total = x.sum()
    before = total
    total += 1
    np.multiply(t, 3, out=t)
    return alias + before + total


def test_writes_to_a_temporary():
    x = np.arange(24.0).reshape(2, 3, 4)
    assert_same(er.fuse(writes_to_temporaries)(x), writes_to_temporaries(x))


def write_to_an_outside_array(x):
    total = np.zeros(4)
    total += x
    return total


def change_a_captured_array(x):
    scale = np.ones(4)
    y = x * scale
    scale[:] = 2
    return y * scale


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x[0] > 0 else -x,
        lambda x: x[x > 0],
        lambda x: np.partition(x, 1),
        lambda x: float(x[0]),
        lambda x: np.asarray(x),
        lambda x: W[x.argmax()],
        lambda x: x.item(),
        lambda x: np.add(x, x, where=x > 0),
        lambda x: np.pad(x, 1, "mean"),
        lambda x: x[: x.argmax()],
        write_to_an_outside_array,
        change_a_captured_array,
    ],
)
def test_what_cannot_be_traced_says_where(function):
    with pytest.raises(er.ProgramError, match=r"test_tracing.py:\d+: .* cannot be traced; \w"):
        er.trace(function, np.ones(4))


def test_a_fault_in_data_names_the_source_line():
    with pytest.raises(er.IntegerDivisionError, match=r"test_tracing\.py"):
        er.fuse(lambda x: 7 // (x - 1), strict=True)(np.ones(3, int))


def test_run_time_integers_never_wrap_in_silence():
    for function, n in [(lambda x, n: x + n, 300), (lambda x, n: x * 1.0 + n * n, 2**40)]:
        with pytest.raises(er.InvalidValueError):
            er.fuse(function, strict=True)(np.ones(2, "u1"), n)


@dataclasses.dataclass(frozen=True)
class Options:
    scale: float


def test_what_causes_a_new_trace():
    traces = []

    @er.fuse(static=("n",), strict=True)
    def scaled(x, n, factor=1.0, options=None):
        traces.append(n)
        return x[:n] * factor * (options.scale if options else 1)

    x = np.ones(4)
    assert [scaled(x, 2, factor).tolist() for factor in (2.0, 3.0)] == [[2, 2], [3, 3]]
    assert scaled(x, n=1, factor=5.0).tolist() == [5] and traces == [2, 1]
    assert [bool(np.signbit(scaled(x, 1, 1.0, Options(z))[0])) for z in (0.0, -0.0, 0.0)] == [
        False,
        True,
        False,
    ]
    assert len(traces) == 3


def test_nested_arguments_and_results():
    inner = er.fuse(lambda a, b: a * b)
    outer = er.fuse(
        lambda p, flag: {"y": inner(p["w"][0], p["w"][1]), "rest": [p["b"] + flag, None]}
    )
    result = outer({"w": (np.ones(2, ">f4"), np.float32(3)), "b": np.zeros(1)}, True)
    assert result["y"].tolist() == [3, 3] and result["rest"] == [1, None]


def test_captured_arrays_are_held_by_reference():
    weights, x = np.ones(3), np.ones(3)
    function = er.fuse(lambda x: x * weights)
    function(x)
    weights[:] = 5
    assert function(x).tolist() == [5] * 3
    assert function(x * 2, out=weights) is weights and weights.tolist() == [10] * 3


@er.fuse(inplace={0: 0})
def decay(x, rate):
    return x[::-1] * rate


def test_out_and_inplace():
    x = np.arange(4.0)
    assert pickle.loads(pickle.dumps(decay))(x, 2.0) is x and x.tolist() == [6, 4, 2, 0]
    assert er.fuse(lambda x: x[::-1] + 1)(x, out=x) is x and x.tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_a_trace_on_other_shapes_is_right_or_refused(text):
    rng = np.random.default_rng(0)
    function = lambda_of("x, y, i, n, s", text, W=W)
    _, *others = arguments = operands(rng, "f8")
    program = pickle.loads(pickle.dumps(er.trace(function, *arguments)))
    x = rng.integers(-4, 5, (5, 6, 4)).astype("f8")
    try:
        got = program.run(x, *others)
    except er.ShapeError as error:
        assert "needs shape (2, 3, 4); got (5, 6, 4)" in str(error) or "reshape((6, 4)" in text
    else:
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(
                got, function(x, *others), 4 * np.finfo(float).eps, strict=True
            )


def test_what_a_trace_accepts():
    x, longer = np.ones((4, 2), "f4"), np.ones((6, 2), "f4")
    mean, scaled = er.trace(lambda x: x.mean(0), x), er.trace(lambda x, s: x * s, x, 0.5)
    assert_same(scaled.run(longer, 3), longer * 3)
    with pytest.raises(er.ShapeError, match="Trace it again"):
        mean.compile(longer)
    with pytest.raises(er.ShapeError, match=r"shape \(None, None\); got \(2,\)"):
        scaled.run(x[0], 3)
    with pytest.raises(er.DTypeError, match="needs dtype float32; got float64"):
        mean.run(x.astype("f8"))
    for accepts in ([], [((4, 2),)], [(4, "f4")], "x"):
        with pytest.raises(er.ProgramError, match="accepts"):
            dataclasses.replace(mean, accepts=accepts)


def test_the_order_of_keywords_does_not_choose_what_is_overwritten():
    step = er.fuse(lambda state, delta: state + delta, inplace=True)
    state, delta = np.zeros(3), np.ones(3)
    assert step(delta=delta, state=state) is state
    assert step(state=state, delta=delta) is state
    assert (state.tolist(), delta.tolist()) == ([2] * 3, [1] * 3)
