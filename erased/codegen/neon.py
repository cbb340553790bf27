"""The back end for AArch64: registers of 16 bytes, of which it uses the 23 that need no saving."""

import struct
from collections.abc import Sequence

from erased.codegen.target import Address, Encoder, Form, Place, Target

_VECTORS: tuple[int, ...] = (*range(8), *range(16, 31))
_SPARE_VECTOR = 31
_NUMBER, _WORD = 7, 8  # general registers for a long literal, and for a word on its way
_SIZES = {1: 0, 2: 1, 4: 2, 8: 3}
_LOADS = {1: 0x3C400000, 2: 0x7C400000, 4: 0xBC400000, 8: 0xFC400000, 16: 0x3CC00000}
_SHIFTS = {"left_by u": 0x4F005400, "right_by u": 0x6F000400, "right_by i": 0x4F000400}
_LOAD_BIT = 1 << 22


def _words(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def _number(register: int, number: int) -> bytes:
    """Set a register to a signed number of 32 bits: movz or movn, and movk."""
    first = (
        0xD2800000 | (number & 0xFFFF) << 5 if number >= 0 else 0x92800000 | (~number & 0xFFFF) << 5
    )
    return _words(first | register, 0xF2A00000 | (number >> 16 & 0xFFFF) << 5 | register)


def _access(code: int, size: int, register: int, address: Place) -> bytes:
    """Encode a load or a store, whose `code` is that of its form with an unscaled offset."""
    assert isinstance(address, Address)
    code, offset = code | address.base << 5 | register, address.offset
    if not offset % size and 0 <= offset // size < 4096:
        return _words(code | 1 << 24 | offset // size << 10)
    if -256 <= offset < 256:
        return _words(code | (offset & 511) << 12)
    return _number(_NUMBER, offset) + _words(code | 0x206800 | _NUMBER << 16)


def _register(place: Place) -> int:
    assert isinstance(place, int)
    return _VECTORS[place]


def _instruction(code: int) -> Encoder:
    def encode(dest: int, sources: Sequence[Place], _: int) -> bytes:
        second = _register(sources[1]) if sources[1:] else 0
        return _words(code | second << 16 | _register(sources[0]) << 5 | _VECTORS[dest])

    return encode


def _shift_by(code: int, size: int, is_left: bool) -> Encoder:
    def encode(dest: int, sources: Sequence[Place], count: int) -> bytes:
        field = 8 * size + count if is_left else 16 * size - count
        return _instruction(code | field << 16)(dest, sources, 0)

    return encode


def _load(size: int) -> Encoder:
    def encode(dest: int, sources: Sequence[Place], _: int) -> bytes:
        repeat = _instruction(0x4E000400 | size << 16)(dest, [dest], 0) if size < 16 else b""
        return _access(_LOADS[size], size, _VECTORS[dest], sources[0]) + repeat

    return encode


def _store(size: int) -> Encoder:
    code = _LOADS[size] ^ _LOAD_BIT
    return lambda _, sources, __: _access(code, size, _register(sources[0]), sources[1])


def _high_product(size: int) -> Encoder:
    """Multiply the upper and the lower items to twice their size, and keep the odd halves."""

    def encode(dest: int, sources: Sequence[Place], _: int) -> bytes:
        code = (
            0x2E20C000
            | _SIZES[size] << 22
            | _register(sources[1]) << 16
            | _register(sources[0]) << 5
        )
        unzip = 0x4E005800 | _SIZES[size] << 22 | _SPARE_VECTOR << 16 | _VECTORS[dest] << 5
        return _words(code | 1 << 30 | _SPARE_VECTOR, code | _VECTORS[dest], unzip | _VECTORS[dest])

    return encode


def _low_halves_product(dest: int, sources: Sequence[Place], _: int) -> bytes:
    a, b, result = *map(_register, sources), _VECTORS[dest]
    narrow, multiply = 0x0EA12800, 0x2EA0C000 | _SPARE_VECTOR << 16 | result << 5 | result
    return _words(narrow | b << 5 | _SPARE_VECTOR, narrow | a << 5 | result, multiply)


def _doubt(_: int, sources: Sequence[Place], __: int) -> bytes:
    """umaxv, fmov and orr."""
    return _words(
        0x6EB0A800 | _register(sources[0]) << 5 | _SPARE_VECTOR,
        0x1E260000 | _SPARE_VECTOR << 5 | _WORD,
        0xAA000000 | _WORD << 16 | Neon.flag << 5 | Neon.flag,
    )


def _forms() -> dict[str, list[Form]]:
    codes = {
        "and": (0x4E201C00, "01"), "or": (0x4EA01C00, "01"), "xor": (0x6E201C00, "01"),
        "and_not": (0x4E601C00, "10"), "shuffle": (0x4E000000, "01"),
        "to_float 4": (0x4E21D800, "0"), "to_integer 4": (0x4EA1B800, "0"),
        "compact 2": (0x0E612800, "0"), "compact 4": (0x0EA12800, "0"),
        "spread 2": (0x2F10A400, "0"), "spread 4": (0x2F20A400, "0"),
        "widen f2": (0x0E217800, "0"), "widen f4": (0x0E617800, "0"),
        "narrow f2": (0x0E216800, "0"), "narrow f4": (0x0E616800, "0"),
    }  # fmt: skip
    for size in (4, 8):
        for op, code, order in [
            ("add", 0x4E20D400, "01"), ("subtract", 0x4EA0D400, "01"),
            ("multiply", 0x6E20DC00, "01"), ("divide", 0x6E20FC00, "01"), ("sqrt", 0x6EA1F800, "0"),
            ("equal", 0x4E20E400, "01"), ("less", 0x6EA0E400, "10"),
            ("less_equal", 0x6E20E400, "10"), ("round", 0x4E218800, "0"),
            ("floor", 0x4E219800, "0"), ("ceil", 0x4EA18800, "0"), ("trunc", 0x4EA19800, "0"),
        ]:  # fmt: skip
            codes[f"{op} f{size}"] = code | size // 8 << 22, order
    for size, field in _SIZES.items():
        every = {
            "add ": 0x4E208400, "subtract ": 0x6E208400, "equal ": 0x6E208C00,
            "greater i": 0x4E203400, "greater u": 0x6E203400,
            "shift_signed i": 0x4E204400, "shift_signed u": 0x6E204400,
        }  # fmt: skip
        narrow = {
            "multiply ": 0x4E209C00, "maximum i": 0x4E206400, "maximum u": 0x6E206400,
            "minimum i": 0x4E206C00, "minimum u": 0x6E206C00,
        }  # fmt: skip
        for op, code in (every | narrow if size < 8 else every).items():
            codes[f"{op}{size}"] = code | field << 22, "01"
        codes[f"abs i{size}"] = 0x4E20B800 | field << 22, "0"
    forms = {
        op: [Form(_instruction(code), tuple(map(int, order)))]
        for op, (code, order) in codes.items()
    }
    forms["copy"] = [Form(lambda dest, xs, _: _instruction(0x4EA01C00)(dest, [*xs] * 2, 0), (0,))]
    for size in _SIZES:
        for op, code in _SHIFTS.items():
            forms[f"shift_{op}{size}"] = [Form(_shift_by(code, size, op[0] == "l"), (0,))]
    for size in _LOADS:
        forms[f"broadcast {size}"] = [Form(_load(size), ())]
        forms[f"store_first {size}"] = [Form(_store(size), (0,))]
    for size in (4, 8):
        fused = _instruction(0x4E20CC00 | size // 8 << 22)
        forms[f"mul_add f{size}"] = [Form(fused, (2, 0, 1), overwrites=True)]
        forms[f"multiply_high u{size // 2}"] = [Form(_high_product(size // 2), (0, 1))]
    choices = {0x6E601C00: (0, 1, 2), 0x6EA01C00: (2, 1, 0), 0x6EE01C00: (1, 2, 0)}  # bsl, bit, bif
    return forms | {
        "select": [Form(_instruction(x), order, overwrites=True) for x, order in choices.items()],
        "multiply_low_halves": [Form(_low_halves_product, (0, 1))],
        "doubt": [Form(_doubt, (0,))],
        "load": forms["broadcast 16"],
        "store": forms["store_first 16"],
        "stream": forms["store_first 16"],
    }


class Neon(Target):
    """AArch64. It leaves x18 alone, which some systems keep for themselves."""

    name, vector_bytes, vector_count, forms = "neon", 16, len(_VECTORS), _forms()
    scratch, constants, flag, count, left, moved, spare = range(7)
    pointers = tuple(range(9, 18))

    def enter(self, pointers: int) -> bytes:
        return _words(0xD503245F)  # bti c

    def leave(self, pointers: int) -> bytes:
        return self.combine("=", 0, self.flag) + _words(0xD65F03C0)

    def combine(self, op: str, dest: int, source: int) -> bytes:
        code = {"=": 0xAA0003E0, "+": 0x8B000000 | dest << 5, "-": 0xCB000000 | dest << 5}[op]
        return _words(code | source << 16 | dest)

    def modify(self, op: str, dest: int, number: int) -> bytes:
        if op == "=":
            return _number(dest, number)
        if op == "+" and abs(number) < 4096:
            code = 0x91000000 if number >= 0 else 0xD1000000
            return _words(code | abs(number) << 10 | dest << 5 | dest)
        code = {"+": 0x8B000000, "*": 0x9B007C00, "&": 0x8A000000, ">>": 0x9AC02400}[op]
        return _number(_NUMBER, number) + _words(code | _NUMBER << 16 | dest << 5 | dest)

    def read(self, dest: int, address: Address) -> bytes:
        return _access(0xF8400000, 8, dest, address)

    def add_word(self, dest: int, address: Address) -> bytes:
        return self.read(_WORD, address) + self.combine("+", dest, _WORD)

    def write(self, address: Address, source: int) -> bytes:
        return _access(0xF8000000, 8, source, address)

    def jump(self, distance: int, test: tuple[int, str, int] | None) -> bytes:
        """A conditional branch reaches only a megabyte, so it skips a plain one."""
        branch = _words(0x14000000 | (distance // 4 + 1) & 0x3FFFFFF)
        if test is None:
            return branch
        register, relation, number = test
        opposite = 0xA if relation == "<" else 0xB
        return _words(0xF100001F | number << 10 | register << 5, 0x54000040 | opposite) + branch

    def prefetch(self, address: Address) -> bytes:
        return _access(0xF8800000, 8, 0, address)
