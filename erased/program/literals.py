"""Numbers that an instruction takes directly as operands, instead of value numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from erased._kernels.python.dispatch import weak_scalar
from erased.dtypes import Array, DType, rounded
from erased.errors import ProgramError
from erased.graph.values import Value, constant
from erased.naming import public
from erased.ops.definition import Definition, input_like
from erased.ops.intake import is_weak
from erased.ops.promotion import cast, fits


@public
@dataclass(frozen=True, eq=False)
class Literal:
    """A number as an instruction's operand. It promotes as it does in `erased.ops`: a Python number
    takes the other operands' dtype, and a NumPy scalar has its own.

    Raises `ProgramError` unless `value` is a number.

    >>> double = er.Instruction("multiply", [0, er.Literal(2)])
    >>> er.Program(1, [double], [1]).run(np.ones(2, "f4"))
    array([2., 2.], dtype=float32)
    """

    value: Any

    def __post_init__(self) -> None:
        if not (is_weak(self.value) or isinstance(self.value, bool | np.generic)):
            raise ProgramError(f"Literal needs a Python or NumPy number; got {self.value!r}")

    def _identity(self) -> tuple[Any, ...]:
        """Return a comparison key that tells 1 from 1.0 and True, and 0.0 from -0.0."""
        is_whole = type(self.value) is int
        return type(self.value), self.value if is_whole else np.array(self.value).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return Literal, (self.value,)


def number_as(number: complex, dtype: DType, where: str) -> Array:
    """Convert a Python number to a 0-d array of `dtype`. An integer out of range is an error."""
    array, role = weak_scalar(number)
    if not fits(like := input_like(array, role), dtype):
        cast(like, dtype, where)  # raises the out-of-range error
    return rounded(array, dtype)


def with_constants(op: Definition, operands: Sequence[Value | Literal]) -> list[Value]:
    """Return the operands, with each literal as a constant of the dtype that `op` wants."""
    numbers = {
        n: x.value for n, x in enumerate(operands) if isinstance(x, Literal) and is_weak(x.value)
    }
    values = [
        input_like(*weak_scalar(numbers[n]))
        if n in numbers
        else constant(np.array(x.value))
        if isinstance(x, Literal)
        else x
        for n, x in enumerate(operands)
    ]
    if numbers:
        dtypes = op.wanted_dtypes(values)
        for n, number in numbers.items():
            values[n] = constant(number_as(number, dtypes[n], op.name))
    return values
