"""Each back end's encodings against a disassembler, and the emitter on huge formulas."""

import itertools
import re
import shutil
import sys

import capstone
import numpy as np
import pytest
from emulated import compare

from erased.codegen import avx2, avx512, x86
from erased.codegen.loop import Access, Options, emit
from erased.codegen.neon import Neon
from erased.codegen.target import Address
from erased.formulas.ir import FormulaBuilder
from erased.op_table import OPS

X86 = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
ARM = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
GENERAL = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
OFFSETS = [0, 1, -8, 64, 96, 127, 128, -129, 8128, 8192, -8256, 70_000, -70_000]
NEON = """
and and; or orr; xor eor; and_not bic; copy mov; shuffle tbl; to_float scvtf; to_integer fcvtzs
compact xtn; spread ushll; widen fcvtl; narrow fcvtn; sqrt fsqrt; divide fdiv; round frintn
floor frintm; ceil frintp; trunc frintz; less fcmgt; less_equal fcmge; mul_add fmla; abs abs
add (f?)add; subtract (f?)sub; multiply (f?)mul; equal (f?)cmeq; greater cmgt|cmhi
maximum [su]max; minimum [su]min; shift_signed [su]shl; shift_left_by shl; shift_right_by [su]shr
select bsl|bit|bif; multiply_high uzp2; multiply_low_halves umull; doubt orr
broadcast dup|ldu?r; load ldu?r; store stu?r; stream stu?r; store_first stu?r
"""


def disassembled(decoder, code):
    listing = list(decoder.disasm(code, 0))
    assert sum(x.size for x in listing) == len(code), code.hex()
    return [(x.mnemonic, x.op_str) for x in listing]


def address_in(operands):
    base, sign, offset = re.search(r"\[(\w+)(?: ([+-]) (\w+))?\]", operands).groups("")
    return Address(GENERAL.index(base), int(sign + (offset or "0"), 0))


@pytest.mark.parametrize("module", [avx2, avx512])
def test_x86(module):
    """Each opcode has its mnemonic, and each register and address comes back."""
    opcodes, count = [], 16 if module is avx2 else 32
    table = x86.Encodings(lambda opcode, *_: opcodes.append(opcode) or b"")
    x86.shared_forms(table, int(module is avx512))
    rng = np.random.default_rng(0)
    for op, forms in module._table.forms.items():
        is_store, is_load = (
            op.startswith(("store", "stream")),
            op.startswith(("load", "broad", "insert")),
        )
        for (number, form), offset in itertools.product(enumerate(forms), OFFSETS):
            dest, *sources = rng.choice(
                count, 1 + len(form.order) - form.overwrites, False
            ).tolist()
            address = Address(int(rng.choice([0, 3, 5, 6, 7, 10, 12, 13, 15])), offset)
            if is_store or is_load:
                sources.append(address)
            elif form.takes_memory and offset:
                sources[-1] = address
            listing = disassembled(X86, form.encode(dest, sources, 3))
            text = " ".join(operands for _, operands in listing)
            wanted = [x for x in sources if x is not address] + [dest] * (
                not is_store and op != "doubt"
            )
            assert sorted(map(int, re.findall(r"mm(\d+)", text))) == sorted(wanted), (op, listing)
            assert address not in sources or address_in(text) == address, (op, listing)
            if op in table.forms:
                table.forms[op][number].encode(dest, sources, 3)
                assert listing[0][0] == opcodes[-1].mnemonic, op


def test_neon():
    names = dict(entry.split() for entry in re.split("[;\n]", NEON.strip()))
    rng, registers = np.random.default_rng(0), [*range(8), *range(16, 31)]
    for op, forms in Neon.forms.items():
        has_memory = op.startswith(("store", "stream", "load", "broadcast"))
        for form, offset in itertools.product(forms, OFFSETS):
            dest, *sources = rng.choice(23, 1 + len(form.order) - form.overwrites, False).tolist()
            listing = disassembled(
                ARM, form.encode(dest, sources + [Address(9, offset)] * has_memory, 3)
            )
            assert re.fullmatch(names[op.split()[0]], listing[-1][0]), (op, listing)
            assert ("f" in op.partition(" ")[2]) == listing[-1][0].startswith("f") or "to_" in op
            text = " ".join(operands for _, operands in listing)
            used = {int(n) for n in re.findall(r"\b[vqdshb](\d+)\b", text)} - {31}
            has_dest = not op.startswith(("store", "stream", "doubt"))
            assert used == {registers[n] for n in sources + [dest] * has_dest}, (op, listing)


@pytest.mark.slow
@pytest.mark.skipif(not all(map(shutil.which, ["qemu-aarch64", "llvm-mc"])), reason="needs both")
def test_neon_code_under_qemu():
    assert compare("neon", 100) > 1000


def tangled(count):
    """Each value is used again much later, so nearly all are spilled."""
    builder = FormulaBuilder(["float32"] * 2)
    for n in range(1, count):
        other = n - 500 if n > 500 else 0
        last = builder.apply(OPS["add" if n % 2 else "multiply"], [n, other])
    return builder.finish([last])


@pytest.mark.slow
def test_the_work_and_the_scratch_grow_no_faster_than_the_formula():
    def calls(count):
        events = itertools.count()
        sys.setprofile(lambda *_: next(events))
        try:
            loop = emit(avx2.Avx2(), tangled(count), [Access(4)] * 3, Options())
        finally:
            sys.setprofile(None)
        assert 10_000 < loop.scratch_bytes < 20_000
        return next(events) / count

    assert calls(30_000) < 1.2 * calls(5000)
