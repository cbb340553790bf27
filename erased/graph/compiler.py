"""Runs the passes, in order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from erased._kernels.python.layout import Layout
from erased._kernels.python.plan import Plan
from erased._kernels.runtime.step import Step
from erased.graph.aliasing import find_aliases
from erased.graph.arena import lower_tasks
from erased.graph.fusion import fuse
from erased.graph.prune import own_results, prune
from erased.graph.slabs import make_slabs
from erased.graph.tasks import Placement
from erased.graph.values import Value
from erased.lowering.checks import result_layouts


class Compiled(NamedTuple):
    """What `Plan._prepare` needs."""

    inputs: Sequence[Layout]
    outputs: Sequence[Layout]
    steps: list[Step]
    inplace: dict[int, int]
    twins: bool
    arena_bytes: int


def compile_graph(
    inputs: Sequence[Value], outputs: Sequence[Value], out: Any, inplace: dict[int, int], name: str
) -> Compiled:
    """The steps that compute `outputs`. The graph cannot be used again."""
    layouts = [value.how for value in inputs]
    wanted = [(value.dtype, value.shape, None) for value in outputs]
    fixed: list[Layout | None] = [None] * len(outputs)
    if out is not None or inplace:
        given = out if isinstance(out, tuple | list) else [out] * len(outputs)
        for n, layout in enumerate(result_layouts(out, wanted, layouts, inplace, name)):
            fixed[n] = layout if given[n] is not None or n in inplace else None

    values, outputs = prune(outputs)
    results = own_results(values, outputs)
    schedule = fuse(values, results)
    aliases = find_aliases(schedule, results, {n: inputs[source] for n, source in inplace.items()})
    placement = Placement(inputs, results, fixed, inplace, aliases)
    placement.place(schedule)
    tasks = placement.tasks
    if len(tasks) > 1:
        tasks = make_slabs(tasks, placement.temporaries, placement.temporary)
    steps, arena_bytes = lower_tasks(tasks, placement.temporaries)
    return Compiled(
        layouts, [x for x in placement.layouts if x], steps, inplace, False, arena_bytes
    )


def private_plan(name: str, compiled: Compiled) -> Plan:
    """A plan that users never hold, and so never pickle."""
    plan = Plan()
    plan._prepare(name, (), {}, *compiled)
    return plan
