"""The graph of a list of instructions, which tracing and compiling both build this way."""

import bisect
from collections.abc import Sequence
from typing import Any

from erased._kernels.python.dispatch import is_plannable
from erased.dtypes import Array, as_dtype
from erased.graph.values import Graph, Input, Value, next_serial
from erased.layout import Shaped
from erased.ops.definition import Definition
from erased.program.instructions import Instruction, label, pick


class Builder:
    """Numbered values. An ndarray among the constants is held by reference, as one more input."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.inputs: list[Input] = []  # the program's, and then those that are captured
        self.captured: list[Array] = []
        self._serials: list[int] = []  # from before each instruction made its values

    def input(self, like: Shaped) -> Input:
        """A value that is not numbered yet."""
        self.inputs.append(Input(like.dtype, like.shape, ()))
        return self.inputs[-1]

    def add(
        self, op: Definition, operands: list[Value], attributes: tuple[Any, ...]
    ) -> Sequence[Value]:
        """The results of the next instruction, which are not numbered yet."""
        serial = next_serial()
        if (
            op.name == "constant"
            and is_plannable(array := attributes[0])
            and array.dtype == as_dtype(attributes[1])
        ):
            self.captured.append(array)
            results: Sequence[Value] = [self.input(array)]
        else:
            results = op.results(operands, attributes)
        self._serials.append(serial)
        return results

    def copy(self) -> "Builder":
        """One that later instructions do not change."""
        twin = Builder()
        vars(twin).update({name: list(entries) for name, entries in vars(self).items()})
        return twin

    def serves(self, inputs: Sequence[Shaped]) -> bool:
        """Whether the graph is the one that these inputs would give."""
        pairs = zip([*inputs, *self.captured], self.inputs, strict=True)
        return all((x.dtype, x.shape) == (value.dtype, value.shape) for x, value in pairs)

    def graph(self, instructions: Sequence[Instruction], outputs: Sequence[int]) -> Graph:
        """Once all of `instructions` have been added."""

        def label_of(value: Value) -> str:
            index = bisect.bisect(self._serials, value.serial) - 1
            return label(index, instructions[index]) if instructions else ""

        return Graph(self.inputs, pick(self.values, outputs, "Program: outputs"), label_of)
