"""Fused calls whose shapes keep changing, and so are bound and not compiled."""

import warnings

import numpy as np
import pytest
from support import lambda_of
from test_forms import CALLS

import erased as er
from erased._kernels.fusing.ledger import ops_put_off
from erased.fusing import recipes, segments


@pytest.fixture
def planned(monkeypatch):
    """An entry for each call that is traced and each segment that is compiled."""
    log = []
    for module, name in [(recipes, "TracedCall"), (segments, "compile_graph")]:
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *xs, f=function: log.append(f) or f(*xs))
    return log


def operands(k):
    rng = np.random.default_rng(k)
    x, m, v, w = (rng.integers(-4, 5, shape) * 1.0 for shape in [(2 * k, 3, k), (k, k), k, k])
    return x, m, v, w, rng.integers(3, size=k - 2), np.where(m > 2, np.nan, m)


@pytest.mark.usefixtures("checked")
@pytest.mark.thorough
def test_each_function_at_many_sizes(planned):
    unbound = []
    for text in CALLS:
        function = lambda_of("x, m, v, w, i, n", f"(id(0), {text})[1]")
        fused = er.fuse(function)
        for k in (9, 10, 11, 5, 13):
            planned.clear()
            with warnings.catch_warnings(action="ignore"):
                try:
                    expected = function(*operands(k))
                except (ValueError, IndexError):
                    continue
                got = fused(*operands(k))
            pairs = [(got, expected)]
            for a, b in zip(got, expected, strict=True) if type(got) in (tuple, list) else pairs:
                np.testing.assert_allclose(a, b, 1e-6, 1e-9, err_msg=text, strict=True)
                assert type(a) is type(b) and np.array(a).strides == np.array(b).strides, text
        unbound += [text] * bool(planned)
    assert len(unbound) < len(CALLS) / 10, unbound


def eliminate(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k] / a[k, k], a[k, k + 1 :])
    return a


def summarise(x):
    rows = [x[x[:, 0] > level] for level in np.linspace(0.1, 0.6, 150)]
    return [np.exp(y - y.max(0)).sum(0) + np.arange(len(y)).sum() for y in rows]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (eliminate, np.random.default_rng(0).random((400, 400)) + 400 * np.eye(400)),
        (summarise, np.random.default_rng(0).random((40_000, 8))),
    ],
    ids=["shrinking slices", "results of masks"],
)
def test_a_loop_over_new_shapes_is_fused(function, x, planned):
    before = ops_put_off()
    np.testing.assert_allclose(er.fuse(function)(x.copy()), function(x.copy()), 1e-12)
    assert ops_put_off() - before > 400 and len(planned) < 100


def test_a_function_of_new_shapes_stays_fused(planned):
    data = np.random.default_rng(0).random(200_000)
    function = lambda_of("x", "np.partition(np.sin(x) * x + x.mean(), 1)")
    fused = er.fuse(function)
    for start in range(100):
        before, x = ops_put_off(), data[start:]
        np.testing.assert_allclose(fused(x), function(x), 1e-12)
        assert ops_put_off() > before
    assert len(planned) < 30
