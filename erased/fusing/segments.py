"""What a tape asks of the compiler: the recipe for an op, and the plan for a segment."""

from collections.abc import Sequence
from typing import Any

from erased._kernels.lazy.geometry import ghost, ghost_offset
from erased._kernels.lazy.segment import ASIDE, Node, Recipe
from erased._kernels.lazy.tape import Tape
from erased._kernels.python.plan import Plan
from erased.dtypes import Array, name_of
from erased.errors import ErasedError
from erased.graph import views
from erased.graph.compiler import compile_graph, private_plan
from erased.graph.faults import may_fail
from erased.graph.prune import ancestors
from erased.graph.values import Apply, Elementwise, Graph, Input, Kernel, Value
from erased.layout import Shape, dense_layout, layout_of, memory_order
from erased.lowering.movement import Concatenate, Pad
from erased.lowering.reduction import Reduce
from erased.ops.definition import Definition, input_like

_NAME = "segment"
# Like an element-wise op's, their results are laid out as their operands are.
_KEEP_ORDER = ("convert", "concatenate", "cumsum", "cumprod", "cummax", "cummin")


def _copy(x: Value, order: Shape) -> Value:
    """No value of a segment changes, so a copy is only a layout, for if it is ever stored."""
    return x


COPY = Definition(_copy)


def axis_order(array: Any) -> list[int]:
    """Outermost in memory first."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def _result_order(op: Definition, result: Value, arrays: Sequence[Array]) -> Sequence[int]:
    """As NumPy would store it."""
    layouts = [layout_of(x, op.name) for x in arrays]
    keeps_order = isinstance(result, Elementwise) or op.name in _KEEP_ORDER
    if keeps_order and all(x.ndim <= result.ndim for x in arrays):
        return memory_order(layouts, result.shape)
    if isinstance(result, Kernel) and isinstance(result.primitive, Reduce) and result.ndim > 1:
        order = memory_order(layouts, arrays[0].shape)
        if result.ndim == len(order):
            return order
        kept = [axis for axis in order if axis not in result.primitive.axes]
        return [sorted(kept).index(axis) for axis in kept]
    order_wanted = result.primitive.memory_order if isinstance(result, Kernel) else None
    return order_wanted or range(result.ndim)


def make_recipe(arrays: tuple[Array, ...], details: Any, context: tuple[Tape, Any]) -> Recipe:
    """For operands of these layouts; `details` has the op's name, attributes and roles."""
    (_, attributes, roles), (tape, op) = details, context
    tape.charge(0)
    if type(op) is not Definition or op.name == "constant":
        return Recipe(op, runs_alone=True)
    try:
        (result,) = op.results(list(map(input_like, arrays, roles)), attributes)
    except ErasedError:
        return Recipe(op, runs_alone=True)  # which raises it again
    values = ancestors([result])
    faults = list(filter(may_fail, values))
    order = attributes[0] if op is COPY else _result_order(op, result, arrays)
    strides = dense_layout(result.dtype, result.shape, order).strides
    whole = ghost(result.dtype, result.shape, tuple([n * result.dtype.itemsize for n in strides]))
    checks_divisor = faults == [result] and isinstance(result, Apply)
    kernels = [x.primitive for x in values if isinstance(x, Kernel)]
    assembles = bool(kernels) and all(isinstance(x, Concatenate | Pad) for x in kernels)
    is_usable = bool(result.size and name_of(result.dtype))
    return Recipe(
        op, attributes, whole, max([x.nbytes for x in (whole, *arrays)]),
        fuses=assembles or not kernels, assembles=assembles, is_copy=op is COPY,
        runs_alone=bool(faults) or not is_usable, checks_divisor=checks_divisor and is_usable,
    )  # fmt: skip


def _viewed(base: Value, whole: Array, view: Array) -> Value:
    """`view` of a value that lies in memory as `whole` does."""
    place = ghost_offset(view), view.strides
    if (view.dtype, view.shape, place) == (whole.dtype, whole.shape, (0, whole.strides)):
        return base
    flat = views.reshaped(views.transposed(base, axis_order(whole)), (base.size,))
    return views.Placed(view.dtype, view.shape, (flat,), place)


def compile_segment(
    _: object,
    __: object,
    context: tuple[Tape, list[Node], list[tuple[Node, Array, int]], dict[int, tuple[int, int]]],
) -> Plan:
    """Its destinations are the outputs, and its inputs the loads, each in order."""
    tape, nodes, outputs, anchors = context
    tape.charge(len(nodes) + len(outputs))
    values: list[Value] = []
    inputs: list[Input] = []
    layouts = []
    for node in nodes:
        args = [values[arg.number] for arg in node.args]
        if node.recipe:
            values += node.recipe.op.results(args, node.recipe.attributes)
        elif args:
            values.append(_viewed(args[0], node.whole, node.array))
        else:
            inputs.append(input_like(node.array, node.role))
            layouts.append(layout_of(node.array, _NAME))
            values.append(inputs[-1])
    graph = Graph(inputs, [values[node.number] for node, _, _ in outputs])
    dests = [layout_of(array, _NAME) for _, array, _ in outputs]
    inplace = {n: load for n, (_, _, load) in enumerate(outputs) if load >= 0}
    aside = [n for n, (_, _, load) in enumerate(outputs) if load == ASIDE]
    compiled = compile_graph(graph, layouts, dests, inplace, _NAME, aside=aside, anchors=anchors)
    return private_plan(_NAME, compiled)
