"""Operations on integers and bools."""

from collections.abc import Callable

from erased.codegen.conversions import Kind, is_zero, resized
from erased.codegen.vectors import NoLowering, Vectors

Rule = Callable[..., int]  # takes the builder, the operands' kind, and the operands
DIVISIONS = ("divide", "trunc_divide", "floor_divide", "fmod", "mod")


def _high_product(v: Vectors, size: int, x: int, factor: int) -> int:
    multiplier = v.integer(factor, size)
    if f"multiply_high u{size}" in v.target.forms or size != 4:
        return v(f"multiply_high u{size}", x, multiplier)
    even = v("shift_right_by u8", v("multiply_low_halves", x, multiplier), literal=32)
    odd = v("multiply_low_halves", v("shift_right_by u8", x, literal=32), multiplier)
    return v.select(v.integer(0xFFFFFFFF, 8), even, odd)


def _shifted(v: Vectors, size: int, x: int, count: int) -> int:
    """Shift right by a count that comes from the user's divisor, and so is kept as data."""
    return v(f"shift_right u{size}", x, v.integer(count, size)) if count else x


def _quotient(v: Vectors, size: int, x: int, divisor: int, largest: int) -> int:
    """Divide numbers from 0 to `largest`, by multiplying (Granlund and Montgomery, 1994)."""
    bits, shift = 8 * size, (divisor - 1).bit_length()
    if divisor == 1 << shift:
        return _shifted(v, size, x, shift)
    for extra in range(shift):
        factor = -(-1 << bits + extra) // divisor + 1
        if (factor * divisor - (1 << bits + extra)) * largest < 1 << bits + extra:
            return _shifted(v, size, _high_product(v, size, x, factor), extra)
    high = _high_product(v, size, x, ((1 << shift) - divisor << bits) // divisor + 1)
    half = v(f"shift_right_by u{size}", v(f"subtract {size}", x, high), literal=1)
    return _shifted(v, size, v(f"add {size}", high, half), shift - 1)


def _divided(op: str, v: Vectors, kind: Kind, x: int, by: int) -> int:
    item, size = v.item_of(by, kind.size), kind.size
    divisor = int.from_bytes(item or b"", "little", signed=kind.letter == "i")
    if divisor <= 0:
        raise NoLowering(f"{op} by what is not a positive constant")
    if size == 1:
        wide = Kind(kind.letter, 2)
        result = _divided(op, v, wide, resized(v, x, kind, 2), v.integer(divisor, 2))
        return resized(v, result, wide, 1)
    if kind.letter == "u":
        quotient = _quotient(v, size, x, divisor, kind.limits[1])
    else:
        sign = v(f"greater {kind}", v.integer(0, 1), x)
        floors = op in ("floor_divide", "mod")
        natural = v("xor", x, sign) if floors else v(f"abs {kind}", x)
        quotient = v("xor", _quotient(v, size, natural, divisor, -kind.limits[0]), sign)
        quotient = quotient if floors else v(f"subtract {size}", quotient, sign)
    if op.endswith("mod"):
        return v(f"subtract {size}", x, v(f"multiply {size}", quotient, by))
    return quotient


def _sign(v: Vectors, kind: Kind, x: int) -> int:
    one = v("and_not", is_zero(v, kind, x), v.integer(1, kind.size))
    return one if kind.letter == "u" else v("or", one, v(f"greater {kind}", v.integer(0, 1), x))


def _wrapping(op: str) -> Rule:
    return lambda v, kind, a, b: v(f"{op} {kind.size}", a, b)


def _typed(op: str) -> Rule:
    return lambda v, kind, *xs: v(f"{op} {kind}", *xs)


def _division(op: str) -> Rule:
    return lambda *operands: _divided(op, *operands)


_BITWISE: dict[str, Rule] = {
    "bitwise_and": lambda v, _, a, b: v.both(a, b),
    "bitwise_or": lambda v, _, a, b: v("or", a, b),
    "bitwise_xor": lambda v, _, a, b: v("xor", a, b),
    "bitwise_not": lambda v, _, x: v.negation(x),
    "is_finite": lambda v, *_: v.integer(-1, 1),
    **dict.fromkeys(("is_inf", "is_nan"), lambda v, *_: v.integer(0, 1)),
}
INTEGER_RULES: dict[str, Rule] = {
    **_BITWISE,
    **{op: _wrapping(op) for op in ("add", "subtract", "multiply", "equal")},
    **{op: _typed(op) for op in ("maximum", "minimum", "shift_right")},
    **{op: _division(op) for op in DIVISIONS},
    "negate": lambda v, kind, x: v(f"subtract {kind.size}", v.integer(0, 1), x),
    "abs": lambda v, kind, x: x if kind.letter == "u" else v(f"abs {kind}", x),
    "sign": _sign,
    "shift_left": lambda v, kind, a, b: v(f"shift_left u{kind.size}", a, b),
    "less": lambda v, kind, a, b: v(f"greater {kind}", b, a),
    "less_equal": lambda v, kind, a, b: v.negation(v(f"greater {kind}", a, b)),
}
BOOL_RULES: dict[str, Rule] = {
    **_BITWISE,
    "maximum": _BITWISE["bitwise_or"],
    "minimum": _BITWISE["bitwise_and"],
    "equal": lambda v, _, a, b: v.negation(v("xor", a, b)),
    "less": lambda v, _, a, b: v("and_not", a, b),
    "less_equal": lambda v, _, a, b: v.negation(v("and_not", b, a)),
}
