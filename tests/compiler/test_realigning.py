"""Inputs at any address."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from support import assert_same, fenced_bytes, pick, random_array, rngs

import erased as er

pytestmark = pytest.mark.usefixtures("thresholds")
FUNCTIONS = [
    lambda x, y: x @ y.T,
    lambda x, y: (x.T @ y + x[0], x),
    lambda x, y: x @ y[-1],
    lambda x, y: x[np.arange(9) % len(x)] * y[0],
    lambda x, y: (x * y[:, :1]).sum(0),
    lambda x, y: np.roll(x, 1, 0) + np.concatenate([y[1:], x[:1]]).cumsum(1),
]


def shifted(rng, x):
    """The same layout and values, a few bytes on."""
    layout, shift = er.Layout.of(x), int(rng.integers(1, x.itemsize))
    start = sum([-step * (n - 1) for step, n in zip(x.strides, x.shape, strict=True) if step < 0])
    memory = fenced_bytes(layout.span + shift, False)
    copy = np.ndarray(x.shape, x.dtype, memory, start + shift, x.strides)
    copy[...] = x
    return copy


@given(rngs)
def test_a_result_does_not_depend_on_the_address(rng):
    shape, dtype = (
        rng.choice([1, 3, 17, 64, 130], 2),
        pick(rng, ["f4", "f4", "f8", "f2", "i4", "c8"]),
    )
    xs = [random_array(rng, tuple(shape.tolist()), dtype) for _ in range(2)]
    program, unaligned = er.trace(pick(rng, FUNCTIONS), *xs), pick(rng, [[0], [1], [0, 1]])
    plan = pickle.loads(pickle.dumps(program.compile(*xs, unaligned=unaligned)))
    moved = [shifted(rng, x) if n in unaligned else x for n, x in enumerate(xs)]
    results = [x if type(x) is tuple else [x] for x in (plan(*moved), program.compile(*xs)(*xs))]
    for got, expected in zip(*results, strict=True):
        assert_same(got, expected)


def test_weights_are_read_where_they_are():
    weights, rows = er.Layout("f4", (900, 900)), er.Layout("i8", (200,))
    plan = er.trace(lambda w, n: w[n] @ w, weights, rows).compile(weights, rows, unaligned=[0])
    assert plan.scratch_bytes < weights.span / 4


def test_other_inputs_must_still_be_aligned():
    x = np.ones(5)
    plan = er.trace(np.add, x, x).compile(x, x, unaligned=[1])
    with pytest.raises(er.LayoutError, match="input 0 needs an address aligned"):
        plan(shifted(np.random.default_rng(0), x), x)


@pytest.mark.parametrize("unaligned", [[2], [-1], [0], ["x"], None])
def test_refusals(unaligned):
    x = np.ones(5)
    with pytest.raises(er.ErasedError, match="unaligned needs"):
        er.trace(np.add, x, x).compile(x, x, inplace=True, unaligned=unaligned)
