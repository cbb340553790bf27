"""The errors that erased raises. Each also derives from the built-in that NumPy would raise."""

from erased.naming import public


class ErasedError(Exception):
    """The base of every error that erased raises."""


class DTypeError(ErasedError, TypeError):
    """A wrong or unsupported dtype, byte order or kind of array."""


class UnsupportedOpError(ErasedError, TypeError):
    """An unknown op, or one that is not defined for the dtype."""


class ArityError(ErasedError, TypeError):
    """The wrong number of operands."""


class ShapeError(ErasedError, ValueError):
    """A wrong rank, shape, axis, window or spec."""


class LayoutError(ErasedError, ValueError):
    """Memory that is not as planned: other strides, misaligned, read-only or out of its buffer."""


class OverlapError(ErasedError, ValueError):
    """A destination shares bytes with input number `input`, or (None) with another destination."""

    def __init__(self, message: str, input: int | None = None) -> None:
        super().__init__(message)
        self.input = input


class InvalidValueError(ErasedError, ValueError):
    """A bad fill, constant, size, mode, exponent or thread budget."""


class IntegerDivisionError(ErasedError, ZeroDivisionError):
    """An integer divisor is zero."""


class OutOfBoundsError(ErasedError, IndexError):
    """An index is out of range."""


class ProgramError(ErasedError, ValueError):
    """A malformed, untraceable or oversized program or fused expression."""


class CapabilityError(ErasedError, PermissionError):
    """An executor's capability was not granted."""


for _error in (ErasedError, *ErasedError.__subclasses__()):
    public(_error)
