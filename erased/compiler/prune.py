"""The pass that removes dead and repeated code."""

import dataclasses
import operator
from collections.abc import Sequence

from erased.graph.values import Elementwise, Kernel, Result, Value, copied

_COMPARED_DEPTH = 8


def ancestors(roots: Sequence[Value]) -> list[Value]:
    """Everything that `roots` depend on, themselves included, each after its arguments."""
    seen, pending = set(roots), list(roots)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=operator.attrgetter("serial"))


def are_same(a: Value, b: Value, depth: int = _COMPARED_DEPTH) -> bool:
    """Whether two values are computed in the same way, as far as a short look can tell."""
    return a is b or (
        depth > 0
        and (type(a), a.dtype, a.shape, a.detail()) == (type(b), b.dtype, b.shape, b.detail())
        and len(a.args) == len(b.args)
        and all(are_same(x, y, depth - 1) for x, y in zip(a.args, b.args, strict=True))
    )


def prune(outputs: Sequence[Value]) -> tuple[list[Value], list[Value]]:
    """The live, distinct values in order, and the results among them.

    Each result is computed, and is no other result, so that it can be written to a destination.
    """
    distinct: dict[tuple[object, ...], Value] = {}
    changed: dict[Value, Value] = {}
    for old in ancestors(outputs):
        value = old
        if changed and not changed.keys().isdisjoint(old.args):
            value = dataclasses.replace(old, args=tuple([changed.get(x, x) for x in old.args]))
        key = type(value), value.dtype, value.shape, value.args, value.detail()
        value = distinct.setdefault(key, value)
        if value is not old:
            changed[old] = value
    values = list(distinct.values())
    results: dict[Value, None] = {}
    for output in outputs:
        output = changed.get(output, output)
        if output in results or not isinstance(output, Elementwise | Kernel | Result):
            output = copied(output)
            values.append(output)
        results[output] = None
    return values, list(results)
