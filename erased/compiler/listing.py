"""What a graph is before and after each pass, as text."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from erased.compiler.aliasing import Aliases
from erased.compiler.fusion import Group
from erased.compiler.prune import ancestors
from erased.compiler.tasks import Task
from erased.graph.values import Apply, Constant, Graph, Kernel, Result, Value
from erased.graph.views import Strided

Stage: TypeAlias = Graph | Sequence[Value | Group] | Aliases | Sequence[Task]
Show: TypeAlias = Callable[[str, Stage], None]


class Listing:
    """Pass its `show` to `compile_graph`. A value keeps its name from one pass to the next."""

    def __init__(self) -> None:
        self.stages: dict[str, list[str]] = {}
        self._numbers: dict[int, int] = {}

    def __str__(self) -> str:
        return "\n".join(["\n  ".join([f"{name}:", *lines]) for name, lines in self.stages.items()])

    def show(self, name: str, stage: Stage) -> None:
        """Add what one pass made."""
        if isinstance(stage, Graph):
            lines = [self._value(x) for x in ancestors([*stage.inputs, *stage.outputs])]
            lines.append(f"return {self._names(stage.outputs)}")
        elif isinstance(stage, Aliases):
            lines = [
                f"{self._names([x])} goes to result {n}" for x, n in stage.destinations.items()
            ]
            lines += sorted([f"{self._names([x])} is done in place" for x in stage.overwrites])
        else:
            lines = [line for item in stage for line in self._item(item)]
        self.stages[name] = lines

    def _item(self, item: Value | Group | Task) -> list[str]:
        match item:
            case Value():
                return [self._value(item)]
            case Group():
                values = [f"  {self._value(x)}" for x in reversed(item.values)]
                return [f"group, storing {self._names(item.stored)}", *values]
        return [f"{item.dests} = {item.work}{item.sources}"]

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
            case Strided():
                text = f"{args}{value.walk}"
            case Result():
                text = f"result {value.index} of {args}"
            case Constant() if value.size == 1:
                text = str(value.array.item())
            case _:
                text = f"{type(value).__name__.lower()}({args})"
        return f"{self._names([value])}: {value.dtype}{list(value.shape)} = {text}"
