"""Runs the passes, in order. Each takes one value and returns one."""

from collections.abc import Callable
from typing import Any, cast

from erased._kernels.python.plan import Plan
from erased._kernels.python.recorder import late
from erased.compiler.aliasing import find_aliases
from erased.compiler.allocation import Compiled, plan_steps
from erased.compiler.copies import elide_copies
from erased.compiler.epilogues import finish_products
from erased.compiler.fusion import fuse
from erased.compiler.narrow_factors import narrow_factors
from erased.compiler.ordering import hoist_small_values
from erased.compiler.placement import place
from erased.compiler.prune import prune
from erased.compiler.realigning import realign
from erased.compiler.schedule import Operands, Schedule
from erased.compiler.tiling.tiler import tile
from erased.graph.values import Graph

PASSES: tuple[Callable[[Any], Any], ...] = (
    # These see the ops, dtypes and shapes, but no strides.
    prune,
    narrow_factors,
    hoist_small_values,
    fuse,
    find_aliases,
    # These bind the schedule to the operands' layouts.
    place,
    realign,
    elide_copies,
    finish_products,
    tile,
    plan_steps,
)


def compile_graph(
    graph: Graph, operands: Operands, show: Callable[[str, Any], None] = lambda *_: None
) -> Compiled:
    """Return the steps that compute a graph. `show` gets each pass's name and result."""
    program: object = Schedule(graph, operands)
    for run in PASSES:
        program = run(program)
        show(run.__name__, program)
    return cast(Compiled, program)


def private_plan(name: str, compiled: Compiled) -> Plan:
    """Return a plan that users never hold, and so never pickle."""
    plan = late(Plan)
    plan._prepare(name, (), {}, *compiled)
    return plan
