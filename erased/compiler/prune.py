"""The pass that removes dead and repeated code."""

import dataclasses

from erased.compiler.schedule import Schedule
from erased.graph.queries import ancestors
from erased.graph.values import Elementwise, Graph, Kernel, Result, Value, copied


def prune(schedule: Schedule) -> Schedule:
    """List the live, distinct values in order.

    Each result must be written to its own destination, so one that is an input, a view or another
    result gets a copy.
    """
    inputs, outputs, label = schedule.graph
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
    return Schedule(Graph(inputs, list(results), label), schedule.operands, values)
