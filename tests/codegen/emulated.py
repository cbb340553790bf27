"""Runs the other back ends' code in emulators, and compares with this machine's block loops.

`python tests/codegen/emulated.py neon|avx512 [COUNT]` runs every op and conversion, and that many
drawn formulas. It needs LLVM's `llvm-mc` and binutils, with `qemu-aarch64` or Bochs.
"""

import itertools
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from drawn_formulas import drawn_instructions, emitting, hard_values, single_ops
from support import CANARY, assert_same, pick

import erased as er
from erased.codegen import stages
from erased.codegen.avx512 import Avx512
from erased.codegen.folding import Terms, emit_along
from erased.codegen.lookups import BY_LOOKUP
from erased.codegen.loop import Access
from erased.codegen.neon import Neon
from erased.formulas.ir import FormulaBuilder
from erased.formulas.passes import hoist
from erased.op_table import ALL, INTEGER, OPS
from erased.primitives import elementwise

BASE = 0x400000  # where an image lies. Its first words say where its table is, and what to print
# Each entry of the table is a function's address and its four arguments. Its result replaces the
# last of those. Then the driver prints the table and the results.
NEON_DRIVER = f"""
    mov x21, #{BASE}; ldr x19, [x21]
next: ldp x20, x0, [x19]; cbz x20, print; ldp x1, x2, [x19, #16]; ldr x3, [x19, #32]
    blr x20; str x0, [x19, #32]; add x19, x19, #40; b next
print: ldp x1, x2, [x21]; mov x0, #1; mov x8, #64; svc 0
    mov x0, #0; mov x8, #93; svc 0
"""
# This one first enters 64-bit mode, turns AVX-512 on, and reads the image from a disk.
BOOT_SECTOR = f"""
.intel_syntax noprefix
.code16
    cli; in al, 0x92; or al, 2; out 0x92, al; xor ax, ax; mov ds, ax; mov es, ax
    cld; mov di, 0x1000; mov cx, 0x3000; rep stosb
    mov dword ptr ds:[0x1000], 0x2003; mov dword ptr ds:[0x2000], 0x3003
    mov di, 0x3000; mov eax, 0x83
pages: mov [di], eax; add eax, 1 << 21; add di, 8; cmp di, 0x3800; jb pages
    mov eax, 0x40620; mov cr4, eax; mov eax, 0x1000; mov cr3, eax
    mov ecx, 0xC0000080; rdmsr; or eax, 0x100; wrmsr
    lgdt ds:[0x7C00 + 400]; mov eax, 0x80000003; mov cr0, eax
    .byte 0xEA; .word 0x7C00 + 160, 8
.org 160
.code64
    mov esp, 0x7000; xor ecx, ecx; xor edx, edx; mov eax, 0xE7; xsetbv
    mov edi, {BASE}; xor ebx, ebx
sector: mov dx, 0x1F2; mov al, 1; out dx, al; mov eax, ebx; or eax, 0xE0000000; mov ecx, 4
address: inc dx; out dx, al; shr eax, 8; loop address; inc dx; mov al, 0x20; out dx, al
busy: in al, dx; and al, 0x88; cmp al, 8; jne busy; mov dx, 0x1F0; mov ecx, 128; rep insd
    inc ebx; mov rax, [{BASE}]; add rax, [{BASE + 8}]; cmp rdi, rax; jb sector
    mov rbx, [{BASE}]
next: mov rax, [rbx]; test rax, rax; jz print
    mov rdi, [rbx + 8]; mov rsi, [rbx + 16]; mov rdx, [rbx + 24]; mov rcx, [rbx + 32]
    call rax; mov [rbx + 32], rax; add rbx, 40; jmp next
print: mov rsi, [{BASE}]; mov rcx, [{BASE + 8}]; mov dx, 0xE9; rep outsb
    mov dx, 0x8900; mov esi, 0x7C00 + 424; mov ecx, 8; rep outsb; hlt
.org 400
    .word 15; .long 0x7C00 + 408
.org 408
    .quad 0, 0x00209A0000000000; .ascii "Shutdown"
.org 510
    .word 0xAA55
"""
BOCHS = """
cpu: model=corei7_skylake_x, reset_on_triple_fault=0
megs: 512
display_library: term
floppya: 1_44=boot, status=inserted
boot: floppy
ata0-master: type=disk, path=image, mode=flat
port_e9_hack: enabled=1
log: log
"""
MARK = b"RESULTS:"


def assembled(text, triple, folder):
    command = ["llvm-mc", f"-triple={triple}", "-filetype=obj", "-o", folder / "driver.o"]
    subprocess.run(command, input=text.replace("; ", "\n").encode(), check=True)
    reading = ["objcopy", "-I", "elf64-little", "-O", "binary", "-j", ".text", "driver.o", "driver"]
    subprocess.run(reading, cwd=folder, check=True)
    return (folder / "driver").read_bytes()


def under_qemu(image, folder):
    entry, image = BASE + len(image), image + assembled(NEON_DRIVER, "aarch64", folder)
    header = b"\x7fELF\2\1\1".ljust(16, b"\0")
    header += struct.pack("<2HI3QI6H", 2, 183, 1, entry, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    header += struct.pack("<2I6Q", 1, 7, 1 << 16, BASE, BASE, len(image), len(image), 1 << 16)
    (folder / "image").write_bytes(header.ljust(1 << 16, b"\0") + image)
    (folder / "image").chmod(0o700)
    return subprocess.check_output(["qemu-aarch64", folder / "image"])


def under_bochs(image, folder):
    (folder / "boot").write_bytes(assembled(BOOT_SECTOR, "x86_64", folder).ljust(1474560, b"\0"))
    (folder / "image").write_bytes(image + bytes(-len(image) % (16 * 63 * 512)))  # whole cylinders
    (folder / "bochsrc").write_text(BOCHS)
    command = ["bochs", "-q", "-f", "bochsrc"]
    options = {"cwd": folder, "input": b"continue\n", "env": {"TERM": "xterm", "PATH": "/usr/bin"}}
    printed = subprocess.run(command, capture_output=True, timeout=250, **options).stdout
    assert MARK in printed, (folder / "log").read_text()[-6000:]
    return printed


def uses(rng, count):
    """Instructions, the values to give, and operands."""
    for instruction, dtypes in single_ops():
        op = OPS.get(instruction[0])
        xs = [hard_values(rng, 299, x, op and not op.exact and "positive")[None] for x in dtypes]
        if op and op.guard and dtypes[-1] in INTEGER:
            xs[1] = np.maximum(xs[1], 1)
        yield [instruction], [len(xs)], xs
        if len(xs) == 2:
            yield [instruction], [2], [xs[0], xs[1][:, 1:2]]
            yield from [([("constant", x), instruction], [2], xs[:1]) for x in xs[1][0, :3]]
    for _ in range(count):
        shape = pick(rng, [1, 3]), int(rng.integers(64, pick(rng, [100, 1200])))
        kinds, is_tame = [pick(rng, ALL) for _ in range(pick(rng, [1, 2]))], rng.random() < 0.5
        dtypes, xs = [pick(rng, kinds) for _ in range(pick(rng, [1, 2, 3, 14]))], []
        for dtype in dtypes:
            step = pick(rng, [1] * 6 + [-1, 2, 3, 4])
            x = hard_values(rng, 4 * shape[0] * shape[1], dtype, is_tame).reshape(shape[0], -1)
            xs.append(x[:, ::step][:, : shape[1] if not xs or rng.random() < 0.8 else 1])
        steps, dtypes = drawn_instructions(rng, dtypes, pick(rng, [2, 5, 12, 60]))
        yield steps, list(range(len(xs), len(dtypes)))[-pick(rng, [1, 1, 40]) :], xs


class Image:
    """Memory, with the code and the operands first, and then all that is printed."""

    def __init__(self):
        self.data, self.calls, self.checks = bytearray(64), [], []

    def put(self, data):
        self.data += bytes(-len(self.data) % 64) + data
        return BASE + len(self.data) - len(data)

    def add(self, target, steps, outputs, xs):
        spying = mock.patch.object(elementwise, "assembler_of", wraps=elementwise.assembler_of)
        with emitting(False), spying as spy:
            expected = er.FusedPlan(steps, *xs, outputs=outputs)(*xs)
        expected = expected if len(outputs) > 1 else [expected]
        formula = spy.call_args_list[0].args[0]
        xs = [xs[n] for n in formula.inputs]
        accesses = [(x.itemsize, False, False) for x in expected]
        accesses += [(x.strides[1] * (x.shape[1] > 1), x.shape[1] == 1, len(steps) % 2) for x in xs]
        deferred = ["stream" if len(steps) % 3 == 0 and len(outputs) == 1 else None] * len(outputs)
        sizes = tuple(x.itemsize for x in xs)
        setting = stages.Setting(sizes, accesses, deferred, stages.ALWAYS, stages.LONG_LINES)
        with mock.patch.object(stages, "native_target", lambda: target):
            runs, is_whole = stages.cut(hoist(formula, tuple(x.shape[1] == 1 for x in xs)), setting)
        if is_whole and max(runs[0].inputs, default=0) < len(xs) and spy.call_count == 1:
            self.checks.append((runs[0].loop, steps, [xs[n] for n in runs[0].inputs], expected))

    def add_fold(self, target, dtype, count, step):
        """Row sums of products, whose running totals are the first 32 bytes of the result."""
        a, b = np.random.default_rng(count).integers(9, size=(2, 3, 4096)).astype(dtype)
        a, b, builder = a[:, :1024], b[:, ::step][:, :1024], FormulaBuilder([dtype] * 2)
        terms = Terms(builder.finish([builder.apply(OPS["multiply"], [0, 1])]), "add")
        totals = (a * b).reshape(3, -1, 32 // a.itemsize).sum(1, dtype)
        loop = emit_along(target, terms, [Access(x.strides[1]) for x in (a, b)], count)
        expected = np.hstack([totals, *[-np.zeros_like(totals)] * (count - 1)])
        self.checks.append((loop, f"a fold of {count}", [a, b], [expected]))

    def placed(self, x):
        """Copy the memory of an array's rows, and return its start and its pitch."""
        layout = er.Layout.of(x)
        offset, memory = max(0, -x.strides[1] * (x.shape[1] - 1)), bytearray(layout.span)
        layout.view(memory, byte_offset=offset).view(f"V{x.itemsize}")[...] = x.view(
            f"V{x.itemsize}"
        )
        return self.put(memory) + offset, x.strides[0]

    def run(self, emulator):
        inputs = [
            (self.put(loop.code), self.put(loop.constants), [self.placed(x) for x in xs])
            for loop, _, xs, _ in self.checks
        ]
        scratches = [self.put(bytes(loop.scratch_bytes)) for loop, *_ in self.checks]
        table = self.put(bytes(40 * len(inputs) + 8) + MARK)
        dests = [
            [self.put(bytes([CANARY]) * (x.nbytes + 64)) + 16 for x in expected]
            for *_, expected in self.checks
        ]
        for n, (code, constants, operands) in enumerate(inputs):
            *_, xs, expected = self.checks[n]
            rows = [(at, x[0].nbytes) for at, x in zip(dests[n], expected, strict=True)] + operands
            words = [word for start, pitch in rows for word in (start, pitch, 0)]
            struct.pack_into(f"<{len(words)}q", self.data, scratches[n] + 8 - BASE, *words)
            length = max(x.shape[1] for x in [*xs, *expected])
            entry = code, scratches[n], constants, len(expected[0]), length
            struct.pack_into("<5q", self.data, table + 40 * n - BASE, *entry)
        self.put(b"")
        struct.pack_into("<2q", self.data, 0, table, BASE + len(self.data) - table)
        with tempfile.TemporaryDirectory() as folder:
            printed = emulator(bytes(self.data), Path(folder))
        printed = printed[printed.index(MARK) - 40 * len(inputs) - 8 :]
        compared = 0
        for n, (loop, steps, _, expected) in enumerate(self.checks):
            if struct.unpack_from("<q", printed, 40 * n + 32)[0]:
                assert loop.has_doubts, steps
                continue
            for at, wanted in zip(dests[n], expected, strict=True):
                memory = printed[at - table - 16 : at - table + wanted.nbytes + 48]
                assert set(memory[:16] + memory[-48:]) == {CANARY}, steps
                got = np.frombuffer(memory[16:-48], wanted.dtype).reshape(wanted.shape)
                try:
                    assert_same(got, wanted)
                except AssertionError as error:
                    raise AssertionError(steps, wanted.dtype) from error
            compared += 1
        return compared


def is_misemulated(steps, _, xs):
    """Bochs 2.7 rounds some ties to float16 wrongly, in AVX2's code too, and takes a signed shift
    by exactly 64 for one by 0. And this machine may have no loops with `BY_LOOKUP`'s bits."""
    dtypes = {x.dtype.name for x in xs} | {step[2] for step in steps if step[0] == "convert"}
    only_widens = steps == [("convert", 0, "float32")]
    shifts = "int64" in dtypes and any(step[0] == "shift_right" for step in steps)
    return (
        shifts
        or any(step[0] in BY_LOOKUP for step in steps)
        or ("float16" in dtypes and not only_widens)
    )


def compare(name, count):
    """Return how many loops gave the block loops' bits. Any other raises."""
    target, emulator = {"neon": (Neon(), under_qemu), "avx512": (Avx512(), under_bochs)}[name]
    image = Image()
    for use in uses(np.random.default_rng(count), count):
        if name == "neon" or not is_misemulated(*use):
            image.add(target, *use)
    for fold in itertools.product(["int16", "float32", "float64", "complex64"], [1, 8], [1, -1, 3]):
        image.add_fold(target, *fold)
    return image.run(emulator)


if __name__ == "__main__":
    print(compare(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1000), "loops are right")
