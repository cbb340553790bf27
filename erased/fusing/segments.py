"""Compiles a segment of a tape, by splicing its recipes' graphs into one."""

import dataclasses
from typing import Any

import numpy as np

from erased._kernels.fusing.segment import OVERLAPS_LOADS, Node, Segment
from erased._kernels.python.plan import Plan
from erased.compiler.pipeline import compile_graph, private_plan
from erased.compiler.schedule import Operands
from erased.graph import views
from erased.graph.values import Apply, Graph, Input, Kernel, Value, next_serial
from erased.layout import layout_of
from erased.primitives.reduction import Reduce

_NAME = "segment"


def _in_numpys_order(value: Value) -> dict[str, Any]:
    """Return the changes that make a float32 sum add in NumPy's order. NumPy's sums along a slow
    axis drift by enough to show in a program's results."""
    match value:
        case Kernel(primitive=Reduce(op="sum" | "sum_squares") as total) if (
            value.dtype == np.float32
        ):
            return {"primitive": dataclasses.replace(total, in_order=True)}
    return {}


def _spliced(node: Node, args: list[Value]) -> Value:
    inputs, values, constants, is_numpys = node.recipe.graph
    new: dict[Value, Value] = dict(zip(inputs, args, strict=True)) | constants
    for old in values:
        if isinstance(old, views.AffineView):
            new[old] = views.mapped(new[old.args[0]], old.index_map)
        elif isinstance(old, Apply) and old.op == "real" and old.args[0].dtype == old.dtype:
            new[old] = new[old.args[0]]  # how a conversion to the same dtype makes a copy
        elif old not in new:
            args = [new[x] for x in old.args]
            changes = _in_numpys_order(old) if is_numpys else {}
            new[old] = dataclasses.replace(old, args=tuple(args), serial=next_serial(), **changes)
    return new[values[-1]]


def _viewed(node: Node, base: Value) -> Value:
    """Return the node's view of `base`, which lies in memory as the node's `whole` does."""
    order = sorted(range(base.ndim), key=lambda axis: -node.whole.strides[axis])
    flat = views.reshaped(views.transposed(base, order), (base.size,))
    return views.AsStrided(
        node.array.dtype, node.array.shape, (flat,), (node.offset, node.array.strides)
    )


def compile_segment(_: object, __: object, segment: Segment) -> Plan:
    """Return the plan whose destinations are the segment's, and whose inputs are its loads."""
    values: list[Value] = []
    inputs: list[Input] = []
    for node in segment.nodes:
        args = [values[arg.number] for arg in node.args]
        if node.recipe:
            values.append(_spliced(node, args))
        elif args:
            values.append(_viewed(node, args[0]))
        else:
            inputs.append(Input(node.array.dtype, node.array.shape, ()))
            values.append(inputs[-1])
    graph = Graph(inputs, [values[node.number] for node in segment.values])
    layouts = [layout_of(node.array, _NAME) for node in segment.loads]
    dests = [layout_of(array, _NAME) for array in segment.dests]
    inplace = {n: load for n, load in enumerate(segment.relations) if load >= 0}
    overlapping = [n for n, load in enumerate(segment.relations) if load == OVERLAPS_LOADS]
    fresh = range(segment.new_count)
    operands = Operands(_NAME, layouts, dests, inplace, (), fresh, overlapping, segment.anchors)
    return private_plan(_NAME, compile_graph(graph, operands))
