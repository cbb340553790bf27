"""The pass that removes dead and repeated code."""

from collections.abc import Hashable, Sequence

from erased.graph.values import Value, copied


def ancestors(roots: Sequence[Value]) -> list[Value]:
    """Everything that `roots` depend on, themselves included, each after its arguments."""
    seen, pending = set(roots), list(roots)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=lambda value: value.serial)


def prune(outputs: Sequence[Value]) -> tuple[list[Value], list[Value]]:
    """The live, distinct values in order, and the outputs among them. Rewrites their arguments."""
    first: dict[tuple[Hashable, ...], Value] = {}
    same: dict[Value, Value] = {}
    values = []
    for value in ancestors(outputs):
        value.args = tuple([same.get(arg, arg) for arg in value.args])
        twin = value
        if value.key is not None:
            twin = first.setdefault((value.kind, value.key, value.args), value)
        if twin is value:
            values.append(value)
        else:
            same[value] = twin
    return values, [same.get(output, output) for output in outputs]


def own_results(values: list[Value], outputs: Sequence[Value]) -> list[Value]:
    """Make each output a value that is computed, and is no other output. Appends to `values`."""
    results: dict[Value, None] = {}
    for output in outputs:
        if output.kind in ("input", "constant", "view") or output in results:
            output = copied(output)
            values.append(output)
        results[output] = None
    return list(results)
