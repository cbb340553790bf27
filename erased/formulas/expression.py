"""Typed element-wise expressions, and their lowering to one pass of the element-wise kernel."""

import functools
from collections.abc import Collection, Sequence

import numpy as np

from erased._kernels.elementwise.elementwise_planner import plan_elementwise
from erased._kernels.elementwise.operation import Operation, needed_code
from erased._kernels.runtime.step import Step
from erased.dtypes import Array, dtype_named, name_of
from erased.errors import DTypeError, UnsupportedOpError
from erased.layout import Shape, View
from erased.op_table import HALF, INEXACT, INTEGER, OPS, SIGNED, Op, signless_dtype, working_dtype

_WIDER_THAN_FLOAT32 = ("int32", "uint32", "int64", "uint64", "float64", "complex128")
_ON_SIGN_BIT = {  # of a half type, which so need not widen
    "abs": ("bitwise_and", np.array(0x7FFF, np.uint16)),
    "negate": ("bitwise_xor", np.array(0x8000, np.uint16)),
}


def find_op(name: object, where: str) -> Op:
    """The op table's row for `name`."""
    op = OPS.get("fmod" if name == "remainder" else name) if isinstance(name, str) else None
    if op is None:
        raise UnsupportedOpError(f"{where}: {name!r} is not an element-wise op")
    return op


def operand_dtype(op: Op, dtypes: Sequence[str], where: str) -> str:
    """The dtype that `op`'s operands share, checked against its row."""
    if op.name == "select":
        if dtypes[0] != "bool":
            raise DTypeError(f"{where}: select needs a bool predicate; got {dtypes[0]}")
        dtypes = dtypes[1:]
    if dtypes.count(dtypes[0]) != len(dtypes):
        raise DTypeError(f"{where}: {op.name} needs operands of one dtype; got {', '.join(dtypes)}")
    if dtypes[0] not in op.dtypes:
        raise UnsupportedOpError(f"{where}: {op.name} is not defined for {dtypes[0]}")
    return dtypes[0]


@functools.cache
def conversions(source: str, target: str) -> tuple[tuple[str, str], ...]:
    """For each step from `source` to `target`: the types of its loop, and its result's dtype."""
    if source == target:
        return ()
    if source in HALF and target != working_dtype(source):
        return conversions(source, working_dtype(source)) + conversions(
            working_dtype(source), target
        )
    if target in HALF and source != (wide := working_dtype(target)):
        rounds_twice = source in _WIDER_THAN_FLOAT32
        first = ((f"{source} odd", wide),) if rounds_twice else conversions(source, wide)
        return first + conversions(wide, target)
    return ((f"{source} {target if source in INEXACT else signless_dtype(target)}", target),)


class Expression:
    """Numbered values: the inputs, then one for each constant or loop. Equal loops are shared."""

    def __init__(self, input_dtypes: Sequence[str]) -> None:
        self.dtypes = list(input_dtypes)
        self.checks: list[int] = []
        self._code: list[Operation] = []
        self._known: dict[tuple[str, str, str, tuple[int, ...]], int] = {}

    def _emit(
        self, op: str, types: str, dtype: str, operands: tuple[int, ...], cost: int = 1
    ) -> int:
        value = self._known.setdefault((op, types, dtype, operands), len(self.dtypes))
        if value == len(self.dtypes):
            itemsize = dtype_named(dtype).itemsize if dtype else 0
            self._code.append(Operation(op, types, itemsize, operands, cost))
            self.dtypes.append(dtype)
        return value

    def constant(self, item: Array) -> int:
        """A value that is the one element of `item` everywhere."""
        self._code.append(Operation.constant(item))
        self.dtypes.append(name_of(item.dtype))
        return len(self.dtypes) - 1

    def convert(self, value: int, dtype: str) -> int:
        """`value` as `dtype`."""
        for types, result in conversions(self.dtypes[value], dtype):
            value = self._emit("convert", types, result, (value,))
        return value

    def require(self, what: str, value: int) -> None:
        """Before any write, check that `value` is a valid "divisor" or "exponent", or "true"."""
        self.checks.append(self._emit(f"check {what}", self.dtypes[value], "", (value,)))

    def apply(self, op: Op, operands: Sequence[int]) -> int:
        """`op` of `operands`, whose dtypes it must accept."""
        dtype = self.dtypes[operands[-1]]
        result = op.result_dtype(dtype)
        if op.guard and dtype in (SIGNED if op.guard == "exponent" else INTEGER):
            self.require(op.guard, operands[1])
        if dtype not in HALF:
            return self._emit(op.name, op.loop_dtype(dtype), result, tuple(operands), op.cost)
        if op.name == "select":
            return self._emit("select", "uint16", dtype, tuple(operands))
        if op.name in _ON_SIGN_BIT:
            name, mask = _ON_SIGN_BIT[op.name]
            return self._emit(name, "uint16", dtype, (operands[0], self.constant(mask)))
        wide = [self.convert(operand, working_dtype(dtype)) for operand in operands]
        return self.convert(self.apply(op, wide), result)

    def lower(
        self,
        shape: Shape,
        dests: Sequence[View],
        sources: Sequence[View],
        results: Sequence[int],
        in_place: Collection[int] = (),
        cached: bool = False,
        feeds: bool = False,
    ) -> list[Step]:
        """Steps that write `results` to `dests`. `plan_elementwise` explains the options."""
        if 0 in shape:
            return []
        used, code, roots = needed_code(self._code, len(sources), results)
        inputs = [sources[n] for n in used]
        step = plan_elementwise(shape, list(dests), inputs, code, roots, in_place, cached, feeds)
        return [self._checking(shape, sources), step] if self.checks else [step]

    def _checking(self, shape: Shape, sources: Sequence[View]) -> Step:
        """It need not visit a repeated element twice."""
        used, code, _ = needed_code(self._code, len(sources), self.checks)
        inputs = [sources[n].broadcast(shape) for n in used]
        shape = tuple([n if any(x.strides[a] for x in inputs) else 1 for a, n in enumerate(shape)])
        inputs = [view.restrided(shape, view.strides) for view in inputs]
        return plan_elementwise(shape, [], inputs, code, [], (), False)
