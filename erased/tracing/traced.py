"""The stand-in for an array while a function is traced."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from erased.dtypes import DType
from erased.errors import ErasedError
from erased.layout import Shape
from erased.ops.definition import Definition
from erased.tracing.recorder import Recorded, check_plain, untraceable

# What each NumPy name means. The modules of functions/ fill these.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
UFUNCS: dict[str, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}
_NO_DATA = "use np.where for a choice, or name a Python number in fuse(static=...)"


class _Memory:
    """What a NumPy array would share with its views."""

    __slots__ = ("read_only", "writes")

    def __init__(self, read_only: bool) -> None:
        self.read_only, self.writes = read_only, 0


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """An array with a shape and a dtype, but no data. Using it records instructions.

    A write replaces its value. Any view of the same memory then refuses to be read, where NumPy's
    would have seen the write.
    """

    __slots__ = ("_immutable", "_memory", "_recorded", "_seen_writes")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, recorded: Recorded, read_only: bool = False) -> None:
        self._recorded = recorded
        self._memory, self._seen_writes = _Memory(read_only), 0
        self._immutable = bool(recorded.weak)  # as a Python or NumPy scalar is

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What it stands for, so that `isinstance` takes the branch that real data would."""
        return self._recorded.weak or (self.dtype.type if self._immutable else np.ndarray)

    @property
    def shape(self) -> Shape:
        """As for an ndarray."""
        self._recorded.recorder.read_a_shape = True
        return self._recorded.value.shape

    @property
    def dtype(self) -> DType:
        """As for an ndarray."""
        return self._recorded.value.dtype

    @property
    def ndim(self) -> int:
        """As for an ndarray."""
        return self._recorded.value.ndim

    @property
    def size(self) -> int:
        """As for an ndarray."""
        return math.prod(self.shape)

    def __erased_op__(
        self, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...], out: Any
    ) -> Any:
        values = [value_of(x) if issubclass(type(x), Traced) else x for x in operands]
        results = [Traced(x) for x in self._recorded.recorder.record(op, values, attributes)]
        if out is not None:
            if len(results) > 1 or (results[0].shape, results[0].dtype) != (out.shape, out.dtype):
                raise untraceable("an `out` of another shape or dtype", "use the op's return value")
            return overwrite(out, results[0])
        return results[0] if len(results) == 1 else tuple(results)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        for operand in inputs:
            if type(operand) is not Traced:
                check_plain(operand, "a captured array", habits=False)
        return METHODS["__array_ufunc__"](self, ufunc, method, inputs, options)

    def __pow__(self, exponent: Any) -> Any:
        if self.dtype == bool and type(exponent) is int and exponent == 2 and not self._immutable:
            return np.square(self)  # as an ndarray's operator does, which gives int8
        return super().__pow__(exponent)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if name not in FUNCTIONS or function.__module__ != "numpy":
            raise untraceable(
                f"{function.__module__}.{name}", "docs/programs.md lists what can; call it outside"
            )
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
        raise untraceable(f".{name}", "docs/programs.md lists what can; use it outside")

    def __getitem__(self, key: Any) -> Any:
        return METHODS["__getitem__"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        METHODS["__setitem__"](self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of a 0-d array")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter([self[index] for index in range(len(self))])

    def __copy__(self, *_: Any) -> Any:
        return METHODS["copy"](self)

    __deepcopy__ = __copy__

    def __bool__(self) -> NoReturn:
        raise untraceable("a branch on traced data", _NO_DATA)

    def __index__(self, *_: Any) -> NoReturn:
        raise untraceable("a Python number made from traced data", _NO_DATA)

    __int__ = __float__ = __complex__ = __round__ = __contains__ = __index__

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise untraceable(
            "an ndarray made from, or indexed by, traced data",
            "drop np.asarray, use np.stack for np.array, np.zeros_like for an array to write to, "
            "and er.ops.take to index a captured array",
        )

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self._recorded.value.shape)}>"


def invoke(name: str, rule: Callable[..., Any], args: Sequence[Any], options: Any) -> Any:
    """Call a rule, whose signature has only the arguments that it follows faithfully."""
    try:
        return rule(*args, **{k: v for k, v in options.items() if k != "out" or v is not None})
    except TypeError as error:
        if isinstance(error, ErasedError):
            raise
        reason = re.sub(r"^\S+\(\) ", "when traced, it ", str(error))  # without the rule's name
        raise untraceable(
            f"this form of {name} ({reason})", "docs/programs.md lists the forms that can"
        ) from None


def value_of(array: Traced) -> Recorded:
    """An array's value now."""
    if array._seen_writes != array._memory.writes:
        raise untraceable(
            "reading an array after a write to a view of the same memory",
            "write `y = y + ...`, or `y[key] = y[key] + ...`, for `+=`",
        )
    return array._recorded


def as_view(result: Any, base: Traced, read_only: bool = False) -> Any:
    """`result`, which in NumPy may be a view of `base`. A scalar has none."""
    if base._immutable and not read_only:
        return as_result(result)
    result._memory, result._seen_writes = base._memory, base._memory.writes
    if read_only:  # NumPy refuses a write through it, and we refuse any to the same memory
        base._memory.read_only = True
    return result


def as_result(result: Any) -> Any:
    """`result`, which NumPy would make a scalar if it is 0-d."""
    result._immutable = not result.ndim
    return result


def like_source(result: Any, source: Traced) -> Any:
    """`result`, a new value that is a scalar if `source` is."""
    return as_result(result) if source._immutable else result


def overwrite(dest: Any, result: Any) -> Any:
    """`dest[...] = result`, of the same shape and dtype."""
    if not isinstance(dest, Traced):
        raise untraceable(
            "a write to an outside array", "write `y = y + ...`, or start from np.zeros_like(x)"
        )
    if dest._memory.read_only or dest._immutable:
        raise untraceable(
            "a write to an argument, or to something broadcast",
            "return the new value, and name it in fuse(inplace=...)",
        )
    dest._memory.writes += 1
    dest._recorded, dest._seen_writes = value_of(result), dest._memory.writes
    return dest


def lift(operand: Any, like: Traced) -> Traced:
    """Any operand as a traced array, with a dtype of its own."""
    if not isinstance(operand, Traced):
        check_plain(operand, "a captured array", habits=False)
        return Traced(like._recorded.recorder.capture(operand), read_only=True)
    return FUNCTIONS["copy"](operand) if operand._recorded.weak else operand
