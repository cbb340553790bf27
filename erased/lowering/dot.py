"""The rule for contractions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from erased.dtypes import numeric_name
from erased.errors import InvalidValueError, ShapeError, UnsupportedOpError
from erased.layout import Shape, Shaped, View
from erased.lowering.checks import Axes, are_pairs, as_axes, same_dtype
from erased.lowering.contraction import Contraction, lower_dot
from erased.lowering.primitive import Allocate, Primitive, Steps


@dataclass(frozen=True)
class Dot(Primitive):
    """Takes two arrays. The result's axes are the batch axes, a's free axes, then b's."""

    axes: Contraction

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        return lower_dot(dests[0], sources[0], sources[1], self.axes, allocate)


def _paired_axes(pair: Sequence[Axes], a: Shape, b: Shape, where: str) -> tuple[Shape, Shape]:
    if not are_pairs([pair]) or any(axes is None for axes in pair):
        raise ShapeError(f"{where} needs (axes of a, axes of b); got {pair!r}")
    left, right = as_axes(pair[0], len(a), where), as_axes(pair[1], len(b), where)
    if [a[axis] for axis in left] != [b[axis] for axis in right]:
        raise ShapeError(f"{where} needs equal extents; got axes {left} of {a} and {right} of {b}")
    return left, right


def dot(
    a: Shaped,
    b: Shaped,
    contract: Sequence[Axes],
    batch: Sequence[Axes],
    conj: Sequence[bool],
    name: str,
) -> Dot:
    """`contract` and `batch` are each (axes of a, axes of b)."""
    same_dtype(b.dtype, a.dtype, f"{name}: b")
    if numeric_name(a.dtype, f"{name}: a") == "bool":
        raise UnsupportedOpError(f"{name} is not defined for bool; convert to an integer dtype")
    contract = _paired_axes(contract, a.shape, b.shape, f"{name}: contract")
    batch = _paired_axes(batch, a.shape, b.shape, f"{name}: batch")
    if not are_pairs([conj]) or not all(isinstance(flag, int | np.bool_) for flag in conj):
        raise InvalidValueError(f"{name}: conj needs two bools; got {conj!r}")
    free = []
    for x, contracted, batched in zip((a, b), contract, batch, strict=True):
        if set(contracted) & set(batched):
            raise ShapeError(
                f"{name}: contract {contract} and batch {batch} must not share an axis"
            )
        free.append(tuple([n for n in range(len(x.shape)) if n not in contracted + batched]))
    shape = tuple([a.shape[n] for n in batch[0] + free[0]] + [b.shape[n] for n in free[1]])
    axes = Contraction(contract, batch, (free[0], free[1]), (bool(conj[0]), bool(conj[1])))
    return Dot(a.dtype, shape, axes)
