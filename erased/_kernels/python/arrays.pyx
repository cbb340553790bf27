"""Views other libraries' arrays as ndarrays, without a copy. Unreadable ones raise `DTypeError`."""

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.sequence cimport PySequence_Check

import numpy as np

from erased._kernels.python.dlpack cimport from_dlpack

from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.errors import DTypeError, ErasedError, LayoutError, ShapeError
from erased.foreign import exportable, lost_meaning

cnp.import_array()

cdef enum:
    MAX_DEPTH = 64  # the limit on nested sequences, as in NumPy; a list may contain itself


cdef int check_meaning(operand, str where) except -1:
    """Refuse an array type that means more than its raw data, such as a masked array."""
    lost = lost_meaning(type(operand))
    if lost:
        raise DTypeError(f"{where} is {lost}")
    return 0


cdef object unreadable(error, operand, str where):
    if isinstance(error, (ErasedError, MemoryError)):
        return error
    return DTypeError(f"{where} ({type(operand).__name__}) cannot be read as a CPU array: {error}")


cpdef cnp.ndarray as_array(operand, str where, bint writes=False):
    """Return any CPU array as an ndarray over the same memory."""
    if cnp.PyArray_CheckExact(operand):
        return operand
    cdef bint copied = isinstance(operand, np.generic)
    check_meaning(operand, where)
    try:
        if isinstance(operand, (cnp.ndarray, np.generic)):
            array = np.asarray(operand)
        elif hasattr(operand, "__dlpack__"):
            array = from_dlpack(exportable(operand, writes), &copied)
        elif PyObject_CheckBuffer(operand):
            array = np.asarray(memoryview(operand))
        else:
            raise DTypeError(
                f"{where} needs an array (NumPy, DLPack or the buffer protocol); "
                f"got {type(operand).__name__}"
            )
    except Exception as error:
        raise unreadable(error, operand, where) from error.__cause__
    if writes and copied:
        raise LayoutError(
            f"{where} needs to be writable; got a {type(operand).__name__}, which gives only a copy"
        )
    if copied and not isinstance(operand, np.generic):  # a write to the copy would be silently lost
        cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return array


cdef object with_plain_leaves(operand, str where, int depth):
    """Return nested sequences as lists, with each array in them converted to an ndarray."""
    kind = type(operand)
    if kind is float or kind is int or isinstance(operand, (str, bytes, range, np.generic)):
        return operand
    if kind is not list and kind is not tuple:
        check_meaning(operand, where)
        if PyObject_CheckBuffer(operand) or hasattr(operand, "__dlpack__"):
            return as_array(operand, where)
        if hasattr(operand, "__array__"):  # this may return a masked array, which must be refused
            return as_array(np.asanyarray(operand), where)
        is_sequence = PySequence_Check(operand) and hasattr(kind, "__len__")
        if not is_sequence or hasattr(operand, "__array_interface__"):
            return operand
    if depth == MAX_DEPTH:
        raise ShapeError(f"{where} is not an array: it nests more than {MAX_DEPTH} deep")
    return [with_plain_leaves(entry, where, depth + 1) for entry in operand]


def as_ndarray(operand, str where, dtype=None):
    """Return an array-like as an ndarray, without copying anything that is already an array."""
    try:
        if isinstance(operand, bytes):
            operand = memoryview(operand)
        with DefaultFloatMode():
            plain = with_plain_leaves(operand, where, 0)
            try:
                array = np.asarray(plain, dtype)
            except ValueError as error:
                raise ShapeError(f"{where} is not an array: {error}") from None
    except Exception as error:
        raise unreadable(error, operand, where) from error.__cause__
    if dtype is None and array.dtype.hasobject:
        raise DTypeError(
            f"{where} needs numbers or plain data; got objects ({type(operand).__name__})"
        )
    return array


cpdef cnp.ndarray as_bytes(buffer, str where):
    """Return the memory of a contiguous array or buffer as a 1-D array of bytes."""
    array = <object>as_array(buffer, where)
    if array.dtype.hasobject:
        raise DTypeError(f"{where} holds object references")
    if not array.flags.forc:
        raise LayoutError(f"{where} needs contiguous memory; got byte strides {array.strides}")
    return array.ravel("K").view(np.uint8)
