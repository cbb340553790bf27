"""Prints what each pass makes of a graph."""

from collections.abc import Sequence

from erased.compiler.schedule import Group, Schedule
from erased.compiler.tasks import TaskList
from erased.compiler.tiling.loops import TileLoops
from erased.graph.values import Apply, Constant, Kernel, Result, Value
from erased.graph.views import AffineView
from erased.primitives.elementwise import Map


class Listing:
    """Pass its `show` to `compile_graph`. A value keeps its name from one pass to the next."""

    def __init__(self) -> None:
        self.stages: dict[str, list[str]] = {}
        self._numbers: dict[int, int] = {}

    def __str__(self) -> str:
        return "\n".join(["\n  ".join([f"{name}:", *lines]) for name, lines in self.stages.items()])

    def show(self, name: str, stage: object) -> None:
        """Add what one pass made. The last one's steps are for `Plan.explain` to print."""
        if isinstance(stage, TaskList):
            lines = self.stages[name] = []
            for work, dests, sources, _ in stage.tasks:
                code = str(work.formula).splitlines() if isinstance(work, Map) else []
                lines.append(
                    str(work) if isinstance(work, TileLoops) else f"{dests} = {work}{sources}"
                )
                lines += [f"  {line}" for line in code]
        elif isinstance(stage, Schedule):
            lines = self.stages[name] = [line for item in stage.items for line in self._item(item)]
            lines.append(f"return {self._names(stage.graph.outputs)}")
            lines += [
                f"{self._names([x])} goes to result {n}" for x, n in stage.destinations.items()
            ]
            lines += sorted([f"{self._names([x])} is done in place" for x in stage.overwrites])

    def _item(self, item: Value | Group) -> list[str]:
        if isinstance(item, Value):
            return [self._value(item)]
        values = [f"  {self._value(x)}" for x in reversed(item.values)]
        return [f"group, storing {self._names(item.stored)}", *values]

    def _names(self, values: Sequence[Value]) -> str:
        return ", ".join(
            [f"%{self._numbers.setdefault(x.serial, len(self._numbers))}" for x in values]
        )

    def _value(self, value: Value) -> str:
        args = self._names(value.args)
        match value:
            case Apply():
                text = f"{value.op}({args})"
            case Kernel():
                text = f"{value.primitive}({args})"
            case AffineView():
                text = f"{args}{value.index_map}"
            case Result():
                text = f"result {value.index} of {args}"
            case Constant() if value.size == 1:
                text = str(value.array.item())
            case _:
                text = f"{type(value).__name__.lower()}({args})"
        return f"{self._names([value])}: {value.dtype}{list(value.shape)} = {text}"
