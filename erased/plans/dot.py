"""The plan for contractions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from erased._kernels.python.layout import Layout, View, arena_view, layout_of, operand_views
from erased._kernels.python.plan import Plan
from erased.dtypes import numeric_name
from erased.errors import InvalidValueError, ShapeError, UnsupportedOpError
from erased.lowering.assembly import CACHE_LINE
from erased.lowering.checks import Axes, Operand, Shape, as_axes, result_layout, same_dtype
from erased.lowering.contraction import Contraction, lower_dot


def _paired_axes(pair: Any, a: Shape, b: Shape, where: str) -> tuple[Shape, Shape]:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or any(axes is None for axes in pair):
        raise ShapeError(f"{where} needs (axes of a, axes of b); got {pair!r}")
    left, right = as_axes(pair[0], len(a), where), as_axes(pair[1], len(b), where)
    if [a[axis] for axis in left] != [b[axis] for axis in right]:
        raise ShapeError(f"{where} needs equal extents; got axes {left} of {a} and {right} of {b}")
    return left, right


def check_contraction(
    a: Shape, b: Shape, contract: Any, batch: Any, conj: Any, name: str
) -> tuple[Contraction, Shape]:
    """The checked axes, and the result's shape: batch, a's free axes, b's free axes."""
    contract = _paired_axes(contract, a, b, f"{name}: contract")
    batch = _paired_axes(batch, a, b, f"{name}: batch")
    if not (
        isinstance(conj, tuple | list)
        and len(conj) == 2
        and all(isinstance(flag, int | np.bool_) for flag in conj)
    ):
        raise InvalidValueError(f"{name}: conj needs two bools; got {conj!r}")
    free = []
    for shape, contracted, batched in zip((a, b), contract, batch, strict=True):
        if set(contracted) & set(batched):
            raise ShapeError(
                f"{name}: contract {contract} and batch {batch} must not share an axis"
            )
        free.append(tuple([axis for axis in range(len(shape)) if axis not in contracted + batched]))
    shape = tuple([a[axis] for axis in batch[0] + free[0]] + [b[axis] for axis in free[1]])
    return Contraction(contract, batch, (free[0], free[1]), (bool(conj[0]), bool(conj[1]))), shape


class DotPlan(Plan):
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
        name = "DotPlan"
        a, b = layout_of(a, f"{name}: a"), layout_of(b, f"{name}: b")
        same_dtype(b.dtype, a.dtype, f"{name}: b")
        if numeric_name(a.dtype, f"{name}: a") == "bool":
            raise UnsupportedOpError(f"{name} is not defined for bool; convert to an integer dtype")
        axes, shape = check_contraction(a.shape, b.shape, contract, batch, conj, name)
        out = result_layout(out, a.dtype, shape, name)
        ends = [0]

        def allocate(layout: Layout) -> View:
            ends.append(ends[-1] + layout.span + -layout.span % CACHE_LINE)
            return arena_view(layout, ends[-2])

        dest, left, right = operand_views((out, a, b))
        steps = lower_dot(dest, left, right, axes, allocate)
        arguments, options = (a, b, axes.contract, axes.batch), {"conj": axes.conj, "out": out}
        self._prepare(name, arguments, options, (a, b), (out,), steps, arena_bytes=ends[-1])
