"""The pass that gathers element-wise values into groups, each of which is one pass over memory.

Values are visited last to first. A group runs at the place of its last value, and a value joins it
if nothing needs that value any sooner.
"""

from collections import defaultdict
from collections.abc import Sequence

from erased.graph.values import Value
from erased.lowering.checks import Shape

# In one group. A longer chain is split, so that its registers and operands stay in cache.
_MAX_VALUES = 1024
_MAX_OPERANDS = 64


class Group:
    """Element-wise values that are computed together, and those of them that are stored."""

    __slots__ = ("needs", "place", "shape", "stored", "values")

    def __init__(self, place: int, shape: Shape) -> None:
        self.place, self.shape = place, shape
        self.values: list[Value] = []  # last first
        self.stored: list[Value] = []
        self.needs: dict[Value, None] = {}  # from outside, in a repeatable order

    def has_room(self, value: Value) -> bool:
        """Whether one pass can take `value` too."""
        operands = len(self.needs) + len(self.stored) + len(value.args)
        return len(self.values) < _MAX_VALUES and operands <= _MAX_OPERANDS

    def add(self, value: Value) -> None:
        """Compute `value` here."""
        self.values.append(value)
        self.needs.pop(value, None)
        self.needs.update({arg: None for arg in value.args if not is_immediate(arg)})


def is_immediate(value: Value) -> bool:
    """Whether a value is part of the instructions that use it."""
    return value.kind == "constant" and value.size == 1


def _is_cheap_to_repeat(value: Value, users: Sequence[Group]) -> bool:
    """Whether its users should each compute a value, even over a larger shape than its own."""
    if len(users) == 1:
        return value.size == 1 or value.how == "convert"
    return value.how == "convert" and value.args[0].kind != "map"


def fuse(values: Sequence[Value], results: Sequence[Value]) -> list[Value | Group]:
    """The values in the order to run them, with each map replaced by at most one group."""
    groups_using: dict[Value, dict[Group, None]] = defaultdict(dict)
    stored_for = dict.fromkeys(results, len(values))  # the first place that is not in a group
    newest: dict[Shape, Group] = {}
    schedule: list[Value | Group] = []
    for place in reversed(range(len(values))):
        value = values[place]
        if value.kind != "map":
            schedule.append(value)
            stored_for.update(dict.fromkeys(value.args, place))
            continue
        homes = list(groups_using.pop(value, ()))
        if (
            value in stored_for
            or not _is_cheap_to_repeat(value, homes)
            or not all(group.has_room(value) for group in homes)
        ):
            users = homes
            first_use = min([stored_for.get(value, len(values))] + [user.place for user in users])
            home = next(
                (user for user in users if user.place == first_use), newest.get(value.shape)
            )
            if not (
                home
                and home.shape == value.shape
                and home.place <= first_use
                and home.has_room(value)
            ):
                home = newest[value.shape] = Group(place, value.shape)
                schedule.append(home)
            if value in stored_for or users != [home]:
                home.stored.append(value)
            homes = [home]
        for group in homes:
            group.add(value)
            for arg in value.args:
                if arg.kind == "map":
                    groups_using[arg][group] = None
    return schedule[::-1]
