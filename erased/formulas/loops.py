"""Names the inner loops, such as "add uint32", that do a legal formula's operations."""

import functools
import itertools

from erased.op_table import HALF, INEXACT, OPS, signless_dtype

_WIDER_THAN_FLOAT32 = ("int32", "uint32", "int64", "uint64", "float64", "complex128")


@functools.cache
def conversion_route(source: str, target: str) -> tuple[tuple[str, str], ...]:
    """Return the op and the dtype of each operation that leads from `source` to `target`.

    Halves convert by way of float32. A wider number gets there by rounding to odd, which keeps
    the second rounding correct.
    """
    if source == target:
        return ()
    if {source, target}.isdisjoint(HALF) or "float32" in (source, target):
        return (("convert", target),)
    first = "round_to_odd" if source in _WIDER_THAN_FLOAT32 else "convert"
    return (first, "float32"), ("convert", target)


@functools.cache
def loop_for(op: str, source: str, target: str) -> tuple[str, str]:
    """Return the two halves of the name of an operation's loop. `source` is its last argument's
    dtype, and `target` is its own."""
    if op == "round_to_odd":
        return "convert", f"{source} odd"
    if op == "convert":
        return op, f"{source} {target if source in INEXACT else signless_dtype(target)}"
    if op not in OPS:
        return op, source
    return op, "uint16" if source in HALF else OPS[op].loop_dtype(source)


@functools.cache
def conversion_loops(source: str, target: str) -> list[str]:
    """Return the names of the loops that convert `source` to `target`, in order."""
    steps = itertools.pairwise([("", source), *conversion_route(source, target)])
    return [" ".join(loop_for(op, before, after)) for (_, before), (op, after) in steps]
