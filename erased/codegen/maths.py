"""The commonest transcendentals, as vector operations.

Each follows its namesake in `_kernels/loops/maths/`, which explains the method, operation for
operation. They must give the same bits, and the tests hold them to that.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from erased._kernels.runtime.machine import loop_module
from erased.codegen.vectors import Vectors

_LN2, _LOG2E = math.log(2), 1 / math.log(2)


def _operator(op: str, swaps: bool = False) -> Callable[["Real", "Operand"], "Real"]:
    return lambda a, b: a.of(op, *((b, a) if swaps else (a, b)))


@dataclass(slots=True, eq=False)
class Real:
    """A vector of floats, with Python's operators. `&`, `|`, `^` and the shifts act on its bits."""

    v: Vectors
    size: int
    value: int

    def like(self, value: int) -> "Real":
        """Return another value of the same type."""
        return Real(self.v, self.size, value)

    def lift(self, x: "Operand") -> int:
        """Return the value of a vector, of a float, or of an integer's bits."""
        if isinstance(x, Real):
            return x.value
        return self.v.integer(x, self.size) if type(x) is int else self.v.real(x, self.size)

    def of(self, op: str, *args: "Operand", literal: int = 0) -> "Real":
        """Apply an operation, in whose name {} stands for the size."""
        return self.like(self.v(op.format(self.size), *map(self.lift, args), literal=literal))

    def by_type(self, single: float, double: float) -> float:
        """Return the number for this type."""
        return float(single if self.size == 4 else double)

    def where(self, a: "Operand", b: "Operand") -> "Real":
        """Choose by this mask."""
        return self.like(self.v.select(self.value, self.lift(a), self.lift(b)))

    __add__ = __radd__ = _operator("add f{}")
    __mul__ = __rmul__ = _operator("multiply f{}")
    __sub__, __rsub__ = _operator("subtract f{}"), _operator("subtract f{}", True)
    __truediv__, __rtruediv__ = _operator("divide f{}"), _operator("divide f{}", True)
    __lt__, __gt__ = _operator("less f{}"), _operator("less f{}", True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    equals = _operator("equal f{}")
    at_least, at_most = _operator("larger f{}"), _operator("smaller f{}")
    bits_plus, bits_minus = _operator("add {}"), _operator("subtract {}")

    def __neg__(self) -> "Real":
        return self ^ -0.0

    def __abs__(self) -> "Real":
        return self.of("and_not", -0.0, self)

    def __lshift__(self, count: int) -> "Real":
        return self.of("shift_left_by u{}", self, literal=count)

    def __rshift__(self, count: int) -> "Real":
        return self.of("shift_right_by u{}", self, literal=count)

    def with_sign(self, sign: "Real") -> "Real":
        """Return this magnitude, with another's sign."""
        return abs(self) | (sign & -0.0)

    def mul_add(self, factor: "Operand", term: "Operand") -> "Real":
        """Multiply and add, with one rounding."""
        return self.of("mul_add f{}", self, factor, term)

    def doubt(self, mask: "Real") -> None:
        """Say that only the block loop is right for this argument, in the lanes of `mask`."""
        self.v.doubts[mask.value] = self.value


Operand: TypeAlias = Real | float


def _horner(terms: Sequence[float], t: Real) -> Real:
    result = t.like(t.lift(terms[-1]))
    for term in terms[-2::-1]:
        result = result.mul_add(t, term)
    return result


def polynomial(terms: Sequence[float], t: Real) -> Real:
    """Evaluate coefficients, lowest first, in the order that the block loops do."""
    if len(terms) <= loop_module("maths").LONGEST_CHAIN:
        return _horner(terms, t)
    odd, even = (_horner(terms[first::2], t * t) for first in (1, 2))
    return even.mul_add(t, odd).mul_add(t, terms[0])


def _polynomial(name: str, t: Real) -> Real:
    fits = loop_module("maths").POLYNOMIALS[name]
    return polynomial(fits.get("float", fits["double"]) if t.size == 4 else fits["double"], t)


def _shifter(x: Real, biases: int = 0) -> float:
    return x.by_type(1.5 * 2**23 + 127 * biases, 1.5 * 2**52 + 1023 * biases)


def _ln2(x: Real) -> tuple[float, float]:
    high = x.by_type(0.693145751953125, 0.6931471806019545)
    return high, x.by_type(1.428606765330187e-06, -4.2009150726810846e-11)


def _as_exponent(shifted: Real) -> Real:
    return shifted << int(shifted.by_type(23, 52))


def _power_of_two(shifted: Real) -> Real:
    return _as_exponent(shifted - shifted.by_type(127, 1023))


def _scaled(x: Operand, shifted: Real) -> Real:
    half = shifted >> 1
    return x * _as_exponent(half) * _as_exponent(shifted.bits_minus(half))


def _split_ln2(x: Real) -> tuple[Real, Real, Real]:
    """Return k in its shifted form, k itself, and the high part of the rest."""
    shifted = x.mul_add(_LOG2E, _shifter(x, 2))
    k = shifted - _shifter(x, 2)
    return shifted, k, k.mul_add(-_ln2(x)[0], x)


def _exp_excess(x: Real) -> tuple[Real, Real]:
    """Return k in its shifted form, and exp(r) - 1."""
    shifted, k, high = _split_ln2(x)
    r = k.mul_add(-_ln2(x)[1], high)
    return shifted, (r * r).mul_add(_polynomial("exp_tail", r), r)


def _exp(x: Real) -> Real:
    shifted, excess = _exp_excess(x.at_least(x.by_type(-110, -760)).at_most(x.by_type(90, 720)))
    return _scaled(1.0 + excess, shifted)


def _expm1(x: Real) -> Real:
    x.doubt(x > x.by_type(88, 709))
    shifted, k, high = _split_ln2(x.at_least(-50.0))
    scale, low = _power_of_two(shifted), k * -_ln2(x)[1]
    r = high + low
    tail = (r * r).mul_add(_polynomial("expm1_tail", r), low)
    return scale.mul_add(tail, scale.mul_add(high, scale - 1.0)).with_sign(x)


def _tanh(x: Real) -> Real:
    size, biased = abs(x).at_most(20.0), _shifter(x, 1)
    shifted = (size - 0.165).mul_add(-2 * _LOG2E, biased)
    r = (shifted - biased).mul_add(_LN2 / 2, size)
    near = (r * (r * r)).mul_add(_polynomial("tanh_tail", r * r), r)
    scale = _as_exponent(shifted)
    base, lack = 1.0 - scale, near.mul_add(0.5, -0.5)
    correction = base.mul_add(lack, near) / base.mul_add(lack, 1.0)
    return scale.mul_add(correction, base) | (x & -0.0)


def _logistic(x: Real) -> Real:
    shifted, excess = _exp_excess((x | -0.0).at_least(x.by_type(-110, -760)))
    near, is_negative = 1.0 + excess, x < 0.0
    near_error, scale, e = 1.0 - near + excess, _scaled(1.0, shifted), _scaled(near, shifted)
    below = 1.0 + e
    below_error, ratio = (
        near_error.mul_add(scale, 1.0 - below + e),
        is_negative.where(e, 1.0) / below,
    )
    error = (-ratio).mul_add(below_error, is_negative.where(near_error * scale, 0.0))
    return error.mul_add(is_negative.where(1.0 - ratio, ratio), ratio)


def _erf(x: Real) -> Real:
    size = abs(x).at_most(x.by_type(4, 6))
    near = size.mul_add(_polynomial("erf_tail", size * size), size)
    shifted, excess = _exp_excess((-size).mul_add(size, _polynomial("log_erfc", size - 1.0)))
    far = 1.0 - (1.0 + excess) * _power_of_two(shifted)
    return (size < 1.0).where(near, far).with_sign(x)


def _log_plus(x: Real, small: Operand) -> Real:
    """Doubt all that is not normal and positive, so that the rest needs no special cases."""
    is_usual = x.of("less_equal f{}", x.by_type(2**-126, 2**-1022), x) & (x < math.inf)
    x.doubt(x.like(x.v.negation(is_usual.value)))
    bits = x.bits_minus(math.sqrt(0.5))
    if x.size == 4:
        k = x.of("to_float 4", x.of("shift_right_by i4", bits, literal=23))
    else:
        k = (bits.bits_plus(1.0) >> 52 | 2.0**52) - (2.0**52 + 1023)
    f = (bits & (1 << int(x.by_type(23, 52))) - 1).bits_plus(math.sqrt(0.5)) - 1.0
    s, half_square, (high, low) = f / (2.0 + f), 0.5 * f * f, _ln2(x)
    series = (s * s).mul_add(_polynomial("log_tail", s * s), half_square)
    return k.mul_add(high, f - (half_square - s.mul_add(series, k.mul_add(low, small))))


def _log1p(x: Real) -> Real:
    total = 1.0 + x
    return _log_plus(total, (x - (total - 1.0)) / total).with_sign(x)


def _sine(x: Real, quarter_turns: int) -> Real:
    x.doubt(abs(x) > x.by_type(1e6, 1.6e6))
    quadrant = x.mul_add(2 / math.pi, _shifter(x))
    k, r = quadrant - _shifter(x), x
    if x.size == 4:
        for piece in (-1.5707963705062866, 4.371138828673793e-08, 1.7151245100058819e-15):
            r = k.mul_add(piece, r)
    else:
        piece, next_piece = -6.077100506303966e-11, -2.0222662487111665e-21
        second = k.mul_add(piece, first := k.mul_add(-1.5707963267341256, x))
        r = k.mul_add(next_piece, second)
        low = k.mul_add(piece, first - second) + k.mul_add(next_piece, second - r)
        low = k.mul_add(-8.4784276603689e-32, low)
    square = r * r
    even, tail = (
        square.mul_add(_polynomial("cos_tail", square), -0.5),
        _polynomial("sin_tail", square),
    )
    if x.size == 4:
        odd, even = (r * square).mul_add(tail, r), square.mul_add(even, 1.0)
    else:
        odd, even = r + (r * square).mul_add(tail, low), 1.0 + square.mul_add(even, -r * low)
    turns = quadrant.bits_plus(quarter_turns) if quarter_turns else quadrant
    result = x.of("equal {}", turns & 1, 1).where(even, odd) ^ (turns >> 1 << 8 * x.size - 1)
    return result if quarter_turns else x.equals(0.0).where(x, result)


FUNCTIONS: dict[str, Callable[[Real], Real]] = {
    "exp": _exp, "expm1": _expm1, "tanh": _tanh, "logistic": _logistic, "erf": _erf,
    "log": functools.partial(_log_plus, small=0.0), "log1p": _log1p,
    "sin": functools.partial(_sine, quarter_turns=0),
    "cos": functools.partial(_sine, quarter_turns=1),
}  # fmt: skip
