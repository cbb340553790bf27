"""The pass that gives each stored value a layout, and turns the schedule into tasks over views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erased.compiler.aliasing import Aliases
from erased.compiler.fusion import Group
from erased.dtypes import name_of
from erased.formulas.expression import Expression
from erased.graph.values import Apply, Constant, Convert, Graph, Kernel, Result, Value
from erased.graph.views import Alias, located
from erased.layout import (
    FIRST_OPERAND_BUFFER,
    Layout,
    View,
    constant_view,
    dense_layout,
    memory_order,
    view_of,
)  # fmt: skip
from erased.op_table import OPS
from erased.primitives.base import Allocate, Steps, Work
from erased.primitives.callback import Callback
from erased.primitives.indexing import DynamicUpdate
from erased.primitives.movement import Copy


class Task(NamedTuple):
    """Work, and the views that it is on."""

    work: Work
    dests: list[View]
    sources: list[View]
    label: str = ""


@dataclass(frozen=True)
class Formula(Work):
    """A group's expression, the values of it that are stored, and which of those are in place."""

    expression: Expression
    results: list[int]
    in_place: list[int]
    rank: int
    cached: bool = False  # whether the results are about to be read again

    @property
    def may_fail(self) -> bool:
        return bool(self.expression.checks)

    @property
    def free_axes(self) -> int:
        return 0 if self.may_fail else self.rank  # a slab's steps cannot fail

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return self.expression.lower(
            dests[0].shape, dests, sources, self.results, self.in_place, self.cached
        )

    def __str__(self) -> str:
        return "formula"


def copying(dest: View, source: View) -> Task:
    """A plain copy."""
    return Task(Copy(dest.dtype, dest.shape), [dest], [source])


class Placement:
    """Tasks, the results' layouts, and the bytes of each temporary by its buffer's number.

    Temporaries are numbered after the destinations and the inputs. `graph` has been pruned. An
    input that lies in a destination's memory has that destination, and its offset from it, among
    `homes`. It goes by the destination's number, so that hazards show.
    """

    def __init__(
        self, graph: Graph, inputs: Sequence[Layout], outs: Sequence[Layout | None],
        homes: Mapping[int, tuple[int, int]], aliases: Aliases,
    ) -> None:  # fmt: skip
        self.tasks: list[Task] = []
        self.temporaries: dict[int, int] = {}
        self.layouts = list(outs)
        self._results, self._label, self._aliases = graph.outputs, graph.label, aliases
        self._first_temporary = FIRST_OPERAND_BUFFER + len(outs) + len(inputs)
        self._views: dict[Value, View] = {}
        for n, value in enumerate(graph.inputs):
            operand, offset = homes.get(n, (len(outs) + n, 0))
            self._views[value] = view_of(inputs[n], FIRST_OPERAND_BUFFER + operand, offset)

    def place(self, schedule: Sequence[Value | Group]) -> None:
        """Add the tasks for a whole schedule."""
        parts = {(x.args[0], x.index): x for x in schedule if isinstance(x, Result)}
        for item in schedule:
            match item:
                case Group():
                    self._place_group(item)
                case Alias():
                    self._place_alias(item)
                case Kernel():
                    self._place_kernel(item, parts)

    def final_copies(self) -> list[Task]:
        """Of the results that were computed aside."""
        return [
            copying(self._dest(position), self._views[result])
            for position, result in enumerate(self._results)
            if self._views[result].buffer != FIRST_OPERAND_BUFFER + position
        ]

    def temporary(self, layout: Layout) -> View:
        """A buffer of its own, which the arena will find room for."""
        buffer = self._first_temporary + len(self.temporaries)
        self.temporaries[buffer] = layout.span
        return view_of(layout, buffer)

    def _view(self, value: Value) -> View:
        return constant_view(value.array) if isinstance(value, Constant) else self._views[value]

    def _dest(self, position: int, order: Sequence[int] | None = None) -> View:
        layout = self.layouts[position] or _dense(self._results[position], order)
        self.layouts[position] = layout
        return view_of(layout, FIRST_OPERAND_BUFFER + position)

    def _store(self, value: Value, order: Sequence[int] | None) -> View:
        position, view = self._aliases.destinations.get(value), None
        if position is not None:
            undoing = self._aliases.undoings.get(self._results[position], [])
            view = self._dest(position, None if undoing else order)
            for back in undoing:
                view = located(back, view) if view else None
        self._views[value] = view or self.temporary(_dense(value, order))
        return self._views[value]

    def _place_alias(self, alias: Alias) -> None:
        source = self._view(alias.args[0])
        while not (view := located(alias, source)):
            self.tasks.append(copying(self.temporary(_dense(alias.args[0], None)), source))
            source = self.tasks[-1].dests[0]
        self._views[alias] = view

    def _place_kernel(self, value: Kernel, parts: Mapping[tuple[Value, int], Value]) -> None:
        sources, primitive = [self._view(arg) for arg in value.args], value.primitive
        if value in self._aliases.undoings and sources[0].buffer < self._first_temporary:
            self._views[value] = sources[0]  # it was written there in the first place
            return
        if isinstance(primitive, Callback):
            dests = [
                self._store(parts[value, n], None)
                if (value, n) in parts
                else self.temporary(layout)
                for n, layout in enumerate(primitive.results)
            ]
        elif value in self._aliases.overwrites:
            dests = sources[:1]
            self._views[value] = sources[0]
        else:
            dests = [self._store(value, primitive.memory_order)]
        if isinstance(primitive, DynamicUpdate) and (window := _known_window(value, dests[0])):
            if (dests[0].buffer, dests[0].offset) != (sources[0].buffer, sources[0].offset):
                self.tasks.append(copying(dests[0], sources[0]))
            self.tasks.append(copying(window, sources[1]))
        else:
            self.tasks.append(Task(primitive, dests, sources, self._label(value)))

    def _place_group(self, group: Group) -> None:
        sources = [self._view(arg) for arg in group.needs]
        order = memory_order(sources, group.shape) if len(group.shape) > 1 else None
        dests = [self._store(value, order) for value in group.stored]
        read = {source.buffer for source in sources}
        in_place = [n for n, dest in enumerate(dests) if dest.buffer in read]
        expression, results, checker = _expression(group)
        formula = Formula(expression, results, in_place, len(group.shape))
        self.tasks.append(Task(formula, dests, sources, self._label(checker) if checker else ""))


def _known_window(update: Value, dest: View) -> View | None:
    """Where an update goes, if its starts are constant and in range."""
    _, patch, starts = update.args
    if not isinstance(starts, Constant):
        return None
    for axis, (start, extent) in enumerate(zip(starts.array.tolist(), patch.shape, strict=True)):
        if not 0 <= start <= dest.shape[axis] - extent:
            return None
        dest = dest.sliced(axis, start, extent)
    return dest


def _dense(value: Value, order: Sequence[int] | None) -> Layout:
    return dense_layout(value.dtype, value.shape, range(value.ndim) if order is None else order)


def _expression(group: Group) -> tuple[Expression, list[int], Value | None]:
    """A group's formula, its stored values, and the first value that checks its operands."""
    expression = Expression([name_of(arg.dtype) for arg in group.needs])
    numbers = {arg: number for number, arg in enumerate(group.needs)}
    checker = None
    for value in reversed(group.values):
        operands = []
        for arg in value.args:
            if isinstance(arg, Constant) and arg not in numbers:
                numbers[arg] = expression.constant(arg.array)
            operands.append(numbers[arg])
        match value:
            case Apply():
                numbers[value] = expression.apply(OPS[value.op], operands)
            case Convert():
                numbers[value] = expression.convert(operands[0], name_of(value.dtype))
            case _:
                numbers[value] = operands[0]
                expression.require("true", operands[1])
        if expression.checks and not checker:
            checker = value
    return expression, [numbers[value] for value in group.stored], checker
