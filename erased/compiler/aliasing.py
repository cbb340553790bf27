"""The pass that decides which values are written straight to a destination or over one another."""

from collections.abc import Mapping

from erased.compiler.schedule import Group, Schedule
from erased.graph.values import Constant, Input, Kernel, Result, Value
from erased.graph.views import Alias, base_of, inverse
from erased.primitives.movement import Copy


def find_aliases(schedule: Schedule) -> Schedule:
    """Choose the values that need no temporary. A result gets no destination here if it would
    overwrite an input before that input's last reader: it is copied there at the end."""
    (inputs, results, _), items = schedule.graph, schedule.items
    inplace = {result: inputs[n] for result, n in schedule.operands.inplace.items()}
    base: dict[Value, Value] = {}  # the value whose memory each view shares
    last_read: dict[Value, int] = {}
    readers: dict[Value, int] = {}
    written: dict[Value, int] = {}  # the place at which each stored value is
    for place, item in enumerate(items):
        match item:
            case Group():
                written.update(dict.fromkeys(item.stored, place))
            case Kernel():
                written[item] = place
            case Alias():
                base[item] = base.get(item.args[0], item.args[0])
            case Result():
                written[item] = written[item.args[0]]
        for arg in item.needs if isinstance(item, Group) else item.args:
            last_read[base.get(arg, arg)] = place
            readers[arg] = readers.get(arg, 0) + 1
    returned = set(results)

    def is_last_update(value: Value) -> bool:
        return (
            isinstance(value, Kernel)
            and value.primitive.updates
            and last_read.get(value.args[0]) == written[value]
            and value.args[0] not in [base.get(x, x) for x in value.args[1:]]
        )

    def may_overwrite(value: Value, source: Value) -> bool:
        place = written[value]
        if last_read.get(source, -1) != place:
            return last_read.get(source, -1) < place
        if isinstance(item := items[place], Group):  # it reads each element, then writes it
            return all(base.get(arg) is not source for arg in item.needs)
        if isinstance(item, Kernel) and item.primitive.reads_first:
            return True
        return is_last_update(item) and item.args[0] is source

    overwrites = {
        x
        for x in written
        if is_last_update(x) and x.args[0] in written and x.args[0] not in returned
    }
    destinations, inverses = {}, {}
    for position, result in enumerate(results):
        if position in schedule.operands.overlapping:
            continue
        first, (viewed, way_back) = result, _viewed(result, readers)
        if way_back and viewed in written and viewed not in returned and position not in inplace:
            first, inverses[result] = viewed, way_back
        while first in overwrites:
            first = first.args[0]
        if position not in inplace or may_overwrite(first, inplace[position]):
            destinations[first] = position
    return Schedule(schedule.graph, schedule.operands, items, overwrites, destinations, inverses)


def _viewed(result: Value, readers: Mapping[Value, int]) -> tuple[Value, list[Alias]]:
    """If `result` only copies a view of a value that nothing else reads, return that value, and
    the inverse views that lead from `result` to it."""
    match result:
        case Kernel(args=(value,), primitive=Copy(order=None | ())):
            way_back = []
            is_computed = not isinstance(base_of(value), Input | Constant)
            while (
                is_computed
                and isinstance(value, Alias)
                and readers[value] == 1
                and (back := inverse(value))
            ):
                way_back.append(back)
                value = value.args[0]
            if readers[value] == 1:
                return value, way_back
    return result, []
