"""Builds the graph of a list of instructions, for both tracing and compiling."""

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
    """A graph under construction. `values` lists its nodes by their numbers in the program.

    An ndarray among the constants is captured: it is held by reference, as one more input.
    """

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.inputs: list[Input] = []  # the program's inputs, then the captured arrays
        self.captured: list[Array] = []
        self._serials: list[int] = []  # the node serial at the start of each instruction

    def input(self, like: Shaped) -> Input:
        """Add an input to the graph. The caller numbers it, by appending it to `values`."""
        self.inputs.append(Input(like.dtype, like.shape, ()))
        return self.inputs[-1]

    def add(
        self, op: Definition, operands: list[Value], attributes: tuple[Any, ...]
    ) -> Sequence[Value]:
        """Add an instruction and return its results, for the caller to append to `values`."""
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
        """Return a snapshot that later instructions do not change."""
        twin = Builder()
        vars(twin).update({name: list(entries) for name, entries in vars(self).items()})
        return twin

    def serves(self, inputs: Sequence[Shaped]) -> bool:
        """Return whether the graph was built for these inputs' dtypes and shapes."""
        pairs = zip([*inputs, *self.captured], self.inputs, strict=True)
        return all((x.dtype, x.shape) == (value.dtype, value.shape) for x, value in pairs)

    def graph(self, instructions: Sequence[Instruction], outputs: Sequence[int]) -> Graph:
        """Return the finished graph. All of `instructions` must have been added."""

        def label_of(value: Value) -> str:
            index = bisect.bisect(self._serials, value.serial) - 1
            return label(index, instructions[index]) if instructions else ""

        return Graph(self.inputs, pick(self.values, outputs, "Program: outputs"), label_of)
