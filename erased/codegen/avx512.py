"""The back end for x86-64-v4: 32 registers of 64 bytes, in EVEX's encoding.

A comparison goes through the mask register k1, and ends as a vector, as it does on other targets.
"""

from collections.abc import Sequence

from erased.codegen.avx2 import Avx2
from erased.codegen.target import Address, Encoder, Place, Target
from erased.codegen.x86 import (
    RAX,
    X86,
    Encodings,
    Opcode,
    comparisons,
    general,
    modrm,
    shared_forms,
)

_K1 = 1
# These read or write less than a vector, so that a one-byte offset would have another unit.
_PARTIAL = ("vpmov", "vpbroadcast", "vbroadcast", "vinsert")


def _evex(opcode: Opcode, register: int, extra: int, other: Place) -> bytes:
    rm = other.base if isinstance(other, Address) else other
    high = (register >> 3 & 1) << 7 | (rm >> 4) << 6 | (rm >> 3 & 1) << 5 | (register >> 4) << 4
    head = [
        0x62, high ^ 0xF0 | opcode.table, opcode.wide << 7 | (~extra & 15) << 3 | 4 | opcode.prefix,
        0x40 | (extra < 16) << 3, opcode.code,
    ]  # fmt: skip
    return bytes(head) + modrm(register, other, 0 if opcode.mnemonic.startswith(_PARTIAL) else 64)


def _comparison(opcode: Opcode, predicate: bytes, size: int) -> Encoder:
    compare = _table.encoder(opcode, predicate)
    widen = Opcode("vpmovm2", 2, 2, 0x28 if size < 4 else 0x38, int(size in (2, 8)))
    return lambda dest, sources, _: compare(_K1, sources, 0) + _evex(widen, dest, 0, _K1)


def _doubt(_: int, sources: Sequence[Place], __: int) -> bytes:
    to_general = b"\xc5\xf8\x93\xc1"  # kmovw eax, k1
    marks = _evex(Opcode("vpmovd2m", 2, 2, 0x39), _K1, 0, sources[0])
    return marks + to_general + general(b"\x0b", X86.flag, RAX)


_table = Encodings(_evex)
shared_forms(_table, 1)
for _op, _opcode, _predicate, _orders in comparisons(1):
    _table.add(_op, _comparison(_opcode, _predicate, int(_op[-1])), *_orders, takes_memory=True)
for _size in (1, 2, 4, 8):
    _opcode = Opcode("vpcmpu", 1, 3, 0x3E if _size < 4 else 0x1E, int(_size in (2, 8)))
    _table.add(f"greater u{_size}", _comparison(_opcode, b"\x06", _size), "01", takes_memory=True)
# Each truth table is for one order of the mask, the chosen value and the other.
for _order, _truths in {"012": 0xCA, "102": 0xE2, "201": 0xB8, "021": 0xAC}.items():
    _encode = _table.encoder(Opcode("vpternlogd", 1, 3, 0x25), bytes([_truths]))
    _table.add("select", _encode, _order, takes_memory=True, overwrites=True)
for _size, _letter in ((4, "s"), (8, "d")):
    _wide = _size // 8
    _table.plain(f"scale f{_size}", Opcode(f"vscalefp{_letter}", 1, 2, 0x2C, _wide), "01")
    _table.plain(f"exponent f{_size}", Opcode(f"vgetexpp{_letter}", 1, 2, 0x42, _wide), "0")
    _opcode = Opcode(f"vgetmantp{_letter}", 1, 3, 0x26, _wide)
    _table.plain(f"fraction f{_size}", _opcode, "0", suffix=b"\x0f")  # from 0.75 to 1.5, or NaN
    _encode = _table.encoder(Opcode(f"vpermi2p{_letter}", 1, 2, 0x77, _wide))
    _table.add(f"look_up {_size}", _encode, "012", takes_memory=True, overwrites=True)
_table.add("doubt", _doubt, "0")
_table.plain("multiply 8", Opcode("vpmullq", 1, 2, 0x40, 1), "01", "10")
_table.add("broadcast 16", _table.encoder(Opcode("vbroadcasti32x4", 1, 2, 0x5A)), "")
for _piece in (1, 2, 3):
    _encode = _table.encoder(Opcode("vinserti32x4", 1, 3, 0x38), bytes([_piece]))
    _table.add(f"insert {_piece}", _encode, "0")


class _Narrow(Avx2):
    name = "x86-64-v4"  # whose bits its loops must have


class Avx512(X86):
    """x86-64-v4."""

    name, vector_bytes, vector_count, forms = "x86-64-v4", 64, 32, _table.forms

    def for_lanes(self, lane: int) -> Target:
        """No instruction narrows 16-byte lanes, so those go to AVX2."""
        return self if lane <= 8 else _Narrow()
