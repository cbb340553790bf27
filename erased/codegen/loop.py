"""Emits a formula's loop, over the elements of each of several rows.

The code's `scratch` starts with a word for itself. Then each operand, outputs first, has three:
where its row starts, the bytes to its next row, and another for the code. The rest is vectors.
A row must fill at least one vector. Its last vector steps back, and so does some elements again.
"""

import collections
import functools
from collections.abc import Sequence
from typing import NamedTuple

from erased.codegen import memory
from erased.codegen.conversions import is_zero, kind_of
from erased.codegen.lowering import lane_bytes, lower
from erased.codegen.registers import (
    CONSTANTS,
    INVARIANTS,
    LEAST_REGISTERS,
    SPILLS,
    Allocator,
    Home,
    MachineOp,
    depth_first,
    most_alive,
)
from erased.codegen.target import Address, Encoder, Place, Target
from erased.codegen.vectors import CONSTANT, EACH_CALL, EACH_ELEMENT, EACH_ROW, VectorOp, Vectors
from erased.formulas.ir import Formula

_WORD, _CACHE_LINE = 8, 64
_MAX_COPIES = 4  # of the body, which are interleaved to hide the latency of its chains
_MAX_UNROLLED = 4000  # instructions, so that the loop stays in the instruction cache
_OVERLAPPED = 20  # instructions in a loop that is short
_MANY_USES = 4
_ALIGNED_VECTORS = 16  # a longer row repays a first step that aligns the stores
_FETCH_BYTES = 2048  # how far ahead to prefetch


class Access(NamedTuple):
    """How an operand lies along a row: `step` bytes from one element to the next. One with no step
    is the same along a row, and in all rows too unless it `has_rows`."""

    step: int
    has_rows: bool = False
    is_fetched: bool = False


class Options(NamedTuple):
    """A loop that works `in_place` does no element twice, so its rows must be whole vectors. One
    that `streams` writes its first output past the caches. It also prefetches through so many
    `lookaheads`: operands after the inputs, of which it reads nothing. One for `short_rows` does
    not align its stores, and spends less between vectors."""

    in_place: bool = False
    streams: bool = False
    lookaheads: int = 0
    short_rows: bool = False


class Loop(NamedTuple):
    """A loop's code, and its `constants`, which must be aligned as a vector is.

    The code returns zero, unless it met a rare argument and its results must not be used. That is
    possible only if it `has_doubts`. `cost` is its instructions for an element.
    """

    code: bytes
    constants: bytes
    scratch_bytes: int
    width: int  # elements in a vector
    cost: float
    has_doubts: bool


def lane_of(formula: Formula) -> int:
    """Return the size of a lane of a formula's loop."""
    code = formula.code
    return max(
        [lane_bytes(x.op, code[x.args[-1]].dtype if x.args else x.dtype, x.dtype) for x in code]
    )


def input_of(v: Vectors, dtype: str, operand: int, access: Access, first: int = 0) -> int:
    """Load a vector of an operand's elements, from the `first` on."""
    kind, rate = kind_of(dtype), EACH_ROW if access.has_rows else EACH_CALL
    value = (
        memory.load(v, operand, kind.size, access.step, first) if access.step
        else memory.load_uniform(v, operand, kind.size, rate)
    )  # fmt: skip
    return v.negation(is_zero(v, kind, value)) if kind.letter == "b" else value


def values_of(v: Vectors, formula: Formula, inputs: Sequence[int]) -> list[int]:
    """Lower all of a formula's operations, given the values of its inputs."""
    values = list(inputs)
    for op, dtype, args, literal in formula.code[len(inputs) :]:
        if args:
            source = formula.code[args[-1]].dtype
            values.append(lower(v, op, source, dtype, [values[x] for x in args]))
        else:
            values.append(v.integer(-any(literal), 1) if dtype == "bool" else v.filled(literal))
    return values


def _lowered(v: Vectors, formula: Formula, accesses: Sequence[Access], streams: bool) -> list[int]:
    """Return the roots of a formula's vector operations, which end with its stores."""
    operands = enumerate(formula.code[: len(formula.inputs)], len(formula.results))
    values = values_of(v, formula, [input_of(v, x.dtype, n, accesses[n]) for n, x in operands])
    results, stores = list[int](), list[int]()
    for output, result in enumerate(formula.results):
        kind, value = kind_of(formula.code[result].dtype), values[result]
        value = v.both(value, v.integer(1, 1)) if kind.letter == "b" else value
        # Every input is read before any output, which may be that input, is written.
        value = v("or", value, value) if v.nodes[value].op == "load" else value
        stores.append(memory.store(v, output, kind.size, value, streams and not output))
        results += v.nodes[stores[-1]].args
    doubts = [v.add(VectorOp("doubt", (mask,)), EACH_ELEMENT) for mask in v.doubts]
    if doubts:  # each is noted as soon as the value that it is about is there
        order = depth_first(v.nodes, results, ())
        after = collections.defaultdict(list)
        for doubt, argument in zip(doubts, v.doubts.values(), strict=True):
            after[argument].append(doubt)
        results = [x for value in order for x in (value, *after[value])]
    return results + doubts + stores


def _copies(nodes: Sequence[VectorOp], body: Sequence[int], needed: int, total: int) -> int:
    """Return how many vectors to do at once, given the registers that each needs. The processor
    overlaps the turns of a short loop by itself. A long chain needs copies, even if they spill."""
    ends: dict[int, int] = {}
    for value in body:
        op, args, _ = nodes[value]
        is_float = op[-2:] in ("f4", "f8") and not op.startswith(("less", "equal"))
        ends[value] = max([ends.get(x, 0) for x in args], default=0) + (4 if is_float else 1)
    is_chain = len(body) > _OVERLAPPED and max(ends.values()) > len(body)
    copies = _MAX_COPIES if is_chain else total // needed
    return max(1, min(copies, _MAX_COPIES, _MAX_UNROLLED // len(body)))


class Emitter:
    """Turns vector operations into instructions, and has the pieces of code that go around them."""

    most_copies = _MAX_COPIES

    def __init__(self, v: Vectors, accesses: Sequence[Access], options: Options) -> None:
        self.v, self.target, self.accesses, self.options = v, v.target, accesses, options
        moving = [n for n, access in enumerate(accesses) if access.step]
        by_rows = [n for n, access in enumerate(accesses) if access.has_rows and not access.step]
        self.moving = moving
        self.pointers = dict(zip(moving + by_rows, v.target.pointers, strict=False))
        self.vectors_start = -(-self.word(len(accesses), 0).offset // _CACHE_LINE) * _CACHE_LINE
        self.constants: list[bytes] = []
        self.homes: dict[int, Home] = {}
        self.slots, self.copies, self.registers = 0, 1, 0

    def word(self, operand: int, which: int) -> Address:
        """Return where an operand's start (0), pitch (1) or pointer (2) is kept. If the pointer
        has a register, the last word holds the bytes from the end of a row to the next row."""
        return Address(self.target.scratch, _WORD * (1 + 3 * operand + which))

    def new_slot(self, area: int) -> Home:
        count = self.copies if area == SPILLS else 1
        self.slots += count
        return Home(area, self.vectors_start + (self.slots - count) * self.target.vector_bytes)

    def allocate(
        self, roots: Sequence[int], carried: Sequence[int] = ()
    ) -> tuple[list[list[MachineOp]], list[MachineOp]]:
        """Return the instructions for each call and for each row, and those of the body. Values
        that are `carried` from turn to turn are in the last registers."""
        v, nodes, homes = self.v, self.v.nodes, self.homes
        order, total = depth_first(nodes, roots, carried), v.target.vector_count - len(carried)
        for value in order:
            if v.rates[value] == CONSTANT:
                homes[value] = Home(CONSTANTS, len(self.constants) * self.target.vector_bytes)
                self.constants.append(nodes[value].literal)
            elif nodes[value].op == "load":
                homes[value] = Home(*nodes[value].literal)
        body = [x for x in order if v.rates[x] == EACH_ELEMENT]
        # An input is read from memory at each use, unless many of those load an invariant too.
        busy = [n for n in body if any([v.rates[x] < EACH_ELEMENT for x in nodes[n].args])]
        beside = collections.Counter([x for n in busy for x in nodes[n].args])
        body = [x for x in body if x not in homes or beside[x] >= _MANY_USES]
        needed = max(LEAST_REGISTERS, most_alive(nodes, body) + 1)
        self.copies = min(self.most_copies, _copies(nodes, body, needed, total))
        self.registers = min(needed, total // self.copies)
        # The registers that are left over hold the invariants that are used most.
        uses = collections.Counter([x for n in body for x in nodes[n].args])
        invariants = [x for x, _ in uses.most_common() if v.rates[x] < EACH_ELEMENT]
        first_left = self.copies * self.registers
        pinned = dict(zip(invariants, range(first_left, total), strict=False))
        of_rows = [x for x in order if v.rates[x] == EACH_ROW]
        later = {*uses, *[x for n in of_rows for x in nodes[n].args]}
        prologues = []
        for rates, needed_later in (((CONSTANT, EACH_CALL), later), ((EACH_ROW,), uses)):
            kept = [x for x in order if v.rates[x] in rates and x in needed_later]
            slots = {x: self.new_slot(INVARIANTS) for x in kept if x not in homes}
            stores = [
                v.add(VectorOp("store", (x,), tuple(at)), rates[-1]) for x, at in slots.items()
            ]
            allocator = Allocator(v, first_left, homes, {}, lambda: self.new_slot(INVARIANTS))
            code = allocator.run(depth_first(nodes, stores, homes))
            homes.update(slots)
            load = self.target.forms["load"][0]
            code += [MachineOp(load, pinned[x], (), homes[x], 0) for x in kept if x in pinned]
            prologues.append(code)
        pinned.update({value: total + n for n, value in enumerate(carried)})
        allocator = Allocator(v, self.registers, homes, pinned, lambda: self.new_slot(SPILLS))
        return prologues, allocator.run(body)

    def pointer(self, operand: int, code: list[bytes]) -> int:
        """Return a register that holds an operand's pointer, which `code` may have to load."""
        if operand in self.pointers:
            return self.pointers[operand]
        where = self.word(operand, 2 if self.accesses[operand].step else 0)
        code.append(self.target.read(self.target.spare, where))
        return self.target.spare

    def encoded(self, instructions: Sequence[MachineOp], copies: int) -> bytes:
        """Encode each instruction so many times in turn, each for its own vector of elements."""
        code, target, local = list[bytes](), self.target, self.registers
        for form, dest, sources, slot, literal in instructions:
            base = stride = 0
            if slot and slot.area >= 0:
                base = self.pointer(slot.area, code)
                stride = self.accesses[slot.area].step * self.v.width
            elif slot:
                base = target.constants if slot.area == CONSTANTS else target.scratch
                stride = target.vector_bytes * (slot.area == SPILLS)
            for copy in range(copies):
                shift = copy * local
                places: list[Place] = [n + shift if n < local else n for n in sources]
                if slot:
                    places.append(Address(base, slot.offset + copy * stride))
                code.append(_encoded(form.encode, dest + shift, tuple(places), literal))
        return b"".join(code)

    def advanced(self, elements: int | None) -> bytes:
        """Move every pointer on by so many elements, or by as many as the register `moved` says."""
        code, target = list[bytes](), self.target
        for operand in self.moving:
            step, register = self.accesses[operand].step, self.pointers.get(operand)
            if elements is not None:
                register = self.pointer(operand, code)
                code.append(target.modify("+", register, elements * step))
            else:
                code += [target.combine("=", target.spare, target.moved)]
                code += [target.modify("*", target.spare, step)]
                if register is None:
                    code += [target.add_word(register := target.spare, self.word(operand, 2))]
                else:
                    code += [target.combine("+", register, target.spare)]
            if operand not in self.pointers:
                code.append(target.write(self.word(operand, 2), register))
        if elements is None:
            return b"".join(code) + target.combine("-", target.left, target.moved)
        return b"".join(code) + target.modify("+", target.left, -elements)

    def prefetches(self, elements: int) -> bytes:
        code, first_lookahead = list[bytes](), len(self.accesses) - self.options.lookaheads
        for operand, (step, _, is_fetched) in enumerate(self.accesses):
            if is_fetched and step:
                base, span = self.pointer(operand, code), abs(step) * elements
                lead = _FETCH_BYTES * (operand < first_lookahead)
                offsets = [(lead + n) * (step // abs(step)) for n in range(0, span, _CACHE_LINE)]
                code += [self.target.prefetch(Address(base, offset)) for offset in offsets]
        return b"".join(code)

    def entered(self) -> bytes:
        """Start the function, put away its count of rows, and fill the pointers' registers."""
        target, spare = self.target, self.target.spare
        code = [target.enter(len(self.pointers))]
        code += [target.write(Address(target.scratch, 0), target.flag)]
        for operand, register in self.pointers.items():
            code += [
                target.read(register, self.word(operand, 0)),
                target.combine("=", spare, target.count),
                target.modify("*", spare, -self.accesses[operand].step),
                target.add_word(spare, self.word(operand, 1)),
                target.write(self.word(operand, 2), spare),
            ]
        return b"".join(code) + target.modify("=", target.flag, 0)

    def started(self) -> bytes:
        """Start a row, and point at it with the pointers that have no register."""
        code, target = [self.target.combine("=", self.target.left, self.target.count)], self.target
        for operand in self.moving[len(self.pointers) :]:
            code.append(target.read(target.spare, self.word(operand, 0)))
            code.append(target.write(self.word(operand, 2), target.spare))
        return b"".join(code)

    def next_row(self) -> bytes:
        """Move every operand on to its next row, and leave the count of rows in the spare register.
        It stores as little as it can, since a store waits behind those that missed the cache."""
        code, target, spare = list[bytes](), self.target, self.target.spare
        for operand, access in enumerate(self.accesses):
            if operand in self.pointers:
                code += [target.add_word(self.pointers[operand], self.word(operand, 2))]
            elif access.step or access.has_rows:
                start, pitch = self.word(operand, 0), self.word(operand, 1)
                code += [target.read(spare, start), target.add_word(spare, pitch)]
                code += [target.write(start, spare)]
        rows = Address(target.scratch, 0)
        code += [target.read(spare, rows), target.modify("+", spare, -1), target.write(rows, spare)]
        return b"".join(code)

    def to_alignment(self) -> bytes:
        """Set `moved` to the elements, from 1 to a vector's, that align the first output."""
        target, moved, size = self.target, self.target.moved, self.target.vector_bytes
        changes = ("&", size - 1), ("*", -1), ("+", size), (">>", self.v.lane.bit_length() - 1)
        return target.combine("=", moved, self.pointers[0]) + b"".join(
            [target.modify(op, moved, number) for op, number in changes]
        )

    def program(self, prologues: Sequence[list[MachineOp]], body: list[MachineOp]) -> bytes:
        target, width, (in_place, streams, _, is_short) = self.target, self.v.width, self.options
        left, moved, many = target.left, target.moved, width * self.copies
        plain = target.forms["store"][0]  # a single vector may be at any address
        single = [
            x._replace(form=plain) if x.form is target.forms["stream"][0] else x for x in body
        ]
        aligns = not (in_place or is_short) and self.accesses[0].step == self.v.lane
        parts: list[_Part] = [
            self.entered(), self.encoded(prologues[0], 1),
            "row", self.encoded(prologues[1], 1), self.started(),
        ]  # fmt: skip
        if aligns:
            parts += [] if streams else [("many", (left, "<", _ALIGNED_VECTORS * width))]
            parts += [self.to_alignment(), ("single", None)]
        parts += [
            "many", ("few", (left, "<", many)),
            "again", self.prefetches(many), self.encoded(body, self.copies), self.advanced(many),
            ("again", (left, ">=", many)),
            "few", ("done", (left, "<", 1)), ("whole", (left, ">=", width)),
            "back", target.combine("=", moved, left), target.modify("+", moved, -width),
            self.advanced(None), "whole",
        ]  # fmt: skip
        if aligns:
            parts += [target.modify("=", moved, width), "single", self.encoded(single, 1)]
            parts += [self.advanced(None), ("many", None)]
        else:
            parts += [self.encoded(single, 1), self.advanced(width)]
            parts += [("whole", (left, ">=", width)), ("back", (left, ">=", 1))]
        parts += [
            "done", self.next_row(), ("row", (target.spare, ">=", 1)),
            target.leave(len(self.pointers)),
        ]  # fmt: skip
        return linked(target, parts)

    def finished(self, code: bytes, body: Sequence[MachineOp]) -> Loop:
        v, scratch_bytes = self.v, self.vectors_start + self.slots * self.target.vector_bytes
        constants, cost = b"".join(self.constants), len(body) / v.width
        return Loop(code, constants, scratch_bytes, v.width, cost, bool(v.doubts))


# Code, a label, or a jump and its test.
_Part = bytes | str | tuple[str, tuple[int, str, int] | None]


@functools.lru_cache(1 << 14)
def _encoded(encode: Encoder, dest: int, sources: tuple[Place, ...], literal: int) -> bytes:
    return encode(dest, sources, literal)


def linked(target: Target, parts: Sequence[_Part]) -> bytes:
    """Join the parts, with each jump aimed at its label."""
    ends, labels, end = [], {}, 0
    for part in parts:
        if isinstance(part, str):
            labels[part] = end
        else:
            end += len(part if isinstance(part, bytes) else target.jump(0, part[1]))
        ends.append(end)
    return b"".join([
        part if isinstance(part, bytes) else target.jump(labels[part[0]] - end, part[1])
        for part, end in zip(parts, ends, strict=True) if not isinstance(part, str)
    ])  # fmt: skip


def emit(target: Target, formula: Formula, accesses: Sequence[Access], options: Options) -> Loop:
    """Return the loop of a legal formula, whose inputs come first. `accesses` has an entry for each
    output, which is contiguous, then for each input, and then for each lookahead.

    Raises `NoLowering` if the target cannot do one of its operations.
    """
    v = Vectors(target.for_lanes(lane := lane_of(formula)), lane)
    roots = _lowered(v, formula, accesses, options.streams)
    emitter = Emitter(v, accesses, options)
    prologues, body = emitter.allocate(roots)
    return emitter.finished(emitter.program(prologues, body), body)
