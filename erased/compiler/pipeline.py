"""Runs the passes, in order."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from erased._kernels.python.plan import Plan
from erased.checks import result_layouts
from erased.compiler.aliasing import find_aliases
from erased.compiler.allocation import lower_tasks
from erased.compiler.feeding import feed_reductions
from erased.compiler.forwarding import forward
from erased.compiler.fusion import fuse
from erased.compiler.listing import Show
from erased.compiler.ordering import hoist
from erased.compiler.prune import prune
from erased.compiler.realigning import realign
from erased.compiler.slabs import make_slabs
from erased.compiler.stencils import tile_stencils
from erased.compiler.tasks import Placement
from erased.graph.values import Graph
from erased.layout import FIRST_OPERAND_BUFFER, Layout
from erased.primitives.base import Steps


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
    anchors: Mapping[int, tuple[int, int]] = MappingProxyType({}), unaligned: Collection[int] = (),
    new: Collection[int] = (),
) -> Compiled:  # fmt: skip
    """The steps that compute a graph from inputs of these layouts. `show` sees each pass's work.

    The results that are `aside` are written last, so their destinations may overlap any input.
    Such a result may be written sooner if all the inputs that it meets are among the `anchors`,
    each with that result and its own offset from it. The `unaligned` inputs are not among those.
    The destinations of the results that are `new` are dense, and nothing else can see them yet.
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
    schedule = fuse(hoist(values), results)
    show("fusion", schedule)
    overwritten = {n: graph.inputs[x] for n, x in inplace.items()}
    aliases = find_aliases(schedule, results, overwritten, aside)
    show("aliasing", aliases)
    homes = {**{source: (result, 0) for result, source in inplace.items()}, **anchors}
    placement = Placement(graph, inputs, fixed, homes, aliases)
    placement.place(schedule)
    tasks = placement.tasks + placement.final_copies()
    show("tasks", tasks)
    if unaligned:
        buffers = {FIRST_OPERAND_BUFFER + len(results) + n for n in unaligned}
        tasks = realign(tasks, buffers, placement.temporary)
        show("realigning", tasks)
    anchored = {result for result, _ in anchors.values()}
    unknown = {FIRST_OPERAND_BUFFER + result for result in aside if result not in anchored}
    tasks = forward(tasks, placement.temporaries, unknown)
    show("forwarding", tasks)
    tasks = tile_stencils(tasks, placement.temporaries, unknown, placement.temporary)
    show("stencils", tasks)
    tasks = make_slabs(tasks, placement.temporaries)
    show("slabs", tasks)
    tasks = feed_reductions(tasks, placement.temporaries)
    show("feeding", tasks)
    vacant = {FIRST_OPERAND_BUFFER + n: results[n].nbytes for n in new}
    steps, arena_bytes = lower_tasks(tasks, placement.temporaries, vacant)
    return Compiled(inputs, [x for x in placement.layouts if x], steps, inplace, False, arena_bytes)


def private_plan(name: str, compiled: Compiled) -> Plan:
    """A plan that users never hold, and so never pickle."""
    plan = Plan()
    plan._prepare(name, (), {}, *compiled)
    return plan
