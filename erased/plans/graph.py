"""The plan of a small graph."""

from collections.abc import Sequence
from typing import Any

from erased._kernels.python.plan import Plan
from erased.checks import result_layouts
from erased.compiler.pipeline import compile_graph
from erased.compiler.schedule import Operands
from erased.graph.values import Graph, Input, Value
from erased.layout import Layout
from erased.plans.binding import declare


def inputs_like(layouts: Sequence[Layout]) -> list[Input]:
    """Return a graph's input for each layout."""
    return [Input(x.dtype, x.shape, ()) for x in layouts]


class GraphPlan(Plan):
    """The base of the plans that go through the compiler."""

    __slots__ = ()

    def _compile(
        self, name: str, layouts: list[Layout], inputs: list[Input], results: list[Value],
        arguments: tuple[Any, ...], out: Any, **options: Any,
    ) -> None:  # fmt: skip
        """Plan results that are in C order by default. `arguments`, `out` and `options` are what a
        pickle will hold."""
        inplace, wanted = options.get("inplace", {}), [(x.dtype, x.shape, None) for x in results]
        outs = result_layouts(out, wanted, layouts, inplace, name)
        declare(name, layouts, outs)
        compiled = compile_graph(Graph(inputs, results), Operands(name, layouts, outs, inplace))
        options["out"] = outs if outs[1:] else outs[0]
        self._prepare(name, arguments, options, *compiled)
