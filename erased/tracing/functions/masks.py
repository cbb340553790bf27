"""`a[mask]`, whose length depends on data, kept at `a`'s shape for as long as that is the same."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased._kernels.lazy.held import lent_all
from erased.tracing.functions.reductions import neutral
from erased.tracing.functions.rules import stored, unsupported
from erased.tracing.stand_ins import UFUNCS, Selection, StandIn

# On integers these can raise for an element that the mask leaves out.
FALLIBLE = ("floor_divide", "remainder", "fmod", "divmod", "power", "reciprocal")
_REDUCTIONS = {name: name for name in ("sum", "prod", "mean", "var", "std", "any", "all")}
_REDUCTIONS |= {"max": "max", "min": "min", "amax": "max", "amin": "min"}
_BINARY = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power",
    "floordiv": "floor_divide", "mod": "remainder", "and": "bitwise_and", "or": "bitwise_or",
    "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift", "matmul": "matmul",
}  # fmt: skip
_OTHERS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
    "ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert",
}  # fmt: skip
_PASSED_ON = """array bool complex contains copy deepcopy delitem divmod float format getitem index
    int iter len rdivmod reduce_ex repr setitem str"""


def can_fail(name: str, operands: Any) -> bool:
    """Whether a ufunc might raise for some element."""
    if name not in FALLIBLE or (type(operands[-1]) is int and operands[-1] > 0):
        return False
    return np.result_type(*operands).kind in "biu"


def _is_number(x: Any) -> bool:
    return np.isscalar(x) if not isinstance(x, StandIn) else not x.ndim


class Masked(Selection):
    """`whole[mask]`. Any use that needs its length makes it a real array, for good."""

    __slots__ = ("_mask", "_picked", "_source", "_whole")
    __hash__ = None  # type: ignore[assignment]
    ndim = 1

    def __init__(self, whole: Any, mask: Any, source: Any = None) -> None:
        self._whole, self._mask = whole, mask
        self._source = (source, source._version()) if source is not None else None
        self._picked: Any = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What it stands for."""
        return self._mask.__class__  # type: ignore[no-any-return]

    @property
    def dtype(self) -> Any:
        """As for an ndarray."""
        return (self._whole if self._picked is None else self._picked).dtype

    def _lend(self) -> Any:
        if self._picked is None:
            if self._source and self._source[0]._version() == self._source[1]:
                self._whole = self._source[0]  # so that its copy is never made
            self._picked = self._whole._lend()[self._mask._lend()]
            self._whole = self._source = None
        return self._picked

    def _spread(self, operand: Any) -> Any:
        """An operand at the whole shape, or None if it has no such form."""
        if type(operand) is not Masked:
            return operand if _is_number(operand) else None
        fits = operand._picked is None and (
            operand._mask is self._mask or operand._mask._is_same(self._mask)
        )
        return operand._whole if fits else None

    def _mapped(self, function: Callable[..., Any], name: str, operands: Any) -> Any:
        wholes = [self._spread(x) for x in operands]
        is_spread = name in UFUNCS and name != "matmul" and all(x is not None for x in wholes)
        if is_spread and not can_fail(name, wholes):
            result = function(*wholes)
            if isinstance(result, StandIn):
                return Masked(result, self._mask)
        return function(*lent_all(operands))

    def _reduced(self, name: str) -> Any:
        if self._picked is None and self.dtype.kind in "biuf":
            if name not in ("max", "min"):
                return getattr(np, name)(self._whole, where=self._mask)
            result = getattr(np, name)(
                self._whole, where=self._mask, initial=neutral(name, self.dtype)
            )
            if self._mask.any():  # else NumPy raises
                return result
        return getattr(self._lend(), name)()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and getattr(np, ufunc.__name__, None) is ufunc:
            return self._mapped(ufunc, ufunc.__name__, inputs)
        return getattr(ufunc, method)(*lent_all(inputs), **_lent_options(options))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if vars(np).get(name, name) is function and not options:
            if name in _REDUCTIONS and len(args) == 1:
                return self._reduced(_REDUCTIONS[name])
            if name in ("where", "clip") and len(args) == 3:
                return self._mapped(function, "clip", args)
        plain = getattr(function, "_implementation", function)
        return plain(*lent_all(args), **_lent_options(options))

    def __getattr__(self, name: str) -> Any:
        if name not in _REDUCTIONS or not hasattr(np.ndarray, name):
            return getattr(self._lend(), name)
        return lambda *args, **options: (
            getattr(self._lend(), name)(*args, **options)
            if args or options
            else self._reduced(name)
        )


def _lent_options(options: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(options, lent_all(tuple(options.values())), strict=True))


def _define(name: str, ufunc: str) -> None:
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__", None)

    def update(self: Masked, other: Any) -> Masked:
        whole, spread = self._spread(self), self._spread(other)
        is_spread = whole is not None and spread is not None and ufunc != "matmul"
        if is_spread and not can_fail(ufunc, (whole, spread)):
            self._source = None
            in_place(whole, spread)  # type: ignore[misc]
        else:
            in_place(*lent_all((self, other)))  # type: ignore[misc]
        return self

    setattr(Masked, f"__{name}__", lambda self, *xs: self._mapped(plain, ufunc, (self, *xs)))
    if name in _BINARY:
        setattr(Masked, f"__r{name}__", lambda self, x: self._mapped(plain, ufunc, (x, self)))
        setattr(Masked, f"__i{name}__", update)


def _pass_on(name: str) -> None:
    def method(self: Masked, *args: Any, **options: Any) -> Any:
        return getattr(self._lend(), name)(*args, **options)

    setattr(Masked, name, method)


for _name, _ufunc in (_BINARY | _OTHERS).items():
    _define(_name, _ufunc)
for _name in _PASSED_ON.split():
    _pass_on(f"__{_name}__")


def store_where(x: Any, mask: Any, value: Any) -> None:
    """`x[mask] = value`."""
    whole = Masked(x, mask)._spread(value)
    if whole is None:
        raise unsupported("assigning through a mask, of a length that depends on data,")
    x._overwrite(ops.select(mask, stored(whole, x.dtype, x), x))
