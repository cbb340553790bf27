"""Tracing of `a[mask]`, whose length depends on data.

The selection is kept as the whole array and the mask, as long as that gives the same results.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased.tracing.functions.rules import as_type, rule, stored, unsupported
from erased.tracing.stand_ins import UFUNCS, Selection, StandIn

# On integers these can raise for an element that the mask leaves out.
FALLIBLE = ("floor_divide", "remainder", "fmod", "divmod", "power", "reciprocal")
_REDUCTIONS = ("sum", "prod", "mean", "var", "std", "any", "all")
_BINARY = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power",
    "floordiv": "floor_divide", "mod": "remainder", "and": "bitwise_and", "or": "bitwise_or",
    "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift", "matmul": "matmul",
}  # fmt: skip
_OTHERS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
    "ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert",
}  # fmt: skip
_REFUSED = """array bool complex contains copy deepcopy delitem divmod float format getitem index
    int iter len rdivmod reduce_ex repr setitem str"""


def can_fail(name: str, operands: Any) -> bool:
    """Return whether the ufunc `name` might raise for some element of these operands."""
    if name not in FALLIBLE or (type(operands[-1]) is int and operands[-1] > 0):
        return False
    return np.result_type(*operands).kind in "biu"


def _is_number(x: Any) -> bool:
    return np.isscalar(x) if not isinstance(x, StandIn) else not x.ndim


class Masked(Selection):
    """A stand-in for `whole[mask]`. Any use that needs its length is refused."""

    __slots__ = ("_mask", "_whole")
    __hash__ = None  # type: ignore[assignment]
    ndim = 1

    def __init__(self, whole: Any, mask: Any) -> None:
        self._whole, self._mask = whole, mask

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pose as an ndarray, for `isinstance` checks in the traced code."""
        return np.ndarray

    @property
    def dtype(self) -> Any:
        """The dtype of the selected elements."""
        return self._whole.dtype

    def _unmasked(self, operand: Any) -> Any:
        """Return a number as it is, or the whole array of a selection by this mask, or None."""
        if type(operand) is not Masked:
            return operand if _is_number(operand) else None
        return operand._whole if operand._mask._is_same(self._mask) else None

    def _wholes(self, name: str, operands: Any) -> list[Any]:
        wholes = [self._unmasked(x) for x in operands]
        is_spread = name in UFUNCS and name != "matmul" and all(x is not None for x in wholes)
        if not is_spread or can_fail(name, wholes):
            self.refuse()
        return wholes

    def _mapped(self, function: Callable[..., Any], name: str, operands: Any) -> Any:
        result = function(*self._wholes(name, operands))
        return Masked(result, self._mask) if isinstance(result, StandIn) else self.refuse()

    def _reduced(self, name: str, *args: Any, **options: Any) -> Any:
        if args or options or self.dtype.kind not in "biuf":
            self.refuse()
        return getattr(np, name)(self._whole, where=self._mask)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or getattr(np, ufunc.__name__, None) is not ufunc:
            self.refuse()
        return self._mapped(ufunc, ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if vars(np).get(name, name) is function and not options:
            if name in _REDUCTIONS:
                return self._reduced(name, *args[1:])
            if name in ("where", "clip") and len(args) == 3:
                return self._mapped(function, "clip", args)
        return self.refuse()

    def __getattr__(self, name: str) -> Any:
        return functools.partial(self._reduced, name) if name in _REDUCTIONS else self.refuse()


def _define(name: str, ufunc: str) -> None:
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__", None)

    def update(self: Masked, other: Any) -> Masked:
        in_place(*self._wholes(ufunc, (self, other)))  # type: ignore[misc]
        return self

    setattr(Masked, f"__{name}__", lambda self, *xs: self._mapped(plain, ufunc, (self, *xs)))
    if name in _BINARY:
        setattr(Masked, f"__r{name}__", lambda self, x: self._mapped(plain, ufunc, (x, self)))
        setattr(Masked, f"__i{name}__", update)


for _name, _ufunc in (_BINARY | _OTHERS).items():
    _define(_name, _ufunc)
for _name in _REFUSED.split():
    setattr(Masked, f"__{_name}__", Selection.refuse)


def store_where(x: Any, mask: Any, value: Any) -> None:
    """`x[mask] = value`."""
    whole = Masked(x, mask)._unmasked(value)
    if whole is None:
        raise unsupported("assigning through a mask, of a length that depends on data,")
    x._overwrite(ops.select(mask, stored(whole, x.dtype, x), x))


@rule()
def _putmask(a: Any, mask: Any, values: Any) -> None:
    mask, is_scalar = as_type(a._lift(mask), bool), not np.ndim(values)
    if mask.shape != a.shape or not (is_scalar or np.shape(values) == a.shape):
        raise unsupported("a mask, or values, of another shape")
    if (
        isinstance(values, StandIn)
        and not values._is_scalar
        and not np.can_cast(values.dtype, a.dtype)
    ):
        raise unsupported(f"putting {values.dtype} into {a.dtype}")
    a._overwrite(ops.select(mask, stored(values, a.dtype, a), a))


@rule()
def _place(arr: Any, mask: Any, vals: Any) -> None:
    if np.ndim(vals):
        raise unsupported("placing several values")
    _putmask(arr, mask, vals)
