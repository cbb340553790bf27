import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from support import check_plan, pick, random_array, rngs

import erased as er
from erased.op_table import NUMBER

pytestmark = pytest.mark.usefixtures("thresholds")


def equal_values(got, expected):
    np.testing.assert_array_equal(got + 0, expected + 0, strict=True)


@given(rngs)
def test_contractions(rng):
    extents, size, groups = {}, 1, []
    for letters in ("ab", "cd", "ij", "kl"):  # batch, contracted, a's free, b's free
        groups.append(letters[: pick(rng, [0, 0, 1, 2] if letters == "ab" else [0, 1, 1, 1, 2, 2])])
        for letter in groups[-1]:
            extents[letter] = pick(
                rng,
                [n for n in (1, 2, 3, 9, 17, 50, 50) if n * size <= 400_000]
                if rng.random() > 0.01
                else [0],
            )
            size *= max(extents[letter], 1)
    batch, contract, rows, columns = groups
    specs = ["".join(rng.permutation(list(batch + contract + free))) for free in (rows, columns)]
    dtype, conj = pick(rng, NUMBER + ("f4", "f8", "c8") * 3), (rng.random(2) < 0.3).tolist()
    xs = [random_array(rng, tuple(extents[letter] for letter in spec), dtype) for spec in specs]
    free = "".join(letter for letter in specs[0] + specs[1] if letter in rows + columns)
    wide = [x.astype("c16" if x.dtype.kind == "c" else "i8") for x in xs]
    wide = [x.conj() if flag else x for x, flag in zip(wide, conj, strict=True)]
    with np.errstate(over="ignore"):
        expected = np.asarray(np.einsum(f"{specs[0]},{specs[1]}->{batch}{free}", *wide)).astype(
            dtype
        )
    axes = [
        [[spec.index(letter) for letter in group] for spec in specs] for group in (contract, batch)
    ]
    check_plan(
        rng, functools.partial(er.DotPlan, *xs, *axes, conj=conj), xs, expected, equal_values
    )


@given(rngs)
def test_long_sums_of_factors_that_repeat(rng):
    """An axis that a factor only repeats along changes kind, and so do the parts of a split one."""
    stack, rows, depth, columns = (
        pick(rng, x) for x in ([1, 1, 3], [1, 2, 5, 130], [64, 130, 1100, 4099], [1, 1, 2, 20])
    )
    dtype = pick(rng, NUMBER)
    a, b = (
        np.broadcast_to(random_array(rng, tuple(pick(rng, [1, n, n]) for n in shape), dtype), shape)
        for shape in [(stack, rows, depth), (stack, depth, columns)]
    )
    wide = "c16" if a.dtype.kind == "c" else "i8"
    with np.errstate(over="ignore"):
        expected = (a.astype(wide) @ b.astype(wide)).astype(dtype)
    make = functools.partial(er.DotPlan, a, b, (2, 1), (0, 0))
    check_plan(rng, make, [a, b], expected, equal_values)


@pytest.mark.parametrize(
    ("error", "b", "contract", "options"),
    [(er.ShapeError, np.ones((4, 2)), (1, 0), {}), (er.ShapeError, np.ones((3, 2)), (2, 0), {}),
     (er.ShapeError, np.ones((3, 2)), 1, {}), (er.DTypeError, np.ones((3, 2), "f4"), (1, 0), {}),
     (er.ShapeError, np.ones((3, 2)), (1, 0), {"batch": (1, 0)}),
     (er.InvalidValueError, np.ones((3, 2)), (1, 0), {"conj": True})],
)  # fmt: skip
def test_refusals(error, b, contract, options):
    with pytest.raises(error):
        er.DotPlan(np.ones((2, 3)), b, contract, **options)


@pytest.mark.parametrize(("dtype", "wide"), [("i1", "i4"), ("f2", "f4"), ("?", "u1")])
def test_a_dtype_widens_the_sums(dtype, wide):
    x = np.full((40, 200), 127).astype(dtype)
    expected = x.astype(wide) @ x.T.astype(wide)
    equal_values(er.DotPlan(x, x, (1, 1), dtype=wide)(x, x), expected)
    equal_values(er.ops.dot_general(x, x, (1, 1), dtype=wide), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("side", [2, 3, 4])
@pytest.mark.parametrize(
    "text", ["nij,njk->nik", "nij,nkj->nik", "nij,nj->ni", "ni,ji->nj", "i,ni->n"]
)
def test_small_matrices_have_the_bits_of_the_general_kernel(text, side, dtype):
    rng, terms = np.random.default_rng(side), text.split("->")[0].split(",")
    xs = [rng.random([1301 if x == "n" else side for x in term]).astype(dtype) for term in terms]
    plan = er.EinsumPlan(text, *xs)
    assert "[small" in plan.explain() or "[short" in plan.explain()
    np.testing.assert_allclose(plan(*xs), np.einsum(text, *xs), 1e-6)
    general = er.EinsumPlan(text, *(backwards := [np.flip(np.flip(x).copy()) for x in xs]))
    assert " product " in general.explain()
    np.testing.assert_array_equal(plan(*xs), general(*backwards))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "text", ["nmk,nk->nm", "nkm,nk->nm", "nk,k->n", "njk,nmk->njm", "nk,km->nm", "nk,mk->mn"]
)
@pytest.mark.thorough
def test_short_products_add_their_terms_in_order(text, dtype):
    rng, (terms, result) = np.random.default_rng(0), text.split("->")
    seen = 0
    for k, m in itertools.product(range(2, 16), (4, 5, 7, 9)):
        extents = {"n": int(rng.integers(32, 6000)), "m": m, "k": k, "j": 3}
        shapes = [[extents[x] for x in term] for term in terms.split(",")]
        # The rows have gaps between them, which hold NaN.
        xs = [np.full((*shape[:-1], shape[-1] + 1), np.nan, dtype)[..., 1:] for shape in shapes]
        for x in xs:
            x[...] = rng.random(x.shape)
        plan = er.EinsumPlan(text, *xs)
        if "[short" in plan.explain():
            seen += 1
            expected = functools.reduce(np.add, np.einsum(f"{terms}->k{result}", *xs))
            np.testing.assert_array_equal(plan(*xs), expected)
    assert seen > 10


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_a_narrow_matrix_times_a_vector(dtype):
    rng = np.random.default_rng(0)
    for width in range(2, 35):
        x = rng.integers(-9, 9, (40_000 // width, width)).astype(dtype)
        for matrix in (x, x.T.copy()):
            equal_values(er.ops.matmul(matrix, matrix[0]), matrix @ matrix[0])
            equal_values(er.ops.matmul(matrix[:, 0], matrix), matrix[:, 0] @ matrix)
