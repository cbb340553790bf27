"""Conversions between dtypes, with the results that the block loops give."""

import functools
import math
from typing import NamedTuple

from erased.codegen.vectors import ZERO, NoLowering, Vectors

_SHIFTER = 1.5 * 2.0**52  # adding it to a small whole double leaves that in the low bits


class Kind(NamedTuple):
    """A dtype, as NumPy's letter for its kind ("h" for a half), and its size."""

    letter: str
    size: int

    def __str__(self) -> str:
        return f"{self.letter}{self.size}"

    @property
    def limits(self) -> tuple[int, int]:
        """An integer's least and greatest value."""
        bits = 8 * self.size - (self.letter == "i")
        return -(self.letter == "i") << bits, (1 << bits) - 1


F4, F8, I4 = Kind("f", 4), Kind("f", 8), Kind("i", 4)


@functools.cache
def kind_of(dtype: str) -> Kind:
    """Return the kind of a dtype's name."""
    if dtype == "bool":
        return Kind("b", 1)
    size = int("".join(filter(str.isdigit, dtype))) // 8
    return Kind("h" if dtype.endswith("float16") else dtype[0], size)


def by_way_of(source: Kind, target: Kind) -> str | None:
    """Return the wider dtype that a conversion goes through, and loses nothing by, if any."""
    is_wide = target.letter in "iu" and target.limits[1] > I4.limits[1]
    return "float64" if (source == F4 and is_wide) or (source, target) == (("u", 4), F4) else None


def is_zero(v: Vectors, kind: Kind, x: int) -> int:
    """Return the mask of the zeros."""
    return v(f"equal {kind if kind.letter == 'f' else kind.size}", x, v.integer(0, 1))


def resized(v: Vectors, x: int, source: Kind, size: int) -> int:
    """Convert an integer to another size, wrapping."""
    if size <= source.size:
        return v.shuffled(x, [n % size for n in range(source.size)])
    if source.letter == "u":
        return v.shuffled(x, (*range(source.size), *[ZERO] * (size - source.size)))
    if f"shift_right_by i{size}" in v.target.forms:  # the top bytes have a copy of the number
        return v(f"shift_right_by i{size}", x, literal=8 * (size - source.size))
    low = resized(v, x, source, 4)
    return v.select(v.integer(0xFFFFFFFF, 8), low, v("shift_right_by i4", low, literal=31))


def _widened(v: Vectors, size: int, x: int) -> int:
    return v(f"widen f{size}", v(f"compact {size}", x))


def _narrowed(v: Vectors, size: int, x: int) -> int:
    return v.shuffled(v(f"spread {size}", v(f"narrow f{size}", x)), [*range(size)] * 2)


def _of_halves(v: Vectors, x: int, source: str, target: str) -> int:
    if "float16" in (source, target):
        return (_widened if source == "float16" else _narrowed)(v, 2, x)
    if source == "bfloat16":
        return v.shuffled(x, (ZERO, ZERO, 0, 1))
    odd = v("and", v("shift_right_by u4", x, literal=16), v.integer(1, 4))
    rounded = v("add 4", v("add 4", x, v.integer(0x7FFF, 4)), odd)
    quiet = v("or", x, v.integer(0x40 << 16, 4))
    return v.shuffled(v.select(v("equal f4", x, x), rounded, quiet), (2, 3, 2, 3))


def _to_float(v: Vectors, x: int, source: Kind, target: Kind) -> int:
    if target == F4:
        if source.size > 2 and source != I4:
            raise NoLowering(f"{source} to {target}")
        return v("to_float 4", resized(v, x, source, 4))
    # Put the number, or each half of it, into the fraction of a double.
    bias = 1 << 8 * source.size - 1 if source.letter == "i" else 0
    x = v("xor", x, v.integer(bias, source.size)) if bias else x
    low = v("or", resized(v, x, Kind("u", min(source.size, 4)), 8), v.real(2.0**52, 8))
    if source.size < 8:
        return v("subtract f8", low, v.real(2.0**52 + bias, 8))
    high = v("or", v("shift_right_by u8", x, literal=32), v.real(2.0**84, 8))
    return v("add f8", v("subtract f8", high, v.real(2.0**84 + 2.0**52 + bias, 8)), low)


def _truncated_to_long(v: Vectors, x: int) -> int:
    """Shift a double's fraction by its exponent."""
    size = v("and_not", v.sign_bit(8), x)
    fraction = v("or", v("and", size, v.integer((1 << 52) - 1, 8)), v.integer(1 << 52, 8))
    exponent, unit = v("shift_right_by u8", size, literal=52), v.integer(1075, 8)
    up = v("shift_left u8", fraction, v("subtract 8", exponent, unit))
    down = v("shift_right u8", fraction, v("subtract 8", unit, exponent))
    sign = v("greater i8", v.integer(0, 1), x)
    return v("subtract 8", v("xor", v("or", up, down), sign), sign)


def _to_integer(v: Vectors, x: int, source: Kind, target: Kind) -> int:
    """Truncate and saturate. NaN gives zero."""
    (low, high), size = target.limits, source.size
    inside = v(f"larger {source}", v("and", v(f"equal {source}", x, x), x), v.real(low, size))
    if target.size < size:
        inside = v(f"smaller {source}", inside, v.real(high, size))
        whole = (
            v("to_integer 4", inside) if source == F4
            else v("add f8", v("trunc f8", inside), v.real(_SHIFTER, 8))
        )  # fmt: skip
        return resized(v, whole, Kind("u", size), target.size)
    whole = v("to_integer 4", inside) if source == F4 else _truncated_to_long(v, inside)
    is_beyond = v(f"less_equal {source}", v.real(math.ldexp(1, high.bit_length()), size), x)
    return v.select(is_beyond, v.integer(high, size), whole)


def _to_complex(v: Vectors, x: int, source: str, target: str) -> int:
    part = kind_of(target).size // 2
    if kind_of(source).letter != "c":
        return resized(v, convert(v, x, source, f"float{8 * part}"), Kind("u", part), 2 * part)
    if part == 8:
        return _widened(v, 4, v.shuffled(x, [*range(4)] * 2 + [*range(4, 8)] * 2))
    return v.shuffled(_narrowed(v, 4, x), [*range(4), *range(8, 12)] * 2)


def convert(v: Vectors, x: int, source_name: str, target_name: str) -> int:
    """Convert `x`. The lanes must be wide enough for any dtype that it goes `by_way_of`."""
    source, target = kind_of(source_name), kind_of(target_name)
    if source_name == target_name:
        return x
    if "h" in (source.letter, target.letter):
        return _of_halves(v, x, source_name, target_name)
    if target.letter == "c":
        return _to_complex(v, x, source_name, target_name)
    if source.letter == "c":
        raise NoLowering(f"{source} to {target}")
    if middle := by_way_of(source, target):
        return convert(v, convert(v, x, source_name, middle), middle, target_name)
    if target.letter == "b":
        return v.negation(is_zero(v, source, x))
    if source.letter == "b":
        return v.both(x, (v.real if target.letter == "f" else v.integer)(1, target.size))
    if source.letter == target.letter == "f":
        return (_widened if target == F8 else _narrowed)(v, 4, x)
    if "f" in (source.letter, target.letter):
        return (_to_float if target.letter == "f" else _to_integer)(v, x, source, target)
    return resized(v, x, source, target.size)
