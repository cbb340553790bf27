"""Imports DLPack tensors as ndarrays.

NumPy alone would silently accept a null pointer or a copy.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from erased cimport ERASED_BFLOAT, ERASED_UINT, ErasedTensor

from erased.dtypes import as_dtype

cdef enum:
    MAJOR_VERSION = 1
    IS_COPIED = 2  # DLPACK_FLAG_BITMASK_IS_COPIED

cdef struct Versioned:
    uint32_t version[2]
    void* manager
    void* deleter
    uint64_t flags
    ErasedTensor tensor


@cython.final
cdef class Exported:
    """Hands NumPy a capsule that has been checked."""

    cdef object capsule

    def __dlpack__(self, **_options):
        return self.capsule


cdef object export(operand, bint* copied):
    try:
        return operand.__dlpack__(max_version=(MAJOR_VERSION, 0), copy=False)
    except TypeError:  # an older exporter with no options; NumPy treats its data as read-only
        return operand.__dlpack__()
    except (BufferError, ValueError):
        copied[0] = True
        return operand.__dlpack__(max_version=(MAJOR_VERSION, 0))


cdef cnp.ndarray from_dlpack(operand, bint* copied):
    cdef Exported exported = Exported()
    cdef Versioned* versioned
    cdef ErasedTensor* tensor
    device = operand.__dlpack_device__()
    if not is_host(device[0]):
        raise BufferError(f"it is on DLPack device {device}, not the CPU")
    exported.capsule = export(operand, copied)
    if PyCapsule_IsValid(exported.capsule, "dltensor_versioned"):
        versioned = <Versioned*>PyCapsule_GetPointer(exported.capsule, "dltensor_versioned")
        if versioned.version[0] != MAJOR_VERSION:
            raise BufferError(f"it has DLPack version {versioned.version[0]}")
        tensor = &versioned.tensor
        copied[0] |= versioned.flags & IS_COPIED != 0
    else:
        tensor = <ErasedTensor*>PyCapsule_GetPointer(exported.capsule, "dltensor")
    cdef bint is_null = tensor.data == NULL
    cdef bint is_bfloat = tensor.dtype.code == ERASED_BFLOAT and tensor.dtype.bits == 16
    if is_bfloat:  # NumPy refuses bfloat16, so import it as uint16
        tensor.dtype.code = ERASED_UINT
    array = np.from_dlpack(exported)
    if is_null and array.size:
        raise BufferError("it has no storage")
    if copied[0]:
        array.flags.writeable = False
    return array.view(as_dtype("bfloat16")) if is_bfloat else array
