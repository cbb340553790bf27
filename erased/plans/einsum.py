"""The plan for a network of contractions."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from erased.checks import InPlace, Operand, as_inplace, same_dtype
from erased.graph.einsum import einsum
from erased.layout import layout_of
from erased.naming import public
from erased.plans.binding import bindable
from erased.plans.graph import GraphPlan, inputs_like
from erased.products.paths import as_path

_NAME = "EinsumPlan"


@public
class EinsumPlan(GraphPlan):
    """`np.einsum(subscripts, *xs)`, for arrays of one dtype. Replay takes `xs`.

    `path` is a list of pairs, as `np.einsum_path` gives; the default is a greedy order. `dtype`
    widens the sums and the result. `inplace={0: n}` writes the result over input `n`.

    Raises `ShapeError` if the subscripts do not fit the operands.

    >>> x = np.array([[1, 2], [3, 4]])
    >>> er.EinsumPlan("ij,jk,ki->", x, x, x)(x, x, x)
    array(155)
    """

    __slots__ = ()

    @bindable
    def __init__(
        self,
        subscripts: str,
        *xs: Operand,
        path: Sequence[Sequence[int]] | None = None,
        dtype: DTypeLike | None = None,
        out: Operand = None,
        inplace: InPlace = None,
    ) -> None:
        layouts = [layout_of(x, f"{_NAME}: input {n}") for n, x in enumerate(xs)]
        for number, layout in enumerate(layouts):
            same_dtype(layout.dtype, layouts[0].dtype, f"{_NAME}: input {number}")
        inputs = inputs_like(layouts)
        path = None if path is None else as_path(path, _NAME)
        result = einsum(inputs, subscripts, path, dtype, _NAME)
        inplace = as_inplace(inplace, 1, len(layouts), _NAME)
        options = {"path": path, "dtype": result.dtype, "inplace": inplace}
        self._compile(_NAME, layouts, inputs, [result], (subscripts, *layouts), out, **options)
