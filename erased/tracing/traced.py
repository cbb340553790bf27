"""The stand-in for an array while a function is traced."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from erased import ops
from erased._kernels.runtime.extent import Extent
from erased.dtypes import DType
from erased.errors import ErasedError
from erased.graph.queries import are_same
from erased.layout import Shape
from erased.ops.definition import Definition
from erased.tracing.extents import is_traced_extent
from erased.tracing.memory import Memory, ViewStep, seen_through, step, written
from erased.tracing.recorder import Recorded, Recorder, check_plain, untraceable
from erased.tracing.stand_ins import FUNCTIONS, METHODS, Selection, StandIn, as_result

_NO_DATA = "use np.where for a choice, or name a Python number in fuse(static=...)"
_USE_FUSE = "er.fuse without strict= runs it"
_SQUARED_MASK = (np.ones(1, bool) ** 2).dtype  # int8, unlike other powers, but not in every NumPy


class Traced(StandIn, np.lib.mixins.NDArrayOperatorsMixin):
    """An array with a shape and a dtype, but no data. Using it records instructions."""

    __slots__ = ("_is_read_only", "_memory", "_recorded", "_seen_writes", "_steps")
    __hash__ = None  # type: ignore[assignment]
    device = "cpu"

    def __init__(self, recorded: Recorded, read_only: bool = False) -> None:
        self._recorded, self._is_read_only, self._seen_writes = recorded, read_only, 0
        self._memory = Memory(recorded, recorded.recorder.is_all_dense or recorded.value.ndim < 2)
        self._steps: tuple[ViewStep, ...] = ()
        if recorded.weak:
            self._as_scalar()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The class that it stands for, so that `isinstance` answers as it would for real data."""
        return self._recorded.weak or (self.dtype.type if self._is_scalar else np.ndarray)

    @property
    def shape(self) -> Shape:
        """The same as `ndarray.shape`."""
        self._recorded.recorder.read_a_shape = True
        return self._recorded.value.shape

    @property
    def dtype(self) -> DType:
        """The same as `ndarray.dtype`."""
        return self._recorded.value.dtype

    @property
    def ndim(self) -> int:
        """The same as `ndarray.ndim`."""
        return self._recorded.value.ndim

    @property
    def size(self) -> int:
        """The same as `ndarray.size`."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The same as `ndarray.itemsize`."""
        return self.dtype.itemsize

    def _number(self, operand: Any) -> Any:
        """Return an extent as a traced Python integer, and anything else as it is."""
        if type(operand) is not Extent:
            return operand
        return METHODS["_as_number"](self._recorded.recorder.capture(operand))

    def _lift(self, operand: Any) -> "Traced":
        operand = self._number(operand)
        if isinstance(operand, Selection):
            operand.refuse()
        if not isinstance(operand, Traced):
            check_plain(operand, "a captured array", habits=False)
            return Traced(self._recorded.recorder.capture(operand), read_only=True)
        return operand._copied("K") if operand._recorded.weak else operand

    def _copied(self, order: Any) -> "Traced":
        # Values never change, so a copy only has to stop being a view.
        if not isinstance(order, str) or order not in ("C", "F"):
            return Traced(value_of(self)._replace(weak=None))
        self._recorded.recorder.is_all_dense &= order == "C"
        result: Any = ops.copy(self, order)
        result._memory.is_dense |= order == "C"
        return result  # type: ignore[no-any-return]

    def _reshaped(self, shape: Any, order: str, flattens: bool) -> Any:
        if order not in ("C", "F"):
            raise untraceable(f"order={order!r}, which depends on strides,", 'use "C" or "F"')
        self._recorded.recorder.is_all_dense &= order == "C"
        result: Any = ops.reshape(self, shape, order)
        new, old = result._recorded.value.shape, self._recorded.value.shape
        is_dense = self._memory.is_dense and all(x.op == "reshape" for x in self._steps)
        keeps_axes = not any(map(is_traced_extent, new + old)) and (
            [n for n in new if n != 1] == [n for n in old if n != 1]
        )
        if (is_dense and order == "C") or (keeps_axes and not flattens):
            return as_view(result, self, step("reshape", new))
        return as_unsure_view(result, self)

    def _overwrite(self, value: Any) -> None:
        memory, value = self._memory, self._lift(value)
        others = [x for x in memory.kin or () if x is not memory]
        if self._is_read_only or self._is_scalar:
            raise untraceable("a write to a read-only array, or to er.trace's argument,", _USE_FUSE)
        if any(x.is_argument for x in others):
            raise untraceable("a write to what may or may not be a view of an argument", _USE_FUSE)
        if any(not (is_traced_extent(n) or n) for n in self._recorded.value.shape):
            return
        if self._steps:
            value_of(self)  # which refuses a spoilt one
            value = written(Traced(memory.value), self._steps, value)
        memory.value, memory.is_spoilt = value_of(value), False
        memory.writes += 1
        for other in others:
            other.is_spoilt = True

    def _is_same(self, other: "Traced") -> bool:
        return are_same(value_of(self).value, value_of(other).value)

    def __erased_op__(
        self, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...], out: Any
    ) -> Any:
        result = recorded(self._recorded.recorder, op, operands, attributes)
        if out is None:
            return result
        if type(result) is tuple or (result.shape, result.dtype) != (out.shape, out.dtype):
            raise untraceable("an `out` of another shape or dtype", "use the op's return value")
        self._lift(out)._overwrite(result)
        return out

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        inputs = tuple(map(self._number, inputs))
        is_float = self._is_scalar and self.dtype == float and not self._recorded.weak
        if is_float and type(inputs[0]) is complex and self._recorded.recorder.is_exact:
            raise self._refusal("Python's complex arithmetic", _NO_DATA)  # float64 is its float
        for operand in (*inputs, *options.get("out", ())):
            if isinstance(operand, Selection):
                return NotImplemented
            if type(operand) is not Traced:
                check_plain(operand, "a captured array", habits=False)
        return METHODS["__array_ufunc__"](self, ufunc, method, inputs, options)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        np.empty(0).__array_namespace__(api_version=api_version)  # type: ignore[arg-type]
        return self._recorded.recorder.namespace

    def __mul__(self, other: Any) -> Any:
        return super().__mul__(self._factor(other))

    def __rmul__(self, other: Any) -> Any:
        return super().__rmul__(self._factor(other))

    def _factor(self, other: Any) -> Any:
        if self._is_scalar and type(other) in (list, tuple):
            raise self._refusal("a sequence, repeated by traced data,", _NO_DATA)
        return other

    def __pow__(self, exponent: Any) -> Any:
        if self.dtype == bool and type(exponent) is int and exponent == 2 and not self._is_scalar:
            return np.power(self, 2, dtype=_SQUARED_MASK)
        return super().__pow__(exponent)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if any(issubclass(kind, Selection) for kind in types):
            return NotImplemented
        path = f"{function.__module__}.{function.__name__}"
        name = path.removeprefix("numpy.")
        if name not in FUNCTIONS:
            raise untraceable(path, _USE_FUSE)
        return invoke(f"np.{name}", FUNCTIONS[name], args, options)

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT", "real", "imag"):
            return METHODS[name](self)
        if name in METHODS:
            return lambda *args, **options: invoke(
                f".{name}", METHODS[name], (self, *args), options
            )
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise untraceable(f".{name}", _USE_FUSE)

    def __getitem__(self, key: Any) -> Any:
        return METHODS["__getitem__"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        METHODS["__setitem__"](self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of a 0-d array")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __copy__(self, *_: Any) -> Any:
        return METHODS["__copy__"](self)

    __deepcopy__ = __copy__

    def _refusal(self, what: str, instead: str) -> ErasedError:
        self._recorded.recorder.needed_a_value = True
        return untraceable(what, instead)

    def __bool__(self) -> NoReturn:
        raise self._refusal("a branch on traced data", _NO_DATA)

    def __index__(self, *_: Any) -> NoReturn:
        raise self._refusal("a Python number made from traced data", _NO_DATA)

    __int__ = __float__ = __complex__ = __round__ = __contains__ = __index__

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise self._refusal(
            "an ndarray made from, or indexed by, traced data",
            "use np.stack for np.array, and er.ops.take to index a captured array",
        )

    def __repr__(self) -> str:
        self._recorded.recorder.was_shown = True
        return f"<traced {self.dtype}{list(self._recorded.value.shape)}>"


def recorded(
    recorder: Recorder, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...]
) -> Any:
    """Record one use of an op, and return its result, or a tuple of several."""
    values = [value_of(x) if issubclass(type(x), Traced) else x for x in operands]
    results = [Traced(x) for x in recorder.record(op, values, attributes)]
    return results[0] if len(results) == 1 else tuple(results)


def invoke(name: str, rule: Callable[..., Any], args: Sequence[Any], options: Any) -> Any:
    """Call a rule, whose signature has only the arguments that it follows faithfully."""
    try:
        return rule(*args, **options)
    except TypeError as error:
        if isinstance(error, ErasedError):
            raise
        reason = re.sub(r"^\S+\(\) ", "when traced, it ", str(error))  # without the rule's name
        raise untraceable(f"this form of {name} ({reason})", _USE_FUSE) from None


def value_of(array: Traced) -> Recorded:
    """Return what an array holds now, after all the writes so far."""
    memory = array._memory
    if memory.is_spoilt:
        raise untraceable("reading an array after a write to what may be a view of it", _USE_FUSE)
    if array._seen_writes != memory.writes:
        array._recorded = seen_through(Traced(memory.value), array._steps)._recorded
        array._seen_writes = memory.writes
    return array._recorded


def as_view(result: Any, base: Traced, last: ViewStep, read_only: bool = False) -> Any:
    """Mark `result`, which `last` gets from `base`, as a view of it. A scalar is left alone."""
    if base._is_scalar and not read_only:
        return as_result(result)
    result._memory, result._seen_writes = base._memory, base._memory.writes
    result._steps, result._is_read_only = (*base._steps, last), read_only or base._is_read_only
    return result


def as_unsure_view(result: Any, base: Traced) -> Any:
    """Mark `result` as one that NumPy may make either a view of `base` or a copy."""
    if base._is_scalar:
        return as_result(result)
    kin = base._memory.kin = base._memory.kin or [base._memory]
    result._memory.kin, result._memory.is_dense = kin, False
    result._is_read_only = base._is_read_only
    kin.append(result._memory)
    return result


def viewed(base: Traced, last: ViewStep, read_only: bool = False) -> Any:
    """Return the view that `last` gets from `base`."""
    return as_view(last.get(base), base, last, read_only)
