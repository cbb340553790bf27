"""The primitive for products, and its rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import DTypeLike

from erased._kernels.dot.panels import frozen_forms
from erased._kernels.dot.product_planner import plan_product, summation_of
from erased._kernels.python.arena import Arena
from erased._kernels.python.recorder import late
from erased.checks import Axes, are_pairs, as_axes, same_dtype
from erased.dtypes import DType, as_dtype, name_of, numeric_name
from erased.errors import DTypeError, InvalidValueError, ShapeError, UnsupportedOpError
from erased.geometry.boxes import Box, whole
from erased.layout import Shape, Shaped, View
from erased.op_table import INEXACT
from erased.primitives.assembly import fill_with
from erased.primitives.base import Allocate, Needs, Primitive, Steps

_FEW_WEIGHTS = 1 << 15


@dataclass(frozen=True)
class Dot(Primitive):
    """Contracts two arrays, of any dtypes that convert to its own.

    `labels` has a number for each axis of each array, and then of the result. A label that the
    result lacks is summed over. `conj` says which of the two to conjugate.
    """

    labels: tuple[Shape, Shape, Shape]
    conj: tuple[bool, bool] = (False, False)
    summation: dict[str, int] | None = field(default=None, repr=False)  # in a tile: the whole's
    uncut: Shape = field(default=(), repr=False)
    reads_first = can_tile = packs_operands = True

    @property
    def whole_axes(self) -> Sequence[int]:
        return self.uncut

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        kept = dict(zip(self.labels[-1], box, strict=True))
        return [
            tuple(map(kept.get, labels, whole(shape)))
            for labels, shape in zip(self.labels, operands, strict=False)
        ]

    @property
    def conjugates(self) -> tuple[bool, bool]:
        """Which factors the kernel must conjugate."""
        return self.conj if self.dtype.kind == "c" else (False, False)

    def with_summation(self, dests: list[View], sources: list[View]) -> "Dot":
        """Return the product that sums any tile as it would these whole arrays. No tile may cut
        a frozen factor, which is packed only once, except between the groups of a small one."""
        pairs = zip(self.labels, sources, strict=False)
        frozen = {x for labels, view in pairs if frozen_forms(view) is not None for x in labels}
        if min(view.size for view in sources) <= _FEW_WEIGHTS:
            frozen -= {*self.labels[0]} & {*self.labels[1]}
        whole_axes = tuple([axis for axis, label in enumerate(self.labels[-1]) if label in frozen])
        summation = summation_of((*sources, *dests), self.labels, self.conjugates, Arena())
        return replace(self, summation=self.summation or summation, uncut=whole_axes)

    def pinned(self, dests: list[View], sources: list[View]) -> "Dot | None":
        return self.with_summation(dests, sources) if name_of(self.dtype) in INEXACT else None

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        if not all(view.size for view in sources + dests):
            return fill_with(dests[0])
        views = (*sources, *dests)
        return [late(plan_product, views, self.labels, self.conjugates, allocate, self.summation)]


def product_dtype(source: DType, dtype: DTypeLike | None, name: str) -> DType:
    """Return the dtype of the sums and the result, which `dtype` may widen."""
    result = source if dtype is None else as_dtype(dtype)
    numeric_name(source, f"{name}: an operand")
    if numeric_name(result, f"{name}: dtype") == "bool":
        raise UnsupportedOpError(f"{name} is not defined for bool; give an integer dtype")
    if not np.can_cast(source, result):
        raise DTypeError(f"{name}: dtype needs to hold every {source} value; got {result}")
    return result


def paired_axes(pair: Sequence[Axes], a: Shape, b: Shape, where: str) -> tuple[Shape, Shape]:
    """Check a pair of (axes of a, axes of b), whose extents must agree."""
    if not are_pairs([pair]) or any(axes is None for axes in pair):
        raise ShapeError(f"{where} needs (axes of a, axes of b); got {pair!r}")
    left, right = as_axes(pair[0], len(a), where), as_axes(pair[1], len(b), where)
    if [a[axis] for axis in left] != [b[axis] for axis in right]:
        raise ShapeError(f"{where} needs equal extents; got axes {left} of {a} and {right} of {b}")
    return left, right


def dot(
    a: Shaped, b: Shaped, contract: Sequence[Axes], batch: Sequence[Axes], conj: Sequence[bool],
    dtype: DTypeLike | None, name: str,
) -> Dot:  # fmt: skip
    """Check a product, in which `contract` and `batch` are each (axes of a, axes of b).

    The result's axes are the batch axes, a's free axes, then b's. Each of a's is its own label.
    """
    same_dtype(b.dtype, a.dtype, f"{name}: b")
    result = product_dtype(a.dtype, dtype, name)
    contract = paired_axes(contract, a.shape, b.shape, f"{name}: contract")
    batch = paired_axes(batch, a.shape, b.shape, f"{name}: batch")
    if not are_pairs([conj]) or not all(isinstance(flag, int | np.bool_) for flag in conj):
        raise InvalidValueError(f"{name}: conj needs two bools; got {conj!r}")
    if any(set(x) & set(y) for x, y in zip(contract, batch, strict=True)):
        raise ShapeError(f"{name}: contract {contract} and batch {batch} must not share an axis")
    shared = dict(zip(contract[1] + batch[1], contract[0] + batch[0], strict=True))
    left = tuple(range(len(a.shape)))
    right = tuple([shared.get(axis, len(left) + axis) for axis in range(len(b.shape))])
    kept = batch[0] + tuple([x for x in left + right if x not in shared.values()])
    shape = tuple([(a.shape + b.shape)[label] for label in kept])
    return Dot(result, shape, (left, right, kept), (bool(conj[0]), bool(conj[1])))
