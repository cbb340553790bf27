"""The list of instructions that a trace builds up."""

import contextlib
import contextvars
import linecache
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.dispatch import is_plannable, weak_scalar
from erased._kernels.runtime.extent import Extent
from erased.dims import has_dims, replaced, resolve
from erased.dtypes import Array, DType
from erased.errors import DTypeError, ErasedError, ProgramError
from erased.foreign import has_own_meaning
from erased.free_extents import SAMPLE, is_free
from erased.graph.values import Input, Number, Value
from erased.layout import Layout, Shape
from erased.ops.definition import DEFINITIONS, Definition, input_like
from erased.ops.intake import is_weak
from erased.ops.promotion import INT64, fits
from erased.program.builder import Builder
from erased.program.instructions import Instruction, relabelled
from erased.program.literals import number_as
from erased.program.program import MAX_INSTRUCTIONS, Program
from erased.tracing.extents import TracedExtents, is_traced_extent

_SHORT_LIST = 64  # integer vectors up to this long are recorded as tuples, for the compiler to read
_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), np.__file__)
)
_refusals: contextvars.ContextVar[list[str]] = contextvars.ContextVar("refusals")


def is_users(path: str) -> bool:
    """Return whether a source file is the user's: neither erased's nor NumPy's."""
    return not path.startswith(_LIBRARIES) and not path.endswith(".pyx")


def _user_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame


def source_line() -> str:
    """Return "file:line" for the user's code that is being traced."""
    frame = _user_frame()
    return f"{frame.f_code.co_filename.rpartition(os.sep)[2]}:{frame.f_lineno}"


def untraceable(what: str, instead: str) -> ProgramError:
    """Return the error for code that cannot be traced, and note it for `refusals_raised`."""
    frame = _user_frame()
    text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
    message = f"{source_line()}: {what} cannot be traced; {instead}\n    {text}".rstrip()
    _refusals.get([]).append(message)
    return ProgramError(message)


@contextlib.contextmanager
def refusals_raised() -> Iterator[None]:
    """Raise the first `untraceable` error again at the block's end, if traced code caught it."""
    messages: list[str] = []
    token = _refusals.set(messages)
    try:
        yield
    finally:
        _refusals.reset(token)
    if messages:
        raise ProgramError(messages[0])


def check_plain(operand: Any, where: str, habits: bool = True) -> None:
    """Raise `DTypeError` for an array type on which NumPy code behaves unlike on an ndarray."""
    if has_own_meaning(operand, habits):
        raise DTypeError(
            f"{where} is a {type(operand).__name__}, whose own meaning would be lost in a trace; "
            "use np.asarray, or pass it to a fused function as an argument"
        )


def _checksum(array: Array) -> int:
    return zlib.crc32(array.ravel("K").view(np.uint8).data)


class Recorded(NamedTuple):
    """A numbered value of a trace. Programs have no weak types, so `weak` is tracked here."""

    recorder: "Recorder"
    number: int
    value: Value
    weak: type | None = None
    bounds: tuple[int, int] | None = None  # a Python integer's range, if known


class Recorder:
    """Builds a program and its graph together. Operands are `Recorded`, or else outside data.

    With `is_exact`, it refuses Python arithmetic that a plan might not reproduce bit for bit.
    """

    def __init__(self, is_exact: bool = False) -> None:
        self.is_exact = is_exact
        self._builder = Builder()
        self._inputs: list[Layout] = []
        self._instructions: list[Instruction] = []
        self._captured: dict[tuple[Any, ...], tuple[Recorded, Array, int]] = {}
        self._scalars: dict[tuple[DType, bytes], Recorded] = {}
        self._open = True
        self.extents: TracedExtents | None = None  # if an input has a free extent
        self.read_a_shape = False  # if so, any instruction may depend on the extents
        self.namespace: Any = np
        self.is_all_dense = True  # so far NumPy would have made every new array in C order
        self.needed_a_value = self.was_shown = False

    def input(self, layout: Layout, weak: type | None, sample: Shape | None = None) -> Recorded:
        """Add an input to the program. All inputs must be added before the first instruction.

        Comparisons of its free extents come out as for the shape `sample`.
        """
        self._inputs.append(layout)
        value = self._builder.input(layout)
        if is_free(layout):
            self.extents = self.extents or TracedExtents()
            sample = sample or tuple([SAMPLE if n is None else n for n in layout.shape])
            like = Input(layout.dtype, sample, ())
            are_free = [n is None for n in layout.shape]
            value = self.extents.numbered(like, len(self._builder.values), are_free)
        return self._numbered(value)._replace(weak=weak)

    def _numbered(self, value: Value) -> Recorded:
        self._builder.values.append(value)
        return Recorded(self, len(self._builder.values) - 1, value)

    def _numbers(self, operands: Sequence[Recorded]) -> tuple[int, ...]:
        numbers = tuple([x.number for x in operands if x.recorder is self])
        if len(numbers) < len(operands) or not self._open:
            raise untraceable("an array from another trace", "pass it as an argument, or return it")
        return numbers

    def _emit(
        self, op: Definition, operands: Sequence[Recorded], attributes: tuple[Any, ...]
    ) -> list[Recorded]:
        numbers = self._numbers(operands)
        if len(self._instructions) >= MAX_INSTRUCTIONS:
            raise untraceable(
                f"more than {MAX_INSTRUCTIONS} operations", "fuse the loop's body alone"
            )
        values = [x.value for x in operands]
        if self.extents and has_dims((attributes, [x.shape for x in values]), is_traced_extent):
            known = resolve(attributes, self._builder.values)
            results: Sequence[Value] = self.extents.results(
                lambda: op.results(values, known), len(self._builder.values)
            )
            attributes = replaced(attributes, Extent, self.extents.as_dim)
        else:
            results = self._builder.add(op, values, attributes)
        self._instructions.append(
            Instruction._trusted(op.name, numbers, op.named(attributes), source_line())
        )
        return [self._numbered(x) for x in results]

    def _constant(self, array: Array) -> Recorded:
        if array.ndim:  # a tuple's values, such as an update's starts, are known when compiling
            is_short = array.ndim == 1 and array.dtype.kind == "i" and len(array) <= _SHORT_LIST
            data = tuple(array.tolist()) if is_short else array
            return self._emit(DEFINITIONS["constant"], (), (data, array.dtype))[0]
        key = (array.dtype, array.tobytes())
        if key not in self._scalars:
            (self._scalars[key],) = self._emit(
                DEFINITIONS["constant"], (), (array[()], array.dtype)
            )
        return self._scalars[key]

    def capture(self, operand: Any) -> Recorded:
        """Record data from outside the trace as a constant. An array is held by reference."""
        if type(operand) is Extent:
            return self._emit(DEFINITIONS["constant"], (), (operand, INT64))[0]._replace(weak=int)
        if type(operand) in (list, tuple) and Extent in map(type, operand):
            entries = [self.capture(x)._replace(weak=None) for x in operand]
            return self._emit(DEFINITIONS["stack"], entries, (0,))[0]
        array = as_ndarray(operand, "a captured array")
        if isinstance(operand, np.generic | bool | int | float | complex | list | tuple | range):
            return self._constant(array)
        if not is_plannable(array):
            raise untraceable(
                "a captured array that is misaligned or byte-swapped", "pass it as an argument"
            )
        self.is_all_dense &= array.flags.c_contiguous
        key = (array.ctypes.data, array.dtype, array.shape, array.strides)
        if key in self._captured:
            self._check_unchanged(key)
        else:
            (value,) = self._emit(DEFINITIONS["constant"], (), (array, array.dtype))
            self._captured[key] = (value, array, _checksum(array))
        return self._captured[key][0]

    @property
    def captured(self) -> dict[Value, Array]:
        """The outside arrays that the program holds, keyed by the graph inputs for them."""
        inputs = self._builder.inputs[len(self._inputs) :]
        return dict(zip(inputs, self._builder.captured, strict=True))

    def _check_unchanged(self, key: tuple[Any, ...]) -> None:
        _, array, checksum = self._captured[key]
        if _checksum(array) != checksum:
            raise untraceable(
                "a write to an array after the trace used it", "make a new array instead"
            )

    def _typed(self, op: Definition, operands: list[Any]) -> list[Recorded]:
        """Convert each Python number among the operands, constant or traced, to `op`'s dtype."""
        likes = [
            input_like(*weak_scalar(x))
            if is_weak(x)
            else Number(x.value.dtype, (), (), x.weak, x.bounds)
            if x.weak
            else x.value
            for x in operands
        ]
        dtypes = op.wanted_dtypes(likes)
        for index, (x, like, dtype) in enumerate(zip(operands, likes, dtypes, strict=True)):
            if is_weak(x):
                operands[index] = self._constant(number_as(x, dtype, op.name))
            elif x.weak and op.operand_dtypes:
                (operands[index],) = self._emit(
                    DEFINITIONS["convert"], [x], (dtype, not fits(like, dtype))
                )
        return operands

    def record(
        self, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...]
    ) -> list[Recorded]:
        """Add one use of an op, and return its results."""
        try:
            if not all([type(x) is Recorded and not x.weak for x in operands]):
                operands = [  # a Python bool promotes as NumPy's does
                    x._replace(weak=None) if type(x) is Recorded and x.weak is bool else x
                    for x in operands
                ]
                known = [
                    x if type(x) is Recorded or is_weak(x) else self.capture(x) for x in operands
                ]
                operands = self._typed(op, known)
            return self._emit(op, operands, attributes)
        except ErasedError as error:
            located = str(error).startswith(source_line())
            raise error if located else relabelled(error, source_line()) from None

    def finish(self, outputs: Sequence[Recorded], structure: Any = None) -> Program:
        """Return the program recorded so far, checking that no captured array has changed."""
        for key in self._captured:
            self._check_unchanged(key)
        accepts = [
            (x.shape if self.read_a_shape else [None] * x.ndim, x.dtype) for x in self._inputs
        ]
        numbers = self._numbers(outputs)
        program = Program(
            len(accepts), self._instructions, numbers, accepts=accepts, structure=structure,
            requires=self.extents.requirements() if self.extents else (),
        )  # fmt: skip
        if not self.extents:
            object.__setattr__(program, "_traced", self._builder.copy())
        return program

    def close(self) -> None:
        """End the trace, so that any later use of its values raises."""
        self._open = False
