"""EinsumPlan and er.ops.einsum, against np.einsum on small whole numbers, whose sums are exact."""

import functools
import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from support import SERIAL, THREADED, assert_same, check_plan, pick, rngs, scattered

import erased as er
from erased import ops
from erased.op_table import NUMBER

EXTENTS = [1, 2, 2, 3, 4, 5, 8, 9, 16, 17, 33, 70, 130, 300, 1030, 5000]


def whole_numbers(rng, shape, dtype):
    x = rng.integers(-2, 3, shape)
    return np.asarray(
        x + 1j * rng.integers(-2, 3, shape) if "c" in np.dtype(dtype).kind else x
    ).astype(dtype)


def in_any_form(rng, x):
    return x if rng.random() < 0.6 else scattered(rng, x)


def oracle(subscripts, xs, dtype):
    kind = np.dtype(dtype).kind
    wide = [x.astype("c16" if kind == "c" else "i8" if kind in "iu" else "f8") for x in xs]
    with np.errstate(over="ignore"):
        return np.asarray(np.einsum(subscripts, *wide)).astype(dtype)


def equal_values(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got.astype("c16"), expected.astype("c16"))


def drawn_extents(rng, labels, limit):
    extents = {}
    for label in rng.permutation(list(labels)).tolist():
        room = limit // math.prod(filter(None, extents.values()))
        extents[label] = pick(rng, [n for n in EXTENTS if n <= room]) * (rng.random() > 0.005)
    return extents


def drawn_network(rng):
    """With diagonals, broadcasts, ellipses, and an implicit result."""
    extents = drawn_extents(rng, "abcdEFxy"[: rng.integers(1, 7)] + "12", 200_000)
    letters, spread, terms, shapes = [x for x in extents if x.isalpha()], rng.random() < 0.3, [], []
    for _ in range(pick(rng, [1, 2, 2, 2, 3, 4, 5])):
        labels = rng.choice(
            letters, rng.integers(0, min(4, len(letters)) + 1), rng.random() < 0.1
        ).tolist()
        own = {x: 1 if rng.random() < 0.07 else n for x, n in extents.items()}
        labels = labels if math.prod(own[x] for x in labels) < 200_000 else list(set(labels))
        place, hidden = rng.integers(len(labels) + 1), list("12"[rng.integers(3) :]) * spread
        terms.append("".join([*labels[:place], "..." * spread, *labels[place:]]))
        shapes.append([own[x] for x in labels[:place] + hidden + labels[place:]])
    kept = [x for x in rng.permutation(letters) if x in "".join(terms) and rng.random() < 0.5]
    kept.insert(rng.integers(len(kept) + 1), "..." * spread)
    return ",".join(terms) + f"->{''.join(kept)}" * (rng.random() < 0.8), shapes


def drawn_path(rng, count):
    return [tuple(rng.choice(n, 2, False).tolist()) for n in range(count, 1, -1)]


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_networks(rng):
    (subscripts, shapes), dtype = drawn_network(rng), pick(rng, NUMBER + ("f4", "f8", "c8") * 2)
    xs = [in_any_form(rng, whole_numbers(rng, shape, dtype)) for shape in shapes]
    path, expected = pick(rng, [None, drawn_path(rng, len(xs))]), oracle(subscripts, xs, dtype)
    make = functools.partial(er.EinsumPlan, subscripts, *xs, path=path)
    check_plan(rng, make, xs, expected, equal_values)
    equal_values(ops.einsum(subscripts, *xs, path=path), expected)


def check_pair(rng, limit=3_000_000):
    groups = [letters[: pick(rng, counts)] for letters, counts in [
        ("ab", [0, 0, 0, 1, 2]), ("klm", [1, 1, 1, 2, 3]), ("cde", [0, 1, 1, 2, 3]),
        ("xy", [0, 1, 1, 2]),
    ]]  # fmt: skip
    (batch, depth, rows, columns), extents = groups, drawn_extents(rng, "".join(groups), limit)
    terms = [batch + rows + depth, batch + depth + columns, batch + rows + columns]
    terms = [x if rng.random() < 0.5 else "".join(rng.permutation(list(x))) for x in terms]
    dtype, wide = pick(rng, [(x, x) for x in NUMBER + ("f4", "f8", "c8") * 3] + WIDENINGS)
    xs = [
        in_any_form(rng, whole_numbers(rng, [extents[x] for x in term], dtype))
        for term in terms[:2]
    ]
    subscripts = "{},{}->{}".format(*terms)
    make = functools.partial(er.EinsumPlan, subscripts, *xs, dtype=wide)
    check_plan(rng, make, xs, oracle(subscripts, xs, wide), equal_values)


WIDENINGS = [("i1", "i4"), ("u1", "i8"), ("f2", "f4"), ("f4", "c16"), ("i2", "f4"), ("?", "i2")]


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_pairs(rng):
    check_pair(rng)


@pytest.mark.parametrize("dtype", ["f4", "c16", "i1"])
def test_every_edge_of_a_tile(dtype):
    rng = np.random.default_rng(0)
    lanes = [*range(1, 20), 31, 32, 33, 63, 64, 65, 79, 80, 81, 129, 319, 320, 321, 330, 641]
    sizes = [(n, pick(rng, [1, 3, 17]), j) for n in lanes for j in range(1, 15)]
    sizes += itertools.product([70], [15, 16, 17, 127, 128, 129, 257], [1, 17, 191, 193, 390])
    for n, k, j in sizes:
        a, b = whole_numbers(rng, (k, n), dtype), whole_numbers(rng, (k, j), dtype)
        for subscripts, xs in [("kn,kj->jn", (a, b)), ("nk,jk->nj", (a.T.copy(), b.T.copy()))]:
            equal_values(er.EinsumPlan(subscripts, *xs)(*xs), oracle(subscripts, xs, dtype))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [("ni,nj->ij", [(100_003, 3), (100_003, 5)]), ("ij,j->i", [(300, 2001), (2001,)]),
     ("i,ij->j", [(2001,), (2001, 300)]), ("nij,njk->nik", [(5000, 5, 5)] * 2),
     ("ij,jk->ik", [(150, 700), (700, 400)])],
)  # fmt: skip
def test_threads_change_no_bits(subscripts, shapes):
    xs = [np.random.default_rng(0).standard_normal(shape, "f4") for shape in shapes]
    plan = er.EinsumPlan(subscripts, *xs)
    assert_same(plan(*xs, ctx=SERIAL), plan(*xs, ctx=THREADED))
    np.testing.assert_allclose(plan(*xs), oracle(subscripts, xs, "f8"), 1e-5, 1e-3)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_a_gate_works_in_place(rng):
    axes = "abcdefghijklmn"[: rng.integers(3, 15)]
    old = "".join(rng.choice(list(axes), rng.integers(1, 4), False))
    terms, dtype = [old.upper() + old, axes], pick(rng, ["c8", "c16", "f4", "f2", "i1"])
    xs = [whole_numbers(rng, (2,) * len(term), dtype) for term in terms]
    xs[1], place = in_any_form(rng, xs[1]), rng.integers(2)
    terms, xs = (terms, xs) if place else (terms[::-1], xs[::-1])
    subscripts = f"{','.join(terms)}->{axes.translate(str.maketrans(old, old.upper()))}"
    expected, plan = (
        oracle(subscripts, xs, dtype),
        er.EinsumPlan(subscripts, *xs, inplace={0: place}),
    )
    assert plan(*xs, ctx=THREADED) is xs[place] and plan.scratch_bytes == 0
    equal_values(xs[place], expected)


@pytest.mark.parametrize("subscripts", ["ij,jk->ik", "ij,jk->ki", "ji,kj->ik", "ij,ij->ji"])
@pytest.mark.parametrize("extent", [3, 70, 600])
@pytest.mark.parametrize("place", [0, 1])
def test_any_result_can_take_an_inputs_place(subscripts, extent, place):
    xs = [whole_numbers(np.random.default_rng(n), (extent, extent), "f8") for n in range(2)]
    expected = np.einsum(subscripts, *xs, optimize=True)
    equal_values(er.EinsumPlan(subscripts, *xs, inplace={0: place})(*xs), expected)
    square = xs[0] % 3
    expected = square @ square
    equal_values(ops.matmul(square, square, out=square), expected)


def test_a_ring_of_500_tensors():
    labels = [chr(0x4E00 + n) for n in range(500)]
    subscripts = ",".join(a + b for a, b in zip(labels, labels[1:] + labels[:1], strict=True))
    xs = list(np.random.default_rng(0).random((500, 4, 4)) / 2)
    expected = np.trace(functools.reduce(np.matmul, xs))
    for path in (None, [(0, 1)] + [(0, n) for n in range(498, 0, -1)]):
        np.testing.assert_allclose(er.EinsumPlan(subscripts, *xs, path=path)(*xs), expected, 1e-11)


def test_numpys_paths_and_pickles():
    xs = [whole_numbers(np.random.default_rng(0), (5, 5), "i1")] * 4
    for optimize in ("greedy", "optimal", ("greedy", 1)):
        path = np.einsum_path("ab,bc,cd,de", *xs, optimize=optimize)[0]
        plan = pickle.loads(pickle.dumps(er.EinsumPlan("ab,bc,cd,de", *xs, path=path, dtype="i4")))
        equal_values(plan(*xs), oracle("ab,bc,cd,de", xs, "i4"))


@pytest.mark.parametrize(
    ("subscripts", "options", "error", "words"),
    [("ij,jk", {}, er.ShapeError, "label 'j' has extent 3, but 2 in input 1"),
     ("ii,jk", {}, er.ShapeError, "label 'i' has extent 2, but 3 in input 0"),
     ("...,j...", {}, er.ShapeError, None), ("i,jk", {}, er.ShapeError, "input 0 has 2 axes"),
     ("ij,kj->iz", {}, er.InvalidValueError, "label 'z' but no input"),
     ("ij,kj->ii", {}, er.InvalidValueError, "label 'i' twice"),
     ("i1,kj", {}, er.InvalidValueError, "'1'"), ("i..,kj", {}, er.InvalidValueError, "'.'"),
     ("ij,kj->i->k", {}, er.InvalidValueError, "'-'"), ("ij", {}, er.ArityError, "1 array"),
     ("i...,k...->ik", {}, er.ShapeError, "ellipsis"),
     (b"ij,kj", {}, er.InvalidValueError, "string"),
     ("ij,kj", {"path": [(0, 2)]}, er.InvalidValueError, "step 0"),
     ("ij,kj", {"path": [(0, 1), (0, 0)]}, er.InvalidValueError, "step 1"),
     ("ij,kj", {"path": [(0, -1)]}, er.InvalidValueError, "step 0"),
     ("ij,kj", {"path": []}, er.InvalidValueError, "leaves 2"),
     ("ij,kj", {"path": "greedy"}, er.InvalidValueError, "list of pairs"),
     ("ij,kj", {"dtype": "f4"}, er.DTypeError, "hold every")],
)  # fmt: skip
def test_refusals_name_their_cause(subscripts, options, error, words):
    x = np.ones((2, 3))
    y = np.ones((2, 4)) if words is None else x
    for function in (er.EinsumPlan, ops.einsum):
        with pytest.raises(error, match=words or "axis -1 of the ellipsis"):
            function(subscripts, x, y, **options)


def test_a_plan_is_strict_and_an_op_promotes():
    x, y = np.ones(3, "f4"), np.ones(3, "i8")
    with pytest.raises(er.DTypeError, match="input 1"):
        er.EinsumPlan("i,i", x, y)
    assert_same(ops.einsum("i,i", x, y), np.array(3.0))


def test_an_intermediate_that_is_too_large_names_its_step():
    x = er.Layout("f4", (1 << 20, 1 << 20))
    with pytest.raises(er.ErasedError, match="step 0"):
        er.EinsumPlan("ab,cd,ac,bd", x, x, x, x, path=[(0, 1), (0, 1), (0, 1)])


@pytest.mark.parametrize("axes", [0, 1, 2, (0, 1), ([2, 0], [0, 1]), ((), ())])
def test_tensordot(axes):
    x = whole_numbers(np.random.default_rng(0), (4, 4, 4), "f4")
    equal_values(ops.tensordot(x, x.T, axes), np.tensordot(x, x.T, axes))
