"""Each NumPy function that has a rule gives NumPy's result, in one plan and in a segment."""

import warnings

import numpy as np
import pytest
from support import lambda_of

import erased as er

# x is (4, 3, 5), m is (5, 5), v and w have 5 elements, and i has indices below 4.
FOR_ALL_DTYPES = """
np.outer(v, w); np.outer(x, v); np.diff(x); np.diff(x, 2, 0); np.diff(v, prepend=0, append=w)
np.diff(x > 0); np.gradient(v); np.gradient(m, 0.5, 2.0); np.gradient(x, axis=-1, edge_order=2)
np.linalg.norm(x); np.linalg.norm(x, axis=1); np.linalg.norm(v, 1); np.linalg.norm(m, "fro")
np.linalg.norm(x, np.inf, 0, True); np.linalg.norm(v, 3); np.linalg.vector_norm(x, axis=(0, 2))
np.tile(v, 3); np.tile(m, (2, 1, 3)); np.repeat(v, 2); x.repeat(3, 1); np.hstack([v, w, 1])
np.hstack([m, m]); np.vstack([v, m]); np.column_stack([v, m]); np.append(v, m)
np.meshgrid(v, w[:3]); np.meshgrid(v, w, v[:2], indexing="ij", sparse=True); np.trace(m)
x.trace(1, 1, 2); m.diagonal(-1) + 0; np.diagonal(x, 1, 2, 0) + 0; np.diag(v); np.diag(m, 1) + 0
np.kron(m, x[0]); np.kron(v, m); np.vdot(m, m); np.vecdot(m, v); np.cross(x[:, :, 0], x[:, :, 1])
np.cross(x, x[::-1], axis=1); np.average(x); np.average(m, 1, abs(v) + 1)
np.average(v, weights=abs(w) + 1); np.isclose(m, v); np.isclose(v, 1, 0.5)
np.select([m > 1, m < -1], [m, v], 7); np.nan_to_num(x); np.count_nonzero(x); np.count_nonzero(x, 1)
np.polyval(v[:3], m); np.polyval([1, 0, 2], v)
np.lib.stride_tricks.sliding_window_view(v, 3).sum(1)
np.lib.stride_tricks.sliding_window_view(x, (2, 2), (0, 2)).max((-1, -2)); np.ptp(x, 1)
np.round(x / 3, 1); np.pad(m, 2, "edge"); np.pad(m, (1, 2), "wrap"); np.pad(x, 2, "reflect")
np.pad(v, 3, "symmetric"); np.pad(m, 1, constant_values=2); np.flipud(m) + np.fliplr(m)
np.atleast_2d(v) + 0; np.cumulative_sum(v); np.add.reduce(x, 1); np.multiply.reduce(m)
np.maximum.reduce(x, None); np.logical_or.reduce(x, -1); np.add.accumulate(m)
np.multiply.accumulate(v); np.maximum.accumulate(m, 1); np.minimum.accumulate(v)
np.subtract.outer(v, m); np.maximum.outer(v, w); np.fmax.reduce(m); np.add(v, w, dtype="f8")
x.sum(where=x > 0); x.max(1, where=x > 0, initial=0); x.mean(where=x != 1); x.var(where=x != 0)
x[x > 0].sum(); x[x > 0].mean(); (m[m > 0] * 2).prod(); np.any(x[x > 1] > 2); np.std(x[x < 2])
np.zeros((2, 5)) + v; np.ones(5, v.dtype) * v; np.full((2, 5), v[0]); np.full(5, 2.5) + v
np.eye(5) * m; np.eye(5, 5, 1, "i1") + m; np.identity(5) + m; np.arange(5) + v
np.arange(1, 2, 0.2) * v; np.arange(9, -1, -2) * v; np.linspace(0, 1, 5) * v
np.linspace(-1, 3, 5, False) * v; np.asarray(v) + 1; np.array([v, w]); np.array([v[:2], [1, 2]])
np.asarray(m, "f8") + 1; np.array(m); np.empty_like(m).shape + (v + 1,); np.sinc(v); np.angle(v)
np.divmod(v, 3); np.heaviside(v, w); np.float_power(abs(v), w); np.fmod(v, 3); np.radians(v)
np.degrees(v); np.logaddexp2(v, w); np.frexp(v); np.modf(v / 3); np.ldexp(v, i[0])
np.nextafter(v, w); np.spacing(v); np.tan(v); np.hypot(v, w); np.cbrt(v); np.trunc(v); np.fmin(v, w)
np.copysign(v, w); np.signbit(v); np.isinf(v); np.log2(abs(v) + 1); np.exp2(v); np.arctan(v)
np.cumulative_sum(m, axis=1, include_initial=True); np.asanyarray(v, "f8") + 1; np.exp(v * 1j)
np.dot(m, v); np.tensordot(x, m, 1); m @ m; m.astype("f8", order="F")
x.__array_namespace__().sum(x, axis=0); x.__array_namespace__().zeros(5) + v
np.einsum("ijk,kl,l->ji", x, m, v) + 1; np.einsum("ii", m); np.einsum("...k,k", x, v, optimize=True)
np.einsum(m, [0, 1], v, [1], [0]); np.einsum(x, [..., 30], v, [2]); np.einsum("i,->i", v, 2)
"""
# n is m, with NaN and infinity in it.
FOR_FLOATS = """
np.nansum(n); np.nanprod(n, 0); np.nanmax(n, 1); np.nanmin(n); np.nanmean(n[:4], 1)
np.nanvar(n[:4], 0); np.nanstd(n[:4], 1, ddof=1); np.nanargmax(n[1:], 1); np.nanargmin(n)
np.nancumsum(n, 1); np.nancumprod(n); np.nan_to_num(n); np.nan_to_num(n, nan=1, posinf=9)
np.isclose(n, n, equal_nan=True); np.fmax(n, v); np.modf(n); np.nextafter(n, m)
(np.frexp(n)[0], np.where(np.isfinite(n), np.frexp(n)[1], 0))
np.heaviside(n, 0.5); np.logaddexp2(n, n.T); np.spacing(n)
"""


def cases(text, dtypes):
    entries = [entry.strip() for line in text.strip().splitlines() for entry in line.split(";")]
    return [(entry, dtypes) for entry in entries]


def operands(dtype):
    rng = np.random.default_rng(0)
    x, m, v, w = (rng.integers(-4, 5, shape).astype(dtype) for shape in [(4, 3, 5), (5, 5), 5, 5])
    n = m.astype(np.result_type(dtype, "f2"))
    n[0], n[1, 2], n[4, 1] = np.nan, np.nan, np.inf
    return x, m, v, w, np.array([3, 0, 1]), n


def assert_close(got, expected):
    if isinstance(expected, tuple):
        assert len(got) == len(expected)
        for pair in zip(got, expected, strict=True):
            assert_close(*pair)
        return
    expected = np.asarray(expected)
    tolerance = 16 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    np.testing.assert_allclose(got, expected, tolerance, strict=True)


@pytest.mark.usefixtures("checked")
@pytest.mark.parametrize(
    ("text", "dtypes"),
    cases(FOR_ALL_DTYPES, ["f4", "f8", "i2", "i8"]) + cases(FOR_FLOATS, ["f4", "f8"]),
)
def test_a_function_is_fused(text, dtypes):
    one_plan = lambda_of("x, m, v, w, i, n", text)
    in_segments = lambda_of("x, m, v, w, i, n", f"(id(0), {text})[1]")
    for dtype in dtypes:
        arguments = operands(dtype)
        with warnings.catch_warnings(action="ignore"):
            expected = one_plan(*arguments)
        assert_close(er.fuse(one_plan, strict=True)(*arguments), expected)
        assert_close(er.fuse(in_segments)(*arguments), expected)
    account = er.fuse(in_segments).explain(*arguments)
    assert "Segment 1" in account, account
    assert account.count(", which ") + account.count(", since ") == 1, account  # for `id`


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u8", "?"])
def test_every_real_ufunc_is_fused(dtype):
    ufuncs = {x for x in vars(np).values() if isinstance(x, np.ufunc) and not x.signature}
    rng = np.random.default_rng(1)
    a, b = (rng.integers(1, 40, (2, 64)) / [[8], [4]] + (np.dtype(dtype).kind != "f")).astype(dtype)
    for ufunc in ufuncs - {np.gcd, np.lcm, np.isnat}:
        arguments = (a, b)[: ufunc.nin]
        try:
            with np.errstate(all="ignore"):
                expected = ufunc(*arguments)
        except TypeError:
            continue
        assert_close(er.fuse(ufunc, strict=True)(*arguments), expected)


@pytest.mark.usefixtures("checked")
@pytest.mark.parametrize("strict", [False, True])
def test_integers_are_rounded_already(strict):
    """Under NumPy 2.3 this gives the array itself, and so is left to NumPy."""
    x = np.arange(-5, 5, dtype="i2")
    assert_close(er.fuse(lambda x: np.round(x, 1) + 0, strict=strict)(x), x)
