"""Calls a plan through the C API, on tensors' own memory and on torch's own threads.

A second pool would compete with torch's for cores, since idle workers spin before they sleep.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

import array
import ctypes
import os
import threading

import numpy as np
import torch

from erased cimport (
    ERASED_API_VERSION, ERASED_CAPSULE_NAME, ERASED_INTEGER_DIVISION_ERROR, ERASED_MEMORY_ERROR,
    ERASED_MESSAGE_BYTES, ERASED_OUT_OF_BOUNDS_ERROR, ErasedPlan, ErasedPool, ErasedTask,
    ErasedTensor,
)

from erased import ShapeError

ctypedef void (*Chunk)(int64_t first, int64_t stop, void* job) noexcept nogil
ctypedef int32_t (*ParallelFor)(
    int64_t first, int64_t stop, int64_t grain, Chunk chunk, void* job
) noexcept nogil

cdef struct HostJob:
    ErasedTask task
    void* argument

cdef uint64_t KEPT_BYTES = 256 << 20  # the most scratch that a thread keeps between calls
cdef dict FAULTS = {
    ERASED_OUT_OF_BOUNDS_ERROR: IndexError, ERASED_INTEGER_DIVISION_ERROR: RuntimeError
}

# Find `torch_parallel_for`, of torch's stable C interface, wherever torch is installed. Windows
# finds a loaded library by its name, and other systems search a module's dependencies.
cdef object library = ctypes.CDLL("torch_cpu.dll" if os.name == "nt" else torch._C.__file__)
cdef ParallelFor parallel_for = <ParallelFor><size_t>ctypes.cast(
    library.torch_parallel_for, ctypes.c_void_p
).value
cdef object empty_strided = torch.empty_strided, get_num_threads = torch.get_num_threads
cdef object cpu = torch.device("cpu"), kept = threading.local()


cdef void run_chunk(int64_t first, int64_t stop, void* job) noexcept nogil:
    for k in range(first, stop):
        (<HostJob*>job).task((<HostJob*>job).argument, <int32_t>k)


cdef void run_on_torch(void* _, ErasedTask task, void* argument, int32_t count) noexcept nogil:
    cdef HostJob job = HostJob(task, argument)
    parallel_for(0, count, 1, run_chunk, &job)


cdef tuple scratch_of(uint64_t size):
    """Return (size, address, owner) of a scratch buffer of at least `size` bytes.

    Each thread reuses its buffer, since new memory would cost a fault for each page on each call.
    """
    cdef tuple scratch = getattr(kept, "scratch", None)
    if scratch is None or scratch[0] < size:
        owner = np.empty(size, np.uint8)
        scratch = size, owner.ctypes.data, owner
        if size <= KEPT_BYTES:
            kept.scratch = scratch
    return scratch


@cython.final
cdef class TensorCall:
    """Runs a plan on tensors, which must have the layouts of `examples`: it does not check them.

    Each of `inputs` is a position among the arguments, or a tensor. Each of `outputs` is the
    (shape, strides, dtype) of a new tensor, the position of an argument to overwrite, or None.
    If the plan fails, `in_torch(reason, arguments)` runs the call instead.

    Raises `ShapeError` if the plan cannot be bound to these layouts.
    """

    cdef const ErasedPlan* plan
    cdef object capsule, in_torch, numbers
    cdef list inputs, outputs
    cdef bytearray descriptors
    cdef bint writes_arguments

    def __init__(self, capsule, list inputs, list outputs, examples, in_torch):
        plan = <const ErasedPlan*>PyCapsule_GetPointer(capsule, ERASED_CAPSULE_NAME)
        self.plan, self.capsule, self.in_torch = plan, capsule, in_torch
        self.inputs, self.outputs = inputs, outputs
        self.writes_arguments = int in map(type, outputs)
        operands = [examples[x] if type(x) is int else x for x in outputs + inputs if x is not None]
        layouts = [x[:2] if type(x) is tuple else (x.shape, x.stride()) for x in operands]
        self.numbers = array.array("q", [n for shape, steps in layouts for n in (*shape, *steps)])
        self.descriptors = bytearray(len(layouts) * sizeof(ErasedTensor))
        cdef ErasedTensor* tensors = <ErasedTensor*><char*>self.descriptors
        cdef int64_t* number = <int64_t*><size_t>self.numbers.buffer_info()[0]
        memcpy(tensors, plan.outputs, plan.output_count * sizeof(ErasedTensor))
        memcpy(tensors + plan.output_count, plan.inputs, plan.input_count * sizeof(ErasedTensor))
        for position in range(len(layouts)):
            rank = tensors[position].ndim
            tensors[position].shape, tensors[position].strides = number, number + rank
            number += 2 * rank
        plan.release(plan, self.bind())

    cdef const ErasedPlan* bind(self) except NULL:
        cdef const ErasedPlan* bound
        cdef ErasedTensor* tensors = <ErasedTensor*><char*>self.descriptors
        cdef char message[ERASED_MESSAGE_BYTES]
        status = self.plan.bind(
            self.plan, ERASED_API_VERSION, tensors, self.plan.output_count,
            tensors + self.plan.output_count, self.plan.input_count, &bound, message,
        )
        if status:
            raise (MemoryError if status == ERASED_MEMORY_ERROR else ShapeError)(message.decode())
        return bound

    def __call__(self, *arguments):
        cdef list results = [
            None if x is None else arguments[x] if type(x) is int
            else empty_strided(x[0], x[1], dtype=x[2], device=cpu)
            for x in self.outputs
        ]
        cdef list operands = [x for x in results if x is not None]
        operands += [arguments[x] if type(x) is int else x for x in self.inputs]
        cdef bytearray tensors = bytearray(self.descriptors)
        cdef ErasedTensor* outputs = <ErasedTensor*><char*>tensors
        cdef Py_ssize_t position
        for position, tensor in enumerate(operands):
            outputs[position].data = <void*><size_t>tensor.data_ptr()
        cdef char message[ERASED_MESSAGE_BYTES]
        cdef const ErasedPlan* bound = self.bind()
        try:
            status = execute(bound, outputs, message)
        finally:
            self.plan.release(self.plan, bound)
        if not status:
            return results
        if status in FAULTS and self.writes_arguments:  # they may have changed, so don't rerun
            raise FAULTS[status](message.decode())
        return self.in_torch(message.decode(), arguments)  # torch raises its own error for a fault


cdef int execute(const ErasedPlan* plan, const ErasedTensor* tensors, char* message) except -1:
    cdef ErasedPool pool = ErasedPool(NULL, get_num_threads(), run_on_torch)
    cdef uint64_t size = plan.scratch_for(plan, pool.threads)
    cdef tuple scratch = scratch_of(size)
    cdef void* memory = <void*><size_t>scratch[1]
    with nogil:
        return plan.execute_on(
            plan, ERASED_API_VERSION, tensors, plan.output_count, tensors + plan.output_count,
            plan.input_count, &pool, memory, size, message,
        )
