"""What Python's operators mean on a Python number whose value comes at run time."""

from collections.abc import Callable
from typing import Any

from erased import ops
from erased.tracing.traced import Traced, value_of

_MAY_OVERFLOW = ("add", "sub", "mul", "pow")
_BINARY = (*_MAY_OVERFLOW, "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift")
_UNARY = ("neg", "pos", "abs", "invert")


class TracedNumber(Traced):
    """A Python int or float whose value comes at run time. Python's operators keep it weak."""

    __slots__ = ()


def _weak_operator(name: str, may_overflow: bool) -> Callable[..., Any]:
    inherited = getattr(Traced, f"__{name}__")

    def method(self: TracedNumber, *others: Any) -> Any:
        result = inherited(self, *others)
        if not all(type(x) in (int, float, complex, bool, TracedNumber) for x in others):
            return result
        if may_overflow and result.dtype.kind == "i":  # Python's would not wrap, so refuse to
            rough = inherited(ops.convert(self, "float64"), *others)
            result = ops.add(result, ops.multiply(ops.convert(rough, "int64", checked=True), 0))
        kind = {"i": int, "f": float, "c": complex}[result.dtype.kind]
        return TracedNumber(value_of(result)._replace(weak=kind))

    return method


for _name in _BINARY:
    _overflows = _name in _MAY_OVERFLOW
    setattr(TracedNumber, f"__{_name}__", _weak_operator(_name, _overflows))
    setattr(TracedNumber, f"__r{_name}__", _weak_operator(f"r{_name}", _overflows))
    setattr(TracedNumber, f"__i{_name}__", _weak_operator(_name, _overflows))  # makes a new number
for _name in _UNARY:
    setattr(TracedNumber, f"__{_name}__", _weak_operator(_name, False))
