"""Other libraries' arrays as ndarrays, without a copy."""

import sys

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport strcmp

import numpy as np

from erased.dtypes import as_dtype
from erased.errors import DTypeError, LayoutError

cnp.import_array()

cdef enum:
    DLPACK_CPU = 1
    DLPACK_UINT = 1
    DLPACK_BFLOAT = 4

cdef struct TensorHead:
    void* data
    int32_t device[2]
    int32_t ndim
    uint8_t code
    uint8_t bits
    uint16_t lanes

cdef struct VersionedHead:
    uint32_t version[2]
    void* manager
    void* deleter
    uint64_t flags
    TensorHead tensor


cdef class Exporter:
    """Hands NumPy a DLPack tensor, with bfloat16, which it would refuse, relabelled as uint16."""

    cdef object source
    cdef bint relabelled

    def __dlpack__(self, **options):
        capsule = self.source.__dlpack__(**options)
        cdef const char* name = PyCapsule_GetName(capsule)
        cdef void* head = PyCapsule_GetPointer(capsule, name)
        cdef TensorHead* tensor = <TensorHead*>head
        if strcmp(name, "dltensor_versioned") == 0:
            tensor = &(<VersionedHead*>head).tensor
        if tensor.code == DLPACK_BFLOAT and tensor.bits == 16:
            tensor.code, self.relabelled = DLPACK_UINT, True
        return capsule


cdef cnp.ndarray from_dlpack(operand, str where):
    for lazy in ("neg", "conj"):
        if hasattr(operand, f"resolve_{lazy}") and getattr(operand, f"is_{lazy}")():
            raise DTypeError(f"{where} is a lazy view, not yet in memory; call .resolve_{lazy}()")
    cdef Exporter exporter = Exporter()
    exporter.source = operand
    try:
        device = operand.__dlpack_device__()
        if device[0] != DLPACK_CPU:
            raise BufferError(f"it is on DLPack device {device}, not the CPU")
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise DTypeError(f"{where} cannot be read as a CPU array: {error}") from error
    return array.view(as_dtype("bfloat16")) if exporter.relabelled else array


cpdef cnp.ndarray as_array(operand, str where):
    """Any CPU array as an ndarray over the same memory."""
    if cnp.PyArray_CheckExact(operand):
        return operand
    if isinstance(operand, (cnp.ndarray, np.generic)):
        if "numpy.ma" in sys.modules and isinstance(operand, np.ma.MaskedArray):
            raise DTypeError(f"{where} is a masked array, whose mask would be lost; use .filled()")
        return np.asarray(operand)
    if hasattr(operand, "__dlpack__"):
        return from_dlpack(operand, where)
    try:
        return np.asarray(memoryview(operand))
    except (TypeError, ValueError, BufferError):
        raise DTypeError(
            f"{where} needs an array (NumPy, DLPack or the buffer protocol); "
            f"got {type(operand).__name__}"
        ) from None


cpdef cnp.ndarray as_bytes(buffer, str where):
    """The memory of a contiguous array or buffer, as a 1-D array of bytes."""
    array = <object>as_array(buffer, where)
    if array.dtype.hasobject:
        raise DTypeError(f"{where} holds object references")
    if not array.flags.forc:
        raise LayoutError(f"{where} needs contiguous memory; got byte strides {array.strides}")
    return array.ravel("K").view(np.uint8)
