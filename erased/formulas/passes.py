"""The passes over a formula. Each returns a new formula, whose results have the same bits."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from erased._kernels.runtime.evaluation import evaluate
from erased.dtypes import dtype_named
from erased.formulas.ir import Formula, FormulaBuilder, Operation
from erased.formulas.loops import conversion_route, loop_for
from erased.op_table import HALF, INTEGER, NATIVE_FLOAT, OPS, SIGNED

_SIGN_BIT_OPS = {"abs": ("bitwise_and", 0x7FFF), "negate": ("bitwise_xor", 0x8000)}  # for halves
_MAX_EXPONENT = 126  # a larger power of two has no normal reciprocal in float32
_cached = functools.lru_cache(256)  # a formula has no shape, so it often comes again


def _rewritten(formula: Formula, rule: Callable[[FormulaBuilder, Operation], int]) -> Formula:
    """Build a formula by giving each operation to `rule`, which returns its new value."""
    builder, numbers = FormulaBuilder(), list[int]()
    for op, dtype, args, literal in formula.code:
        operation = Operation(op, dtype, tuple([numbers[x] for x in args]), literal)
        numbers.append(rule(builder, operation))
    return builder.finish([numbers[x] for x in formula.results])


def _reordered(formula: Formula, values: Sequence[int]) -> Formula:
    """Keep only the operations that define `values`, in that order."""
    numbers = {old: new for new, old in enumerate(values)}
    code = [
        Operation(op, dtype, tuple([numbers[x] for x in args]), literal)
        for op, dtype, args, literal in map(formula.code.__getitem__, values)
    ]
    return Formula(tuple(code), tuple([numbers[x] for x in formula.results]))


def _converted(builder: FormulaBuilder, value: int, target: str) -> int:
    for op, dtype in conversion_route(builder.code[value].dtype, target):
        value = builder.add(Operation(op, dtype, (value,)))
    return value


def _legal(builder: FormulaBuilder, operation: Operation) -> int:
    op, dtype, args, _ = operation
    if op == "convert":
        return _converted(builder, args[0], dtype)
    if op not in OPS or op == "select":
        return builder.add(operation)
    source, guard = builder.code[args[-1]].dtype, OPS[op].guard
    if guard and source in (SIGNED if guard == "exponent" else INTEGER):
        builder.add(Operation(f"check {guard}", "", args[1:]))
    if source not in HALF:
        return builder.add(operation)
    if op in _SIGN_BIT_OPS:
        op, bits = _SIGN_BIT_OPS[op]
        mask = builder.add(Operation("constant", dtype, (), np.uint16(bits).tobytes()))
        return builder.add(Operation(op, dtype, (args[0], mask)))
    wide = [_converted(builder, x, "float32") for x in args]
    return _converted(builder, builder.apply(OPS[op], wide), dtype)


def legalise(formula: Formula) -> Formula:
    """Leave only operations that the loops have: do arithmetic on halves in float32, and check
    the operands of integer divisions and powers."""
    return _rewritten(formula, _legal)


def _folded(builder: FormulaBuilder, operation: Operation) -> int:
    op, dtype, args, _ = operation
    if not args or (last := builder.code[args[-1]]).op != "constant":
        return builder.add(operation)
    is_refused = not builder.code[-1].dtype  # an op comes straight after its check
    if all(builder.code[x].op == "constant" for x in args) and not is_refused:
        loop = " ".join(loop_for(op, last.dtype, dtype))
        item = evaluate(loop, [builder.code[x].literal for x in args])
        if item is not None and not dtype:
            return -1  # the check always passes
        if item is not None:
            return builder.add(
                Operation("constant", dtype, (), item[: dtype_named(dtype).itemsize])
            )
    elif op == "divide" and dtype in NATIVE_FLOAT:
        fraction, exponent = math.frexp(last.number())
        if abs(fraction) == 0.5 and abs(exponent) < _MAX_EXPONENT:
            factor = builder.constant(np.array(1 / float(last.number()), dtype))
            return builder.add(Operation("multiply", dtype, (args[0], factor)))
    return builder.add(operation)


def fold_constants(formula: Formula) -> Formula:
    """Run each operation on constants now, with the loop that would run it later. A division by a
    power of two becomes a multiplication, which rounds in the same way."""
    return _rewritten(formula, _folded)


def share_common(formula: Formula) -> Formula:
    """Compute each common subexpression once."""
    seen: dict[Operation, int] = {}
    return _rewritten(
        formula, lambda builder, x: seen[x] if x in seen else seen.setdefault(x, builder.add(x))
    )


def _only(formula: Formula, roots: Sequence[int]) -> Formula:
    live = set(roots)
    for value in reversed(range(len(formula.code))):
        live.update(formula.code[value].args if value in live else ())
    return _reordered(formula, sorted(live))


def remove_dead(formula: Formula) -> Formula:
    """Drop the operations that no result or check depends on."""
    return _only(formula, formula.results + formula.checks)


@_cached
def split_checks(formula: Formula) -> tuple[Formula, Formula]:
    """Return the formula that only checks, which may be empty, and the one that only computes."""
    return _only(formula._replace(results=()), formula.checks), _only(formula, formula.results)


@_cached
def hoist(formula: Formula, uniform_inputs: tuple[bool, ...]) -> Formula:
    """Move out of the loop all that depends only on constants and on the `uniform_inputs`, which
    are broadcast along a line."""
    is_uniform, first = list(uniform_inputs), len(uniform_inputs)
    for operation in formula.code[first:]:
        is_uniform.append(all([is_uniform[x] for x in operation.args]))
    order = sorted(range(first, len(is_uniform)), key=lambda value: not is_uniform[value])
    hoisted = _reordered(formula, [*range(first), *order])
    return hoisted._replace(loop_start=first + sum(is_uniform[first:]))


def composed(
    first: Formula, second: Formula, places: Sequence[int | None], kept: Sequence[int] = ()
) -> Formula:
    """Return the formula that does both. `places` has, for each of the second's operands, its place
    among the new formula's, or None for the first's first result. The first's operands keep their
    places. The results are the second's, and then those of the first that are `kept`."""
    inputs = {x.literal: x for x in first.code if x.op == "input"}
    for x in second.code:
        if x.op == "input" and (place := places[x.literal]) is not None:
            inputs[place] = x._replace(literal=place)
    builder, numbers = FormulaBuilder(), {place: n for n, place in enumerate(inputs)}
    builder.code = list(inputs.values())

    def appended(formula: Formula, input_value: Callable[[int], int]) -> list[int]:
        values = list[int]()
        for x in formula.code:
            x = x._replace(args=tuple([values[n] for n in x.args]))
            values.append(input_value(x.literal) if x.op == "input" else builder.add(x))
        return [values[n] for n in formula.results]

    early = appended(first, numbers.__getitem__)
    late = appended(second, lambda n: early[0] if (at := places[n]) is None else numbers[at])
    return builder.finish([*late, *[early[n] for n in kept]])


@_cached
def optimise(formula: Formula) -> Formula:
    """Run the passes that do not depend on the operands' layouts."""
    return remove_dead(share_common(fold_constants(legalise(formula))))
