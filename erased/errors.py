"""The errors that erased raises. Each also derives from the built-in that NumPy would raise."""

from erased.naming import public


class ErasedError(Exception):
    """The base of every error that erased raises.

    >>> issubclass(er.ShapeError, er.ErasedError) and issubclass(er.ShapeError, ValueError)
    True
    """


class FuseWarning(UserWarning):
    """A fused function runs as plain NumPy, because its source cannot be found.

    >>> issubclass(er.FuseWarning, UserWarning)
    True
    """


class DTypeError(ErasedError, TypeError):
    """A wrong or unsupported dtype, byte order or kind of array.

    >>> er.CopyPlan(np.ones(2))(np.ones(2, "f4"))
    Traceback (most recent call last):
    erased.DTypeError: CopyPlan: input 0 needs dtype float64; got float32
    """


class UnsupportedOpError(ErasedError, TypeError):
    """An unknown op, or one that is not defined for the dtype.

    >>> ops.bitwise_not([1.5])
    Traceback (most recent call last):
    erased.UnsupportedOpError: bitwise_not: bitwise_not is not defined for float64
    """


class ArityError(ErasedError, TypeError):
    """The wrong number of operands.

    >>> er.CopyPlan(np.ones(2))()
    Traceback (most recent call last):
    erased.ArityError: CopyPlan needs 1 input(s); got 0
    """


class ShapeError(ErasedError, ValueError):
    """A wrong rank, shape, axis, window or spec.

    >>> ops.add([1, 2], [1, 2, 3])
    Traceback (most recent call last):
    erased.ShapeError: add needs shapes that broadcast together; got [(2,), (3,)]
    """


class LayoutError(ErasedError, ValueError):
    """Memory that is not as planned: other strides, misaligned, read-only or out of its buffer.

    >>> er.CopyPlan(np.ones(2))(np.ones(4)[::2])
    Traceback (most recent call last):
    erased.LayoutError: CopyPlan: input 0 needs the planned byte strides (8,); got (16,)
    """


class OverlapError(ErasedError, ValueError):
    """A destination shares bytes with input number `input`, or (None) with another destination.

    >>> x = np.ones(2)
    >>> er.ReversePlan(x, 0).execute(x, x)
    Traceback (most recent call last):
    erased.OverlapError: ReversePlan: input 0 may share bytes with dest 0; only a plan made ...
    """

    def __init__(self, message: str, input: int | None = None) -> None:
        super().__init__(message)
        self.input = input


class InvalidValueError(ErasedError, ValueError):
    """A bad fill, constant, size, mode, exponent or thread budget.

    >>> ops.add(np.ones(2, "u1"), 300)
    Traceback (most recent call last):
    erased.InvalidValueError: add: a Python integer is out of range for uint8
    """


class IntegerDivisionError(ErasedError, ZeroDivisionError):
    """An integer divisor is zero.

    >>> ops.floor_divide([1], [0])
    Traceback (most recent call last):
    erased.IntegerDivisionError: floor_divide: an integer divisor is zero
    """


class OutOfBoundsError(ErasedError, IndexError):
    """An index is out of range.

    >>> ops.take([1, 2], [2])
    Traceback (most recent call last):
    erased.OutOfBoundsError: take: index 2 at position (0,) is out of range; it needs to be ...
    """


class ProgramError(ErasedError, ValueError):
    """A malformed, untraceable or oversized program or fused expression.

    >>> er.Program(1, [], [1])
    Traceback (most recent call last):
    erased.ProgramError: Program: outputs needs value numbers below 1; got (1,)
    """


class CapabilityError(ErasedError, PermissionError):
    """An executor's capability was not granted.

    >>> class Remote(er.CpuExecutor):
    ...     card = er.ExecutorCard("remote", "us", "afar", {"add"}, "network")
    >>> er.use_executor(Remote()).__enter__()
    Traceback (most recent call last):
    erased.CapabilityError: executor 'remote' needs the capability 'network'; got []. Grant it ...
    """


for _error in (FuseWarning, ErasedError, *ErasedError.__subclasses__()):
    public(_error)
