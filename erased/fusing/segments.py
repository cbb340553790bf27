"""Compiles a segment of a tape, by splicing its recipes' graphs into one.

A binder records this, so it takes every extent from its arguments, and none from the segment.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from erased._kernels.fusing.segment import OVERLAPS_LOADS, Recipe, Segment
from erased._kernels.python.plan import Plan
from erased._kernels.python.recorder import is_recording
from erased.compiler.pipeline import compile_graph, private_plan
from erased.compiler.schedule import Operands
from erased.graph import views
from erased.graph.values import Apply, Graph, Input, Kernel, Value, next_serial
from erased.layout import Layout, layout_of
from erased.primitives.movement import Concatenate, Pad
from erased.primitives.reduction import Reduce

_NAME = "segment"


def _in_numpys_order(value: Value) -> dict[str, Any]:
    """Return the changes that lay a join or a pad out as NumPy does, and make a float32 sum add in
    its order. NumPy's sums along a slow axis drift by enough to show in a program's results."""
    match value:
        case Kernel(primitive=Concatenate() | Pad() as assembly):
            return {"primitive": assembly.keeping_order()}
        case Kernel(primitive=Reduce(op="sum" | "sum_squares") as total) if (
            value.dtype == np.float32
        ):
            return {"primitive": dataclasses.replace(total, in_order=True)}
    return {}


def _spliced(recipe: Recipe, args: list[Value], extents: Sequence[int]) -> Value:
    splice = None if is_recording() else recipe.graph
    inputs, values, constants, is_numpys = splice or recipe.source.splice(args, extents)
    new: dict[Value, Value] = dict(zip(inputs.values(), args, strict=True)) | constants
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


def _viewed(base: Value, view: Layout, whole: Layout, offset: int) -> Value:
    """Return a view of `base`, which lies in memory as `whole` does."""
    order = sorted(range(base.ndim), key=lambda axis: -whole.strides[axis])
    flat = views.reshaped(views.transposed(base, order), (base.size,))
    strides = tuple([n * view.dtype.itemsize for n in view.strides])
    return views.AsStrided(view.dtype, view.shape, (flat,), (offset, strides))


def compile_segment(
    segment: Segment, _structure: bytes, arrays: Sequence[Any], numbers: Sequence[int]
) -> Plan:
    """Return the plan whose destinations are the segment's, and whose inputs are its loads.

    `arrays` and `numbers` have what each node needs in turn, and then the destinations and the
    anchors' offsets.
    """
    layouts, rest = iter([layout_of(x, _NAME) for x in arrays]), iter(numbers)
    values: list[Value] = []
    loads: dict[Input, Layout] = {}
    for node in segment.nodes:
        args = [values[arg.number] for arg in node.args]
        if node.recipe:
            values.append(_spliced(node.recipe, args, [next(rest) for _ in node.recipe.extents]))
        elif args:
            values.append(_viewed(args[0], next(layouts), next(layouts), next(rest)))
        else:
            layout = next(layouts)
            values.append(load := Input(layout.dtype, layout.shape, ()))
            loads[load] = layout
    graph = Graph([*loads], [values[node.number] for node in segment.values])
    inplace = {n: load for n, load in enumerate(segment.relations) if load >= 0}
    overlapping = [n for n, load in enumerate(segment.relations) if load == OVERLAPS_LOADS]
    anchors = {load: (dest, next(rest)) for load, (dest, _) in segment.anchors.items()}
    operands = Operands(
        _NAME, [*loads.values()], [*layouts], inplace, (), range(segment.new_count), overlapping,
        anchors,
    )  # fmt: skip
    return private_plan(_NAME, compile_graph(graph, operands))
