"""The pass that gives each stored value a layout, and turns the schedule into tasks over views."""

import functools
from collections.abc import Sequence

from erased.checks import result_layouts
from erased.compiler.schedule import Group, Schedule
from erased.compiler.tasks import Task, TaskList, Temporaries, copying
from erased.dtypes import name_of
from erased.formulas.ir import Formula, FormulaBuilder, Operation
from erased.formulas.passes import optimise
from erased.graph.queries import may_fail
from erased.graph.values import Apply, Constant, Convert, Kernel, Result, Value
from erased.graph.views import Alias, located
from erased.layout import (
    FIRST_OPERAND_BUFFER,
    Layout,
    View,
    constant_view,
    dense_layout,
    memory_order,
    view_of,
)
from erased.op_table import OPS
from erased.primitives.elementwise import Map
from erased.primitives.indexing import CheckIndices, DynamicUpdate, Gather


class _Placement:
    """An input that lies in a destination's memory takes that destination's buffer number, so that
    later passes can see the hazard."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, (graph, operands) = schedule, schedule[:2]
        self.tasks, self.temporaries = list[Task](), Temporaries()
        self.layouts = _fixed_layouts(schedule)
        self.views: dict[Value, View] = {}
        homes = {**{x: (result, 0) for result, x in operands.inplace.items()}, **operands.anchors}
        for n, (value, layout) in enumerate(zip(graph.inputs, operands.inputs, strict=True)):
            operand, offset = homes.get(n, (len(graph.outputs) + n, 0))
            self.views[value] = view_of(layout, FIRST_OPERAND_BUFFER + operand, offset)

    @functools.cached_property
    def _parts(self) -> dict[tuple[Value, int], Value]:
        return {(x.args[0], x.index): x for x in self.schedule.items if isinstance(x, Result)}

    def _view(self, value: Value) -> View:
        return constant_view(value.array) if isinstance(value, Constant) else self.views[value]

    def dest(self, position: int, order: Sequence[int] | None = None) -> View:
        """Return a result's destination. If its layout is still open, it is dense in `order`."""
        layout = self.layouts[position] or _dense(self.schedule.graph.outputs[position], order)
        self.layouts[position] = layout
        return view_of(layout, FIRST_OPERAND_BUFFER + position)

    def _store(self, value: Value, order: Sequence[int] | None) -> View:
        """Choose where a value is written: to a destination if it can be, or to a temporary."""
        position, view = self.schedule.destinations.get(value), None
        if position is not None:
            inverses = self.schedule.inverses.get(self.schedule.graph.outputs[position], [])
            view = self.dest(position, None if inverses else order)
            for inverse in inverses:
                view = located(inverse, view) if view else None
        self.views[value] = view or self.temporaries.new(_dense(value, order))
        return self.views[value]

    def place_alias(self, alias: Alias) -> None:
        source = self._view(alias.args[0])
        while not (view := located(alias, source)):
            self.tasks.append(copying(self.temporaries.new(_dense(alias.args[0], None)), source))
            source = self.tasks[-1].dests[0]
        self.views[alias] = view

    def place_kernel(self, value: Kernel) -> None:
        sources, primitive = [self._view(arg) for arg in value.args], value.primitive
        label = self.schedule.graph.label(value)
        order = primitive.order_for(sources, value in self.schedule.destinations)
        is_done = value in self.schedule.inverses and sources[0].buffer not in self.temporaries
        if is_done or value in self.schedule.overwrites:
            self.views[value] = sources[0]
        if is_done:  # it would copy what was written straight to its destination
            return
        dests = [self.views.get(value) or self._store(value, order)]
        for n, (dtype, shape) in enumerate(primitive.results[1:], 1):
            dests.append(self._store(self._parts.get((value, n)) or Value(dtype, shape, ()), order))
        if isinstance(primitive, Gather) and primitive.may_fail:
            check = CheckIndices(primitive, sources[0].shape)
            self.tasks.append(Task(check, [], sources[1:], label))
            primitive = Gather(value.dtype, value.shape, primitive.windows, primitive.mode, True)
        if isinstance(primitive, DynamicUpdate) and (window := _known_window(value, dests[0])):
            if (dests[0].buffer, dests[0].offset) != (sources[0].buffer, sources[0].offset):
                self.tasks.append(copying(dests[0], sources[0]))
            self.tasks.append(copying(window, sources[1]))
        else:
            parts = primitive.parts(dests, sources, self.temporaries.new)
            self.tasks += [Task(*part, label) for part in parts]

    def place_group(self, group: Group) -> None:
        sources, work = [self._view(arg) for arg in group.needs], Map(optimise(_formula(group)))
        order = memory_order(sources, group.shape) if len(group.shape) > 1 else None
        dests = [self._store(value, order) for value in group.stored]
        checker = work.may_fail and next(filter(may_fail, reversed(group.values)), None)
        label = self.schedule.graph.label(checker) if checker else ""
        self.tasks.append(Task(work, dests, sources, label))


def _fixed_layouts(schedule: Schedule) -> list[Layout | None]:
    """Check `out` and `inplace`, and return the layout of each result that they fix."""
    name, inputs, out, inplace = schedule.operands[:4]
    if out is None and not inplace:
        return [None] * len(schedule.graph.outputs)
    wanted = [(value.dtype, value.shape, None) for value in schedule.graph.outputs]
    given = out if isinstance(out, tuple | list) else [out] * len(wanted)
    layouts = result_layouts(out, wanted, inputs, dict(inplace), name)
    return [x if given[n] is not None or n in inplace else None for n, x in enumerate(layouts)]


def _known_window(update: Value, dest: View) -> View | None:
    """Return where an update goes, if its starts are constant and in range."""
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


def _formula(group: Group) -> Formula:
    builder = FormulaBuilder([name_of(arg.dtype) for arg in group.needs])
    numbers = {arg: number for number, arg in enumerate(group.needs)}
    for value in reversed(group.values):
        for arg in value.args:
            if isinstance(arg, Constant) and arg not in numbers:
                numbers[arg] = builder.constant(arg.array)
        args = [numbers[arg] for arg in value.args]
        match value:
            case Apply():
                numbers[value] = builder.apply(OPS[value.op], args)
            case Convert():
                numbers[value] = builder.convert(args[0], name_of(value.dtype))
            case _:
                numbers[value] = args[0]
                builder.add(Operation("check true", "", (args[1],)))
    return builder.finish([numbers[value] for value in group.stored])


def place(schedule: Schedule) -> TaskList:
    """Make a task for each group and kernel. A view needs none, but for a reshape that must copy.
    Results that could not be written to their destinations are copied there at the end."""
    placement = _Placement(schedule)
    for item in schedule.items:
        match item:
            case Group():
                placement.place_group(item)
            case Alias():
                placement.place_alias(item)
            case Kernel():
                placement.place_kernel(item)
    for position, result in enumerate(schedule.graph.outputs):
        if placement.views[result].buffer != FIRST_OPERAND_BUFFER + position:
            placement.tasks.append(copying(placement.dest(position), placement.views[result]))
    outputs = [layout for layout in placement.layouts if layout]
    return TaskList(placement.tasks, placement.temporaries, schedule.operands, outputs)
