"""Building a program op by op, for a runtime that has a graph of its own to translate."""

from collections.abc import Sequence
from typing import Any

from erased.errors import ArityError
from erased.free_extents import as_declared, is_free
from erased.layout import Layout
from erased.naming import public
from erased.ops.definition import find_definition
from erased.program.program import Program
from erased.tracing.recorder import Recorder
from erased.tracing.trace import program_of, stand_in
from erased.tracing.traced import recorded


def _checked(samples: Sequence[Sequence[int]], examples: Sequence[Any]) -> list[Any]:
    where = "ProgramBuilder: samples"
    if len(samples) != len(examples):
        raise ArityError(f"{where} needs {len(examples)} shape(s); got {len(samples)}")
    return [
        as_declared(Layout(x.dtype, shape), x, where).shape if is_free(x) else None
        for x, shape in zip(examples, samples, strict=True)
    ]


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
        self._recorder.is_all_dense = False  # the program will take any strides
        shapes = [None] * len(examples) if samples is None else _checked(samples, examples)
        self.inputs: tuple[Any, ...] = tuple(
            [stand_in(self._recorder, x, None, n) for x, n in zip(examples, shapes, strict=True)]
        )

    def call(self, name: str, /, *operands: Any, **attrs: Any) -> Any:
        """As `erased.ops.call`, but recorded even if no operand is a stand-in, as for `iota`."""
        op = find_definition(name)
        return recorded(self._recorder, op, operands, op.bind(len(operands), attrs))

    def program(self, outputs: Any) -> Program:
        """The program so far. `outputs` is a stand-in, or tuples, lists and dicts of them."""
        return program_of(self._recorder, outputs)
