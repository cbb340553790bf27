"""`er.fuse` through other libraries, and in notebooks and workers."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
import torch
import xarray as xr
from support import fuse_mode, lambda_of

import erased as er
from erased._kernels.fusing.ledger import ops_put_off


def listed(text):
    return [entry.strip() for line in text.strip().splitlines() for entry in line.split(";")]


def values(*shape, dtype="f8", seed=0):
    x = np.random.default_rng([seed, *shape]).normal(2, 3, shape).astype(dtype)
    x.flat[::7] = np.nan if x.dtype.kind == "f" else 0
    return x


def assert_alike(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, xr.DataArray):
        xr.testing.assert_allclose(got, expected, 1e-4, 1e-5)
        xr.testing.assert_identical(got.copy(data=expected.data), expected)
        assert (got.dtype, got.encoding) == (expected.dtype, expected.encoding)
        assert [x.encoding for x in got.coords.values()] == [
            x.encoding for x in expected.coords.values()
        ]
    elif isinstance(expected, pd.Series | pd.DataFrame):
        is_series = isinstance(expected, pd.Series)
        check = pd.testing.assert_series_equal if is_series else pd.testing.assert_frame_equal
        check(got, expected, rtol=1e-4, atol=1e-5)
        assert got.attrs == expected.attrs
    else:
        np.testing.assert_allclose(got, expected, 1e-4, strict=True)


def labels_of(x):
    """The objects whose names and notes a caller can change."""
    return list(x.coords.variables.values()) if hasattr(x, "coords") else getattr(x, "axes", [])


def ops_in(text, **arguments):
    """Checks the fused result, and gives how many ops it put off."""
    function = lambda_of(", ".join(arguments), f"(id(0), {text})[1]", pd=pd, xr=xr, scipy=scipy)
    with warnings.catch_warnings(action="ignore"), fuse_mode("check"):
        expected, before = function(**arguments), ops_put_off()
        assert_alike(got := er.fuse(function)(**arguments), expected)
    theirs = [id(label) for x in arguments.values() for label in labels_of(x)]
    for ours, plain in zip(labels_of(got), labels_of(expected), strict=True):
        assert id(ours) not in theirs or id(plain) in theirs
    return ops_put_off() - before


def tables(dtype):
    index = pd.date_range("2020", periods=50, name="day")
    table = pd.DataFrame(values(50, 4, dtype=dtype), index, list("abcd"))
    s, t = (pd.Series(values(50, dtype=dtype, seed=n), index, name="st"[n]) for n in range(2))
    return {"table": table, "s": s, "t": t, "w": pd.Series(values(4, dtype=dtype), table.columns)}


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "text",
    listed("""
    s + t; s * s; 2 - s; -abs(s) ** 0.5; (s > t) & ~(t < 0); np.exp(s); np.arctan2(s, t)
    s + s.values
    s.where(t > 0); s.where(t > 0, t); s.mask(t > 0, 2); s.clip(0, 3); s.clip(upper=2); s.fillna(0)
    np.where(s > 0, s, t); s.sum(); s.mean(); s.std(); s.var(ddof=0); s.min(); s.max(skipna=False)
    np.std(s); (s > 0).sum(); (s > 0).any(); s / s.max(); table["a"] * table.b; table * table
    table - table.mean(); table / table.std(); (table * w).sum(axis=1); table.max(1); w + table
    table.sub(s, axis=0); table.clip(-1, 1); table.where(table > 0, 0); np.sqrt(table).prod()
    table.var(axis="columns"); (table > 0).all(axis=1); s.abs().to_numpy() * 2
    """),
)
def test_pandas_is_fused(text, dtype):
    assert ops_in(text, **tables(dtype))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1"])
@pytest.mark.parametrize(
    "text",
    listed("""
    (s + 1) + t[::-1]; (s + 1) + t[3:]; (s + 1) + t.rename_axis("x"); s // (t * 0); (s + 1) % 0
    s.clip(0.1, 2.3); s.where(t > 0); (s + 1).where(t > 99, 1e300); s.mean(); table.std(); s / t
    table.assign(e=1) * 2; (table + 1) + s; s.astype("Float64") * 2; s.sum(min_count=99); s & s > 1
    (s * 2).iloc[np.arange(50) + 1 < 11]; table.sum(axis=None); (s * np.nan).mean() + s.mean()
    (s * 2).rolling(3).mean(); pd.Series(np.arange(9.0) + 1).cumsum(); table[:1].std()
    np.float64(2) * s; s.mul(t, 0); s.clip(-1.0, 0.0) + s.clip(1.0, 0.0)
    s.clip(np.float64(1), np.int8(0))
    """),
)
def test_pandas_keeps_its_own_rules(text, dtype):
    arguments = tables(dtype)
    try:
        lambda_of(", ".join(arguments), text, pd=pd)(**arguments)
    except (TypeError, ValueError) as error:
        with pytest.raises(type(error)):
            ops_in(text, **arguments)
    else:
        ops_in(text, **arguments)


def test_a_variance_of_float32_rows_is_computed_in_double():
    assert ops_in("table.var()", table=pd.DataFrame(values(9000, 4, dtype="f4") + 1e4, copy=False))


def test_no_call_sees_anothers_attrs():
    fused = er.fuse(lambda x: x * 2)
    for n in range(3):
        weights = np.zeros(2000)
        weights[1000] = n
        result = fused(xr.DataArray(np.ones(140_000), attrs={"history": [], "weights": weights}))
        result.attrs["history"].append(n)
        assert (result.history, result.weights[1000]) == ([n], n)


def fields(dtype):
    coords = {"time": np.arange(5), "lat": ("lat", np.arange(6.0), {"units": "deg"}), "height": 2}
    u = xr.DataArray(
        values(5, 6, dtype=dtype), coords, ("time", "lat"), "u", {"units": "m", "a": 1}
    )
    v = u.copy(False, values(5, 6, dtype=dtype, seed=1)).rename("v").assign_attrs(a=2)
    u.encoding["zlib"], u.lat.encoding["zlib"] = True, False
    return {
        "u": u,
        "v": v,
        "lon": xr.DataArray(values(4), {"lon": list("abcd")}),
        "both": xr.merge([u, v]),
    }


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "text",
    listed("""
    u + v; u * u; 2 ** u; -u; abs(u); u > v; np.sqrt(u); np.hypot(u, v); u * lon; lon - u; u // 2
    u.where(v > 0); u.where(v > 0, v); xr.where(u > 0, u, 0); u.clip(0, 2); u.clip(max=1)
    u.fillna(3)
    u.mean("time"); u.std(["lat"], ddof=1); u.sum(); u.max("lat", skipna=False); (u > 0).any("time")
    u - u.mean("time"); u * np.cos(u.lat); u.min(("lat", "time")); both.u * both["v"]; u.values + 1
    u.mean("lat", keep_attrs=False); u / u.max(); np.mean(u); xr.where(u > 0, 1, 0)
    """),
)
def test_xarray_is_fused(text, dtype):
    assert ops_in(text, **fields(dtype))


@pytest.mark.parametrize("dtype", ["f4", "i4"])
@pytest.mark.parametrize(
    "text",
    listed("""
    (u + 1) + v[1:]; (u + 1) + v[::-1]; u + v.T; u + v.assign_coords(height=3); u.where(v > 0)
    (u + 1).where(v > 0, drop=True); u.mean("time"); u.sum("lat", min_count=9); (u * 2).T; u + v[0]
    u + v.assign_coords(lat=v.lat.assign_attrs(units="rad")); (both * 2).u; u.std(); u * (u > 1)
    (u + 1).stack(z=("time", "lat")) * 2; (u + 1).sel(time=2); u.mean(axis=0); u[0] + v[1]
    """),
)
def test_xarray_keeps_its_own_rules(text, dtype):
    ops_in(text, **fields(dtype))


@pytest.mark.parametrize(
    "text",
    listed("""
    scipy.special.ndtr(x); scipy.special.ndtr(x.astype("f4") * 3)
    scipy.special.logsumexp(x[:, 1:3], 1)
    scipy.stats.zscore(x, nan_policy="omit"); scipy.stats.norm.pdf(x, 1, 2)
    scipy.special.gammaln(x + 9)
    """),
)
def test_scipy_is_fused(text):
    assert ops_in(text, x=values(40, 7))


@pytest.mark.parametrize("dtypes", ["dd", "ff", "fd", "bl", "?e"])
@pytest.mark.parametrize("name", ["xlogy", "xlog1py", "entr", "rel_entr"])
def test_scipys_logarithms_at_their_edges(name, dtypes):
    edges = [
        -np.inf,
        -2,
        -1,
        -0.0,
        0,
        1e-310,
        1e-30,
        0.5,
        1 - 1e-7,
        1,
        3,
        1e30,
        1e308,
        np.inf,
        np.nan,
    ]
    ufunc, function = getattr(scipy.special, name), lambda *xs: ufunc(*xs[: ufunc.nin])
    with np.errstate(all="ignore"):
        x, y = (z.astype(char) for z, char in zip(np.meshgrid(edges, edges), dtypes, strict=True))
    fused = er.fuse(function)
    for given in (x, y), (x, 2), (x, 0.25):
        assert fused.explain(*given).startswith("Python is skipped")
        expected = function(*given)
        limits = np.finfo(expected.dtype)
        np.testing.assert_allclose(
            fused(*given), expected, 8 * limits.eps, limits.tiny, strict=True
        )


def test_a_tensor_stays_a_tensor():
    def function(t, x):
        x += 1
        return float(t.var()), float(torch.from_numpy(x * 2).sum())

    assert er.fuse(function)(torch.tensor([0.0, 2]), np.zeros(9000)) == (2, 18_000)


CELL = """
import cloudpickle, numpy as np, erased as er

class Scale:
    def __call__(self, x):
        return x * 2

def helper(x):
    return np.exp(Scale()(x))

@er.fuse
def function(x):
    return np.sort(helper(x) + 1)

print(function.explain(np.zeros(99_000)).count("multiply"))
_ = open("function.pickle", "wb").write(cloudpickle.dumps(function))
"""


def test_a_notebooks_function_is_fused_there_and_where_its_pickle_opens(tmp_path):
    code = (
        "import IPython.core.interactiveshell as m, sys;"
        "m.InteractiveShell.instance().run_cell(sys.argv[1], store_history=True).raise_error()"
    )
    run = [sys.executable, "-c", code, CELL]
    assert subprocess.check_output(run, cwd=tmp_path, text=True).split()[-1] == "1"
    function = pickle.loads((tmp_path / "function.pickle").read_bytes())
    assert "multiply" in function.explain(np.zeros(99_000)) and function(np.zeros(9))[0] == 2
