"""The pass that gathers element-wise values into groups, each of which is one pass over memory.

Values are visited last to first. A group runs at the place of its last value, and a value joins it
if nothing needs that value any sooner. Joining puts a value off, and so keeps what it reads alive.
So a group closes once it waits for more than one array, and no value is put off past an update of
what it reads, which would then need a copy.
"""

from collections import defaultdict
from collections.abc import Sequence

from erased._kernels.runtime.machine import TUNING
from erased.compiler.schedule import Group, Schedule
from erased.graph.values import Apply, Constant, Convert, Elementwise, Kernel, Value
from erased.graph.views import base_of
from erased.layout import Shape
from erased.op_table import OPS
from erased.primitives.movement import Concatenate, Pad
from erased.primitives.reduction import Reduce
from erased.products.convolution import Convolution
from erased.products.dot import Dot

# The limits of a group. A longer chain is split, so that its registers and operands stay in cache.
_MAX_VALUES = 1024
_MAX_OPERANDS = 64
_ASSEMBLED_SHARE = 6  # so many pads and concatenations count as one array, as few are stored


def _can_take(group: Group, value: Value) -> bool:
    """Return whether one pass can compute `value` too, without keeping more arrays alive."""
    operands = len(group.needs) + len(group.stored) + len(value.args)
    return (
        len(group.values) < _MAX_VALUES
        and operands <= _MAX_OPERANDS
        and (not group.awaited or group.awaited <= max(value.nbytes, group.values[0].nbytes))
    )


def _take(group: Group, value: Value) -> None:
    group.values.append(value)
    group.needs.pop(value, None)
    for arg in value.args:
        if not (isinstance(arg, Constant) and arg.array.size == 1):  # part of the formula
            group.needs[arg] = None


def _is_cheap(value: Value, least: int) -> bool:
    """Return whether a value costs no more to compute than to read. It does if it is one quick op
    on one stored array, not counting arrays of under `least` elements."""
    arrays = [arg for arg in value.args if arg.size >= least]
    is_quick = isinstance(value, Convert) or (isinstance(value, Apply) and OPS[value.op].cost == 1)
    return is_quick and len(arrays) == 1 and not isinstance(arrays[0], Elementwise)


def _is_worth_repeating(value: Value, users: Sequence[Group]) -> bool:
    repays = isinstance(value, Convert) or (
        value.nbytes > TUNING.cache_bytes and all(user.shape == value.shape for user in users)
    )
    return repays and _is_cheap(value, value.size) and all(_can_take(user, value) for user in users)


def _can_join(value: Value, users: Sequence[Group]) -> bool:
    """Return whether each user should compute a value. Only a cheap one is computed repeatedly."""
    if len(users) == 1:
        suits = users[0].shape == value.shape or isinstance(value, Convert) or value.size == 1
        return (suits or _is_cheap(value, 2)) and _can_take(users[0], value)
    return _is_worth_repeating(value, users)


class _Scheduler:
    def __init__(self, results: Sequence[Value], end: int, finishing: set[Value]) -> None:
        self._finishing = finishing
        self.schedule: list[Value | Group] = []  # last first
        self._end, self._results = end, set(results)
        self._kernels: dict[Value, list[Value]] = defaultdict(list)  # and views that read a value
        self._stored_for = dict.fromkeys(results, end)  # the first reader that is no group
        self._updated_at: dict[Value, int] = {}
        self._users: dict[Value, dict[Group, None]] = defaultdict(dict)
        self._viewers: dict[Value, dict[Group, None]] = defaultdict(
            dict
        )  # the users, views included
        self._assembled: set[Value] = set()  # pieces of pads and joins, which get their own groups
        self._newest: dict[Shape, Group] = {}

    def visit_other(self, value: Value, place: int) -> None:
        self.schedule.append(value)
        for arg in value.args:
            self._stored_for[arg] = place
            self._kernels[arg].append(value)
        if isinstance(value, Kernel):
            if value.primitive.updates:
                self._updated_at[value.args[0]] = place
            is_assembled = isinstance(value.primitive, Concatenate | Pad)
            self._assembled.update(map(base_of, value.args if is_assembled else ()))
            self._await(value, [], _ASSEMBLED_SHARE if is_assembled else 1)

    def visit_elementwise(self, value: Value, place: int) -> None:
        homes = users = list(self._users.pop(value, ()))
        is_stored, deadline = value in self._stored_for, self._deadline(value)
        if is_stored or not _can_join(value, users) or max(x.place for x in users) > deadline:
            first_use = min([self._stored_for.get(value, self._end)] + [x.place for x in users])
            is_repeated = self._only_feeds(value, users, deadline)
            latest = min(first_use, deadline)
            homes = [self._home(value, place, [] if is_repeated else users, latest)]
            if is_stored or users != homes:
                homes[0].stored.append(value)
            homes += [user for user in users if is_repeated and user not in homes]
        self._await(value, homes, 1)
        for group in homes:
            _take(group, value)
            for arg in value.args:
                if arg.args:
                    self._viewers[base_of(arg)][group] = None
                if isinstance(arg, Elementwise):
                    self._users[arg][group] = None

    def _only_feeds(self, value: Value, users: Sequence[Group], deadline: int) -> bool:
        """Return whether a value's users should compute it again, so that it need not be stored for
        the one reduction that reads it along its first axis, which tiles seldom span."""
        match self._kernels.get(value):
            case [Kernel(primitive=Reduce(axes=() | (0, *_)))] if value not in self._results:
                return _is_worth_repeating(value, users) and all(x.place < deadline for x in users)
        return False

    def _deadline(self, value: Value) -> int:
        """Return the latest place for a value: the next update of an array that it reads. An array
        of under half its size is copied instead."""
        bases = map(base_of, value.args) if self._updated_at else ()
        updated = [x for x in bases if x in self._updated_at and 2 * x.nbytes >= value.nbytes]
        return min([self._updated_at[x] for x in updated], default=self._end)

    def _home(self, value: Value, place: int, users: Sequence[Group], latest: int) -> Group:
        # What reads a product will run on its tiles, and so should hold nothing else.
        is_apart = value in self._assembled or value in self._finishing
        unrelated = None if is_apart else self._newest.get(value.shape)
        for home in (*users, unrelated):
            if (
                home
                and home.shape == value.shape
                and home.place <= latest
                and _can_take(home, value)
            ):
                return home
        self.schedule.append(home := Group(place, value.shape))
        if not is_apart:
            self._newest[value.shape] = home
        return home

    def _await(self, value: Value, homes: Sequence[Group], share: int) -> None:
        for group in self._viewers.pop(value, ()):
            if group not in homes:
                group.awaited += value.nbytes // share


def _finishing(values: Sequence[Value]) -> set[Value]:
    """Return the products, and the values that are made of all of one, element by element."""
    found = set[Value]()
    for value in values:
        if isinstance(value, Kernel) and isinstance(value.primitive, Dot | Convolution):
            found.add(value)
        elif found and not isinstance(value, Kernel):
            found.update([value for x in value.args if x in found and x.size == value.size])
    return found


def fuse(schedule: Schedule) -> Schedule:
    """Replace the element-wise values by groups."""
    values = [x for x in schedule.items if isinstance(x, Value)]
    if not any([isinstance(x, Elementwise) for x in values]):
        return schedule
    scheduler = _Scheduler(schedule.graph.outputs, len(values), _finishing(values))
    for place in reversed(range(len(values))):
        if isinstance(values[place], Elementwise):
            scheduler.visit_elementwise(values[place], place)
        else:
            scheduler.visit_other(values[place], place)
    return Schedule(schedule.graph, schedule.operands, scheduler.schedule[::-1])
