import functools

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


def test_only_what_no_view_serves_is_moved():
    matrix, cube = np.ones((64, 64)), np.ones((64, 64, 64))
    for a, b, contract in [(matrix, matrix.T, (1, 0)), (matrix[:, :9], matrix[::2, :9], (1, 1)),
                           (cube, matrix, (1, 0)), (cube, cube, ((1, 2), (0, 1)))]:  # fmt: skip
        assert er.DotPlan(a, b, contract).scratch_bytes == 0
    assert er.DotPlan(matrix, matrix, (1, 0), out=matrix.T).scratch_bytes == 0
    moved = er.DotPlan(cube, matrix, ((0, 2), (0, 1))).scratch_bytes
    assert cube.nbytes <= moved < 1.1 * cube.nbytes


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
