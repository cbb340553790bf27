"""Traces of layouts with free extents, against NumPy at many extents."""

import contextlib
import itertools
import pickle

import numpy as np
import pytest
from support import assert_same, lambda_of, random_array

import erased as er
from erased import ops


def assigned(x, key, value):
    y = x.copy()
    y[key] = value
    return y


def through_views(x):
    y = x * 1
    y.T[::-1][1:] += 5
    return y


# Each takes `x` of shape (n, m) and `w` of shape (4, 3), and must serve every n and m.
ANY_EXTENTS = """
x.mean(0)
x.mean()
x.var(1, ddof=1)
x - x.sum(1, keepdims=True) / x.shape[1]
x / x.size
x.shape[0] * x - (x.shape[1] // 2)
x * np.sqrt(x.shape[1] * x.shape[1])
x * (x.shape[0] + 1) ** 2.0
x.reshape(-1)
x.reshape(x.shape[1], x.shape[0])
x.T.ravel()
x[None, :, None]
np.expand_dims(x, 1)
x[1:] - x[:-1]
x[: x.shape[0] // 2]
x[x.shape[0] - 2 :, -3:]
x[::-1, ::2]
x[-2::-3, 5:1:-1]
x[2:100, :-1000]
x[:1000] + 1
np.diff(x)
np.roll(x, 2, 0)
np.concatenate([x, x * 2], 1)[:, 1:]
np.stack([x, x]).mean((0, 1))
np.pad(x, 1).mean(0)
np.tile(x, 2)
np.repeat(x, 2, 1)
np.tril(x, 1)
x.diagonal()
x @ x.T
np.einsum("ij,ik", x, x)
x[:, :, None] * w[0]
np.cumsum(x, 1)
np.zeros_like(x) + np.full_like(x, x.shape[0])
np.broadcast_to(w[0, 0], x.shape)
np.where(x > 0, x, x.shape[1])
assigned(x, np.s_[1:], 7)
assigned(x, np.s_[:, 1::2], x[:, 1::2] * 2)
assigned(x, np.s_[-2:, ::-1], x[-2:])
through_views(x)
x * (x.shape[0] + 1) ** -1
x.astype("f4") * (x.shape[0] * np.int64(2))
x[: x.shape[0] >> 1, : x.shape[1] & ~1]
np.broadcast_to(w[0, 0], x.shape[0] ** 2)
x * isinstance(x.shape[0], int) * np.isscalar(x.size)
np.pad(x, ((0, -x.shape[0] % 4), (1, x.shape[1])))
np.roll(x, (x.shape[0] // 2, -1), (0, 1))
""".strip().splitlines()
FREE = er.Layout("f8", (None, None))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("text", ANY_EXTENTS)
def test_one_trace_serves_all_extents(text):
    rng, w = np.random.default_rng(0), np.arange(12.0).reshape(4, 3)
    function = lambda_of("x, w", text, assigned=assigned, through_views=through_views)
    program = pickle.loads(pickle.dumps(er.trace(function, FREE, w)))
    plan = program.compile(FREE, w)
    for shape in [*itertools.product([3, 0, 1, 2], [5, 0, 1, 4]), (70, 33), (1200, 9)]:
        x = random_array(rng, shape, "f8")
        got, expected = plan(x, w), function(x, w)
        np.testing.assert_allclose(got, expected, 1e-12, 1e-12, strict=True)
        assert_same(got, program.compile(x, w)(x, w))


def test_extents_in_ops():
    def function(x):
        n = x.shape[0]
        return ops.arange(n) + n, ops.iota((n, 2), "i4", 0), ops.slice(x, [n.min(2)], [n]), n + 1

    plan = er.trace(function, er.Layout("f4", (None,))).compile(er.Layout("f4", (None,)))
    assert [x.shape for x in plan.outputs] == [(None,), (None, 2), (None,), ()]
    assert [x.tolist() for x in plan(np.float32([5, 6, 7]))] == [
        [3, 4, 5], [[0, 0], [1, 1], [2, 2]], [7], 4,
    ]  # fmt: skip


def test_a_fixed_extent_stays_an_integer_only_where_it_is_sure():
    builder = er.ProgramBuilder(er.Layout("f8", (None, 1000)), er.Layout("f8", (1000, 1000)))
    x, fixed = builder.inputs
    assert type((x @ fixed).shape[1]) is type(x[1:].T.shape[0]) is int
    for value in (ops.pad_to_match(x, fixed, 0), fixed[: x.shape[0]], fixed[:9] @ x.T[:, :5]):
        assert not all(type(n) is int for n in value.shape)
    assert repr(x.shape[0] * 2) == repr(er.dim(0, 0) * 2)


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("x[0] + x[-2]", 2, 1),
        ("x * 2 if x.shape[0] > 3 else x", 4, 3),
        ("x if x.shape[0] % 2 else -x", 6, 5),
        ("x.reshape(-1, 4)", 8, 9),
        ("x + np.arange(3.0)", 3, 2),
        ("x.max()", 1, 0),
        ("np.pad(x, 2, 'edge')", 1, 0),
    ],
)
def test_what_a_trace_assumed_is_checked_before_any_write(text, good, bad):
    function, free = lambda_of("x", text), er.Layout("f8", (None,))
    program = pickle.loads(pickle.dumps(er.trace(function, free)))
    plan, x = program.compile(free), np.arange(20.0)
    for _ in range(3):  # planned, recorded and replayed
        assert_same(plan(x[:good]), function(x[:good]))
        dest = np.full(np.shape(function(x[:good])), 7.0)
        with pytest.raises((er.ShapeError, er.InvalidValueError)):
            plan.execute(dest, x[:bad])
        assert (dest == 7).all()
        x = x[::-1] if x[0] == 0 else np.repeat(x, 2)[::2]
    with pytest.raises((er.ShapeError, er.InvalidValueError)):
        program.run(x[:bad])


@pytest.mark.parametrize("text", [
    "x / len(x)", "sum(x)", "x + np.ones(x.shape)", "float(x.size)", "x * (x.size in {1, 2})",
    "x * {4: 2}.get(x.size, 1)", "f'{x.size:d}'",
])  # fmt: skip
def test_an_unknown_extent_is_never_taken_for_a_number(text):
    with pytest.raises(er.ProgramError, match=r"free extent dim\(0, 0\)"):
        er.trace(lambda_of("x", text), er.Layout("f8", (None,)))


def test_a_median_takes_odd_and_even_lengths():
    plan = er.trace(lambda x: np.median(x, 0), FREE).compile(FREE)
    x = np.random.default_rng(0).random((7, 3)) * 1e308 + 7e307
    for part in (x[:1], x[:2] / 4, x[:6] / 4, x):
        assert_same(plan(part), np.median(part, 0))


@pytest.mark.parametrize(
    "text", ["x[1000]", "np.split(x, 16)[1]", "np.lib.stride_tricks.sliding_window_view(x, 999)[3]"]
)
def test_samples_decide_what_numpy_s_functions_compare(text):
    function, free, x = lambda_of("x", text), er.Layout("f8", (None,)), np.arange(4096.0)
    with pytest.raises(er.ErasedError, match="Pass `samples`"):
        er.trace(function, free)
    plan = er.trace(function, free, samples=[(1024,)]).compile(free)
    assert_same(plan(x), np.array(function(x)))


# Each takes `x` of shape (n, 4) and `b` of shape (1, 4).
COINCIDENCES = """
b + x
b * x[::1000]
np.where(b > 0, b, x)
x.reshape(2, -1)
x.reshape(-1, 4, order="F")
x.reshape(1, -1)
x.reshape(4, -1).T
np.outer(b[0, :1], x[:, 0])
np.outer(x[:, 0], b)
b[None] @ x[:, :, None]
np.einsum("ij,ij->ij", b, x)
np.take_along_axis(b, np.argsort(x, stable=True), 1)
np.broadcast_to(b, x.shape)
np.concatenate([b, x])
ops.pad_to_match(b, x, 0)
ops.pad_to_match(x, b.T, 0)
ops.reduce_window(x, "max", (2, 1), (2, 1))
ops.convolution(x[None, None], b[None, None])
ops.tensordot(x.T, x, 1)
np.tile(x, (2, 1))[:4]
x.diagonal()
np.sort(x, None)
""".strip().splitlines()


@pytest.mark.parametrize("text", COINCIDENCES)
def test_a_sample_never_becomes_a_fixed_extent(text):
    function, free = lambda_of("x, b", text, ops=ops), er.Layout("f8", (None, 4))
    b, served = np.ones((1, 4)), 0
    for sample in (0, 1, 2, 4, 840):
        builder = er.ProgramBuilder(free, b, samples=[(sample, 4), b.shape])
        with contextlib.suppress(er.ErasedError):
            result = function(*builder.inputs)
            plan = builder.program(result).compile(free, b)
            for rows in (1, 2, 3, 4, 6, 2400):
                with contextlib.suppress(er.ShapeError):
                    shape = plan(np.ones((rows, 4)), b).shape
                    for declared in (result.shape, plan.outputs[0].shape):
                        pairs = zip(declared, shape, strict=True)
                        assert all(type(n) is not int or n == m for n, m in pairs), (sample, rows)
                    served += 1
    assert served > 10
