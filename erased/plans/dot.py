"""The plan for contractions."""

from collections.abc import Sequence

from erased.lowering.checks import Axes, Operand
from erased.lowering.dot import dot
from erased.naming import public
from erased.plans.primitive import PrimitivePlan, layouts_of


@public
class DotPlan(PrimitivePlan):
    """Contracts `a` with `b`. Replay takes both.

    `contract` and `batch` are each (axes of a, axes of b), and `conj` says which to conjugate.
    The result's axes are the batch axes, a's free axes, then b's. Floats run on NumPy's BLAS.
    """

    __slots__ = ()

    def __init__(
        self,
        a: Operand,
        b: Operand,
        contract: Sequence[Axes],
        batch: Sequence[Axes] = ((), ()),
        *,
        conj: Sequence[bool] = (False, False),
        out: Operand = None,
    ) -> None:
        inputs = a, b = layouts_of("DotPlan", a=a, b=b)
        product = dot(a, b, contract, batch, conj, "DotPlan")
        contract, batch, _, conj = product.axes
        self._plan("DotPlan", product, inputs, (a, b, contract, batch), out, conj=conj)
