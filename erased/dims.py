"""Attributes that depend on the shape of an earlier value."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from erased._kernels.runtime.extent import least, most
from erased.checks import as_axis, as_integer
from erased.errors import IntegerDivisionError, ProgramError
from erased.layout import Shaped
from erased.naming import public

_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv,
    "min": least, "max": most,
}  # fmt: skip


def _binary(symbol: str, reflected: bool = False) -> Callable[["Dim", "Dim | int"], "Dim"]:
    def method(self: "Dim", other: "Dim | int") -> "Dim":
        other = other if isinstance(other, Dim) else as_integer(other, f"dim {symbol}")
        return Dim(symbol, other, self) if reflected else Dim(symbol, self, other)

    method.__doc__ = f"The `{symbol}` of this and another extent or an integer."
    return method


@dataclass(frozen=True, repr=False)
class Dim:
    """An integer that is known once the program's shapes are. Make one with `dim`."""

    _symbol: str
    _left: Any
    _right: Any

    __add__, __radd__ = _binary("+"), _binary("+", True)
    __sub__, __rsub__ = _binary("-"), _binary("-", True)
    __mul__, __rmul__ = _binary("*"), _binary("*", True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", True)
    min, max = _binary("min"), _binary("max")

    def __reduce__(self) -> tuple[Any, ...]:
        if self._symbol == "dim":
            return dim, (self._left, self._right)
        if self._symbol in ("min", "max"):
            return operator.methodcaller(self._symbol, self._right), (self._left,)
        return _FUNCTIONS[self._symbol], (self._left, self._right)

    def __repr__(self) -> str:
        if self._symbol.isalpha():
            return f"{self._symbol}({self._left!r}, {self._right!r})"
        return f"({self._left!r} {self._symbol} {self._right!r})"


@public
def dim(value: int, axis: int) -> Dim:
    """In an attribute: the extent along `axis` of the earlier value numbered `value`.

    It supports `+`, `-`, `*`, `//`, `.min(other)` and `.max(other)`.

    Raises `ProgramError` when it is used, if there is no such value.

    >>> halves = er.Instruction("reshape", [0], {"shape": [2, er.dim(0, 0) // 2]})
    >>> er.Program(1, [halves], [1]).run(np.arange(4)).tolist()
    [[0, 1], [2, 3]]
    """
    return Dim("dim", as_integer(value, "dim: value"), as_integer(axis, "dim: axis"))


def has_dims(attribute: Any, also: Callable[[Any], bool] = lambda _: False) -> bool:
    """Return whether an attribute has a `Dim` in it, or anything that is `also` looked for."""
    if type(attribute) in (tuple, list) or hasattr(type(attribute), "_is_key"):
        entries = attribute if type(attribute) in (tuple, list) else vars(attribute).values()
        return any(has_dims(entry, also) for entry in entries)
    return isinstance(attribute, Dim) or also(attribute)


def replaced(attribute: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """Return the attribute with `function(x)` for each `x` of that type in it."""
    if type(attribute) in (tuple, list):
        return type(attribute)([replaced(entry, kind, function) for entry in attribute])
    if type(attribute) is kind:
        return function(attribute)
    if hasattr(type(attribute), "_is_key"):  # a gather's spec
        return type(attribute)(*replaced(tuple(vars(attribute).values()), kind, function))
    return attribute


def resolve(attribute: Any, values: Sequence[Shaped]) -> Any:
    """Return the attribute with each `Dim` in it evaluated to an integer."""
    return replaced(attribute, Dim, lambda x: _evaluated(x, values))


def _evaluated(attribute: Any, values: Sequence[Shaped]) -> Any:
    if type(attribute) is not Dim:
        return attribute
    left, right = _evaluated(attribute._left, values), _evaluated(attribute._right, values)
    if attribute._symbol == "dim":
        if not 0 <= left < len(values):
            raise ProgramError(f"{attribute} needs a value number below {len(values)}")
        shape = values[left].shape
        return shape[as_axis(right, len(shape), repr(attribute))]
    if attribute._symbol == "//" and right == 0:
        raise IntegerDivisionError(f"{attribute} divides by zero")
    return _FUNCTIONS[attribute._symbol](left, right)
