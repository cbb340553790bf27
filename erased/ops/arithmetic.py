"""The rule that all element-wise ops share: promote as NumPy does, then apply the table's row."""

from collections.abc import Callable, Sequence
from typing import Any

from erased.dtypes import Array, DType, as_dtype, name_of, numeric_name
from erased.errors import DTypeError
from erased.graph import values
from erased.graph.values import Value, apply, scalar
from erased.lowering.checks import as_flag
from erased.op_table import INEXACT, INTEGER, OPS, SIGNED, Op
from erased.ops.definition import Context, Definition, defines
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
)

_ROUNDING = ("floor", "ceil", "round")
_ON_BOOLS = {"add": "bitwise_or", "multiply": "bitwise_and", "abs": "real"}


def _is_comparison(op: Op) -> bool:
    return op.result == "bool" and op.arity == 2


def _lack_a_common_integer(operands: Sequence[Value], common: DType) -> bool:
    """Integers compare exactly, even where their promoted dtype does not hold both."""
    integers = all(x.weak is int or name_of(x.dtype) in INTEGER for x in operands)
    return integers and not (name_of(common) in INTEGER and all(fits(x, common) for x in operands))


def _operand_dtypes(op: Op, operands: Sequence[Value]) -> list[DType]:
    for operand in operands:
        numeric_name(operand.dtype, op.name)
    if op.name == "select":
        return [BOOL, *[promote(operands[1:], op.name)] * 2]
    common = promote(operands, op.name)
    if op.name == "complex":
        common = inexact(operands, op.name)
        common = FLOAT32 if common.itemsize < FLOAT32.itemsize else common
    elif op.name == "divide":
        common = common if name_of(common) in INEXACT else FLOAT64
    elif "int8" not in op.dtypes and op.name not in _ROUNDING:
        common = inexact(operands, op.name)
    elif _is_comparison(op) and _lack_a_common_integer(operands, common):
        if any(x.dtype == FLOAT64 for x in operands):  # a Python integer beyond 64 bits
            return [FLOAT64, FLOAT64]
        return [x.dtype if x.dtype == UINT64 else INT64 for x in operands]
    return [common] * op.arity


def _compare_mixed_signs(name: str, a: Value, b: Value) -> Value:
    """An int64 with a uint64. A negative number compares as -1 does with 0."""
    left_signed = name_of(a.dtype) in SIGNED
    negative = apply("less", a if left_signed else b, scalar(0, INT64))
    stand_ins = [scalar(-left_signed, INT64), scalar(left_signed - 1, INT64)]
    unsigned = apply(name, values.convert(a, UINT64), values.convert(b, UINT64))
    return apply("select", negative, apply(name, *stand_ins), unsigned)


def elementwise(name: str, *operands: Value) -> Value:
    """The op `name`, with NumPy's broadcasting and promotion."""
    op = OPS[name]
    dtypes = _operand_dtypes(op, operands)
    operands = tuple([cast(x, dtype, name) for x, dtype in zip(operands, dtypes, strict=True)])
    kind = name_of(dtypes[-1])
    if _is_comparison(op) and dtypes[0] != dtypes[1]:
        return _compare_mixed_signs(name, *operands)
    if name in _ROUNDING and kind not in INEXACT:
        name = "real"
    return apply(_ON_BOOLS.get(name, name) if kind == "bool" else name, *operands)


def define_elementwise(function: Callable[..., Any]) -> Definition:
    """The definition for the row of the op table that is named as `function` is."""
    op = OPS[function.__name__]
    register = defines(
        function, op.arity, operand_dtypes=lambda xs: _operand_dtypes(op, xs), elementwise=True
    )
    return register(lambda *operands: elementwise(op.name, *operands))


def convert(
    x: Any, dtype: Any, checked: bool = False, *, out: Any = None, ctx: Context = None
) -> Array:
    """`x` as `dtype`. Floats truncate and saturate to integers, and narrowed integers wrap.

    With `checked`, NaN or a value out of range raises `InvalidValueError`.
    """
    return _convert.call((x,), (dtype, checked), out, ctx)


@defines(convert, elementwise=True)
def _convert(x: Value, dtype: Any, checked: bool) -> Value:
    target = as_dtype(dtype)
    if not name_of(x.dtype) and x.dtype != target:
        raise DTypeError(f"convert needs a bool or numeric dtype; got {x.dtype}")
    if as_flag(checked, "convert: checked"):
        return checked_convert(x, target)
    return (
        apply("real", x)
        if x.dtype == target and x.dtype.kind in "biuf"
        else values.convert(x, target)
    )
