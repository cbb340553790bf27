"""Times small functions that call installed libraries, plain and under `er.fuse`.

python -m asv_benchmarks.libraries [TEXT]
"""

import copy
import statistics
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import xarray as xr
from scipy import interpolate, signal, special, stats
from scipy.spatial import distance
from sklearn import metrics, mixture, preprocessing

import erased as er

from .timing import replace_table

ROUNDS = 5
rng = np.random.default_rng(2027)


def log_returns(prices):
    returns = np.log(prices / prices.mean())
    return (returns.where(returns.abs() < 1, 0) ** 2).sum()


def humidity(kelvin, dew):
    def pressure(t):
        return 611.2 * np.exp(17.67 * (t - 273.15) / (t - 29.65))

    return (100 * pressure(dew) / pressure(kelvin)).clip(0, 100).mean("time")


def field(centre):
    return xr.DataArray(rng.normal(centre, 5, (24, 200, 300)), dims=("time", "y", "x"))


def fitted_mixture():
    points = rng.normal(size=(100_000, 16))
    return mixture.GaussianMixture(4, covariance_type="diag").fit(points[:2000]), points


CASES = {
    "`stats.entropy` of rows": (
        lambda p, q: stats.entropy(p, q, axis=1), rng.random((2, 4000, 500)),
    ),
    "`stats.pearsonr` of rows": (
        lambda a, b: stats.pearsonr(a, b, axis=1).statistic, rng.random((2, 2000, 1000)),
    ),
    "`stats.gamma.logpdf`": (lambda x: stats.gamma.logpdf(x, 2.5, 0, 3), [rng.random(10**6)]),
    "`stats.circmean`": (lambda x: stats.circmean(x, axis=0), [rng.random((1000, 2000))]),
    "`special.log_softmax`": (lambda x: special.log_softmax(x, 1), [rng.random((5000, 400))]),
    "`signal.gausspulse`": (lambda t: signal.gausspulse(t, 5), [np.linspace(-1, 1, 10**6)]),
    "`signal.welch`": (lambda x: signal.welch(x)[1], [rng.random(200_000)]),
    "`distance.jensenshannon`": (
        lambda p, q: distance.jensenshannon(p, q, axis=1), rng.random((2, 2000, 500)),
    ),
    "`PchipInterpolator`": (
        lambda x, y: interpolate.PchipInterpolator(x, y).c,
        [np.arange(2000.0), rng.random((2000, 300))],
    ),
    "`metrics.r2_score`": (lambda a, b: metrics.r2_score(a, b), rng.random((2, 200_000, 10))),
    "`MinMaxScaler`": (
        lambda x: preprocessing.MinMaxScaler().fit_transform(x), [rng.random((50_000, 50))],
    ),
    "`GaussianMixture.predict_proba`": (lambda model, x: model.predict_proba(x), fitted_mixture()),
    "`np.polynomial` series": (
        lambda x, c: np.polynomial.chebyshev.chebval(x, c), [rng.random(10**6), rng.random(12)],
    ),
    "A DataFrame's log returns": (log_returns, [pd.DataFrame(rng.lognormal(size=(50_000, 40)))]),
    "A DataArray's humidity": (humidity, [field(290), field(283)]),
}  # fmt: skip


def timed(function, arguments):
    arguments = copy.deepcopy(list(arguments))
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def peak_bytes(function, arguments):
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    rows = [
        "| Library call | erased, ms | Plain | First call, ms | Memory |",
        "|---" + "|--:" * 4 + "|",
    ]
    gains = []
    for name, (plain, arguments) in CASES.items():
        if all(text in name for text in sys.argv[1:]):
            fused, expected = er.fuse(plain), timed(plain, arguments)[1]
            first, result = timed(fused, arguments)
            np.testing.assert_allclose(result, expected, 1e-9, 1e-12)
            pairs = [[timed(f, arguments)[0] for f in (plain, fused)] for _ in range(ROUNDS)]
            theirs, ours = map(min, zip(*pairs, strict=True))
            memory = peak_bytes(fused, arguments) / peak_bytes(plain, arguments)
            gains.append(theirs / ours)
            cells = f"{ours * 1e3:.1f} | {gains[-1]:.2f} | {first * 1e3:.0f} | {memory:.2f}"
            rows.append(f"| {name} | {cells} |")
    rows.append(f"| Geometric mean | | {statistics.geometric_mean(gains):.2f} | | |")
    print(*rows, sep="\n")
    if not sys.argv[1:]:
        replace_table(rows)


if __name__ == "__main__":
    main()
