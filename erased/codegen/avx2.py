"""The back end for x86-64-v3: sixteen registers of 32 bytes, in VEX's encoding."""

from collections.abc import Sequence

from erased.codegen.target import Address, Place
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


def _vex(opcode: Opcode, register: int, extra: int, other: Place) -> bytes:
    rm = other.base if isinstance(other, Address) else other
    last = opcode.wide << 7 | (~extra & 15) << 3 | (not opcode.halvings) << 2 | opcode.prefix
    if opcode.table == 1 and rm < 8 and not opcode.wide:
        head = [0xC5, (register < 8) << 7 | last]
    else:
        head = [0xC4, (register < 8) << 7 | 0x40 | (rm < 8) << 5 | opcode.table, last]
    return bytes([*head, opcode.code]) + modrm(register, other)


def _select(dest: int, sources: Sequence[Place], _: int) -> bytes:
    otherwise, mask, chosen = sources
    assert isinstance(otherwise, int) and isinstance(mask, int)
    return _vex(Opcode("vpblendvb", 1, 3, 0x4C), dest, otherwise, chosen) + bytes([mask << 4])


def _doubt(_: int, sources: Sequence[Place], __: int) -> bytes:
    return _vex(Opcode("vpmovmskb", 1, 1, 0xD7), RAX, 0, sources[0]) + general(
        b"\x0b", X86.flag, RAX
    )


_table = Encodings(_vex)
shared_forms(_table, 0)
for _op, _opcode, _predicate, _orders in comparisons(0):
    _table.plain(_op, _opcode, *_orders, suffix=_predicate)
_table.add("select", _select, "201", takes_memory=True)
_table.add("doubt", _doubt, "0")
_table.add("broadcast 16", _table.encoder(Opcode("vbroadcasti128", 1, 2, 0x5A)), "")
_table.add("insert 1", _table.encoder(Opcode("vinserti128", 1, 3, 0x38), b"\x01"), "0")
_table.plain("even_longs", Opcode("vpermq", 1, 3, 0x00, 1), "0", suffix=b"\x08")
_table.outward("upper_piece", Opcode("vextracti128", 1, 3, 0x39), b"\x01")
_table.outward("store_first 16", Opcode("vmovups", 0, 1, 0x11, halvings=1))
_table.outward("store_first 8", Opcode("vmovq", 1, 1, 0xD6, halvings=1))
_table.outward("store_first 4", Opcode("vmovd", 1, 1, 0x7E, halvings=1))
_table.outward("store_first 2", Opcode("vpextrw", 1, 3, 0x15, halvings=1), b"\x00")


class Avx2(X86):
    """x86-64-v3."""

    name, vector_bytes, vector_count, forms = "x86-64-v3", 32, 16, _table.forms
