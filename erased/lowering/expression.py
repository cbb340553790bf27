"""Typed element-wise expressions, and their lowering to one pass of the element-wise kernel."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from erased._kernels.elementwise.elementwise_planner import plan_elementwise
from erased._kernels.python.layout import View
from erased._kernels.runtime.step import Step
from erased.dtypes import Array, dtype_named, name_of
from erased.errors import DTypeError, UnsupportedOpError
from erased.lowering.checks import Shape
from erased.op_table import HALF, INEXACT, INTEGER, OPS, SIGNED, UNSIGNED_OF, Op

_WIDER_THAN_FLOAT32 = ("int32", "uint32", "int64", "uint64", "float64", "complex128")
_ON_SIGN_BIT = {  # of a half type, which so need not widen
    "abs": ("bitwise_and uint16", np.array(0x7FFF, np.uint16)),
    "negate": ("bitwise_xor uint16", np.array(0x8000, np.uint16)),
}


def find_op(name: Any, where: str) -> Op:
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


def conversions(source: str, target: str) -> list[tuple[str, str]]:
    """The (loop, result dtype) of each step from `source` to `target`."""
    if source == target:
        return []
    if source in HALF and target != "float32":
        return conversions(source, "float32") + conversions("float32", target)
    if target in HALF and source in _WIDER_THAN_FLOAT32:
        return [(f"convert {source} odd", "float32"), *conversions("float32", target)]
    if target in HALF and source != "float32":
        return conversions(source, "float32") + conversions("float32", target)
    loop_target = target if source in INEXACT else UNSIGNED_OF.get(target, target)
    return [(f"convert {source} {loop_target}", target)]


class Expression:
    """Numbered values: the inputs, then one for each constant or loop. Equal loops are shared."""

    def __init__(self, input_dtypes: Sequence[str]) -> None:
        self.dtypes = list(input_dtypes)
        self._input_count = len(self.dtypes)
        self._code: dict[int, tuple[str | None, int, Any]] = {}
        self._weights: dict[int, int] = {}
        self._known: dict[tuple[str, str, tuple[int, ...]], int] = {}
        self.checks: list[int] = []

    def _emit(self, loop: str, dtype: str, operands: tuple[int, ...], weight: int = 1) -> int:
        value = self._known.setdefault((loop, dtype, operands), len(self.dtypes))
        if value == len(self.dtypes):
            self.dtypes.append(dtype)
            self._code[value] = (loop, dtype_named(dtype).itemsize if dtype else 0, operands)
            self._weights[value] = weight
        return value

    def constant(self, item: Array) -> int:
        """A value that is the 0-d `item` everywhere."""
        self._code[len(self.dtypes)] = (None, item.itemsize, item)
        self.dtypes.append(name_of(item.dtype))
        return len(self.dtypes) - 1

    def convert(self, value: int, dtype: str) -> int:
        """`value` as `dtype`."""
        for loop, result in conversions(self.dtypes[value], dtype):
            value = self._emit(loop, result, (value,))
        return value

    def require(self, what: str, value: int) -> None:
        """Before any write, check that `value` is a valid "divisor" or "exponent", or "true"."""
        self.checks.append(self._emit(f"check {what} {self.dtypes[value]}", "", (value,)))

    def apply(self, op: Op, operands: Sequence[int]) -> int:
        """`op` of `operands`, whose dtypes it must accept."""
        dtype = self.dtypes[operands[-1]]
        result = op.result_dtype(dtype)
        if op.guard and dtype in (SIGNED if op.guard == "exponent" else INTEGER):
            self.require(op.guard, operands[1])
        if op.name == "select" and dtype in HALF:
            return self._emit("select uint16", dtype, tuple(operands))
        if op.name in _ON_SIGN_BIT and dtype in HALF:
            loop, mask = _ON_SIGN_BIT[op.name]
            return self._emit(loop, dtype, (operands[0], self.constant(mask)))
        loop = f"{op.name} {op.loop_dtype(dtype)}"
        if dtype not in HALF:
            return self._emit(loop, result, tuple(operands), op.cost)
        wide = tuple([self.convert(operand, "float32") for operand in operands])
        return self.convert(self._emit(loop, op.result_dtype("float32"), wide, op.cost), result)

    def lower(
        self,
        shape: Shape,
        dests: Sequence[View],
        sources: Sequence[View],
        results: Sequence[int],
        in_place: Collection[int] = (),
        cached: bool = False,
    ) -> list[Step]:
        """Steps that write `results` to `dests`. A `cached` result is about to be read again."""
        if 0 in shape:
            return []
        steps = [self._pass(shape, dests, sources, results, in_place, cached)]
        return [self._pass(shape, [], sources, self.checks), *steps] if self.checks else steps

    def _pass(
        self,
        shape: Shape,
        dests: Sequence[View],
        sources: Sequence[View],
        roots: Sequence[int],
        in_place: Collection[int] = (),
        cached: bool = False,
    ) -> Step:
        needed = set(roots)
        for value, (loop, _, operands) in reversed(self._code.items()):
            if loop and value in needed:
                needed.update(operands)
        numbers = {value: number for number, value in enumerate(sorted(needed))}
        inputs, code, weight = [], [], 0
        for value in numbers:
            if value < self._input_count:
                inputs.append(sources[value])
                continue
            loop, itemsize, operands = self._code[value]
            code.append((loop, itemsize, [numbers[x] for x in operands] if loop else operands))
            weight += self._weights.get(value, 0)
        results = [numbers[value] for value in roots] if dests else []
        if not dests:  # a check need not visit a repeated element twice
            strides = [view.broadcast(shape).strides for view in inputs]
            shape = tuple(
                [n if any(s[axis] for s in strides) else 1 for axis, n in enumerate(shape)]
            )
            inputs = [view.restrided(shape, s) for view, s in zip(inputs, strides, strict=True)]
        return plan_elementwise(shape, list(dests), inputs, code, results, weight, in_place, cached)
