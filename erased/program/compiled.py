"""The plan that a program compiles to."""

import operator
from collections.abc import Sequence
from typing import Any

from erased._kernels.python.arrays import as_array
from erased._kernels.python.plan import Plan
from erased.checks import result_layouts
from erased.compiler.allocation import Compiled
from erased.dtypes import Array, as_item
from erased.free_extents import Unknowns, as_declared, explored, freed, is_free
from erased.layout import Layout, Shape, layout_of
from erased.ops.intake import is_weak

NAME = "compiled program"


class ProgramPlan(Plan):
    """A whole program as one list of steps. It pickles as a call of `source.compile`."""

    __slots__ = ()

    def _load(
        self, source: object, compiled: Compiled, captured: Sequence[Array], unaligned: Shape
    ) -> None:
        options = _options(tuple(compiled.outputs), compiled.inplace, unaligned)
        views = tuple([array.view() for array in captured])  # whose shapes nobody can change
        self._prepare(NAME, (source,), options, *compiled, views, True, unaligned)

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
        self, source: Any, inputs: list[Layout], out: Any, inplace: dict[int, int], unaligned: Shape
    ) -> None:
        unknowns, wheres = Unknowns(), [f"{NAME}: input {n}" for n in range(len(inputs))]
        samples = [unknowns.sampled(x) for x in inputs]
        outs = out if isinstance(out, tuple | list) else None if out is None else [out]
        outs = outs and tuple([x if x is None or is_free(x) else layout_of(x, NAME) for x in outs])
        sampled_outs = outs and [x and unknowns.sampled(x) for x in outs]

        def declared() -> Sequence[Layout]:
            results = [(x.dtype, x.shape, None) for x in source._graph(samples)[0].outputs]
            return result_layouts(sampled_outs, results, samples, inplace, NAME)

        outputs = [freed(x) for x in explored(unknowns, declared)]
        fixed = outs and tuple([None if is_free(x) else x for x in outs])

        def build(_: None, operands: Sequence[Any], dests: Any, __: None) -> Plan:
            layouts = list(map(as_declared, map(layout_of, operands, wheres), inputs, wheres))
            plan: Plan = source._compile(
                layouts, fixed if dests is None else dests, inplace, unaligned
            )
            return plan

        self._prepare_free(
            NAME, (source,), _options(outs, inplace, unaligned), inputs, outputs, build
        )


def _options(out: Any, inplace: dict[int, int], unaligned: Shape) -> dict[str, Any]:
    return {"out": out, "inplace": inplace} | ({"unaligned": unaligned} if unaligned else {})
