"""The pass that decides which values are written straight to a destination or over one another."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from erased.graph.fusion import Group
from erased.graph.values import Value, lower_copy


class Aliases(NamedTuple):
    """Where values go, other than into a temporary of their own."""

    overwrites: set[Value]  # updating kernels that work on their first argument's memory
    destinations: dict[Value, int]  # the first value to be written in each destination
    sources: dict[Value, Value]  # for a result that copies a view: the value that it is a view of


def find_aliases(
    schedule: Sequence[Value | Group], results: Sequence[Value], inplace: Mapping[int, Value]
) -> Aliases:
    """`inplace` has the input that some destinations hold. A result that would overwrite one before
    its last reader gets no destination: it is computed aside, and copied at the end."""
    base: dict[Value, Value] = {}  # whose memory a view walks
    last_read: dict[Value, int] = {}
    readers: dict[Value, int] = {}
    written: dict[Value, tuple[int, Value | Group]] = {}
    for place, item in enumerate(schedule):
        if isinstance(item, Group):
            written.update(dict.fromkeys(item.stored, (place, item)))
        elif item.kind == "view":
            base[item] = base.get(item.args[0], item.args[0])
        elif item.kind == "result":
            written[item] = written[item.args[0]]
        elif item.kind == "kernel":
            written[item] = (place, item)
        for arg in _reads(item):
            last_read[base.get(arg, arg)] = place
            readers[arg] = readers.get(arg, 0) + 1
    returned = set(results)

    def is_last_update(update: Value) -> bool:
        first, *others = update.args
        return last_read.get(first) == written[update][0] and first not in [
            base.get(x, x) for x in others
        ]

    overwrites = {
        value
        for value in written
        if value.kind == "kernel"
        and value.how.updates
        and value.args[0] in written
        and value.args[0] not in returned
        and is_last_update(value)
    }

    def may_overwrite(value: Value, source: Value) -> bool:
        place, item = written[value]
        if last_read.get(source, -1) != place:
            return last_read.get(source, -1) < place
        if isinstance(item, Group):  # each element is read before the same one is written
            return all(base.get(arg) is not source for arg in item.needs)
        return item.how.updates and item.args[0] is source and is_last_update(item)

    destinations, sources = {}, {}
    for position, result in enumerate(results):
        first = _viewed(result, readers) or result
        if first is not result and (
            first in returned or first not in written or position in inplace
        ):
            first = result
        if first is not result:
            sources[result] = first
        while first in overwrites:
            first = first.args[0]
        if position not in inplace or may_overwrite(first, inplace[position]):
            destinations[first] = position
    return Aliases(overwrites, destinations, sources)


def _reads(item: Value | Group) -> Sequence[Value]:
    return list(item.needs) if isinstance(item, Group) else item.args


def _viewed(result: Value, readers: Mapping[Value, int]) -> Value | None:
    """The value that `result` only copies, through views that can be undone, if nothing else
    needs it."""
    if result.kind != "kernel" or result.how.lower is not lower_copy or result.how.order:
        return None
    value = result.args[0]
    while value.kind == "view" and value.how.inverse and readers[value] == 1:
        value = value.args[0]
    return value if readers[value] == 1 and value is not result.args[0] else None
