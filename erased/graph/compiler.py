"""Runs the passes, in order."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from erased._kernels.python.plan import Plan
from erased.graph.aliasing import find_aliases
from erased.graph.arena import lower_tasks
from erased.graph.fusion import fuse
from erased.graph.listing import Show
from erased.graph.prune import prune
from erased.graph.slabs import make_slabs
from erased.graph.tasks import Placement
from erased.graph.values import Graph
from erased.layout import Layout
from erased.lowering.checks import result_layouts
from erased.lowering.primitive import Steps


class Compiled(NamedTuple):
    """What `Plan._prepare` needs."""

    inputs: Sequence[Layout]
    outputs: Sequence[Layout]
    steps: Steps
    inplace: dict[int, int]
    twins: bool
    arena_bytes: int


def compile_graph(
    graph: Graph, inputs: Sequence[Layout], out: object, inplace: dict[int, int], name: str,
    show: Show = lambda *_: None, aside: Collection[int] = (),
) -> Compiled:  # fmt: skip
    """The steps that compute a graph from inputs of these layouts. `show` sees each pass's work.

    The results that are `aside` are written last, so their destinations may overlap any input.
    """
    fixed: list[Layout | None] = [None] * len(graph.outputs)
    if out is not None or inplace:
        wanted = [(value.dtype, value.shape, None) for value in graph.outputs]
        given = out if isinstance(out, tuple | list) else [out] * len(wanted)
        for n, layout in enumerate(result_layouts(out, wanted, inputs, inplace, name)):
            fixed[n] = layout if given[n] is not None or n in inplace else None

    show("graph", graph)
    values, results = prune(graph.outputs)
    graph = Graph(graph.inputs, results, graph.label)
    show("prune", graph)
    schedule = fuse(values, results)
    show("fusion", schedule)
    overwritten = {n: graph.inputs[x] for n, x in inplace.items()}
    aliases = find_aliases(schedule, results, overwritten, aside)
    show("aliasing", aliases)
    placement = Placement(graph, inputs, fixed, inplace, aliases)
    placement.place(schedule)
    last = placement.final_copies()
    show("tasks", placement.tasks + last)
    kept = {task.sources[0].buffer for task in last}
    passing = {n: size for n, size in placement.temporaries.items() if n not in kept}
    tasks = make_slabs(placement.tasks, passing, placement.temporary) + last
    show("slabs", tasks)
    steps, arena_bytes = lower_tasks(tasks, placement.temporaries)
    return Compiled(inputs, [x for x in placement.layouts if x], steps, inplace, False, arena_bytes)


def private_plan(name: str, compiled: Compiled) -> Plan:
    """A plan that users never hold, and so never pickle."""
    plan = Plan()
    plan._prepare(name, (), {}, *compiled)
    return plan
