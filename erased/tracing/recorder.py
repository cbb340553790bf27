"""The list of instructions that a trace builds up."""

import linecache
import os
import sys
import zlib
from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.dispatch import is_plannable, weak_scalar
from erased._kernels.python.layout import Layout
from erased.dtypes import Array, DType, rounded
from erased.errors import DTypeError, ErasedError, ProgramError
from erased.foreign import has_own_meaning
from erased.graph.values import Value, Viewing, argument, constant
from erased.ops.definition import DEFINITIONS, Definition, weak_argument
from erased.ops.intake import is_weak
from erased.ops.promotion import cast, fits
from erased.program.instructions import Instruction, relabelled
from erased.program.program import MAX_INSTRUCTIONS, Program

_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), np.__file__)
)


def _user_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame


def source_line() -> str:
    """Where in the user's code the trace is now."""
    frame = _user_frame()
    return f"{frame.f_code.co_filename.rpartition(os.sep)[2]}:{frame.f_lineno}"


def untraceable(what: str, instead: str) -> ProgramError:
    """The error for code that a trace cannot follow."""
    frame = _user_frame()
    text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
    return ProgramError(f"{source_line()}: {what} cannot be traced; {instead}\n    {text}".rstrip())


def as_plain(operand: Any, where: str) -> Array:
    """An array-like as an ndarray, on which the traced code means the same."""
    array = as_ndarray(operand, where)
    if has_own_meaning(operand):
        raise DTypeError(
            f"{where} is a {type(operand).__name__}, whose own meaning a trace would lose; use "
            "np.asarray, or pass it to a fused function as an argument"
        )
    return array


def _checksum(array: Array) -> int:
    return zlib.crc32(array.ravel("K").view(np.uint8).data)


class Recorder:
    """Operands are `Value`s that this recorder has numbered, or else outside data."""

    def __init__(self) -> None:
        self._numbers: dict[Value, int] = {}
        self._count = 0
        self._inputs: list[Layout] = []
        self._instructions: list[Instruction] = []
        self._captured: dict[tuple[Any, ...], tuple[Value, Array, int]] = {}
        self._scalars: dict[tuple[DType, bytes], Value] = {}
        self._open = True
        self.read_a_shape = False  # if so, any instruction may depend on the extents

    def input(self, layout: Layout, weak: type | None) -> Value:
        """The next of the program's inputs. They all come before the first instruction."""
        value = self._numbered(argument(layout))
        value.weak = weak
        self._inputs.append(layout)
        return value

    def _numbered(self, value: Value) -> Value:
        self._numbers[value] = self._count
        self._count += 1
        return value

    def _emit(
        self, op: str, operands: Sequence[Value], attrs: dict[str, Any], results: Sequence[Value]
    ) -> list[Value]:
        if not self._open or not all(x in self._numbers for x in operands):
            raise untraceable("an array from another trace", "pass it as an argument, or return it")
        if len(self._instructions) >= MAX_INSTRUCTIONS:
            raise untraceable(
                f"more than {MAX_INSTRUCTIONS} operations", "fuse the loop's body alone"
            )
        self._instructions.append(
            Instruction(op, [self._numbers[x] for x in operands], attrs, source_line())
        )
        # A rule may hand back an operand, but each result needs a number of its own.
        return [
            self._numbered(
                Value("view", x.dtype, x.shape, (x,), Viewing(lambda v: v))
                if x in self._numbers
                else x
            )
            for x in results
        ]

    def _constant(self, array: Array) -> Value:
        key = (array.dtype, b"" if array.ndim else array.tobytes())
        if array.ndim or key not in self._scalars:
            attrs = {"value": array if array.ndim else array[()], "dtype": array.dtype}
            (value,) = self._emit("constant", (), attrs, [constant(array)])
            if array.ndim:
                return value
            self._scalars[key] = value
        return self._scalars[key]

    def capture(self, operand: Any) -> Value:
        """Outside data as a value. An array is held by reference."""
        array = as_plain(operand, "a captured array")
        if isinstance(operand, np.generic | bool | int | float | complex | list | tuple | range):
            return self._constant(array)
        if not is_plannable(array):
            raise untraceable(
                "a captured array that is misaligned or byte-swapped", "pass it as an argument"
            )
        key = (array.ctypes.data, array.dtype, array.shape, array.strides)
        if key in self._captured:
            self._check_unchanged(key)
        else:
            attrs = {"value": array, "dtype": array.dtype}
            (value,) = self._emit("constant", (), attrs, [argument(Layout.of(array))])
            self._captured[key] = (value, array, _checksum(array))
        return self._captured[key][0]

    def _check_unchanged(self, key: tuple[Any, ...]) -> None:
        _, array, checksum = self._captured[key]
        if _checksum(array) != checksum:
            raise untraceable(
                "a write to an array after the trace used it", "make a new array instead"
            )

    def _as_value(self, operand: Any, name: str) -> Value:
        if is_weak(operand):
            return weak_argument(*weak_scalar(operand), name)
        return operand if isinstance(operand, Value) else self.capture(operand)

    def _typed(self, operand: Any, value: Value, dtype: DType, name: str) -> Value:
        """A Python number, known or traced, as `dtype`. Programs have no weak values."""
        if operand is value:
            checked = not fits(value, dtype)
            return self.record(DEFINITIONS["convert"], [value], (dtype, checked))[0]
        cast(value, dtype, name)  # refuses an integer that does not fit
        return self._constant(rounded(weak_scalar(operand)[0], dtype))

    def record(
        self, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...]
    ) -> list[Value]:
        """Add one use of an op, and return its results."""
        try:
            values = [self._as_value(x, op.name) for x in operands]
            if any(value.weak for value in values):
                dtypes = (
                    op.operand_dtypes(values) if op.operand_dtypes else [x.dtype for x in values]
                )
                values = [
                    self._typed(operand, value, dtype, op.name)
                    if value.weak and (operand is not value or op.operand_dtypes)
                    else value
                    for operand, value, dtype in zip(operands, values, dtypes, strict=True)
                ]
            results = op.results(values, attributes)
        except ErasedError as error:
            located = str(error).startswith(source_line())
            raise error if located else relabelled(error, source_line()) from None
        return self._emit(op.name, values, op.named(attributes), results)

    def finish(self, outputs: Sequence[Value]) -> Program:
        """The program so far."""
        for key in self._captured:
            self._check_unchanged(key)
        if not all(output in self._numbers for output in outputs):
            raise untraceable("an array from another trace", "pass it as an argument")
        accepts = [
            (x.shape if self.read_a_shape else [None] * x.ndim, x.dtype) for x in self._inputs
        ]
        numbers = [self._numbers[x] for x in outputs]
        return Program(len(accepts), self._instructions, numbers, accepts=accepts)

    def close(self) -> None:
        """Refuse anything more."""
        self._open = False
