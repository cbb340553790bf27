"""Says each operation of a legal formula in vector operations."""

import math
import struct
from collections.abc import Callable

from erased.codegen.conversions import Kind, by_way_of, convert, kind_of
from erased.codegen.integers import BOOL_RULES, DIVISIONS, INTEGER_RULES, Rule
from erased.codegen.lookups import BY_LOOKUP
from erased.codegen.maths import FUNCTIONS, Real
from erased.codegen.vectors import ZERO, NoLowering, Vectors

_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}


def _extreme(op: str) -> Rule:
    """A NaN wins. One in `a` does so by itself."""

    def rule(v: Vectors, kind: Kind, a: int, b: int) -> int:
        result, item = v(f"{op} {kind}", a, b), v.item_of(b, kind.size)
        if item and not math.isnan(*struct.unpack("<f" if kind.size == 4 else "<d", item)):
            return result
        return v.select(v(f"equal {kind}", b, b), result, b)

    return rule


def _known_extreme(op: str) -> Rule:
    return lambda v, kind, a, b: v.select(v(f"equal {kind}", a, a), v(f"{op} {kind}", a, b), b)


def _direct(op: str) -> Rule:
    return lambda v, kind, *xs: v(f"{op} {kind}", *xs)


def _of_reals(function: Callable[..., Real]) -> Rule:
    return lambda v, kind, *xs: function(*[Real(v, kind.size, x) for x in xs]).value


def _sign(x: Real) -> Real:
    return x.equals(0.0).where(0.0, x.equals(x).where(x & -0.0 | 1.0, x))


_DIRECT = "add subtract multiply divide sqrt floor ceil trunc round less less_equal equal"
_FLOAT_RULES: dict[str, Rule] = {
    **{op: _direct(op) for op in _DIRECT.split()},
    **{op: _of_reals(function) for op, function in FUNCTIONS.items()},
    "maximum": _extreme("larger"),
    "minimum": _extreme("smaller"),
    "fmax": _known_extreme("larger"),
    "fmin": _known_extreme("smaller"),
    "negate": _of_reals(Real.__neg__),
    "abs": _of_reals(Real.__abs__),
    "copysign": _of_reals(Real.with_sign),
    "sign": _of_reals(_sign),
    "rsqrt": _of_reals(lambda x: 1.0 / x.of("sqrt f{}", x)),
    "trunc_divide": _of_reals(lambda a, b: a.of("trunc f{}", a / b)),
    "signbit": _of_reals(lambda x: x.of("greater i{}", 0, x)),
    "is_finite": _of_reals(lambda x: abs(x) < math.inf),
    "is_inf": _of_reals(lambda x: abs(x).equals(math.inf)),
    "is_nan": lambda v, kind, x: v.negation(v(f"equal {kind}", x, x)),
    "complex": lambda v, kind, re, im: v.select(_first_part(v, kind.size), re, im),
}


def _first_part(v: Vectors, size: int) -> int:
    return v.filled(b"\xff" * size + bytes(size))


def _parts(v: Vectors, kind: Kind, x: int, *parts: int) -> int:
    """Rearrange a complex number's parts, which are numbered 0 and 1."""
    size = kind.size // 2
    return v.shuffled(x, [part * size + n for part in parts for n in range(size)])


def _negated(v: Vectors, kind: Kind, x: int, *parts: int) -> int:
    size = kind.size // 2
    return v("xor", x, v.filled(b"".join([bytes(size - 1) + bytes([ZERO * n]) for n in parts])))


def _complex_product(v: Vectors, kind: Kind, a: int, b: int) -> int:
    part = f"f{kind.size // 2}"
    straight = v(f"multiply {part}", _parts(v, kind, a, 0, 0), b)
    crossed = v(f"multiply {part}", _parts(v, kind, a, 1, 1), _parts(v, kind, b, 1, 0))
    return v(f"add {part}", straight, _negated(v, kind, crossed, 1, 0))


_COMPLEX_RULES: dict[str, Rule] = {
    "add": lambda v, kind, a, b: v(f"add f{kind.size // 2}", a, b),
    "subtract": lambda v, kind, a, b: v(f"subtract f{kind.size // 2}", a, b),
    "multiply": _complex_product,
    "negate": lambda v, kind, x: _negated(v, kind, x, 1, 1),
    "conj": lambda v, kind, x: _negated(v, kind, x, 0, 1),
    "real": lambda v, kind, x: _parts(v, kind, x, 0, 0),
    "imag": lambda v, kind, x: _parts(v, kind, x, 1, 1),
}
_RULES = {
    "f": _FLOAT_RULES, "c": _COMPLEX_RULES, "b": BOOL_RULES,
    **dict.fromkeys("iuh", INTEGER_RULES),  # a legal formula has only bitwise ops on halves
}  # fmt: skip


def lane_bytes(op: str, source: str, target: str) -> int:
    """Return the size of the widest number that an operation meets on its way."""
    kinds = kind_of(source), kind_of(target)
    if op == "convert" and (middle := by_way_of(kinds[0], _real_part(kinds[1]))):
        return max(kind_of(middle).size, kinds[1].size)
    return max(kinds[0].size, kinds[1].size, 2 * (op in DIVISIONS))


def _real_part(kind: Kind) -> Kind:
    return Kind("f", kind.size // 2) if kind.letter == "c" else kind


def lower(v: Vectors, op: str, source: str, target: str, args: list[int]) -> int:
    """Append one operation. `source` is its last argument's dtype, and `target` its own."""
    kind = kind_of(source)
    if op in BY_LOOKUP and kind.letter == "f" and v.target.name == "x86-64-v4":
        return _of_reals(BY_LOOKUP[op])(v, kind, *args)
    if op in _RULES[kind.letter]:
        return _RULES[kind.letter][op](v, kind, *args)
    if op == "convert":
        return convert(v, args[0], source, target)
    if op == "select":
        return v.select(*args)
    if op in _MIRRORED:
        return lower(v, _MIRRORED[op], source, target, args[::-1])
    if op == "not_equal":
        return v.negation(lower(v, "equal", source, target, args))
    if op == "clamp":
        raised = lower(v, "maximum", source, target, args[:2])
        return lower(v, "minimum", source, target, [raised, args[2]])
    if op in ("conj", "real", "imag"):
        return v.integer(0, 1) if op == "imag" else args[0]
    raise NoLowering(f"{op} {source}")
