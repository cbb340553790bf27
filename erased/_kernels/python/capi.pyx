"""The C API: a plan behind a capsule, with the same checks as a call from Python."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc

import numpy as np

from erased cimport (
    ERASED_API_MAJOR, ERASED_API_MINOR, ERASED_API_VERSION, ERASED_ARITY_ERROR, ERASED_BFLOAT,
    ERASED_BOOL, ERASED_CAPSULE_NAME, ERASED_COMPLEX, ERASED_DEVICE_CPU, ERASED_DTYPE_ERROR,
    ERASED_FLOAT, ERASED_INT, ERASED_INTEGER_DIVISION_ERROR, ERASED_INVALID_VALUE_ERROR,
    ERASED_LAYOUT_ERROR, ERASED_MEMORY_ERROR, ERASED_NULL_POINTER_ERROR, ERASED_OK, ERASED_OPAQUE,
    ERASED_OUT_OF_BOUNDS_ERROR, ERASED_OVERLAP_ERROR, ERASED_SHAPE_ERROR, ERASED_UINT,
    ERASED_VERSION_ERROR, ErasedDType, ErasedPlan, ErasedTensor
)
from erased._kernels.python.dlpack cimport is_host
from erased._kernels.python.layout cimport MAX_RANK, Layout
from erased._kernels.runtime.view cimport FIRST_OPERAND
from erased._kernels.runtime.operands cimport (
    MISALIGNED, NOBODY, WRONG_SHAPE, WRONG_STRIDES, Expected, Span, check_geometry, covers,
    first_meeting, misses_its_input,
)
from erased._kernels.runtime.step_list cimport STACK_BUFFERS, StepList
from erased._kernels.runtime.pool cimport (
    KERNEL_BYTES, MAX_THREADS, SLAB_BYTES, SPARE_BYTES, own_workspace
)
from erased._kernels.runtime.step cimport BAD_INDEX, ZERO_DIVISOR, Call, complaint

from erased.dtypes import name_of
from erased.errors import DTypeError, UnsupportedOpError


cdef extern from *:
    """
    #include <stdio.h>
    #define WRITE(message, ...) snprintf(message, ERASED_MESSAGE_BYTES, __VA_ARGS__)
    #define refuse(status, message, ...) ((message) ? WRITE(message, __VA_ARGS__) : 0, status)
    """
    int refuse(int status, char* message, const char* text, ...) nogil

cdef enum:
    LISTING_BYTES = 96  # two of them fit in a message
    ENTRY_BYTES = 28  # for any number, and what ends a listing

cdef dict TYPE_CODES = {
    "i": ERASED_INT, "u": ERASED_UINT, "f": ERASED_FLOAT, "c": ERASED_COMPLEX,
    "b": ERASED_BOOL, "V": ERASED_BFLOAT,
}


cdef const char* listed(char* text, const int64_t* entries, int count) noexcept nogil:
    """As Python prints a tuple, as far as there is room."""
    cdef int used = 1, index = 0
    if not 0 <= count <= MAX_RANK:
        snprintf(text, LISTING_BYTES, "rank %d", count)
        return text
    if entries == NULL and count:
        return "NULL, for C order"
    text[0] = b"("
    while index < count and used + ENTRY_BYTES <= LISTING_BYTES:
        used += snprintf(text + used, ENTRY_BYTES, "%lld, ", <long long>entries[index])
        index += 1
    if index == count:
        used -= min(count, 2)
    snprintf(text + used, 5, "%.*s)", 3 * (index < count), <const char*>"...")
    return text


cdef int set_tag(ErasedDType* tag, dtype) except -1:
    if dtype.itemsize > 0xFFFF:
        raise DTypeError(f"the C API takes items of at most 65535 bytes; got {dtype}")
    tag.code, tag.bits, tag.lanes = ERASED_OPAQUE, 8, dtype.itemsize
    if name_of(dtype):
        tag.code, tag.bits, tag.lanes = TYPE_CODES[dtype.kind], 8 * dtype.itemsize, 1
    return 0


@cython.final
cdef class Handle:
    """Owns everything that an `ErasedPlan` points to."""

    cdef ErasedPlan exported
    cdef StepList plan
    cdef ErasedTensor* tensors
    cdef Py_ssize_t[::1] captured  # addresses
    cdef list owners

    def __init__(self, StepList plan):
        cdef Layout layout
        cdef int64_t[::1] strides
        layouts = plan.outputs + plan.inputs
        self.plan, self.owners = plan, [bytearray(len(layouts) * sizeof(ErasedTensor))]
        self.tensors = <ErasedTensor*><char*>self.owners[0]
        for position, layout in enumerate(layouts):
            expected = &plan.operands[<int>position]
            strides = np.array([
                expected.strides[axis] // expected.itemsize for axis in range(expected.ndim)
            ] + [0], np.int64)
            self.owners.append(strides)
            tensor = &self.tensors[<int>position]
            tensor.device.device_type, tensor.ndim = ERASED_DEVICE_CPU, expected.ndim
            tensor.shape, tensor.strides = <int64_t*>expected.shape, &strides[0]
            set_tag(&tensor.dtype, layout.dtype)
        self.captured = np.array([array.ctypes.data for array in plan.captured], np.intp)
        self.exported = ErasedPlan(
            ERASED_API_VERSION, plan.dest_count, len(plan.inputs), plan.scratch_bytes,
            self.tensors, self.tensors + plan.dest_count, execute, <void*>self,
        )

    cdef inline int check(
        self, int position, const ErasedTensor* tensor, char** addresses, char* message
    ) noexcept nogil:
        cdef const ErasedTensor* planned = &self.tensors[position]
        cdef const Expected* expected = &self.plan.operands[position]
        cdef bint is_output = position < self.plan.dest_count
        cdef int number = position if is_output else position - self.plan.dest_count
        cdef const char* side = b"input"
        if is_output:
            side = b"output"
        if not is_host(tensor.device.device_type):
            return refuse(
                ERASED_DTYPE_ERROR, message, "%s %d needs the CPU device; got device type %d",
                side, number, tensor.device.device_type,
            )
        if (
            tensor.dtype.code != planned.dtype.code or tensor.dtype.bits != planned.dtype.bits
            or tensor.dtype.lanes != planned.dtype.lanes
        ):
            return refuse(
                ERASED_DTYPE_ERROR, message, "%s %d needs dtype (%d, %d, %d); got (%d, %d, %d)",
                side, number, planned.dtype.code, planned.dtype.bits, planned.dtype.lanes,
                tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes,
            )
        if (tensor.data == NULL and expected.span) or (tensor.shape == NULL and tensor.ndim):
            return refuse(
                ERASED_NULL_POINTER_ERROR, message, "%s %d has NULL data or shape", side, number
            )
        addresses[position] = <char*>(<size_t>tensor.data + tensor.byte_offset)
        cdef int verdict = check_geometry(
            expected, addresses[position], tensor.ndim, <const Py_ssize_t*>tensor.shape,
            <const Py_ssize_t*>tensor.strides, <const Py_ssize_t*>planned.strides,
        )
        cdef char needed[LISTING_BYTES]
        cdef char got[LISTING_BYTES]
        if verdict == WRONG_SHAPE:
            return refuse(
                ERASED_SHAPE_ERROR, message, "%s %d needs the planned shape %s; got %s", side,
                number, listed(needed, planned.shape, planned.ndim),
                listed(got, tensor.shape, tensor.ndim),
            )
        if verdict == WRONG_STRIDES:
            return refuse(
                ERASED_LAYOUT_ERROR, message, "%s %d needs the planned element strides %s; got %s",
                side, number, listed(needed, planned.strides, planned.ndim),
                listed(got, tensor.strides, tensor.ndim),
            )
        if verdict == MISALIGNED or tensor.byte_offset > <size_t>addresses[position]:
            return refuse(
                ERASED_LAYOUT_ERROR, message, "%s %d needs an address aligned to %zd bytes, "
                "with no overflow; got %p", side, number, expected.alignment, addresses[position],
            )
        return ERASED_OK

    cdef inline int check_overlap(
        self, char** addresses, char* scratch, char* message
    ) noexcept nogil:
        cdef const Expected* operands = self.plan.operands
        cdef int dest, other, dests = self.plan.dest_count, count = self.plan.operand_count
        for dest in range(dests):
            if misses_its_input(operands, addresses, dest):
                return refuse(
                    ERASED_LAYOUT_ERROR, message, "output %d was planned in place, so it needs "
                    "to be input %d", dest, operands[dest].overwrites - dests,
                )
        met = first_meeting(operands, addresses, count, dests, <Span*>(addresses + count))
        dest, other = met.dest, met.other
        if other >= dests:
            return refuse(
                ERASED_OVERLAP_ERROR, message, "output %d overlaps input %d", dest, other - dests
            )
        if other != NOBODY:
            return refuse(ERASED_OVERLAP_ERROR, message, "outputs %d and %d overlap", dest, other)
        for other in range(count if scratch != NULL else 0):
            if covers(&operands[other], addresses[other], <size_t>scratch, self.plan.scratch_bytes):
                return refuse(ERASED_OVERLAP_ERROR, message, "scratch overlaps an operand")
        return ERASED_OK

    cdef int replay(
        self, const ErasedTensor* outputs, const ErasedTensor* inputs, char** buffers,
        int threads, char* scratch, char* message,
    ) noexcept nogil:
        cdef int status, dests = self.plan.dest_count, given = dests + self.exported.input_count
        cdef char** addresses = buffers + FIRST_OPERAND
        for position in range(given):
            status = self.check(
                position, outputs + position if position < dests else inputs + (position - dests),
                addresses, message,
            )
            if status:
                return status
        for position in range(given, self.plan.operand_count):
            addresses[position] = <char*>self.captured[position - given]
        status = self.check_overlap(addresses, scratch, message)
        if status:
            return status

        cdef Call call
        cdef char* owned = NULL
        call.buffers, call.workspace, call.threads = buffers, own_workspace(), threads
        call.next_watch = 0
        if scratch == NULL and self.plan.scratch_bytes > SPARE_BYTES:
            scratch = owned = <char*>malloc(self.plan.scratch_bytes)
        elif scratch == NULL and call.workspace != NULL:
            scratch = call.workspace + KERNEL_BYTES + SLAB_BYTES
        if scratch == NULL or call.workspace == NULL:
            status = refuse(ERASED_MEMORY_ERROR, message, "no memory for scratch")
        else:
            status = report(self.plan.run(&call, scratch), &call, message)
        free(owned)
        return status


cdef int report(int status, const Call* call, char* message) noexcept nogil:
    if status == ZERO_DIVISOR:
        return refuse(ERASED_INTEGER_DIVISION_ERROR, message, "%s", complaint(status))
    if status == BAD_INDEX:
        return refuse(
            ERASED_OUT_OF_BOUNDS_ERROR, message, "index %lld, at position %lld in C order with "
            "each vector's components together, is out of range", <long long>call.fault.index,
            <long long>call.fault.position,
        )
    if status:
        return refuse(ERASED_INVALID_VALUE_ERROR, message, "%s", complaint(status))
    return ERASED_OK


cdef int32_t execute(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs,
    int32_t output_count, const ErasedTensor* inputs, int32_t input_count, int32_t threads,
    void* scratch, uint64_t scratch_bytes, char* message,
) noexcept nogil:
    if version >> 16 != ERASED_API_MAJOR or version > ERASED_API_VERSION:
        return refuse(
            ERASED_VERSION_ERROR, message, "this library has C API %d.%d; got a call for %u.%u",
            ERASED_API_MAJOR, ERASED_API_MINOR, version >> 16, <uint32_t>(version & 0xFFFF),
        )
    if plan == NULL or outputs == NULL or (inputs == NULL and input_count):
        return refuse(ERASED_NULL_POINTER_ERROR, message, "plan, outputs or inputs is NULL")
    if output_count != plan.output_count or input_count != plan.input_count:
        return refuse(
            ERASED_ARITY_ERROR, message, "the plan needs %d outputs and %d inputs; got %d and %d",
            plan.output_count, plan.input_count, output_count, input_count,
        )
    if threads < 1:
        return refuse(
            ERASED_INVALID_VALUE_ERROR, message, "threads needs 1 or more; got %d", threads
        )
    if scratch != NULL and scratch_bytes < plan.scratch_bytes:
        return refuse(
            ERASED_INVALID_VALUE_ERROR, message, "scratch needs %llu bytes; got %llu",
            <unsigned long long>plan.scratch_bytes, <unsigned long long>scratch_bytes,
        )
    cdef char* stack_buffers[3 * STACK_BUFFERS]  # then the spans
    cdef char** buffers = stack_buffers
    cdef int count = FIRST_OPERAND + (<Handle>plan.internal).plan.operand_count
    if count > STACK_BUFFERS:
        buffers = <char**>malloc(3 * count * sizeof(char*))
        if buffers == NULL:
            return refuse(ERASED_MEMORY_ERROR, message, "no memory for the operands' addresses")
    cdef int status = (<Handle>plan.internal).replay(
        outputs, inputs, buffers, min(threads, <int>MAX_THREADS), <char*>scratch, message
    )
    if buffers != stack_buffers:
        free(buffers)
    return status


cdef void release(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


def capsule_of(StepList plan):
    """See `Plan.capsule`."""
    if plan.calls_python:
        raise UnsupportedOpError(f"{plan!r} calls a registered op in Python, so it has no capsule")
    cdef Handle handle = Handle(plan)
    capsule = PyCapsule_New(&handle.exported, ERASED_CAPSULE_NAME, release)
    Py_INCREF(handle)
    PyCapsule_SetContext(capsule, <void*>handle)
    return capsule
