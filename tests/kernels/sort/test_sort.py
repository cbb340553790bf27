"""Sorting, against NumPy's stable sort."""

import functools

import numpy as np
import pytest
from hypothesis import given
from support import THREADED, assert_same, check_plan, pick, rngs, scattered

import erased as er
from erased import ops
from erased.op_table import ORDERED

LENGTHS = [0, 1, 2, 3, 5, 8, 9, 16, 17, 33, 64, 100, 129, 257, 520, 1030, 4100, 8192, 8193, 40_000]
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0]


def drawn_items(rng, size, dtype):
    """Random bits, few values, one value, clusters of every scale, or any of those in order."""
    bits = rng.integers(0, 256, (size, dtype.itemsize), "u1")
    kind = pick(rng, ["bits", "bits", "few", "one", "scales", "normal"])
    with np.errstate(all="ignore"):
        items = {
            "bits": lambda: bits.view(dtype)[:, 0] if dtype.kind != "b" else bits[:, 0] > 99,
            "few": lambda: rng.integers(-3, 4, size).astype(dtype),
            "one": lambda: np.ones(size, dtype),
            "scales": lambda: (
                1 << rng.integers(63, size=size) | rng.integers(9, size=size)
            ).astype(dtype),
            "normal": lambda: (rng.standard_normal(size) * 50).astype(dtype),
        }[kind]()
    if "float" in dtype.name and rng.random() < 0.4:
        specials = rng.choice(SPECIALS[: pick(rng, [2, 5])], size).astype(dtype)
        items = np.where(rng.random(size) < pick(rng, [0.01, 0.3, 1]), specials, items)
    return items[order_of(items, 0, rng.random() < 0.5)] if rng.random() < 0.2 else items


def drawn_array(rng):
    length, dtype = pick(rng, LENGTHS), np.dtype(pick(rng, ORDERED + ("f4", "f8") * 3))
    shape = []
    for _ in range(pick(rng, [0, 1, 1, 2])):
        room = 100_000 // max(1, length * int(np.prod(shape)))
        shape.append(pick(rng, [n for n in (1, 2, 3, 8, 13, 35, 300) if n <= max(room, 1)]))
    shape.insert(axis := int(rng.integers(len(shape) + 1)), length)
    x = drawn_items(rng, int(np.prod(shape)), dtype).reshape(shape)
    return scattered(rng, x), axis - len(shape) * int(rng.integers(2))


def order_of(x, axis, descending):
    with np.errstate(invalid="ignore"):
        x = x.astype("f4") if x.itemsize == 2 and "float" in x.dtype.name else x
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_sorts(rng):
    (x, axis), (descending, indices) = drawn_array(rng), (rng.random(2) < 0.4).tolist()
    order = order_of(x, axis, descending)
    expected = order if indices else np.take_along_axis(x, order, axis)
    check_plan(rng, functools.partial(er.SortPlan, x, axis, descending, indices), [x], expected)
    assert_same((ops.argsort if indices else ops.sort)(x, axis, descending), expected)


@given(rngs)
def test_top_k(rng):
    x, axis = drawn_array(rng)
    k = min(x.shape[axis], pick(rng, [0, 1, 2, 3, 10, 50, 1000]))
    order = order_of(x, axis, True).take(range(k), axis)
    values, indices = ops.top_k(x, k, axis, ctx=THREADED)
    assert_same(indices, order)
    assert_same(values, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i2", "i8"])
@pytest.mark.parametrize("seed", range(4))
def test_threads_share_one_long_row(dtype, seed):
    x = drawn_items(np.random.default_rng(seed), 300_001, np.dtype(dtype))
    assert_same(ops.sort(x, descending=seed % 2 == 1), x[order_of(x, 0, seed % 2)])


def test_infinity_is_no_sentinel():
    values, indices = ops.top_k(-np.array([np.inf, 2, np.inf, np.inf, np.inf]), 3)
    assert values.tolist() == [-2, -np.inf, -np.inf] and indices.tolist() == [1, 0, 2]


def test_an_axis_of_none_flattens():
    x = np.array([[3, 1, 2], [0, 1, 5]]).T
    assert_same(ops.sort(x, None), np.sort(x, None))
    assert_same(ops.argsort(x, None), np.argsort(x, None, stable=True))


def test_results_may_overwrite_the_input():
    x, places = np.array([3.0, 1, 2]), np.empty(3, int)
    assert ops.sort(x, out=x) is x and x.tolist() == [1, 2, 3]
    ops.top_k(x, 3, out=(x, places))
    assert x.tolist() == [3, 2, 1] and places.tolist() == [2, 1, 0]


def test_top_k_in_programs_with_free_extents():
    rows, rng = er.Layout("f4", (None, None)), np.random.default_rng(0)
    program = er.trace(lambda x: ops.top_k(x + 1, 2), rows)
    plan = program.compile(rows)
    for shape in (3, 2), (5, 40), (2, 41), (4, 1000):
        x = rng.random(shape, "f4")
        for _, indices in plan(x), program.run(x):
            assert_same(indices, order_of(x + 1, 1, True)[:, :2])


@pytest.mark.parametrize(
    ("error", "call"),
    [(er.UnsupportedOpError, lambda: ops.sort(np.ones(2, "c8"))),
     (er.DTypeError, lambda: ops.argsort(np.array(["a"]))),
     (er.ShapeError, lambda: ops.sort(np.ones(2), 1)), (er.ShapeError, lambda: ops.sort(1.0)),
     (er.ShapeError, lambda: ops.top_k(np.ones(2), 3)), (er.ShapeError, lambda: ops.top_k([1], -1)),
     (er.ErasedError, lambda: er.SortPlan(np.ones(2), descending=np.ones(2))),
     (er.ShapeError, lambda: er.SortPlan(er.Layout("u1", (2**32 + 1,)), indices=True))],
)  # fmt: skip
def test_refusals(error, call):
    with pytest.raises(error):
        call()
