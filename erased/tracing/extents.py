"""The free extents of a trace, which end up as dims in its program."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from erased._kernels.runtime.extent import SYMBOLS, Extent
from erased.dims import Dim, dim
from erased.free_extents import Unknowns, explored
from erased.graph.values import Input, Value
from erased.layout import Shape, Shaped

_OPERATORS: dict[str, Callable[[Any, Any], Dim]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv,
    "%": lambda a, b: a - a // b * b,
    "min": lambda a, b: a.min(b) if isinstance(a, Dim) else b.min(a),
    "max": lambda a, b: a.max(b) if isinstance(a, Dim) else b.max(a),
}  # fmt: skip


def is_traced_extent(number: object) -> bool:
    """Return whether `number` depends on a trace's free extents, so that its value is not known."""
    return type(number) is Extent and type(number.recording) is TracedExtents


class TracedExtents(Unknowns):
    """Each variable is an extent of a numbered value. What the traced code learns by comparing
    them becomes the program's requirements.

    `anchor` is any stand-in of the trace.
    """

    anchor: Any

    def __init__(self) -> None:
        super().__init__()
        self._dims: dict[int, Dim] = {}
        self._is_in_rule = self._was_fixed = False

    def numbered(self, like: Shaped, number: int, are_free: Sequence[bool]) -> Input:
        """Return the value numbered `number`, with a new variable for each free extent."""
        shape: list[Any] = [n.value if type(n) is Extent else n for n in like.shape]
        for axis, is_free in enumerate(are_free):
            if is_free:
                shape[axis] = self.variable(shape[axis])
                self._dims[shape[axis].node] = dim(number, axis)
        return Input(like.dtype, tuple(shape), ())

    def results(self, rule: Callable[[], Sequence[Value]], first_number: int) -> list[Value]:
        """Run an op's rule. It runs again when the extents are known, so what it compares is no
        requirement, and only its results' dtypes, ranks and fixed extents are kept."""
        guards, self.guards, self._is_in_rule, self._was_fixed = self.guards, {}, True, False
        try:
            results = explored(self, rule)
            unsure = self.coincidences()
        finally:
            self.guards, self.assumed, self._is_in_rule = guards, {}, False
        return [
            self.numbered(x, number, self._are_free(x.shape, unsure))
            for number, x in enumerate(results, first_number)
        ]

    def _are_free(self, shape: Shape, unsure: set[int]) -> list[bool]:
        return [self._was_fixed or is_traced_extent(n) or n in unsure for n in shape]

    def is_hidden(self) -> bool:
        """Only a rule knows of extents."""
        return not self._is_in_rule

    def fix(self, extent: Extent) -> int:
        """Only a rule may look at an extent's sample value."""
        if not self._is_in_rule:
            raise self.anchor._refusal(
                f"a Python integer made from the free extent {extent!r}",
                "use x.shape[k] itself, not len(x), in arithmetic, slices and er.ops",
            )
        self._was_fixed = True
        return extent.value

    def as_number(self, extent: Extent) -> Any:
        """Return an extent as a traced Python integer."""
        return self.anchor._number(extent)

    def show(self, extent: Extent) -> str:
        """Print an extent as its dim."""
        return repr(self._dim(extent.node))

    def _dim(self, node: int) -> Any:
        opcode, first, second = self.nodes[node]
        if SYMBOLS[opcode] == "constant":
            return first
        if node not in self._dims:
            self._dims[node] = _OPERATORS[SYMBOLS[opcode]](self._dim(first), self._dim(second))
        return self._dims[node]

    def as_dim(self, extent: Extent) -> Any:
        """Return the dim that an extent stands for."""
        return self._dim(extent.node) if extent.recording is self else operator.index(extent)

    def requirements(self) -> list[Dim]:
        """Return a dim for each guard, which is negative where the guard fails."""
        found = []
        for node, outcome in self.guards.items():
            opcode, first, second = self.nodes[node]
            a, b = self._dim(first), self._dim(second)
            over, under = a if b == 0 else a - b, b if a == 0 else b - a
            if SYMBOLS[opcode] == "<":
                found.append(under - 1 if outcome else over)
            else:
                found.append(over.min(under) if outcome else over.max(under) - 1)
        return found
