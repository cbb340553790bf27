"""Building a program op by op, for a runtime that has a graph of its own to translate."""

from collections.abc import Sequence
from typing import Any

from erased.naming import public
from erased.ops.definition import find_definition
from erased.program.program import Program
from erased.tracing.recorder import Recorder
from erased.tracing.trace import program_of, stand_ins
from erased.tracing.traced import recorded


@public
class ProgramBuilder:
    """Records ops on stand-ins, each of which has its `shape` and `dtype` at once.

    Each example is an array, a `Layout` or a Python number, and `inputs` has a stand-in for each.
    Stand-ins take `erased.ops`, operators and NumPy's functions, as in `trace`. An op that is
    refused raises, and the builder stays usable.

    A comparison of free extents comes out as it would for `samples`, which has a shape for each
    example. The program then requires that outcome.

    >>> builder = er.ProgramBuilder(er.Layout("f8", (3,)))
    >>> builder.program(builder.inputs[0] + 1).run(np.zeros(3))
    array([1., 1., 1.])
    """

    def __init__(self, *examples: Any, samples: Sequence[Sequence[int]] | None = None) -> None:
        self._recorder = Recorder()
        self.inputs: tuple[Any, ...] = stand_ins(self._recorder, examples, samples)

    def call(self, name: str, /, *operands: Any, **attrs: Any) -> Any:
        """As `erased.ops.call`, but recorded even if no operand is a stand-in, as for `iota`."""
        op = find_definition(name)
        return recorded(self._recorder, op, operands, op.bind(len(operands), attrs))

    def program(self, outputs: Any) -> Program:
        """The program so far. `outputs` is a stand-in, or tuples, lists and dicts of them."""
        return program_of(self._recorder, outputs)
