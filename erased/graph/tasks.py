"""The pass that gives each stored value a layout, and turns the schedule into tasks over views."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from erased._kernels.python.layout import (
    FIRST_OPERAND_BUFFER,
    Layout,
    View,
    constant_view,
    dense_layout,
    memory_order,
    view_of,
)
from erased._kernels.runtime.step import Step
from erased.dtypes import name_of
from erased.graph.aliasing import Aliases
from erased.graph.fusion import Group, is_immediate
from erased.graph.values import Lower, Reduction, Value, lower_copy
from erased.lowering.checks import result_layout
from erased.lowering.contraction import Allocate
from erased.lowering.expression import Expression
from erased.op_table import OPS


class Task(NamedTuple):
    """Work whose steps are not planned yet, so that it can still be cut up or moved in memory."""

    lower: Lower
    dests: list[View]
    sources: list[View]
    label: str = ""
    free_axes: int = 0  # leading axes along which all its views can be cut
    reduction: Reduction | None = None


class Placement:
    """Tasks, the results' layouts, and the bytes of each temporary by its buffer's number.

    Temporaries are numbered after the destinations and the inputs.
    """

    def __init__(
        self,
        inputs: Sequence[Value],
        results: Sequence[Value],
        outs: Sequence[Layout | None],
        inplace: Mapping[int, int],
        aliases: Aliases,
    ) -> None:
        self.tasks: list[Task] = []
        self.temporaries: dict[int, int] = {}
        self.layouts = list(outs)
        self._results, self._aliases = results, aliases
        self._first_temporary = FIRST_OPERAND_BUFFER + len(results) + len(inputs)
        # An input that is overwritten goes by its destination's number, so that hazards show.
        shared = {source: result for result, source in inplace.items()}
        self._views = {
            value: view_of(
                value.how, FIRST_OPERAND_BUFFER + shared.get(index, len(results) + index)
            )
            for index, value in enumerate(inputs)
        }

    def place(self, schedule: Sequence[Value | Group]) -> None:
        """Add the tasks for a whole schedule."""
        parts: dict[Value, dict[int, Value]] = {}
        for item in schedule:
            if isinstance(item, Value) and item.kind == "result":
                parts.setdefault(item.args[0], {})[item.how[0]] = item
        for item in schedule:
            if isinstance(item, Group):
                self._place_group(item)
            elif item.kind == "view":
                self._place_view(item)
            elif item.kind == "kernel":
                self._place_kernel(item, parts.get(item))
        for position, result in enumerate(self._results):
            if self._views[result].buffer != FIRST_OPERAND_BUFFER + position:
                self.tasks.append(Task(lower_copy, [self._dest(position)], [self._views[result]]))

    def temporary(self, layout: Layout) -> View:
        """A buffer of its own, which the arena will find room for."""
        buffer = self._first_temporary + len(self.temporaries)
        self.temporaries[buffer] = layout.span
        return view_of(layout, buffer)

    def _view(self, value: Value) -> View:
        if value.kind == "constant" and value not in self._views:
            self._views[value] = constant_view(value.how)
        return self._views[value]

    def _dest(self, position: int, order: Sequence[int] | None = None) -> View:
        result = self._results[position]
        layout = self.layouts[position] or result_layout(
            None, result.dtype, result.shape, "", order
        )
        self.layouts[position] = layout
        return view_of(layout, FIRST_OPERAND_BUFFER + position)

    def _store(self, value: Value, order: Sequence[int] | None) -> View:
        position, view = self._aliases.destinations.get(value), None
        if position is not None:
            result = self._results[position]
            viewed = self._aliases.sources.get(result)
            view = self._dest(position, None if viewed else order)
            step = result.args[0] if viewed else None
            while view and step and step is not viewed:
                view, step = step.how.inverse(view), step.args[0]
        self._views[value] = view or self.temporary(
            dense_layout(value.dtype, value.shape, range(value.ndim) if order is None else order)
        )
        return self._views[value]

    def _place_view(self, value: Value) -> None:
        source = self._view(value.args[0])
        view = value.how.walk(source)
        if view is None:
            dense = self.temporary(Layout(source.dtype, source.shape))
            self.tasks.append(Task(lower_copy, [dense], [source], value.label))
            view = value.how.walk(dense)
        self._views[value] = view

    def _place_kernel(self, value: Value, parts: dict[int, Value] | None) -> None:
        sources = [self._view(arg) for arg in value.args]
        viewed = self._aliases.sources.get(value)
        if viewed and self._views[viewed].buffer < self._first_temporary:
            self._views[value] = sources[0]  # it was written there in the first place
            return
        if parts:
            metas = next(iter(parts.values())).how[1]
            dests = [
                self._store(parts[n], None) if n in parts else self.temporary(layout)
                for n, layout in enumerate(metas)
            ]
        elif value in self._aliases.overwrites:
            dests = sources[:1]
            self._views[value] = sources[0]
        else:
            dests = [self._store(value, value.how.order)]
        how = value.how
        self.tasks.append(
            Task(how.lower, dests, sources, value.label, how.free_axes, how.reduction)
        )

    def _place_group(self, group: Group) -> None:
        sources = [self._view(arg) for arg in group.needs]
        order = memory_order(sources, group.shape) if len(group.shape) > 1 else None
        dests = [self._store(value, order) for value in group.stored]
        read = {source.buffer for source in sources}
        in_place = [n for n, dest in enumerate(dests) if dest.buffer in read]
        expression, results, checker = _expression(group)

        def lower(dests: list[View], sources: list[View], _: Allocate) -> list[Step]:
            return expression.lower(dests[0].shape, dests, sources, results, in_place)

        free_axes = 0 if checker else len(group.shape)  # a slab's steps cannot fail
        self.tasks.append(
            Task(lower, dests, sources, (checker or group.values[0]).label, free_axes)
        )


def _expression(group: Group) -> tuple[Expression, list[int], Value | None]:
    """A group's formula, its stored values, and the first value that checks its operands."""
    expression = Expression([name_of(arg.dtype) for arg in group.needs])
    numbers = {arg: number for number, arg in enumerate(group.needs)}
    checker = None
    for value in reversed(group.values):
        for arg in value.args:
            if arg not in numbers and is_immediate(arg):
                numbers[arg] = expression.constant(arg.how)
        operands = [numbers[arg] for arg in value.args]
        if value.how == "convert":
            numbers[value] = expression.convert(operands[0], name_of(value.dtype))
        elif value.how == "require":
            numbers[value] = operands[0]
            expression.require("true", operands[1])
        else:
            numbers[value] = expression.apply(OPS[value.how], operands)
        checker = checker or (value if expression.checks else None)
    return expression, [numbers[value] for value in group.stored], checker
