"""The plan that sorts."""

from erased.checks import Operand
from erased.graph.ordering import checked_axis, sort
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.graph import GraphPlan, inputs_like
from erased.plans.primitive import layouts_of


@public
class SortPlan(GraphPlan):
    """Sorts along `axis`, and gives the items, or with `indices` their int64 places in `x`. Replay
    takes `x`. NaN is larger than everything, and equal items keep their order.

    Raises `UnsupportedOpError` for complex numbers.

    >>> x = np.array([5, 7, 5])
    >>> er.SortPlan(x, descending=True, indices=True)(x)
    array([1, 0, 2])
    """

    __slots__ = ()

    @bindable
    def __init__(
        self, x: Operand, axis: int = -1, descending: bool = False, indices: bool = False,
        out: Operand = None,
    ) -> None:  # fmt: skip
        name = "SortPlan"
        inputs = inputs_like(layouts := layouts_of(name, x=x))
        result = sort(inputs[0], axis, descending, indices, name)
        arguments = layouts[0], checked_axis(inputs[0], axis, name), bool(descending), bool(indices)
        self._compile(name, layouts, inputs, [result], arguments, out)
