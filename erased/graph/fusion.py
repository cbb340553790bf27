"""The pass that gathers element-wise values into groups, each of which is one pass over memory.

Values are visited last to first. A group runs at the place of its last value, and a value joins it
if nothing needs that value any sooner.
"""

from collections import defaultdict
from collections.abc import Sequence

from erased.graph.values import Constant, Convert, Elementwise, Value
from erased.layout import Shape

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
        for arg in value.args:
            if not (isinstance(arg, Constant) and arg.array.size == 1):  # part of an instruction
                self.needs[arg] = None


def _can_join(value: Value, users: Sequence[Group]) -> bool:
    """Whether each user should compute a value. A cheap one is worth repeating, or broadcasting."""
    if len(users) == 1:
        suits = users[0].shape == value.shape or isinstance(value, Convert) or value.size == 1
        return suits and users[0].has_room(value)
    is_cheap = isinstance(value, Convert) and not isinstance(value.args[0], Elementwise)
    return is_cheap and all(user.has_room(value) for user in users)


def fuse(values: Sequence[Value], results: Sequence[Value]) -> list[Value | Group]:
    """The values in the order to run them, with groups in the place of the element-wise ones."""
    groups_using: dict[Value, dict[Group, None]] = defaultdict(dict)
    stored_for = dict.fromkeys(results, len(values))  # the first place that is not in a group
    newest: dict[Shape, Group] = {}
    schedule: list[Value | Group] = []
    for place in reversed(range(len(values))):
        value = values[place]
        if not isinstance(value, Elementwise):
            schedule.append(value)
            stored_for.update(dict.fromkeys(value.args, place))
            continue
        homes = users = list(groups_using.pop(value, ()))
        is_stored = value in stored_for
        if is_stored or not _can_join(value, users):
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
            if is_stored or users != [home]:
                home.stored.append(value)
            homes = [home]
        for group in homes:
            group.add(value)
            for arg in value.args:
                if isinstance(arg, Elementwise):
                    groups_using[arg][group] = None
    return schedule[::-1]
