"""The plan that a program compiles to."""

import bisect
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from erased._kernels.python.arrays import as_array
from erased._kernels.python.plan import Plan
from erased._kernels.python.recorder import late
from erased.checks import result_layouts
from erased.compiler.allocation import Compiled
from erased.dtypes import Array, as_item
from erased.free_extents import Unknowns, as_declared, check_outputs, explored, freed, is_free
from erased.layout import Layout, Shape, layout_of
from erased.ops.intake import is_weak
from erased.program.constants import Constants

NAME = "compiled program"


class CompileOptions(NamedTuple):
    """The checked options of `compile`. They number inputs as the program does."""

    inplace: dict[int, int]
    unaligned: Shape
    constants: Constants

    def in_calls(self) -> tuple[dict[int, int], Shape]:
        """Return `inplace` and `unaligned`, with the inputs numbered as in the plan's calls."""
        fixed = sorted(self.constants)
        return (
            {result: n - bisect.bisect(fixed, n) for result, n in self.inplace.items()},
            tuple([n - bisect.bisect(fixed, n) for n in self.unaligned if n not in self.constants]),
        )

    def pickled(self, out: Any) -> dict[str, Any]:
        """Return the named arguments of a call of `compile` that makes the same plan."""
        constants = {n: array.view(np.ndarray) for n, array in self.constants.items()}
        rare = {"unaligned": self.unaligned, "constants": constants}
        return {"out": out, "inplace": self.inplace} | {key: x for key, x in rare.items() if x}


class ProgramPlan(Plan):
    """A whole program as one list of steps. It pickles as a call of `source.compile`."""

    __slots__ = ()

    def _load(
        self, source: object, compiled: Compiled, captured: Sequence[Array], options: CompileOptions
    ) -> None:
        named, (_, unaligned) = options.pickled(tuple(compiled.outputs)), options.in_calls()
        views = tuple([array.view() for array in captured])  # whose shapes nobody can change
        self._prepare(NAME, (source,), named, *compiled, views, True, unaligned)

    def __reduce__(self) -> tuple[Any, ...]:
        source, options = self._arguments
        return operator.methodcaller("compile", *self.inputs, **options), source

    def _as_input(self, position: int, value: Any, where: str) -> Array:
        if is_weak(value) or type(value) is bool:
            return as_item(value, self.inputs[position].dtype, where)
        return as_array(value, where)


class FreeProgramPlan(ProgramPlan):
    """A program for layouts with free extents, which compiles `source` as calls come."""

    __slots__ = ()

    def __init__(
        self, source: Any, inputs: list[Layout], out: Any, options: CompileOptions
    ) -> None:
        unknowns, wheres = Unknowns(), [f"{NAME}: input {n}" for n in range(len(inputs))]
        samples = [unknowns.sampled(x) for x in inputs]
        outs = out if isinstance(out, tuple | list) else None if out is None else [out]
        outs = outs and tuple([x if x is None or is_free(x) else layout_of(x, NAME) for x in outs])
        sampled_outs = outs and [x and unknowns.sampled(x) for x in outs]

        def declared() -> Sequence[Layout]:
            graph, _ = source._graph(samples, options.constants)
            results = [(x.dtype, x.shape, None) for x in graph.outputs]
            return result_layouts(sampled_outs, results, samples, options.in_calls()[0], NAME)

        sampled_results = explored(unknowns, declared)
        unsure = unknowns.coincidences()
        outputs = [freed(x, unsure) for x in sampled_results]
        fixed = outs and tuple([None if is_free(x) else x for x in outs])

        def build(_: None, operands: Sequence[Any], dests: Any, __: None) -> Plan:
            layouts = list(map(as_declared, map(layout_of, operands, wheres), inputs, wheres))
            plan: Plan = source._compile(layouts, fixed if dests is None else dests, options)
            if outs:
                late(check_outputs, plan, outs, NAME)
            return plan

        self._prepare_free(NAME, (source,), options.pickled(outs), inputs, outputs, build)
