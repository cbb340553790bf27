"""The plan that a program compiles to."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from erased._kernels.python.arrays import as_array
from erased._kernels.python.dispatch import is_plannable
from erased._kernels.python.layout import layout_of
from erased._kernels.python.plan import Plan
from erased.dtypes import Array, as_dtype, as_item
from erased.graph.compiler import compile_graph
from erased.graph.values import Value, argument
from erased.lowering.checks import InPlace, Operand, as_inplace
from erased.ops.definition import Definition
from erased.ops.intake import is_weak
from erased.program.accepts import check_inputs
from erased.program.instructions import label, pick, walk

if TYPE_CHECKING:
    from erased.program.program import Program


class ProgramPlan(Plan):
    """A whole program as one list of steps. An ndarray among its constants is held by reference."""

    __slots__ = ()

    def __init__(
        self, program: "Program", operands: Sequence[Operand], out: Any, inplace: InPlace
    ) -> None:
        name = "compiled program"
        layouts = tuple(
            [layout_of(x, f"{name}: input {index}") for index, x in enumerate(operands)]
        )
        check_inputs(program.accepts, layouts)
        inplace = as_inplace(inplace, len(program.outputs), len(layouts), name)
        inputs = [argument(layout) for layout in layouts]
        captured: list[Array] = []

        def visit(
            index: int, op: Definition, operands: list[Value], attributes: tuple[Any, ...]
        ) -> Sequence[Value]:
            if (
                op.name == "constant"
                and is_plannable(attributes[0])
                and attributes[0].dtype == as_dtype(attributes[1])
            ):
                captured.append(attributes[0].view())  # of our own, so that its shape cannot change
                inputs.append(argument(layout_of(attributes[0], "constant")))
                return inputs[-1:]
            results = op.results(operands, attributes)
            pending = list(results)
            while pending:
                value = pending.pop()
                if not value.label:
                    value.label = label(index, program.instructions[index])
                    pending += value.args
            return results

        values = list(inputs)
        walk(program.instructions, values, visit)
        compiled = compile_graph(
            inputs, pick(values, program.outputs, "Program: outputs"), out, inplace, name
        )
        options = {"out": tuple(compiled.outputs), "inplace": inplace}
        self._prepare(
            name, (program, layouts), options, *compiled, tuple(captured), interruptible=True
        )

    def __reduce__(self) -> tuple[Any, ...]:
        (program, layouts), options = self._arguments
        return operator.methodcaller("compile", *layouts, **options), (program,)

    def _as_input(self, position: int, value: Any, where: str) -> Array:
        if is_weak(value) or type(value) is bool:
            return as_item(value, self.inputs[position].dtype, where)
        return as_array(value, where)
