"""The plan of one primitive."""

from typing import Any

from erased._kernels.python.arena import Arena
from erased._kernels.python.plan import Plan
from erased._kernels.python.recorder import late, late_integer
from erased.checks import Operand, as_inplace, result_layout, result_layouts
from erased.errors import InvalidValueError
from erased.layout import Layout, layout_of, operand_views
from erased.plans.binding import declare
from erased.primitives.base import Primitive


def layouts_of(name: str, **operands: Operand) -> list[Layout]:
    """Return the layout of each of a constructor's operands."""
    return [layout_of(operand, f"{name}: {key}") for key, operand in operands.items()]


class PrimitivePlan(Plan):
    """The base of the plans that run one primitive."""

    __slots__ = ()

    def _plan(
        self, name: str, primitive: Primitive, inputs: list[Layout], arguments: tuple[Any, ...],
        out: Operand, **options: Any,
    ) -> None:  # fmt: skip
        """Plan the primitive. `arguments`, `out` and `options` are what a pickle will hold."""
        inplace: dict[int, int] = {}
        if primitive.updates:
            inplace = options["inplace"] = as_inplace(options["inplace"], 1, len(inputs), name)
            if inplace.get(0):
                raise InvalidValueError(f"{name}: inplace can overwrite only x; got {inplace}")
            wanted = [(primitive.dtype, primitive.shape, None)]
            (out,) = result_layouts(out, wanted, inputs, inplace, name)
        else:
            out = result_layout(out, primitive.dtype, primitive.shape, name)
        declare(name, inputs, [out])
        views, arena, options["out"] = operand_views((out, *inputs)), late(Arena), out
        steps = primitive.lower(views[:1], views[:1] + views[2:] if inplace else views[1:], arena)
        size = late_integer(Arena.size, arena)
        self._prepare(name, arguments, options, inputs, (out,), steps, inplace, False, size)
