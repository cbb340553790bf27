"""Instructions, and the loop over them that running and compiling share."""

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from erased.dims import resolve
from erased.errors import ErasedError, ProgramError
from erased.graph.values import Value
from erased.naming import public
from erased.ops.definition import Definition, find_definition
from erased.program.literals import Literal, with_constants

_LISTED_CHARACTERS = 60  # a listing truncates each attribute to this length
_MAX_NUMBERS = 1_000_000  # the longest list of value numbers that is accepted
_MAX_VALUE = 2**62


def value_numbers(numbers: Any, where: str, literals: bool = False) -> tuple[Any, ...]:
    """Check a list of value numbers, and return it as a tuple. `literals` allows `Literal`s too."""
    try:
        result = tuple([
            x if literals and type(x) is Literal else operator.index(x)
            for x in itertools.islice(numbers, _MAX_NUMBERS + 1)
        ])  # fmt: skip
    except TypeError:
        wanted = "value numbers" + " and Literals" * literals
        raise ProgramError(f"{where} needs a list of {wanted}; got {numbers!r}") from None
    if len(result) > _MAX_NUMBERS:
        raise ProgramError(f"{where} may have at most {_MAX_NUMBERS} value numbers")
    is_valid = all([isinstance(n, Literal) or 0 <= n < _MAX_VALUE for n in result])
    if not is_valid or bool in map(type, numbers):
        raise ProgramError(f"{where} needs value numbers, from 0; got {numbers!r}")
    return result


def _frozen(attribute: Any) -> Any:
    if type(attribute) is np.ndarray:
        return attribute.copy()
    return tuple(map(_frozen, attribute)) if type(attribute) in (list, tuple) else attribute


def _frozen_attrs(op: str, attrs: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a read-only copy of the attributes, with lists as tuples and arrays copied.

    The attributes of a user's op (whose name has a dot) are kept as given, and so is a constant's
    array that needs no converting.
    """
    kept = attrs.get("value") if op == "constant" else None
    is_kept = isinstance(kept, np.ndarray) and kept.dtype == attrs.get("dtype")
    return MappingProxyType({
        name: x if "." in op or (is_kept and x is kept) else _frozen(x)
        for name, x in attrs.items()
    })  # fmt: skip


@public
@dataclass(frozen=True)
class Instruction:
    """One use of an op of `erased.ops`: its operands as value numbers or `Literal`s, and its
    attributes by name.

    `source` says where it came from, for listings and messages.

    Raises `ProgramError` if an operand is neither.

    >>> step = er.Instruction("cumsum", [0], {"axis": 0})
    >>> er.Program(1, [step], [1]).run(np.ones(3))
    array([1., 2., 3.])
    """

    op: str
    inputs: Sequence[int | Literal]
    attrs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    source: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.op, str) or not isinstance(self.attrs, Mapping):
            raise ProgramError(
                f"Instruction needs an op's name and a dict of attributes; got {self.op!r} and "
                f"{self.attrs!r}"
            )
        object.__setattr__(
            self, "inputs", value_numbers(self.inputs, f"Instruction {self.op}: inputs", True)
        )
        object.__setattr__(self, "attrs", _frozen_attrs(self.op, self.attrs))

    @staticmethod
    def _trusted(
        op: str, inputs: tuple[int, ...], attrs: dict[str, Any], source: str
    ) -> "Instruction":
        """Make an instruction without validation, for the tracer, whose value numbers are valid."""
        made = object.__new__(Instruction)
        vars(made).update(op=op, inputs=inputs, attrs=_frozen_attrs(op, attrs), source=source)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Instruction, (self.op, self.inputs, dict(self.attrs), self.source)

    def __str__(self) -> str:
        arguments = [repr(x.value) if isinstance(x, Literal) else f"%{x}" for x in self.inputs]
        arguments += [f"{name}={_listed(value)}" for name, value in self.attrs.items()]
        return f"{self.op}({', '.join(arguments)})"


def _listed(attribute: Any) -> str:
    if isinstance(attribute, np.ndarray):
        return f"<{attribute.dtype}{list(attribute.shape)}>"
    text = str(attribute) if isinstance(attribute, np.dtype | np.generic) else repr(attribute)
    return text if len(text) <= _LISTED_CHARACTERS else text[:_LISTED_CHARACTERS] + "..."


def label(index: int, instruction: Instruction) -> str:
    """Return the name that error messages use for an instruction."""
    source = instruction.source and f", at {instruction.source}"
    return f"instruction {index} ({instruction.op}{source})"


def relabelled(error: ErasedError, where: str) -> ErasedError:
    """Prefix the error's message with `where`, in place, and return the error."""
    error.args = (f"{where}: {error}",)
    return error


Visit: TypeAlias = Callable[[int, Definition, list[Value], tuple[Any, ...]], Sequence[Value]]


def walk(instructions: Sequence[Instruction], values: list[Value], visit: Visit) -> None:
    """Append `visit(index, definition, operands, attributes)` for each instruction to `values`."""
    for index, instruction in enumerate(instructions):
        try:
            definition = find_definition(instruction.op)
            attrs = instruction.attrs and {
                k: resolve(x, values) for k, x in instruction.attrs.items()
            }
            operands = pick(values, instruction.inputs, "inputs")
            attributes = definition.bind(len(operands), attrs)
            results = visit(index, definition, with_constants(definition, operands), attributes)
        except ErasedError as error:
            raise relabelled(error, label(index, instruction)) from error.__cause__
        values += results


def pick(values: Sequence[Any], numbers: Sequence[int | Literal], where: str) -> list[Any]:
    """Look up each value number in `values`, raising if one is undefined. Literals pass through."""
    try:
        return [x if isinstance(x, Literal) else values[x] for x in numbers]
    except IndexError:
        raise ProgramError(
            f"{where} needs value numbers below {len(values)}; got {numbers}"
        ) from None
