"""What a program needs of its inputs. A trace has its examples' dtypes built in, and often more."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from erased.checks import are_pairs, as_integer
from erased.dtypes import Array, DType, as_dtype
from erased.errors import DTypeError, ProgramError, ShapeError
from erased.layout import Layout

Wanted: TypeAlias = tuple[Sequence[int | None], DType]


def as_wanted(accepts: Any, count: int) -> tuple[Wanted, ...] | None:
    """`Program`'s argument, checked and frozen."""
    if accepts is None:
        return None
    where = "Program: accepts"
    if not (
        are_pairs(accepts)
        and len(accepts) == count
        and all(isinstance(shape, tuple | list) for shape, _ in accepts)
    ):
        raise ProgramError(f"{where} needs {count} pairs of (shape, dtype); got {accepts!r}")
    return tuple([
        (tuple([n if n is None else as_integer(n, where) for n in shape]), as_dtype(dtype))
        for shape, dtype in accepts
    ])  # fmt: skip


def check_inputs(accepts: Sequence[Wanted] | None, inputs: Sequence[Array | Layout]) -> None:
    """A 0-d input may be narrower than wanted, as an int is where a float was traced."""
    for index, ((shape, dtype), x) in enumerate(zip(accepts or (), inputs, strict=False)):
        where = f"the program's input {index} needs"
        if x.dtype != dtype and (shape or not np.can_cast(x.dtype, dtype)):
            raise DTypeError(f"{where} dtype {dtype}; got {x.dtype}. Trace it again, or use fuse")
        if len(shape) != x.ndim or any(
            wanted not in (None, extent) for wanted, extent in zip(shape, x.shape, strict=True)
        ):
            raise ShapeError(f"{where} shape {shape}; got {x.shape}. Trace it again, or use fuse")
