"""The pass that does integer arithmetic in the narrowest dtype that its values' ranges allow.

Code for pixels widens them to int32 or int64 to be safe, and mostly needs only 16 bits.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence

from erased.formulas.ir import Formula, FormulaBuilder, Operation
from erased.formulas.passes import fold_constants, remove_dead, share_common
from erased.op_table import INTEGER, OPS, SIGNED

Range = tuple[int, int]
_NARROW = ("int16", "uint16", "int32", "uint32")
# Each of these takes its extremes where its operands have theirs.
_MONOTONIC: dict[str, Callable[..., int]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "negate": operator.neg,
    "maximum": max, "minimum": min, "clamp": lambda x, low, high: min(max(x, low), high),
    "shift_left": operator.lshift, "shift_right": operator.rshift,
    "floor_divide": operator.floordiv,
}  # fmt: skip


@functools.cache
def _limits(dtype: str) -> Range:
    bits = int(dtype.rpartition("t")[2]) - (dtype in SIGNED)
    return -(dtype in SIGNED) << bits, (1 << bits) - 1


def _holds(dtype: str, ranges: Sequence[Range]) -> bool:
    least, most = _limits(dtype)
    return all(least <= low and high <= most for low, high in ranges)


def _range(op: str, ranges: Sequence[Range]) -> Range | None:
    """Return the range of an op's exact result, or None if that is not known."""
    (low, high), (last_low, last_high) = ranges[0], ranges[-1]
    if op.startswith("shift") and not 0 <= last_low == last_high < 64:
        return None
    if OPS[op].guard and last_low <= 0:
        return None
    if op in _MONOTONIC:
        corners = [_MONOTONIC[op](*corner) for corner in itertools.product(*ranges)]
        return min(corners), max(corners)
    if op == "select" or OPS[op].result == "bool":
        return min(low, last_low), max(high, last_high)
    if op == "abs":
        return 0, max(-low, high)
    if op == "mod":
        return 0, last_high - 1
    if op == "bitwise_and" and max(low, last_low) >= 0:
        return 0, min([most for least, most in ranges if least >= 0])
    if op in ("bitwise_or", "bitwise_xor") and min(low, last_low) >= 0:
        return 0, (1 << max(high, last_high).bit_length()) - 1
    return None


def narrow(formula: Formula) -> Formula:
    """Return a formula with the same results, and the same inputs first."""
    builder, code = FormulaBuilder(), formula.code
    held: list[int] = []  # each value, in any dtype that holds it
    ranges: dict[int, Range] = {}

    def as_dtype(value: int, dtype: str) -> int:
        is_there = builder.code[held[value]].dtype == dtype
        return held[value] if is_there else builder.convert(held[value], dtype)

    for value, (op, dtype, args, literal) in enumerate(code):
        found, numbers = None, [x for x in args if x in ranges]
        working = code[args[-1]].dtype if args else dtype
        if op == "constant" and dtype in INTEGER:
            found = (int(code[value].number()),) * 2
        elif op == "convert" and dtype in INTEGER and (numbers or working == "bool"):
            found = ranges[args[0]] if numbers else (0, 1)
        elif op in OPS and working in INTEGER:
            if not op.startswith("shift") or code[args[1]].op == "constant":
                found = _range(op, [ranges[x] for x in numbers])
            wanted = [found or _limits(working), *map(ranges.__getitem__, numbers)]
            if found and _holds(working, wanted):
                size = _limits(working)[1] - _limits(working)[0]
                choices = [x for x in _NARROW if _limits(x)[1] - _limits(x)[0] <= size]
                choices.sort(
                    key=lambda x: (x[-2:], (x[0] == "u") != (op in ("mod", "floor_divide")))
                )
                working = next((x for x in choices if _holds(x, wanted)), working)
        is_exact = dtype in INTEGER and found is not None and _holds(dtype, [found])
        if dtype in INTEGER:
            ranges[value] = found if found and is_exact else _limits(dtype)
        if op == "convert" and numbers:
            if builder.code[held[args[0]]].dtype == "uint32" and dtype not in INTEGER:
                held[args[0]] = as_dtype(args[0], working)  # which may convert in fewer steps
            held.append(held[args[0]] if is_exact else as_dtype(args[0], dtype))
            continue
        dtype = working if op in OPS and numbers and dtype in INTEGER else dtype
        dtype = "uint8" if op == "convert" and is_exact else dtype  # of a bool
        args = tuple([as_dtype(x, working if x in ranges else code[x].dtype) for x in args])
        held.append(builder.add(Operation(op, dtype, args, literal)))
    results = [as_dtype(x, code[x].dtype) for x in formula.results]
    inputs = [n for n, x in enumerate(code) if x.op == "input"]
    kept = remove_dead(share_common(fold_constants(builder.finish([*results, *inputs]))))
    return kept._replace(results=kept.results[: len(results)])
