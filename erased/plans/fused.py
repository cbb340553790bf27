"""The plan for element-wise formulas."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from erased._kernels.python.arena import Arena
from erased._kernels.python.arrays import as_array
from erased._kernels.python.plan import Plan
from erased.checks import (
    InPlace,
    Operand,
    as_inplace,
    broadcast_shape,
    is_number_below,
    result_layouts,
)
from erased.dtypes import as_dtype, dtype_named, name_of, numeric_name
from erased.errors import DTypeError, ProgramError
from erased.formulas.ir import FormulaBuilder, find_op, operand_dtype
from erased.formulas.passes import optimise
from erased.layout import layout_of, memory_order, operand_views
from erased.naming import public
from erased.plans.binding import bindable, declare
from erased.primitives.elementwise import Map

MAX_INPUTS = 64
MAX_INSTRUCTIONS = 4096
MAX_OUTPUTS = 1024

Instructions: TypeAlias = Sequence[Sequence[Any]]


@public
class FusedPlan(Plan):
    """Evaluates a list of element-wise instructions in one pass. Replay takes `*xs`.

    The inputs broadcast together and are values `0..n-1`. Each instruction appends a value:
    `("multiply", 0, 1)`, `("constant", np.float32(2))` or `("convert", 3, "float64")`. `outputs`
    lists the values to return, by default the last.

    Raises `ProgramError` for a malformed instruction, and `UnsupportedOpError` for an unknown op.

    >>> x = np.array([3.0, 4.0])
    >>> er.FusedPlan([("multiply", 0, 0), ("add", 1, 0)], x)(x)
    array([12., 20.])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        instructions: Instructions,
        *xs: Operand,
        outputs: Sequence[int] | None = None,
        out: Any = None,
        inplace: InPlace = None,
    ) -> None:
        self._plan("FusedPlan", instructions, xs, outputs, out, inplace)

    def _plan(
        self, name: str, instructions: Any, xs: Sequence[Any], outputs: Any, out: Any, inplace: Any
    ) -> None:
        if len(xs) > MAX_INPUTS:
            raise ProgramError(f"{name} takes at most {MAX_INPUTS} inputs; got {len(xs)}")
        xs = tuple([layout_of(x, f"{name}: input {index}") for index, x in enumerate(xs)])
        builder = FormulaBuilder([numeric_name(x.dtype, f"{name}: each input") for x in xs])
        values = list(range(len(xs)))
        instructions = _as_list(instructions, MAX_INSTRUCTIONS, f"{name}: instructions")
        instructions = tuple([
            _append(builder, values, instruction, f"{name}: instruction {index}")
            for index, instruction in enumerate(instructions)
        ])  # fmt: skip
        outputs = [len(values) - 1] if outputs is None else outputs
        outputs = _as_list(outputs, MAX_OUTPUTS, f"{name}: outputs")
        outputs = _numbers(outputs, values, f"{name}: outputs")
        if not outputs:
            raise ProgramError(f"{name}: outputs needs at least one value; got none")

        results = [values[output] for output in outputs]
        shape = broadcast_shape([x.shape for x in xs], name)
        order = memory_order(xs, shape) if len(shape) > 1 else None
        inplace = as_inplace(inplace, len(results), len(xs), name)
        wanted = [(dtype_named(builder.code[value].dtype), shape, order) for value in results]
        out = result_layouts(out, wanted, xs, inplace, name)
        declare(name, xs, out)
        views = operand_views(out + xs)
        for result, source in inplace.items():
            views[len(out) + source] = views[result]
        work = Map(optimise(builder.finish(results)))
        steps = work.lower(views[: len(out)], views[len(out) :], Arena())
        options = {"outputs": outputs, "out": out, "inplace": inplace}
        self._prepare(name, (instructions, *xs), options, xs, out, steps, inplace, twins=True)


def _as_list(entries: Any, limit: int, where: str) -> Sequence[Any]:
    if not isinstance(entries, list | tuple | range):
        raise ProgramError(f"{where} needs a list; got {type(entries).__name__}")
    if len(entries) > limit:
        raise ProgramError(f"{where} may have at most {limit} entries; got {len(entries)}")
    return entries


def _numbers(numbers: Sequence[Any], values: list[int], where: str) -> tuple[int, ...]:
    for number in numbers:
        if not is_number_below(number, len(values)):
            raise ProgramError(f"{where} needs value numbers below {len(values)}; got {number!r}")
    return tuple(map(operator.index, numbers))


def _append(builder: FormulaBuilder, values: list[int], entry: Any, where: str) -> tuple[Any, ...]:
    """Add one instruction's value, and return the instruction as an immutable tuple."""
    if not isinstance(entry, tuple | list) or not entry or not isinstance(entry[0], str):
        raise ProgramError(f"{where} needs a tuple that starts with an op's name; got {entry!r}")
    kind, *arguments = entry
    if kind == "constant":
        item = arguments[0] if len(arguments) == 1 else None
        if not isinstance(item, np.generic | np.ndarray) or item.ndim or not name_of(item.dtype):
            raise ProgramError(
                f"{where} needs one NumPy number, such as np.float32(2); got {entry!r}"
            )
        item = as_array(item, where).copy()
        values.append(builder.constant(item))
        return (kind, item[()])
    if kind == "convert":
        if len(arguments) != 2:
            raise ProgramError(f"{where} needs a value and a dtype; got {entry!r}")
        (source,) = _numbers(arguments[:1], values, where)
        try:
            dtype = numeric_name(as_dtype(arguments[1]), "convert")
        except DTypeError as error:
            raise DTypeError(f"{where}: {error}") from None
        values.append(builder.convert(values[source], dtype))
        return (kind, source, dtype)
    op = find_op(kind, where)
    if len(arguments) != op.arity:
        raise ProgramError(f"{where}: {kind} needs {op.arity} operand(s); got {entry!r}")
    numbers = _numbers(arguments, values, where)
    operands = [values[number] for number in numbers]
    operand_dtype(op, [builder.code[operand].dtype for operand in operands], where)
    values.append(builder.apply(op, operands))
    return (kind, *numbers)
