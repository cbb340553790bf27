"""Derive the polynomials of the vector maths, and write `maths/polynomials.toml`. Needs mpmath.

Each is a weighted minimax fit. Coefficients are rounded one at a time, lowest
first, and the rest refitted, so that later ones make up for the rounding of earlier ones.
"""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

OUTPUT = Path(__file__).parents[1] / "erased/_kernels/loops/maths/polynomials.toml"
HEADER = (
    "# Written by tools/fit_polynomials.p"
    "y: coefficients, lowest first, and each fit's relative error."
)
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


EXP_RANGE = ((-0.3467, 0.34671),) * 2
LOG_RANGE = ((1e-12, 0.1716**2),) * 2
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
    odd_tail("sin", mp.sin, 0.7855, (3, 6)),
    Fit("cos_tail", "cos(x) = 1 - x^2 / 2 + x^4 P(x^2), for |x| <= pi / 4",
        lambda t: (mp.cos(mp.sqrt(t)) - 1 + t / 2) / t**2, lambda t: t**2,
        ((1e-12, 0.7855**2),) * 2, (3, 6)),
    odd_tail("tanh", mp.tanh, 0.34, (3, 8)),
    odd_tail("atan", mp.atan, 0.5, (5, 12)),
    Fit("erf_tail", "erf(x) = x + x P(x^2), for |x| <= 1",
        lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t) - 1, lambda t: mp.mpf(1), ((1e-12, 1),) * 2,
        (7, 12)),
    Fit("log_erfc", "erf(x) = 1 - exp(P(x - 1) - x^2), from 1 to where that rounds to 1",
        lambda t: mp.log(mp.erfc(t + 1)) + (t + 1) ** 2, lambda t: mp.erfc(t + 1),
        ((0, 3), (0, 5)), (6, 18)),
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
    rounded = [float(c if precision else np.float32(c)) for c in coefficients]
    return rounded, float(mp.log(max(abs(target - basis @ np.array(rounded, object))), 2))


def table(spec: Fit) -> str:
    """The coefficients for each precision, in TOML."""
    lines = [f"# {spec.doc}.", f"[{spec.name}]"]
    for precision, key in enumerate(["float", "double"]):
        if spec.terms[precision]:
            coefficients, error = fit(spec, precision)
            entry = f"{key} = {coefficients}~~#~2^{error:.1f}"  # a line never ends at a tilde
            lines += textwrap.wrap(entry, 100, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(lines).replace("~", " ")


if __name__ == "__main__":
    OUTPUT.write_text("\n\n".join([HEADER, *map(table, FITS)]) + "\n")
