"""Derive the polynomials and tables of the vector maths, as `loops/maths/*.toml`. Needs mpmath.

Each is a weighted minimax fit. Coefficients are rounded one at a time, lowest
first, and the rest refitted, so that later ones make up for the rounding of earlier ones.
"""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

OUTPUT = Path(__file__).parents[1] / "erased/_kernels/loops/maths"
HEADER = (
    "# Written by tools/fit_polynomials.p"
    "y: coefficients, lowest first, and each fit's relative error."
)
TYPES = ("float", "double")
GRID_POINTS = 400
LAWSON_ROUNDS = 100
mp.mp.dps = 90

Function = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    """A polynomial in `t`. `weight` turns its error into the relative error of the whole result."""

    name: str
    doc: str
    target: Function
    weight: Function
    ranges: tuple[tuple[float, float], tuple[float, float]]  # for float, and for double
    terms: tuple[int, int]  # 0 where the type does not use it


def odd_tail(name: str, function: Function, limit: float, terms: tuple[int, int]) -> Fit:
    """The polynomial in f(x) = x + x^3 P(x^2)."""
    return Fit(
        f"{name}_tail",
        f"{name}(x) = x + x^3 P(x^2), for |x| <= {limit}",
        lambda t: (function(mp.sqrt(t)) / mp.sqrt(t) - 1) / t,
        lambda t: t * mp.sqrt(t) / function(mp.sqrt(t)),
        ((1e-12, limit**2),) * 2,
        terms,
    )


def atanh_ratio(t: mp.mpf) -> mp.mpf:
    """2 atanh(s) / s, for t = s^2."""
    return 2 * mp.atanh(mp.sqrt(t)) / mp.sqrt(t)


def flattened_erfc(x: mp.mpf) -> mp.mpf:
    """Between 1 and 1.3, for any positive x."""
    return (1 + 2 * x) * mp.exp(x**2) * mp.erfc(x)


EXP_RANGE = ((-0.3467, 0.34671),) * 2
LOG_RANGE = ((1e-12, 0.1716**2),) * 2
TURN_RANGE = ((1e-12, 0.827**2), (1e-12, 0.7855**2))  # a float's 2/pi can choose the next quadrant
FITS = [
    Fit("exp_tail", "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2",
        lambda t: (mp.expm1(t) - t) / t**2, lambda t: t**2 / mp.exp(t), EXP_RANGE, (5, 10)),
    Fit("expm1_tail", "The same, accurate relative to exp(r) - 1",
        lambda t: (mp.expm1(t) - t) / t**2, lambda t: abs(t**2 / mp.expm1(t)), EXP_RANGE, (6, 11)),
    Fit("short_exp_tail", "The same, for a float result",
        lambda t: (mp.expm1(t) - t) / t**2, lambda t: t**2 / mp.exp(t), EXP_RANGE, (0, 6)),
    Fit("log_tail", "2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 3 - sqrt(8)",
        lambda t: (atanh_ratio(t) - 2) / t, lambda t: t / 2, LOG_RANGE, (3, 7)),
    Fit("short_log_tail", "The same, for the logarithm in a float power",
        lambda t: (atanh_ratio(t) - 2) / t, lambda t: t / 2, LOG_RANGE, (0, 4)),
    Fit("long_log_tail", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        lambda t: (atanh_ratio(t) - 2 - 2 * t / 3) / t**2, lambda t: t**2 / 2, LOG_RANGE, (0, 7)),
    odd_tail("sin", mp.sin, 0.7855, (3, 6))._replace(ranges=TURN_RANGE),
    Fit("cos_tail", "cos(x) = 1 - x^2 / 2 + x^4 P(x^2), for |x| <= pi / 4",
        lambda t: (mp.cos(mp.sqrt(t)) - 1 + t / 2) / t**2, lambda t: t**2,
        TURN_RANGE, (3, 6)),
    odd_tail("tanh", mp.tanh, 0.34, (3, 8)),
    odd_tail("atan", mp.atan, 0.5, (5, 12)),
    Fit("erf_tail", "erf(x) = x + x P(x^2), for |x| <= 1",
        lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t) - 1, lambda t: mp.mpf(1), ((1e-12, 1),) * 2,
        (7, 12)),
    Fit("log_erfc", "erf(x) = 1 - exp(P(x - 1) - x^2), from 1 to where that rounds to 1",
        lambda t: mp.log(mp.erfc(t + 1)) + (t + 1) ** 2, lambda t: mp.erfc(t + 1),
        ((0, 3), (0, 5)), (6, 18)),
    Fit("erfc_tail", "(1 + 2 x) exp(x^2) erfc(x) = 1 + P((x - 3) / (x + 3)), for x >= 1/2",
        lambda t: flattened_erfc(3 * (1 + t) / (1 - t)) - 1, lambda t: mp.mpf(1),
        ((-0.7143, 0.542), (-0.7143, 0.802)), (10, 23)),
    Fit("exp2_tail", "2^r = 1 + r P(r), for |r| <= 1/2",
        lambda t: (2**t - 1) / t, lambda t: abs(t) / 2**t, ((-0.5, 0.50001),) * 2, (6, 11)),
    Fit("cbrt_tail", "cbrt((1 + s) / (1 - s)) = 1 + s P(s), for |s| <= 0.06",
        lambda t: (mp.cbrt((1 + t) / (1 - t)) - 1) / t, abs, ((-0.06, 0.06001),) * 2, (5, 10)),
    odd_tail("tan", mp.tan, 0.7855, (7, 15))._replace(ranges=TURN_RANGE),
    odd_tail("asin", mp.asin, 0.5, (5, 12)),
    odd_tail("atanh", mp.atanh, 0.5, (6, 13)),
    odd_tail("sinh", mp.sinh, 0.3467, (3, 5)),
    Fit("cosh_tail", "cosh(x) = 1 + x^2 P(x^2), for |x| <= 0.3467",
        lambda t: (mp.cosh(mp.sqrt(t)) - 1) / t, lambda t: t, ((1e-12, 0.3467**2),) * 2, (3, 5)),
]  # fmt: skip
AFTER_LOOKUP = [
    Fit("exp_tail", "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2, or a 16th of that",
        lambda t: (mp.expm1(t) - t) / t**2, lambda t: t**2 / mp.exp(t),
        (EXP_RANGE[0], (-0.0217, 0.02171)), (5, 5)),
    Fit("log_tail", "log(1 + r) = r + r^2 P(r), for |r| up to about 1 / 60, or twice that",
        lambda t: (mp.log1p(t) - t) / t**2, abs,
        ((-0.0175, 0.01751), (-0.0324, 0.03341)), (3, 8)),
    Fit("long_log_tail", "log(1 + r) = r - r^2 / 2 + r^3 P(r), for the logarithm in a power",
        lambda t: (mp.log1p(t) - t + t**2 / 2) / t**3, lambda t: t**2,
        ((-0.0175, 0.01751), (-0.0324, 0.03341)), (3, 9)),
    Fit("short_exp_tail", "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 64, or twice that",
        lambda t: (mp.expm1(t) - t) / t**2, lambda t: t**2,
        ((-0.0109, 0.01091), (-0.0217, 0.02171)), (2, 6)),
]  # fmt: skip


def minimax(basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Lawson's method: least squares, with more emphasis each round where the error is largest."""
    orthogonal, triangle = np.linalg.qr(basis)
    emphasis = np.ones(len(target))
    for _ in range(LAWSON_ROUNDS):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(orthogonal * root[:, None], target * root)[0]
        emphasis *= np.abs(orthogonal @ solution - target) + np.finfo(float).tiny
        emphasis /= emphasis.max()
    return np.linalg.solve(triangle, solution)


def fit(spec: Fit, precision: int) -> tuple[list[float], float]:
    """The rounded coefficients for float (0) or double (1), and their worst weighted error."""
    (low, high), terms = spec.ranges[precision], spec.terms[precision]
    grid = [low + (high - low) * mp.sin(mp.pi / 2 * i / GRID_POINTS) ** 2
            for i in range(GRID_POINTS + 1)]  # fmt: skip
    basis = np.array([[spec.weight(t) * t**power for power in range(terms)] for t in grid])
    target = np.array([spec.weight(t) * spec.target(t) for t in grid])
    coefficients = np.array([mp.mpf(0)] * terms)
    for fixed in [0, 0, *range(terms)]:  # the solver works in double, so it refines at first
        for power in range(fixed):
            with mp.workprec(53 if precision else 24):
                coefficients[power] = +coefficients[power]
        residual = (target - basis @ coefficients).astype(float)
        coefficients[fixed:] += minimax(basis[:, fixed:].astype(float), residual)
    terms = [rounded(c, precision) for c in coefficients]
    return terms, float(mp.log(max(abs(target - basis @ np.array(terms, object))), 2))


def section(name: str, doc: str, rows: dict[str, tuple[list[float], str]]) -> str:
    """Numbers for float and for double, each with a remark, in TOML."""
    lines = [f"# {doc}.", f"[{name}]"]
    for key, (numbers, remark) in rows.items():
        entry = f"{key} = {numbers}" + f"~~#~{remark}" * bool(remark)  # no line ends at a tilde
        lines += textwrap.wrap(entry, 100, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(lines).replace("~", " ")


def polynomial(spec: Fit) -> str:
    """Its coefficients."""
    fits = {key: fit(spec, n) for n, key in enumerate(TYPES) if spec.terms[n]}
    return section(spec.name, spec.doc, {key: (x, f"2^{e:.1f}") for key, (x, e) in fits.items()})


def rounded(number: mp.mpf, precision: int) -> float:
    """To a float, or a double."""
    return float(number) if precision else float(np.float32(float(number)))


def log_entry(centre: mp.mpf, precision: int) -> tuple[float, float]:
    """An inverse of about `centre`, and the logarithm of one over it, which is all but exact.

    It is searched for among multiples of ln2_high's last place, so that adding those is exact too.
    """
    unit, reach = (mp.mpf(2) ** -35, 2000) if precision else (mp.mpf(2) ** -16, 64)
    nearest = int(mp.nint(mp.log(centre) / unit))
    logarithms = [n * unit for n in range(nearest - reach, nearest + reach + 1)]
    best = min(logarithms, key=lambda y: abs(y + mp.log(rounded(mp.exp(-y), precision))))
    return (1.0, 0.0) if centre == 1 else (rounded(mp.exp(-best), precision), float(best))


def tables() -> list[str]:
    """Of 32 floats or 16 doubles. A fraction's entry is at 40 or 20 times it, modulo that."""
    docs = {
        "power_table": "2^(n / 32), or 2^(n / 16)",
        "power_error_table": "What rounding took from that, relative to it",
        "inverse_table": "About one over a fraction",
        "log_table": "The logarithm of one over that",
        "log_error_table": "What that lacks",
    }
    columns = []
    for precision, count in enumerate((32, 16)):
        steps, rows = count * 5 // 4, []
        places = sorted(range(steps * 3 // 4, steps * 3 // 4 + count), key=lambda n: n % count)
        for n, place in enumerate(places):
            power = mp.mpf(2) ** (mp.mpf(n) / count)
            inverse, logarithm = log_entry(mp.mpf(place) / steps, precision)
            exact = power, power / rounded(power, precision) - 1, inverse, logarithm
            rows.append([rounded(x, precision) for x in (*exact, -mp.log(inverse) - logarithm)])
        columns.append([(list(column), "") for column in zip(*rows, strict=True)])
    return [
        section(name, doc, dict(zip(TYPES, both, strict=True)))
        for (name, doc), *both in zip(docs.items(), *columns, strict=True)
    ]


if __name__ == "__main__":
    for name, parts in {
        "polynomials": [*map(polynomial, FITS)],
        "lookups": [*map(polynomial, AFTER_LOOKUP), *tables()],
    }.items():
        (OUTPUT / f"{name}.toml").write_text("\n\n".join([HEADER, *parts]) + "\n")
