"""The vector operations that formulas are lowered to, in SSA form.

A loop has one *lane* size, that of its widest dtype. A narrower number is repeated to fill its
lane, and a bool is a lane of all ones or all zeros. So every value is one register, an operation
needs to know only its own dtype, and any comparison can choose between any two values.

An operation's name ends with its type: "f4" or "f8", a signed "i2", an unsigned "u2", or a bare
size where the sign does not matter. A target lists those that it has, and `_EXPANSIONS` builds the
others from them.
"""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from erased.codegen.target import Target

# How often a value changes, and so where it is computed.
CONSTANT, EACH_CALL, EACH_ROW, EACH_ELEMENT = range(4)
SHUFFLE_BYTES = 16  # a shuffle moves bytes only within pieces of this size
ZERO = 0x80  # in a shuffle's table
Pattern: TypeAlias = tuple[int, ...]


class NoLowering(Exception):
    """The target has no way to do this, so a block loop must."""


class VectorOp(NamedTuple):
    """One operation. The `literal` is a constant's bytes, a shift's count, or for memory an
    (operand, offset)."""

    op: str
    args: tuple[int, ...]
    literal: Any = 0


@functools.cache
def _table(pattern: Pattern, size: int) -> bytes:
    unit = len(pattern)
    starts = range(0, SHUFFLE_BYTES, unit)
    piece = bytes([n if n == ZERO else start + n for start in starts for n in pattern])
    return piece * (size // SHUFFLE_BYTES)


class Vectors:
    """Builds a list of nodes. A value is the number of its node, and equal nodes are one."""

    def __init__(self, target: Target, lane: int) -> None:
        self.target, self.lane, self.width = target, lane, target.vector_bytes // lane
        self.nodes: list[VectorOp] = []
        self.rates: list[int] = []
        self.doubts: dict[int, int] = {}  # masks of lanes that need a block loop, and of what
        self._numbers: dict[VectorOp, int] = {}
        self._negations: dict[int, int] = {}

    def add(self, node: VectorOp, rate: int) -> int:
        """Append a node, unless it is there already."""
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
            self.rates.append(rate)
        return number

    def __call__(self, op: str, *args: int, literal: int = 0) -> int:
        """Append an operation, or those that stand for it on this target."""
        if op in self.target.forms:
            rate = max(EACH_CALL, *map(self.rates.__getitem__, args))
            return self.add(VectorOp(op, args, literal), rate)
        name, _, kind = op.partition(" ")
        if name not in _EXPANSIONS:
            raise NoLowering(op)
        return _EXPANSIONS[name](self, kind, *args, *[literal] * name.endswith("_by"))

    def filled(self, item: bytes) -> int:
        """Return the constant that repeats these bytes."""
        data = item * (self.target.vector_bytes // len(item))
        return self.add(VectorOp("constant", (), data), CONSTANT)

    def integer(self, number: int, size: int) -> int:
        """Return an integer constant, which wraps."""
        return self.filled((number % (1 << 8 * size)).to_bytes(size, "little"))

    def real(self, number: float, size: int) -> int:
        """Return a float constant."""
        return self.filled(struct.pack("<f" if size == 4 else "<d", number))

    def sign_bit(self, size: int) -> int:
        """Return the constant that has only the top bit."""
        return self.integer(1 << 8 * size - 1, size)

    def item_of(self, value: int, size: int) -> bytes | None:
        """Return a constant's bytes, or None for any other value."""
        return self.nodes[value].literal[:size] if self.rates[value] == CONSTANT else None

    def negation(self, mask: int) -> int:
        """Flip every bit. Most users of the result look through that, and leave it dead."""
        if mask not in self._negations:
            self._negations[result := self("xor", mask, self.integer(-1, 1))] = mask
            return result
        return self._negations[mask]

    def both(self, a: int, b: int) -> int:
        """Return `a & b`."""
        a, b = (b, a) if b in self._negations else (a, b)
        return self("and_not", self._negations[a], b) if a in self._negations else self("and", a, b)

    def select(self, mask: int, a: int, b: int) -> int:
        """Return `a` in the lanes that `mask` has, and `b` in the others."""
        if mask in self._negations:
            mask, a, b = self._negations[mask], b, a
        if self.rates[b] == CONSTANT and not any(self.nodes[b].literal):
            return self("and", mask, a)
        op, args, _ = self.nodes[mask]
        if (
            op in ("less f4", "less f8")
            and {a, b} == {*args}
            and f"smaller {op[-2:]}" in self.target.forms
        ):
            return self(f"{'smaller' if a == args[0] else 'larger'} {op[-2:]}", b, a)
        return self("select", mask, a, b)

    def shuffled(self, x: int, pattern: Sequence[int]) -> int:
        """Rearrange each group of `len(pattern)` bytes. Two shuffles in a row become one."""
        return self.looked_up(x, _table(tuple(pattern), self.target.vector_bytes))

    def looked_up(self, x: int, table: bytes) -> int:
        """Return the bytes of `x` that a table picks, each within its own piece."""
        if self.nodes[x].op == "shuffle":
            x, inner = self.nodes[x].args
            table = _composed(self.nodes[inner].literal, table)
        op, _, kind = self.nodes[x].op.partition(" ")
        size, lane = map(int, kind.split()) if op == "load_widened" else (SHUFFLE_BYTES,) * 2
        unchanged = _table((*range(size), *[ZERO] * (lane - size)), len(table))
        return x if table == unchanged else self("shuffle", x, self.filled(table))


@functools.lru_cache(1024)
def _composed(first: bytes, second: bytes) -> bytes:
    return bytes([
        n if n == ZERO else first[place - place % SHUFFLE_BYTES + n]
        for place, n in enumerate(second)
    ])  # fmt: skip


def _greater(v: Vectors, kind: str, a: int, b: int) -> int:
    """Compare unsigned numbers as signed ones, with the top bit flipped."""
    size = int(kind[1:])
    return v(f"greater i{size}", *[v("xor", x, v.sign_bit(size)) for x in (a, b)])


def _absolute(v: Vectors, kind: str, x: int) -> int:
    sign = v(f"greater {kind}", v.integer(0, 1), x)
    return v(f"subtract {kind[1:]}", v("xor", x, sign), sign)


def _multiply(v: Vectors, kind: str, a: int, b: int) -> int:
    if kind == "1":  # the even bytes, and then the odd ones
        low = v.integer(0xFF, 2)
        odd = v("multiply 2", v("shift_right_by u2", a, literal=8), v("and_not", low, b))
        return v("or", v("and", v("multiply 2", a, b), low), odd)
    high_a, high_b = (v("shift_right_by u8", x, literal=32) for x in (a, b))
    middle = v("add 8", v("multiply_low_halves", high_a, b), v("multiply_low_halves", a, high_b))
    return v("add 8", v("multiply_low_halves", a, b), v("shift_left_by u8", middle, literal=32))


def _by_complement(op: str, v: Vectors, kind: str, x: int, *count: int, literal: int = 0) -> int:
    """Shift a signed number right as an unsigned one, between two complements if it is negative."""
    if kind[0] != "i":
        raise NoLowering(f"{op} {kind}")
    sign = v(f"greater {kind}", v.integer(0, 1), x)
    return v("xor", v(f"{op} u{kind[1:]}", v("xor", x, sign), *count, literal=literal), sign)


def _shift_right_by(v: Vectors, kind: str, x: int, count: int) -> int:
    if kind == "u1":
        return v("and", v("shift_right_by u2", x, literal=count), v.integer(0xFF >> count, 1))
    return _by_complement("shift_right_by", v, kind, x, literal=count)


def _shift(op: str, v: Vectors, kind: str, x: int, count: int) -> int:
    """Shift by a count in each lane. One that is negative, or past the width, shifts all out."""
    size = int(kind[1:])
    if f"shift_signed {kind}" in v.target.forms:  # which goes right for a negative count
        count = v(f"minimum u{size}", count, v.integer(8 * size, size))
        count = count if op == "shift_left" else v(f"subtract {size}", v.integer(0, 1), count)
        return v(f"shift_signed {kind}", x, count)
    if size > 2 or kind == "i1":
        return _by_complement(op, v, kind, x, count)
    if v.rates[count] == EACH_ELEMENT:
        raise NoLowering(f"{op} {kind}")
    count = v.shuffled(count, (*range(size), *[ZERO] * (8 - size)))
    shifted = v(f"{op}_all {kind[0]}2", x, count)
    if size == 1:  # drop what came from the neighbouring byte
        kept = v.shuffled(v(f"{op}_all u2", v.integer(0xFF, 2), count), (0, 0))
        return v("and", shifted, kept)
    return shifted


def _compact(v: Vectors, kind: str, x: int) -> int:
    """Pack the lower of each two items into the lower half of the vector."""
    size = int(kind)
    return v("even_longs", v.shuffled(x, [n // size * 2 * size + n % size for n in range(8)] * 2))


_EXPANSIONS: dict[str, Callable[..., int]] = {
    "compact": _compact,
    "larger": lambda v, kind, a, b: v.select(v(f"less {kind}", a, b), b, a),
    "smaller": lambda v, kind, a, b: v.select(v(f"less {kind}", b, a), b, a),
    "maximum": lambda v, kind, a, b: v.select(v(f"greater {kind}", b, a), b, a),
    "minimum": lambda v, kind, a, b: v.select(v(f"greater {kind}", a, b), b, a),
    "greater": _greater,
    "abs": _absolute,
    "multiply": _multiply,
    "shift_right_by": _shift_right_by,
    "shift_left": functools.partial(_shift, "shift_left"),
    "shift_right": functools.partial(_shift, "shift_right"),
}
