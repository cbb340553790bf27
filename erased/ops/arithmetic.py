"""The rule that all element-wise ops share: promote as NumPy does, then apply the table's row."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from erased.checks import as_flag
from erased.dtypes import DType, as_dtype, name_of, numeric_name
from erased.errors import DTypeError
from erased.graph import values
from erased.graph.values import Value, apply, scalar
from erased.op_table import INEXACT, INTEGER, OPS, SIGNED, Op
from erased.ops.definition import op, renamed
from erased.ops.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    cast,
    checked_convert,
    fits,
    inexact,
    promote,
)  # fmt: skip

# Float-only ops that do not promote integers and bools, each with the op that replaces it for
# those dtypes. "real" serves as the identity.
_ON_WHOLE_NUMBERS = {
    **dict.fromkeys(("floor", "ceil", "trunc", "round"), "real"),
    "fmax": "maximum",
    "fmin": "minimum",
}
_ON_BOOLS = {"add": "bitwise_or", "multiply": "bitwise_and", "abs": "real"}


def _is_comparison(row: Op) -> bool:
    return row.result == "bool" and row.arity == 2


def _lack_a_common_integer(operands: Sequence[Value], common: DType) -> bool:
    """Return whether the operands are all integers, but `common` cannot hold them all exactly.

    NumPy compares such integers exactly, so a comparison must not convert them to `common`.
    """
    integers = all(x.weak is int or name_of(x.dtype) in INTEGER for x in operands)
    return integers and not (name_of(common) in INTEGER and all(fits(x, common) for x in operands))


def _operand_dtypes(row: Op, operands: Sequence[Value]) -> list[DType]:
    """Return the dtype that each operand is converted to before the op is applied."""
    for operand in operands:
        numeric_name(operand.dtype, row.name)
    if row.name == "select":
        return [BOOL, *[promote(operands[1:], row.name)] * 2]
    common = promote(operands, row.name)
    if row.name == "complex":
        common = inexact(operands, row.name)
        common = FLOAT32 if common.itemsize < FLOAT32.itemsize else common
    elif row.name == "divide":
        common = common if name_of(common) in INEXACT else FLOAT64
    elif "int8" not in row.dtypes and row.name not in _ON_WHOLE_NUMBERS:
        common = inexact(operands, row.name)
    elif _is_comparison(row) and _lack_a_common_integer(operands, common):
        if any(x.dtype == FLOAT64 for x in operands):  # a Python integer beyond 64 bits
            return [FLOAT64, FLOAT64]
        return [x.dtype if x.dtype == UINT64 else INT64 for x in operands]
    return [common] * row.arity


def _compare_mixed_signs(name: str, a: Value, b: Value) -> Value:
    """Compare an int64 with a uint64, in either order. A negative int64 is always the smaller."""
    left_signed = name_of(a.dtype) in SIGNED
    negative = apply("less", a if left_signed else b, scalar(0, INT64))
    stand_ins = [scalar(-left_signed, INT64), scalar(left_signed - 1, INT64)]
    unsigned = apply(name, values.convert(a, UINT64), values.convert(b, UINT64))
    return apply("select", negative, apply(name, *stand_ins), unsigned)


@functools.lru_cache(1024)
def _runs_unpromoted(name: str, dtype: DType) -> bool:
    """Return whether operands that all have `dtype` go to the op's loop without conversion."""
    row, like = OPS[name], values.Input(dtype, (), ())
    return name_of(dtype) in row.dtypes and _operand_dtypes(row, [like] * row.arity)[0] == dtype


def elementwise(name: str, *operands: Value) -> Value:
    """Apply the op `name`, with NumPy's broadcasting and promotion."""
    row, dtype = OPS[name], operands[0].dtype
    if _runs_unpromoted(name, dtype) and all([x.dtype == dtype and not x.weak for x in operands]):
        return apply(name, *operands)  # the common case
    dtypes = _operand_dtypes(row, operands)
    operands = tuple([cast(x, dtype, name) for x, dtype in zip(operands, dtypes, strict=True)])
    kind = name_of(dtypes[-1])
    if _is_comparison(row) and dtypes[0] != dtypes[1]:
        return _compare_mixed_signs(name, *operands)
    if kind not in INEXACT:
        name = _ON_WHOLE_NUMBERS.get(name, name)
    return apply(_ON_BOOLS.get(name, name) if kind == "bool" else name, *operands)


def _define(row: Op) -> None:
    def rule(*operands: Value) -> Value:
        return elementwise(row.name, *operands)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind, annotation=Value) for name in row.operands.split()]
    rule.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    op(functools.partial(_operand_dtypes, row), elementwise=True)(
        renamed(rule, row.name, row.summary)
    )


for _row in OPS.values():
    _define(_row)


@op(elementwise=True)
def convert(x: Value, dtype: Any, checked: bool = False) -> Value:
    """`x` as `dtype`. Floats truncate and saturate to integers, and narrowed integers wrap.

    With `checked`, NaN or a value out of range raises `InvalidValueError`.

    >>> ops.convert([1.9, -7.0, 300.0], "u1")
    array([  1,   0, 255], dtype=uint8)
    """
    target = as_dtype(dtype)
    if not name_of(x.dtype) and x.dtype != target:
        raise DTypeError(f"convert needs a bool or numeric dtype; got {x.dtype}")
    if as_flag(checked, "convert: checked"):
        return checked_convert(x, target)
    is_copy = x.dtype == target and x.dtype.kind in "biuf"
    return apply("real", x) if is_copy else values.convert(x, target)
