"""The pass that decides which values are written straight to a destination or over one another."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from erased.compiler.fusion import Group
from erased.graph.values import Kernel, Result, Value
from erased.graph.views import Alias, inverse
from erased.primitives.movement import Copy


class Aliases(NamedTuple):
    """Where values go, other than into a temporary of their own."""

    overwrites: set[Value]  # updating kernels that work on their first argument's memory
    destinations: dict[Value, int]  # the first value to be written in each destination
    # For a result that copies a view: the inverses that lead from its destination to the base.
    undoings: dict[Value, list[Alias]]


def find_aliases(
    schedule: Sequence[Value | Group], results: Sequence[Value], inplace: Mapping[int, Value],
    aside: Collection[int] = (),
) -> Aliases:  # fmt: skip
    """`inplace` has the input that some destinations hold. A result that would overwrite one before
    its last reader gets no destination, nor do those that are `aside`: it is copied at the end."""
    base: dict[Value, Value] = {}  # whose memory a view walks
    last_read: dict[Value, int] = {}
    readers: dict[Value, int] = {}
    written: dict[Value, int] = {}  # at this place
    for place, item in enumerate(schedule):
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
        if isinstance(item := schedule[place], Group):  # it reads each element, then writes it
            return all(base.get(arg) is not source for arg in item.needs)
        if isinstance(item, Kernel) and item.primitive.reads_first:
            return True
        return is_last_update(item) and item.args[0] is source

    overwrites = {
        x
        for x in written
        if is_last_update(x) and x.args[0] in written and x.args[0] not in returned
    }
    destinations, undoings = {}, {}
    for position, result in enumerate(results):
        if position in aside:
            continue
        first, (viewed, undoing) = result, _viewed(result, readers)
        if undoing and viewed in written and viewed not in returned and position not in inplace:
            first, undoings[result] = viewed, undoing
        while first in overwrites:
            first = first.args[0]
        if position not in inplace or may_overwrite(first, inplace[position]):
            destinations[first] = position
    return Aliases(overwrites, destinations, undoings)


def _viewed(result: Value, readers: Mapping[Value, int]) -> tuple[Value, list[Alias]]:
    """The value that `result` only copies, if nothing else needs it, and the way back to it."""
    match result:
        case Kernel(args=(value,), primitive=Copy(order=None | ())):
            undoing = []
            while isinstance(value, Alias) and readers[value] == 1 and (back := inverse(value)):
                undoing.append(back)
                value = value.args[0]
            if readers[value] == 1:
                return value, undoing
    return result, []
