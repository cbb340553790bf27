"""Checks on a program's inputs. A trace fixes their dtypes and ranks, and often their extents."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from erased.checks import are_pairs, as_integer
from erased.dims import Dim, resolve
from erased.dtypes import Array, DType, as_dtype
from erased.errors import DTypeError, ProgramError, ShapeError
from erased.layout import Layout, Shaped

Wanted: TypeAlias = tuple[Sequence[int | None], DType]


def as_wanted(accepts: Any, count: int) -> tuple[Wanted, ...] | None:
    """Check `Program`'s `accepts` argument, and return it as tuples."""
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
    """Raise unless the inputs have the accepted shapes and dtypes.

    A 0-d input may have any dtype that casts safely, such as an int where a float was traced.
    """
    for index, ((shape, dtype), x) in enumerate(zip(accepts or (), inputs, strict=False)):
        where = f"the program's input {index} needs"
        if x.dtype != dtype and (shape or not np.can_cast(x.dtype, dtype)):
            raise DTypeError(f"{where} dtype {dtype}; got {x.dtype}. Trace it again, or use fuse")
        if len(shape) != x.ndim or any(
            wanted not in (None, extent) for wanted, extent in zip(shape, x.shape, strict=True)
        ):
            raise ShapeError(f"{where} shape {shape}; got {x.shape}. Trace it again, or use fuse")


def as_requirements(requires: Any) -> tuple[Dim, ...]:
    """Check `Program`'s `requires` argument, and return it as a tuple."""
    if not (isinstance(requires, tuple | list) and all(isinstance(x, Dim) for x in requires)):
        raise ProgramError(f"Program: requires needs a list of dims; got {requires!r}")
    return tuple(requires)


def check_requirements(requires: Sequence[Dim], values: Sequence[Shaped]) -> None:
    """Raise `ShapeError` if the values' shapes make any of the dims negative."""
    for condition in requires:
        if (number := resolve(condition, values)) < 0:
            raise ShapeError(
                f"the program requires {condition} >= 0; got {number}. If its trace compared free "
                "extents, trace it again with `samples` like these shapes"
            )
