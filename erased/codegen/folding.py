"""Emits the first pass of a reduction over a formula's values, which so stay in registers.

The order of combination is that of `loops/reduce/reduce.pxi`, and so the bits are too.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erased.codegen.conversions import kind_of
from erased.codegen.loop import (
    Access,
    Emitter,
    Loop,
    Options,
    emit,
    input_of,
    lane_of,
    linked,
    values_of,
)
from erased.codegen.registers import CONSTANTS, Home, MachineOp
from erased.codegen.stages import is_all_emitted, native_target
from erased.codegen.target import Target
from erased.codegen.vectors import EACH_ELEMENT, NoLowering, VectorOp, Vectors
from erased.dtypes import dtype_named
from erased.formulas.ir import Formula, FormulaBuilder, Operation
from erased.formulas.loops import conversion_route
from erased.formulas.narrowing import narrow
from erased.op_table import COMPLEX, INTEGER, OPS

LANE_BYTES = 32  # of a row's running totals
_MAX_INPUTS = 8
_MAX_INSTRUCTIONS = 20  # beside a longer body, one store and one load cost nothing
_OPS = {"sum": "add", "sum_squares": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_CARRIED = -4  # an area whose offsets are the numbers of the running totals


class Terms(NamedTuple):
    """A formula whose one result is what a reduction combines, by the element-wise `op`."""

    formula: Formula
    op: str

    @property
    def dtype(self) -> str:
        """The dtype that accumulates."""
        return self.formula.code[self.formula.results[0]].dtype

    def identity(self) -> bytes:
        """Return the number that changes no bit of any other."""
        if self.op in ("add", "multiply"):
            zero = np.zeros(1, self.dtype)
            return (zero + 1 if self.op == "multiply" else -zero).tobytes()
        limits = kind_of(self.dtype).limits if self.dtype in INTEGER else (-np.inf, np.inf)
        return np.array(limits[self.op == "minimum"], self.dtype).tobytes()


@functools.lru_cache(256)
def terms_of(formula: Formula, reduction: str, dtype: str) -> Terms | None:
    """Return the terms of a reduction that accumulates in `dtype`, if machine code gains on it."""
    target, builder, op = native_target(), FormulaBuilder(), _OPS.get(reduction)
    if not (target and op and len(formula.results) == 1 and len(formula.inputs) <= _MAX_INPUTS):
        return None
    if dtype == "bool" or (dtype in COMPLEX and op != "add"):
        return None
    builder.code, (value,) = list(formula.code), formula.results
    for step in conversion_route(formula.code[value].dtype, dtype):
        value = builder.add(Operation(*step, (value,)))
    value = builder.apply(OPS["multiply"], [value] * 2) if reduction == "sum_squares" else value
    formula = narrow(builder.finish([value]))
    if lane_of(formula) > dtype_named(dtype).itemsize or not is_all_emitted(formula):
        return None
    sizes = [kind_of(x.dtype).size for x in formula.code if x.op == "input"]
    loop = plain_loop(terms := Terms(formula, op), tuple(map(Access, sizes)))
    is_short = loop and not loop.has_doubts and loop.cost * loop.width <= _MAX_INSTRUCTIONS
    return terms if is_short else None


def _combined(terms: Terms, count: int, in_order: bool) -> Formula:
    """Return the formula that combines its first input with `count` terms, in sequence or as a
    tree. Each term has its own copy of the inputs."""
    (code, (result,), _), op = terms.formula, OPS[terms.op]
    dtypes = [x.dtype for x in code if x.op == "input"]
    builder, values = FormulaBuilder([terms.dtype, *dtypes * count]), []
    for term in range(count):
        numbers = [1 + term * len(dtypes) + n for n in range(len(dtypes))]
        for name, dtype, args, literal in code[len(dtypes) :]:
            args = tuple([numbers[x] for x in args])
            numbers.append(builder.add(Operation(name, dtype, args, literal)))
        values.append(numbers[result])
    while len(values) > 1 and not in_order:
        values = [builder.apply(op, pair) for pair in zip(values[::2], values[1::2], strict=True)]
    return builder.finish([functools.reduce(lambda *pair: builder.apply(op, pair), values, 0)])


def _emitted(target: Target | None, formula: Formula, inputs: Sequence[Access]) -> Loop | None:
    assert target
    try:
        return emit(target, formula, [Access(lane_of(formula)), *inputs], Options())
    except NoLowering:
        return None


@functools.lru_cache(256)
def plain_loop(terms: Terms, inputs: tuple[Access, ...]) -> Loop | None:
    """Return the loop that stores the terms themselves, for rows of LANE_BYTES or more."""
    target = native_target()
    return _emitted(target and target.for_lanes(LANE_BYTES), terms.formula, inputs)


@functools.lru_cache(256)
def across_loop(
    terms: Terms, inputs: tuple[Access, ...], before: Access, in_order: bool
) -> Loop | None:
    """Return the loop that combines the totals from `before` with four rows of terms."""
    return _emitted(native_target(), _combined(terms, 4, in_order), [before, *inputs * 4])


class _RowEmitter(Emitter):
    """Keeps each row's totals in registers. Its output has no step."""

    most_copies = 1

    def folding(self, totals: list[int], roots: list[int], identity: bytes, count: int) -> Loop:
        target, size = self.target, self.target.vector_bytes
        load, copy, store = (target.forms[name][0] for name in ("load", "copy", "store"))
        prologues, body = self.allocate(roots, totals)
        registers = range(target.vector_count - len(totals), target.vector_count)
        body = [
            MachineOp(copy, registers[x.memory.offset], x.sources, None, 0)
            if x.memory and x.memory.area == _CARRIED else x for x in body
        ]  # fmt: skip
        home, turn = Home(CONSTANTS, len(self.constants) * size), count * len(totals) * self.v.width
        self.constants.append(identity * (size // len(identity)))
        reset = [MachineOp(load, register, (), home, 0) for register in registers]
        stores = [
            MachineOp(store, 0, (register,), Home(0, n * size), 0)
            for n, register in enumerate([*registers] * count)
        ]
        ending = [*stores[: len(totals)], *reset, *stores[len(totals) :]]
        code = linked(target, [
            self.entered(), self.encoded([*prologues[0], *reset], 1),
            "row", self.encoded(prologues[1], 1), self.started(),
            "again", self.prefetches(turn), self.encoded(body, 1), self.advanced(turn),
            ("again", (target.left, ">=", 1)),
            self.encoded(ending, 1), self.next_row(), ("row", (target.spare, ">=", 1)),
            target.leave(len(self.pointers)),
        ])  # fmt: skip
        return self.finished(code, body)


def emit_along(target: Target, terms: Terms, inputs: Sequence[Access], count: int) -> Loop:
    """Return a loop that folds each row, `count` times LANE_BYTES in each turn. It leaves a row of
    one turn's length that has the same total: the running totals, and then the identity. A row
    must be a whole number of turns."""
    size, formula = dtype_named(terms.dtype).itemsize, _combined(terms, count, False)
    v, lanes = Vectors(target.for_lanes(LANE_BYTES), size), LANE_BYTES // size
    totals, roots = list[int](), list[int]()
    for start in range(0, lanes, v.width):
        totals.append(v.add(VectorOp("total", (), start), EACH_ELEMENT))
        loaded = [
            input_of(v, formula.code[n].dtype, n, access, start + term * lanes)
            for term in range(count) for n, access in enumerate(inputs, 1)
        ]  # fmt: skip
        total = values_of(v, formula, [totals[-1], *loaded])[formula.results[0]]
        roots.append(v.add(VectorOp("store", (total,), (_CARRIED, len(roots))), EACH_ELEMENT))
    emitter = _RowEmitter(v, [Access(0, True), *inputs], Options())
    return emitter.folding(totals, roots, terms.identity(), count)


@functools.lru_cache(256)
def along_loop(terms: Terms, inputs: tuple[Access, ...], count: int) -> Loop | None:
    """Return `emit_along`'s loop for this machine."""
    target = native_target()
    assert target
    try:
        return emit_along(target, terms, inputs, count)
    except NoLowering:
        return None
