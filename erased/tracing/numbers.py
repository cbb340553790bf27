"""Python's operators on a traced Python number, whose value is known only at run time.

Each operator either gives the result that Python would, or makes the plan raise.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from erased import ops
from erased.tracing.stand_ins import METHODS
from erased.tracing.traced import Traced, value_of

_BITWISE = ("and", "or", "xor")
_DIVISIONS = ("truediv", "floordiv", "mod")
_BINARY = ("add", "sub", "mul", "pow", "lshift", "rshift", *_DIVISIONS, *_BITWISE)
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_UNARY = ("neg", "pos", "abs", "invert")
_MAY_OVERFLOW = ("add", "sub", "mul", "pow", "neg", "abs")
_KINDS = {"b": bool, "i": int, "f": float, "c": complex}
_LARGEST_INTEGER = 2.0**62  # far enough below 2**63 for a float64 estimate to rule out overflow
_LARGEST_EXACT = 2.0**53  # above this, converting an integer to float64 may round


class TracedNumber(Traced):
    """A stand-in for a Python number. Operators between such numbers give weakly typed results."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        self._recorded.recorder.needed_a_value |= not name.startswith("_")
        return super().__getattr__(name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_of_mask = ufunc is np.power and getattr(inputs[0], "dtype", None) == np.bool_
        if is_of_mask and self.dtype.kind == "i" and self._recorded.recorder.is_exact:
            raise self._refusal("a mask's power, whose dtype varies,", "make the exponent static")
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self


def _required(result: Any, condition: Any) -> Any:
    """Return `result`, making the plan raise `InvalidValueError` unless `condition` holds."""
    check = ops.convert(ops.select(condition, 0.0, float("nan")), "bool", checked=True)
    return ops.select(check, ops.convert(check, result.dtype), result)


def _real(x: Any) -> Any:
    return ops.convert(x, "float64")


def _checked(name: str, result: Any, xs: list[Any]) -> Any:
    """Return `result`, with run-time checks for the cases where Python would raise or differ."""
    kinds = "".join([x.dtype.kind for x in xs])
    if name in _DIVISIONS and result.dtype.kind != "i":  # an integer division checks for itself
        one = ops.floor_divide(1, ops.convert(xs[1] != 0, "int64"))
        result = _required(result, one == 1)
    if name in ("lshift", "rshift"):
        result = _required(result, xs[1] >= 0)
    if result.dtype.kind == "i":
        if name in _MAY_OVERFLOW:
            rough = getattr(operator, name)(*map(_real, xs))
        elif name == "lshift":
            rough = _real(xs[0]) * ops.pow(2.0, _real(xs[1]))
        elif name == "floordiv":
            rough = _real(xs[0])
        else:
            return result
        return _required(result, abs(rough) < _LARGEST_INTEGER)
    if name == "pow":  # Python would raise, or give a complex number
        return _required(result, ops.is_finite(result))
    if (name == "truediv" and kinds == "ii") or (name in _COMPARISONS and kinds in ("if", "fi")):
        for x in xs:
            if x.dtype.kind == "i":
                result = _required(result, abs(_real(x)) < _LARGEST_EXACT)
    return result


def _operator(name: str, prefix: str) -> Callable[..., Any]:
    inherited = getattr(Traced, f"__{prefix}{name}__")

    def method(self: TracedNumber, *others: Any) -> Any:
        if any(type(x) in (list, tuple) for x in others):
            raise self._refusal("a sequence with a run-time number", "name it in fuse(static=...)")
        others = tuple(map(self._number, others))
        if not all(type(x) in (int, float, complex, bool, TracedNumber) for x in others):
            return inherited(self, *others)
        recorder = self._recorded.recorder
        xs: list[Any] = [self._lift(x) for x in ((*others, self) if prefix else (self, *others))]
        kinds = {x.dtype.kind for x in xs}
        if "u" in kinds or (recorder.is_exact and ("c" in kinds or name == "pow")):
            raise self._refusal(f"Python's own {name}", "name the number in fuse(static=...)")
        if name not in _BITWISE:
            xs = [ops.convert(x, "int64") if x.dtype == bool else x for x in xs]
        result = _checked(name, getattr(operator, f"__{name}__")(*xs), xs)
        return TracedNumber(value_of(result)._replace(weak=_KINDS[result.dtype.kind]))

    return method


METHODS["_as_number"] = TracedNumber
for _name in (*_BINARY, *_COMPARISONS, *_UNARY):
    setattr(TracedNumber, f"__{_name}__", _operator(_name, ""))
for _name in _BINARY:
    setattr(TracedNumber, f"__r{_name}__", _operator(_name, "r"))
    setattr(TracedNumber, f"__i{_name}__", _operator(_name, ""))  # makes a new number
