"""Plans whose addresses come from an array of indices."""

from erased.checks import Axes, InPlace, Operand
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.primitive import PrimitivePlan, layouts_of
from erased.primitives import indexing
from erased.primitives.specs import GatherSpec, ScatterSpec


@public
class GatherPlan(PrimitivePlan):
    """Reads a window of `x` for each index vector. Replay takes `x` and `indices`.

    Out of range, `mode` says to "clamp" the start, to "raise", or to "fill" with zeros.

    Raises `ShapeError` if `spec` does not fit the operands.

    >>> x, indices = np.array([10, 11, 12]), np.array([2, 9])
    >>> spec = er.GatherSpec([], [0], [0], 1, [1])
    >>> er.GatherPlan(x, indices, spec, mode="fill")(x, indices)
    array([12,  0])
    """

    __slots__ = ()

    @bindable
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

    Raises `ShapeError` if `spec` does not fit the operands.

    >>> operands = np.zeros(3), np.array([2, 2]), np.array([1.0, 4.0])
    >>> er.ScatterPlan(*operands, er.ScatterSpec([], [0], [0], 1))(*operands)
    array([0., 0., 5.])
    """

    __slots__ = ()

    @bindable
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
    """Copies a window of `sizes` from `x`. Replay takes `x` and `starts`, one 1-D integer array.

    Raises `ShapeError` if the window is larger than `x`.

    >>> x, starts = np.arange(5), np.array([1])
    >>> er.DynamicSlicePlan(x, starts, [2])(x, starts)
    array([1, 2])
    """

    __slots__ = ()

    @bindable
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

    Raises `ShapeError` if `update` is larger than `x`.

    >>> cache, row, at = np.zeros(4), np.ones(1), np.array([2])
    >>> er.DynamicUpdateSlicePlan(cache, row, at, inplace=True)(cache, row, at)
    array([0., 0., 1., 0.])
    """

    __slots__ = ()

    @bindable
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
