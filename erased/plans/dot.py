"""The plan for contractions."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from erased.checks import Axes, Operand
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.primitive import PrimitivePlan, layouts_of
from erased.products.dot import dot, paired_axes


@public
class DotPlan(PrimitivePlan):
    """Contracts `a` with `b`. Replay takes both.

    `contract` and `batch` are each (axes of a, axes of b), and `conj` says which to conjugate.
    The result's axes are the batch axes, a's free axes, then b's. `dtype` widens the sums and
    the result.

    Raises `DTypeError` if their dtypes differ, and `ShapeError` if paired extents do.

    >>> x = np.array([100, 100], "i1")
    >>> er.DotPlan(x, x, (0, 0), dtype="i4")(x, x)
    array(20000, dtype=int32)
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        a: Operand,
        b: Operand,
        contract: Sequence[Axes],
        batch: Sequence[Axes] = ((), ()),
        *,
        conj: Sequence[bool] = (False, False),
        dtype: DTypeLike | None = None,
        out: Operand = None,
    ) -> None:
        inputs = a, b = layouts_of("DotPlan", a=a, b=b)
        product = dot(a, b, contract, batch, conj, dtype, "DotPlan")
        axes = [paired_axes(pair, a.shape, b.shape, "DotPlan") for pair in (contract, batch)]
        self._plan(
            "DotPlan", product, inputs, (a, b, *axes), out, conj=product.conj, dtype=product.dtype
        )
