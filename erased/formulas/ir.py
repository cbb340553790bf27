"""A formula is a list of typed operations. Operation `n` defines the value `%n`, once."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from erased.dtypes import Array, dtype_named, name_of
from erased.errors import DTypeError, UnsupportedOpError
from erased.op_table import OPS, Op


class Operation(NamedTuple):
    """`op` of earlier values. Besides the rows of the op table, the ops are:

    - "input", whose `literal` is its place among the operands. Inputs come first;
    - "constant", whose `literal` is its bytes;
    - "convert" and "round_to_odd", from the argument's dtype to this one;
    - "check divisor", "check exponent" and "check true", which have no value and no dtype. They
      refuse the call, before it writes anything, if any element of their argument is not valid.
    """

    op: str
    dtype: str
    args: tuple[int, ...] = ()
    literal: Any = None

    def number(self) -> Any:
        """Return a constant's value, as a NumPy scalar."""
        return np.frombuffer(self.literal, dtype_named(self.dtype))[0]


class Formula(NamedTuple):
    """Operations, and the values that are stored. Once it is hoisted, the operations before
    `loop_start` need to run only once for each line of elements."""

    code: tuple[Operation, ...]
    results: tuple[int, ...]
    loop_start: int = 0

    @property
    def inputs(self) -> list[int]:
        """The places of the operands that the formula reads."""
        return [x.literal for x in self.code if x.op == "input"]

    @property
    def checks(self) -> tuple[int, ...]:
        """The numbers of the operations that can refuse the call."""
        return tuple([n for n, x in enumerate(self.code) if not x.dtype])

    @property
    def weight(self) -> int:
        """The time of its operations, in additions."""
        return sum([OPS[x.op].cost if x.op in OPS else bool(x.args) for x in self.code])

    def __str__(self) -> str:
        lines = []
        for n, x in enumerate(self.code):
            literal = {"input": x.literal, "constant": x.op == "constant" and x.number()}.get(x.op)
            text = f"{x.op}({_names(x.args) if x.args else literal})"
            lines += ["for each element:"] * (n == self.loop_start > 0)
            lines.append(f"%{n}: {x.dtype} = {text}" if x.dtype else text)
        return "\n".join([*lines, f"return {_names(self.results)}"])


def _names(values: Iterable[int]) -> str:
    return ", ".join([f"%{n}" for n in values])


class FormulaBuilder:
    """Appends operations to a formula. Each method returns the number of the value that it adds."""

    def __init__(self, input_dtypes: Sequence[str] = ()) -> None:
        self.code = [Operation("input", dtype, (), n) for n, dtype in enumerate(input_dtypes)]

    def add(self, operation: Operation) -> int:
        """Append any operation."""
        self.code.append(operation)
        return len(self.code) - 1

    def constant(self, item: Array) -> int:
        """Append the one element of `item`."""
        return self.add(Operation("constant", name_of(item.dtype), (), item.tobytes()))

    def convert(self, value: int, dtype: str) -> int:
        """Append the conversion of `value` to `dtype`."""
        return self.add(Operation("convert", dtype, (value,)))

    def apply(self, op: Op, args: Sequence[int]) -> int:
        """Append a row of the op table, on values whose dtypes it accepts."""
        return self.add(Operation(op.name, op.result_dtype(self.code[args[-1]].dtype), tuple(args)))

    def finish(self, results: Iterable[int]) -> Formula:
        """Return the formula that stores these values."""
        return Formula(tuple(self.code), tuple(results))


def find_op(name: object, where: str) -> Op:
    """Return the op table's row for `name`."""
    op = OPS.get("fmod" if name == "remainder" else name) if isinstance(name, str) else None
    if op is None:
        raise UnsupportedOpError(f"{where}: {name!r} is not an element-wise op")
    return op


def operand_dtype(op: Op, dtypes: Sequence[str], where: str) -> str:
    """Check that `op`'s operands share a dtype that it accepts, and return that dtype."""
    if op.name == "select":
        if dtypes[0] != "bool":
            raise DTypeError(f"{where}: select needs a bool predicate; got {dtypes[0]}")
        dtypes = dtypes[1:]
    if dtypes.count(dtypes[0]) != len(dtypes):
        raise DTypeError(f"{where}: {op.name} needs operands of one dtype; got {', '.join(dtypes)}")
    if dtypes[0] not in op.dtypes:
        raise UnsupportedOpError(f"{where}: {op.name} is not defined for {dtypes[0]}")
    return dtypes[0]
