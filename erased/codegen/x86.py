"""What the two x86-64 back ends share: general registers, addresses, and the table of opcodes.

The code follows System V's calling convention everywhere. On Windows its caller is told so.
"""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from erased.codegen.target import Address, Encoder, Form, Place, Target

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI = range(8)
_SAVED = (RBX, RBP, 12, 13, 14, 15)
_FLOATS, _INTEGERS = {4: ("s", 0), 8: ("d", 1)}, {1: "b", 2: "w", 4: "d", 8: "q"}


class Opcode(NamedTuple):
    """A vector instruction. `prefix` numbers none, 66, F3 and F2, and `table` 0F, 0F38 and 0F3A.
    `wide` is the W bit, which VEX mostly ignores. `halvings` shortens its vector length."""

    mnemonic: str
    prefix: int
    table: int
    code: int
    wide: int = 0
    halvings: int = 0


# Encodes an opcode with its three fields: ModRM's register, the extra register, and ModRM's other.
Prefixer = Callable[[Opcode, int, int, Place], bytes]


def modrm(register: int, other: Place, scale: int = 1) -> bytes:
    """Encode an instruction's operands. A one-byte offset counts in units of `scale`, if any."""
    if not isinstance(other, Address):
        return bytes([0xC0 | (register & 7) << 3 | other & 7])
    base, offset = other.base & 7, other.offset
    is_short = not offset or (scale and not offset % scale and -128 <= offset // scale < 128)
    head = bytes([(0x40 if is_short else 0x80) | (register & 7) << 3 | base]) + b"\x24" * (
        base == RSP
    )
    return head + (
        struct.pack("<b", offset and offset // scale) if is_short else struct.pack("<i", offset)
    )


def general(code: bytes, register: int, other: Place, wide: int = 1) -> bytes:
    """Encode an instruction on general registers."""
    rm = other.base if isinstance(other, Address) else other
    return bytes([0x40 | wide << 3 | register >> 3 << 2 | rm >> 3]) + code + modrm(register, other)


class X86(Target):
    """The instructions on general registers."""

    scratch, constants, flag, count, left, moved, spare = RDI, RSI, RDX, RCX, 8, 9, RAX
    pointers = (10, 11, *_SAVED)

    def enter(self, pointers: int) -> bytes:
        saved = _SAVED[: max(0, pointers - 2)]
        return b"\xf3\x0f\x1e\xfa" + b"".join([bytes([0x40 | n >> 3, 0x50 | n & 7]) for n in saved])

    def leave(self, pointers: int) -> bytes:
        saved = _SAVED[: max(0, pointers - 2)]
        pops = b"".join([bytes([0x40 | n >> 3, 0x58 | n & 7]) for n in reversed(saved)])
        return self.combine("=", RAX, self.flag) + pops + b"\xc5\xf8\x77\xc3"  # vzeroupper; ret

    def combine(self, op: str, dest: int, source: int) -> bytes:
        return general({"=": b"\x8b", "+": b"\x03", "-": b"\x2b"}[op], dest, source)

    def modify(self, op: str, dest: int, number: int) -> bytes:
        if op == ">>":
            return general(b"\xc1", 5, dest) + bytes([number])
        code, field = {"=": (0xC7, 0), "+": (0x81, 0), "&": (0x81, 4), "*": (0x69, dest)}[op]
        return general(bytes([code]), field, dest) + struct.pack("<i", number)

    def read(self, dest: int, address: Address) -> bytes:
        return general(b"\x8b", dest, address)

    def add_word(self, dest: int, address: Address) -> bytes:
        return general(b"\x03", dest, address)

    def write(self, address: Address, source: int) -> bytes:
        return general(b"\x89", source, address)

    def jump(self, distance: int, test: tuple[int, str, int] | None) -> bytes:
        if test is None:
            return struct.pack("<Bi", 0xE9, distance)
        register, relation, number = test
        condition = 0x8C if relation == "<" else 0x8D
        return general(b"\x81", 7, register) + struct.pack(
            "<iBBi", number, 0x0F, condition, distance
        )

    def prefetch(self, address: Address) -> bytes:
        return general(b"\x0f\x18", 1, address, 0)


class Encodings:
    """Builds a back end's forms, from opcodes and its way of encoding them."""

    def __init__(self, prefixed: Prefixer) -> None:
        self.prefixed, self.forms = prefixed, dict[str, list[Form]]()

    def encoder(self, opcode: Opcode, suffix: bytes = b"") -> Encoder:
        """Encode a destination, then the extra register if there is a source for it, then ModRM."""

        def encode(dest: int, sources: Sequence[Place], _: int) -> bytes:
            extra = sources[0] if len(sources) > 1 else 0
            assert isinstance(extra, int)
            return self.prefixed(opcode, dest, extra, sources[-1]) + suffix

        return encode

    def add(self, op: str, encode: Encoder, *orders: str, **kinds: bool) -> None:
        """Add a form for each order of the arguments, such as "10"."""
        forms = [Form(encode, tuple(map(int, order)), **kinds) for order in orders]
        self.forms[op] = self.forms.get(op, []) + forms

    def plain(self, op: str, opcode: Opcode, *orders: str, suffix: bytes = b"") -> None:
        """Add an instruction whose last source may be in memory."""
        self.add(op, self.encoder(opcode, suffix), *orders, takes_memory=True)

    def outward(self, op: str, opcode: Opcode, suffix: bytes = b"") -> None:
        """Add an instruction whose ModRM names its destination: memory, or else a register."""

        def encode(dest: int, sources: Sequence[Place], _: int) -> bytes:
            assert isinstance(sources[0], int)
            return (
                self.prefixed(opcode, sources[0], 0, sources[1] if sources[1:] else dest) + suffix
            )

        self.add(op, encode, "0")

    def shift_by(self, op: str, opcode: Opcode, field: int) -> None:
        """Add a shift by a literal."""

        def encode(dest: int, sources: Sequence[Place], count: int) -> bytes:
            return self.prefixed(opcode, field, dest, sources[0]) + bytes([count])

        self.add(op, encode, "0")


def shared_forms(table: Encodings, evex: int) -> None:
    """Add what AVX2 and AVX-512 do alike. Only the second marks 8-byte items by the W bit."""
    either, plain = ("01", "10"), table.plain
    for size, (letter, prefix) in _FLOATS.items():
        wide = size // 8
        for op, name, code, orders in [
            ("add", "add", 0x58, either), ("multiply", "mul", 0x59, either),
            ("subtract", "sub", 0x5C, ["01"]), ("divide", "div", 0x5E, ["01"]),
            ("sqrt", "sqrt", 0x51, ["0"]),
            # These give their second source if either is NaN, or if they are equal.
            ("larger", "max", 0x5F, ["10"]), ("smaller", "min", 0x5D, ["10"]),
        ]:  # fmt: skip
            plain(
                f"{op} f{size}", Opcode(f"v{name}p{letter}", prefix, 1, code, wide & evex), *orders
            )
        for mode, op in enumerate(("round", "floor", "ceil", "trunc")):
            name = f"v{'rndscale' if evex else 'round'}p{letter}"
            plain(
                f"{op} f{size}",
                Opcode(name, 1, 3, 8 + wide, wide & evex),
                "0",
                suffix=bytes([8 + mode]),
            )
        for name, code, *orders in _FUSED:
            encode = table.encoder(Opcode(f"vfmadd{name}p{letter}", 1, 2, code, wide))
            table.add(f"mul_add f{size}", encode, *orders, takes_memory=True, overwrites=True)
    for op, code in {"and": 0xDB, "or": 0xEB, "xor": 0xEF, "and_not": 0xDF}.items():
        name = f"vp{op.replace('_not', 'n')}{'d' * evex}"
        plain(op, Opcode(name, 1, 1, code), *either[: 1 + (op != "and_not")])
    for size, letter in _INTEGERS.items():
        index, wide = size.bit_length() - 1, size // 8 & evex
        plain(
            f"add {size}",
            Opcode(f"vpadd{letter}", 1, 1, (0xFC, 0xFD, 0xFE, 0xD4)[index], wide),
            *either,
        )
        plain(f"subtract {size}", Opcode(f"vpsub{letter}", 1, 1, 0xF8 + index, wide), "01")
        code = (0x78, 0x79, 0x58, 0x59)[index]
        table.add(
            f"broadcast {size}", table.encoder(Opcode(f"vpbroadcast{letter}", 1, 2, code, wide)), ""
        )
        if size < 8 or evex:
            plain(f"abs i{size}", Opcode(f"vpabs{letter}", 1, 2, 0x1C + index, wide), "0")
            for (op, sign), codes in _EXTREMES.items():
                name, code = f"vp{op[:3]}{sign.replace('i', 's')}{letter}", codes[min(index, 2)]
                plain(f"{op} {sign}{size}", Opcode(name, 1, 1 + (code < 0x80), code, wide), *either)
        for op, name, field, all_code, each_code in _SHIFTS if size > 1 else ():
            is_signed_long = size == 8 and name == "sra"
            if is_signed_long and not evex:
                continue
            opcode = Opcode(f"vp{name}{letter}", 1, 1, 0x70 + index - is_signed_long, wide)
            table.shift_by(op.replace(" ", "_by ") + str(size), opcode, field)
            if size > 2 or evex:
                code = each_code if size > 2 else {"sll": 0x12, "srl": 0x10, "sra": 0x11}[name]
                plain(f"{op}{size}", Opcode(f"vp{name}v{letter}", 1, 2, code, int(size != 4)), "01")
            if size == 2:
                encode = table.encoder(Opcode(f"vp{name}w", 1, 1, all_code))
                table.add(op.replace(" ", "_all ") + "2", encode, "01")
    for (size, lane), code in _WIDENINGS.items():
        opcode = Opcode(f"vpmovzx{_INTEGERS[size]}{_INTEGERS[lane]}", 1, 2, 0x30 + code)
        table.add(f"load_widened {size} {lane}", table.encoder(opcode), "")
        if size > 1 and lane == 2 * size:
            table.add(f"spread {size}", table.encoder(opcode), "0")
        if evex:
            narrowing = Opcode(f"vpmov{_INTEGERS[lane]}{_INTEGERS[size]}", 2, 2, 0x30 + code)
            table.outward(f"store_narrowed {size} {lane}", narrowing)
            if size > 1 and lane == 2 * size:
                table.outward(f"compact {size}", narrowing)
    plain("multiply 2", Opcode("vpmullw", 1, 1, 0xD5), *either)
    plain("multiply 4", Opcode("vpmulld", 1, 2, 0x40), *either)
    plain("multiply_high u2", Opcode("vpmulhuw", 1, 1, 0xE4), *either)
    plain("multiply_low_halves", Opcode("vpmuludq", 1, 1, 0xF4, evex), *either)
    plain("shuffle", Opcode("vpshufb", 1, 2, 0x00), "01")
    plain("to_float 4", Opcode("vcvtdq2ps", 0, 1, 0x5B), "0")
    plain("to_integer 4", Opcode("vcvttps2dq", 2, 1, 0x5B), "0")
    table.add("widen f2", table.encoder(Opcode("vcvtph2ps", 1, 2, 0x13)), "0")
    table.add("widen f4", table.encoder(Opcode("vcvtps2pd", 0, 1, 0x5A)), "0")
    table.outward("narrow f2", Opcode("vcvtps2ph", 1, 3, 0x1D), b"\x00")
    plain("narrow f4", Opcode("vcvtpd2ps", 1, 1, 0x5A, evex), "0")
    table.add("load", table.encoder(Opcode("vmovups", 0, 1, 0x10)), "")
    table.add("copy", table.encoder(Opcode("vmovaps", 0, 1, 0x28)), "0")
    table.outward("store", Opcode("vmovups", 0, 1, 0x11))
    table.outward("stream", Opcode("vmovntps", 0, 1, 0x2B))


_FUSED = [("231", 0xB8, "201", "210"), ("213", 0xA8, "012", "102"), ("132", 0x98, "021", "120")]
_EXTREMES = {
    ("maximum", "i"): (0x3C, 0xEE, 0x3D), ("maximum", "u"): (0xDE, 0x3E, 0x3F),
    ("minimum", "i"): (0x38, 0xEA, 0x39), ("minimum", "u"): (0xDA, 0x3A, 0x3B),
}  # fmt: skip
# The ModRM field of a shift by a literal, and the opcodes for one count and for a count in each.
_SHIFTS = [
    ("shift_left u", "sll", 6, 0xF1, 0x47), ("shift_right u", "srl", 2, 0xD1, 0x45),
    ("shift_right i", "sra", 4, 0xE1, 0x46),
]  # fmt: skip
_WIDENINGS = {(1, 2): 0, (1, 4): 1, (1, 8): 2, (2, 4): 3, (2, 8): 4, (4, 8): 5}


def comparisons(evex: int) -> list[tuple[str, Opcode, bytes, Sequence[str]]]:
    """Return each comparison's operation, opcode, predicate and orders."""
    found: list[tuple[str, Opcode, bytes, Sequence[str]]] = []
    for size, (letter, prefix) in _FLOATS.items():
        opcode = Opcode(f"vcmpp{letter}", prefix, 1, 0xC2, size // 8 & evex)
        for op, predicate, orders in [
            ("equal", 0x00, ("01", "10")), ("less", 0x11, ["01"]), ("less", 0x1E, ["10"]),
            ("less_equal", 0x12, ["01"]), ("less_equal", 0x1D, ["10"]),
        ]:  # fmt: skip
            found.append((f"{op} f{size}", opcode, bytes([predicate]), orders))
    for index, (size, letter) in enumerate(_INTEGERS.items()):
        table, wide = 1 + size // 8, size // 8 & evex
        equal = Opcode(f"vpcmpeq{letter}", 1, table, (0x74, 0x75, 0x76, 0x29)[index], wide)
        greater = Opcode(f"vpcmpgt{letter}", 1, table, (0x64, 0x65, 0x66, 0x37)[index], wide)
        found += [
            (f"equal {size}", equal, b"", ("01", "10")),
            (f"greater i{size}", greater, b"", ["01"]),
        ]
    return found
