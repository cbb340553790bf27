"""Plans whose addresses come from an array of indices."""

from erased.lowering import indexing
from erased.lowering.checks import Axes, InPlace, Operand
from erased.lowering.specs import GatherSpec, ScatterSpec
from erased.naming import public
from erased.plans.primitive import PrimitivePlan, layouts_of


@public
class GatherPlan(PrimitivePlan):
    """Reads a window of `x` for each index vector. Replay takes `x` and `indices`.

    Out of range, `mode` says to "clamp" the start, to "raise", or to "fill" with zeros.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        indices: Operand,
        spec: GatherSpec,
        *,
        mode: str = "clamp",
        out: Operand = None,
    ) -> None:
        inputs = x, indices = layouts_of("GatherPlan", x=x, indices=indices)
        gather = indexing.gather(x, indices, spec, mode, "GatherPlan")
        self._plan("GatherPlan", gather, inputs, (*inputs, spec), out, mode=mode)


@public
class ScatterPlan(PrimitivePlan):
    """`x`, with a window of `updates` combined in for each index vector, in the indices' C order.

    Replay takes `x`, `indices` and `updates`. `combine` is add, multiply, minimum, maximum or set.
    Out of range, `mode` says to "clamp" the start, to "raise", or to "drop" each element.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        spec: ScatterSpec,
        *,
        combine: str = "add",
        mode: str = "clamp",
        out: Operand = None,
        inplace: InPlace = None,
    ) -> None:
        name, options = "ScatterPlan", {"combine": combine, "mode": mode, "inplace": inplace}
        inputs = x, indices, updates = layouts_of(name, x=x, indices=indices, updates=updates)
        scatter = indexing.scatter(x, indices, updates, spec, combine, mode, name)
        self._plan(name, scatter, inputs, (*inputs, spec), out, **options)


@public
class DynamicSlicePlan(PrimitivePlan):
    """Copies a window of `sizes` from `x`. Replay takes `x` and `starts`, one 1-D integer array."""

    __slots__ = ()

    def __init__(
        self, x: Operand, starts: Operand, sizes: Axes, *, mode: str = "clamp", out: Operand = None
    ) -> None:
        name = "DynamicSlicePlan"
        inputs = x, starts = layouts_of(name, x=x, starts=starts)
        window = indexing.dynamic_slice(x, starts, sizes, mode, name)
        self._plan(name, window, inputs, (*inputs, window.shape), out, mode=mode)


@public
class DynamicUpdateSlicePlan(PrimitivePlan):
    """`x`, with `update` written at `starts`. Replay takes `x`, `update` and `starts`.

    With `inplace=True`, a replay costs the update alone.
    """

    __slots__ = ()

    def __init__(
        self,
        x: Operand,
        update: Operand,
        starts: Operand,
        *,
        mode: str = "clamp",
        out: Operand = None,
        inplace: InPlace = None,
    ) -> None:
        name = "DynamicUpdateSlicePlan"
        inputs = x, update, starts = layouts_of(name, x=x, update=update, starts=starts)
        updated = indexing.dynamic_update(x, update, starts, mode, name)
        self._plan(name, updated, inputs, tuple(inputs), out, mode=mode, inplace=inplace)
