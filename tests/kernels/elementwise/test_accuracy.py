"""The ops that round, against mpmath or a wider type."""

import math

import mpmath as mp
import numpy as np
import pytest
from oracle import edge_values, joined
from support import assert_same

import erased as er
from erased.op_table import COMPLEX, HALF, NATIVE_FLOAT, OPS

EXACT = {
    "exp": mp.exp, "expm1": mp.expm1, "log": mp.log, "log1p": mp.log1p, "sin": mp.sin,
    "cos": mp.cos, "tanh": mp.tanh, "sqrt": mp.sqrt, "rsqrt": lambda x: 1 / mp.sqrt(x),
    "logistic": lambda x: 1 / (1 + mp.exp(-x)), "erf": mp.erf, "pow": mp.power, "atan2": mp.atan2,
    "abs": abs, "sign": lambda z: z / abs(z), "divide": lambda a, b: a / b,
    "tan": mp.tan, "arcsin": mp.asin, "arccos": mp.acos, "arctan": mp.atan, "sinh": mp.sinh,
    "cosh": mp.cosh, "arcsinh": mp.asinh, "arccosh": mp.acosh, "arctanh": mp.atanh,
    "exp2": lambda x: 2**x, "log2": lambda x: mp.log(x, 2), "log10": mp.log10, "erfc": mp.erfc,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)), "hypot": mp.hypot,
    "logaddexp": lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))),
}  # fmt: skip
WIDE = {
    # Microsoft's loses the least subnormal.
    "atan2": lambda y, x: np.where((x > 0) & (abs(y / x) < 1e-300), y / x, np.atan2(y, x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
    "erf": np.vectorize(math.erf, otypes="d"),
    "erfc": np.vectorize(math.erfc, otypes="d"),
}
UNARY = [op.name for op in OPS.values() if not op.exact and op.arity == 1]
BOUNDED = ("sin", "cos", "tanh", "erf", "logistic")


def apply(op, *xs):
    return er.FusedPlan([(op, *range(len(xs)))], *xs)(*xs)


def in_double(op, *xs):
    with np.errstate(all="ignore"):
        return (WIDE.get(op) or getattr(np, op))(*[x.astype("f8") for x in xs])


def arguments(dtype, count, seed=0):
    """Every binade, then more of the ranges where the functions change method or run out."""
    rng = np.random.default_rng(seed)
    parts = [rng.integers(0, 256, count * np.dtype(dtype).itemsize, "u1").view(dtype)]
    parts += [rng.uniform(-reach, reach, count) for reach in (1.2, 7, 28, 160, 1100, 2e6)]
    parts += [1 + rng.normal(size=count) * 2.0 ** rng.integers(-30, 0, count)]
    parts += [rng.integers(1, 10**6, count) * (np.pi / 2), edge_values(dtype), np.array([1e22])]
    return np.concatenate([part.astype(dtype) for part in parts])


def assert_within_2_ulp(op, xs, exact_for=1500):
    got, wide = apply(op, *xs), in_double(op, *xs)
    with np.errstate(all="ignore"):
        rounded = wide.astype(got.dtype)
        special = ~np.isfinite(rounded) | (wide == 0)
        assert_same(got[special], rounded[special])
        got, wide, xs = got[~special], wide[~special], [x[~special] for x in xs]
        spacing = np.spacing(np.nextafter(np.abs(rounded[~special]), 0)).astype("f8")
        errors = np.abs(got - wide) / spacing
    if got.dtype == "f8":  # no wider type is portable, so mpmath judges the likeliest misses
        with mp.workprec(120):
            for at in np.argsort(errors)[-exact_for:]:
                if not all(0 < abs(x[at]) < np.inf for x in xs):
                    continue  # mpmath has no signed zero
                exact = EXACT[op](*[mp.mpf(float(x[at])) for x in xs])
                errors[at] = abs(mp.mpf(float(got[at])) - exact) / spacing[at]
    worst = np.argmax(errors)
    assert errors[worst] <= 2, (errors[worst], [x[worst] for x in xs])
    assert op not in BOUNDED or np.abs(got).max() <= 1


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
@pytest.mark.parametrize("op", UNARY)
def test_unary(op, dtype):
    assert_within_2_ulp(op, [arguments(dtype, 20_000)])


@pytest.mark.parametrize(
    ("op", "dtype", "centre"),
    [
        ("log", "float32", 0.9854586), ("log", "float32", 0.9863433),
        ("log1p", "float32", 0.015722118), ("log1p", "float64", 0.031688540053037284),
    ],
)  # fmt: skip
def test_where_a_tables_entry_cancels_the_remainder(op, dtype, centre):
    centre = np.array(centre, dtype)
    assert_within_2_ulp(op, [centre + np.spacing(centre) * np.arange(-500, 500, dtype=dtype)])


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
@pytest.mark.parametrize("op", ["pow", "atan2", "hypot"])
def test_binary(op, dtype):
    rng, x = np.random.default_rng(1), arguments(dtype, 20_000)
    with np.errstate(all="ignore"):
        # Exponents that carry each base across the whole range of results.
        spanning = rng.uniform(-1.1, 1, len(x)) * np.log(np.finfo(dtype).max) / np.log(np.abs(x))
        others = [rng.permutation(x), x * rng.uniform(-3, 3, len(x)), spanning, np.rint(spanning)]
        others = [y.astype(dtype) for y in others]
    for y in others:
        assert_within_2_ulp(op, [x, y], 500)
    a, b = (x.ravel() for x in np.meshgrid(edge_values(dtype), edge_values(dtype)))
    assert_within_2_ulp(op, [a, b], 500)


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
def test_logaddexp(dtype):
    """Its error is measured against the larger of the result and the term that it adds."""
    rng, x = np.random.default_rng(2), arguments(dtype, 60)
    edges = [grid.ravel() for grid in np.meshgrid(edge_values(dtype), edge_values(dtype))]
    chance, small = rng.random(400), rng.normal(size=400) * 2.0 ** rng.integers(-60, 0, 400)
    with np.errstate(all="ignore"):
        pairs = [
            edges, (x, rng.permutation(x)), (x, x + rng.normal(size=len(x))),
            (np.log(chance), np.log1p(-chance)), (small, -40 * chance), (0 * small, -750 * chance),
        ]  # fmt: skip
        a, b = (np.concatenate(side).astype(dtype) for side in zip(*pairs, strict=True))
        got, wide = apply("logaddexp", a, b), in_double("logaddexp", a, b)
        ordinary = np.isfinite(a) & np.isfinite(b)
    assert_same(got[~ordinary], wide[~ordinary].astype(dtype))
    with mp.workprec(200):
        for result, *xs in zip(got[ordinary], a[ordinary], b[ordinary], strict=True):
            exact = EXACT["logaddexp"](*[mp.mpf(float(x)) for x in xs])
            added = float(exact - float(max(xs)))
            ulp = max(float(np.spacing(abs(np.array(float(exact), dtype)))), math.ulp(added))
            assert abs(float(result) - exact) <= 2 * ulp, xs


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
@pytest.mark.parametrize("op", ["sinh", "cosh", "exp2", "erfc"])
def test_where_results_leave_the_range(op, dtype):
    info = np.finfo(dtype)
    with mp.workprec(120):
        largest, least = mp.mpf(float(info.max)), mp.mpf(float(info.smallest_subnormal))
        end = {
            "exp2": mp.log(largest, 2),
            "erfc": mp.findroot(lambda x: mp.log(mp.erfc(x) / least), 10),
        }.get(op, mp.log(2 * largest))
    end = np.array(float(end), dtype)
    steps = np.spacing(end) * np.arange(-99, 100, dtype=dtype)
    x = np.concatenate([end + steps, end + np.linspace(-2, 2, 199, dtype=dtype)])
    assert_within_2_ulp(op, [np.concatenate([x, -x])])


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
def test_whole_logarithms_and_roots_are_exact(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(np.ones((), dtype), exponents)
    assert_same(apply("exp2", exponents.astype(dtype)), powers)
    assert_same(apply("log2", powers), exponents.astype(dtype))
    decades = range(math.ceil(math.log10(info.smallest_normal)), int(math.log10(info.max)) + 1)
    tens = np.array([f"1e{n}" for n in decades], dtype)
    assert_same(apply("log10", tens), np.array(decades, dtype))
    roots = np.arange(1, 2 ** ((info.nmant + 1) / 3), dtype=dtype)
    for scale in (1, -2, 4, 2.0 ** (exponents[0] // 3 + 1), 2.0 ** (info.maxexp // 4)):
        assert_same(apply("cbrt", (roots * scale) * (roots * scale) ** 2), roots * scale)
    assert_same(apply("hypot", 3 * powers[:-3], -4 * powers[:-3]), 5 * powers[:-3])


def nearest_quarter_turns(dtype):
    """In each binade, the numbers closest to a multiple of pi/2, by continued fractions."""
    info, angles = np.finfo(dtype), []
    with mp.workprec(1400):
        for exponent in range(-info.nmant, info.maxexp - info.nmant):
            rest, older, old = mp.frac(mp.ldexp(2, exponent) / mp.pi), 0, 1
            while old < 2 ** (info.nmant + 1):
                whole, rest = mp.floor(1 / rest), mp.frac(1 / rest)
                best, older, old = (older, old), old, int(whole) * old + older
            angles += [math.ldexp(n, exponent) for n in best if n]
    return np.array(angles, dtype)


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
def test_the_hardest_angles(dtype):
    x = nearest_quarter_turns(dtype)
    assert {"float32": 16367173 * 2.0**72, "float64": 6381956970095103 * 2.0**797}[dtype] in x
    x = np.concatenate([x, -x[::7], 2 * x[:-2:3]])
    with mp.workprec(120):
        for op in ("sin", "cos", "tan"):
            exact = [EXACT[op](mp.mpf(float(angle))) for angle in x]
            for got, wanted, angle in zip(apply(op, x), exact, x, strict=True):
                assert abs(float(got) - wanted) <= 2 * float(np.spacing(abs(got))), (op, angle)
        x = np.append(x[::25], x[np.argsort(np.abs(np.cos(x)))[:9]])
        for op in ("exp", "expm1", "sin", "cos", "tanh"):
            for other in (0, 0.75):
                parts = (x, np.full_like(x, other))
                z = joined(*parts) if op in ("sin", "cos") else joined(*parts[::-1])
                for got, argument in zip(apply(op, z), z, strict=True):
                    wanted = EXACT[op](mp.mpc(complex(argument)))
                    bound = 3 * float(np.finfo(dtype).eps) * abs(wanted)
                    assert abs(complex(got) - wanted) <= bound, (op, argument)


@pytest.mark.parametrize("dtype", NATIVE_FLOAT)
def test_whole_powers_are_exact(dtype):
    base, power = (x.ravel() for x in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    assert_same(apply("pow", base.astype(dtype), power.astype(dtype)), (base**power).astype(dtype))


@pytest.mark.parametrize("dtype", HALF)
@pytest.mark.parametrize("op", UNARY)
def test_every_half_value(op, dtype):
    x = np.arange(2**16, dtype="u2").view(dtype)
    with np.errstate(all="ignore"):
        got, expected = apply(op, x), in_double(op, x).astype(dtype)
        numbers = ~np.isnan(expected)
        assert (np.isnan(got) != numbers).all()
    assert np.abs(got.view("u2").astype(int) - expected.view("u2"))[numbers].max() <= 1


def complex_arguments(dtype, seed):
    rng, reach = np.random.default_rng(seed), np.finfo(dtype).maxexp - 2
    sizes = np.concatenate([rng.integers(-reach, reach, 120), rng.integers(-12, 8, 280)])
    z = (rng.normal(size=400) + 1j * rng.normal(size=400)) * 2.0**sizes
    z[-60:-30] += 1
    z[-30:] = np.exp(1j * z[-30:].real) - 1
    return z.astype(dtype)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("op", [op for op in EXACT if "complex64" in OPS[op].dtypes])
def test_complex(op, dtype):
    xs = [complex_arguments(dtype, seed) for seed in range(OPS[op].arity)]
    if op == "pow":
        xs[1] = np.concatenate([xs[1][120:] / 8, np.arange(120) % 20 - 10]).astype(dtype)
    info, checked = np.finfo(dtype), 0
    with mp.workprec(300):
        for got, *zs in zip(apply(op, *xs), *xs, strict=True):
            if op in ("exp", "expm1", "sin", "cos", "tanh", "logistic") and abs(zs[0]) > 1e8:
                continue
            exact = EXACT[op](*[mp.mpc(complex(z)) for z in zs])
            if abs(exact) < float(info.max) / 2:
                bound = 6 * (float(info.eps) * abs(exact) + float(info.smallest_subnormal))
                assert abs(mp.mpc(complex(got)) - exact) <= bound, (zs, got)
                checked += 1
    assert checked > 250


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    "op", ["exp", "log", "sqrt", "sin", "cos", "tanh", "abs", "sign", "divide"]
)
def test_complex_special_values(op, dtype):
    xs = [x.ravel() for x in np.meshgrid(*[edge_values(dtype)] * OPS[op].arity)]
    with np.errstate(all="ignore"):
        got, expected = apply(op, *xs), getattr(np, op)(*xs)
    tolerance = 8 * np.finfo(dtype).eps
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(expected), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", NATIVE_FLOAT + COMPLEX)
@pytest.mark.parametrize("op", [op.name for op in OPS.values() if not op.exact])
def test_a_result_does_not_depend_on_its_neighbours(op, dtype):
    if dtype not in OPS[op].dtypes:
        dtype = np.finfo(dtype).dtype
    xs = [arguments(np.finfo(dtype).dtype, 12, seed) for seed in range(OPS[op].arity)]
    xs = [joined(x, x[::-1]) if dtype in COMPLEX else x for x in xs]
    singly = [apply(op, *[x[at : at + 1] for x in xs]) for at in range(len(xs[0]))]
    assert_same(apply(op, *xs), np.concatenate(singly))
