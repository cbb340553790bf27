"""A NumPy allocator that keeps a few large blocks for their next use.

A segment frees many arrays at once. malloc then gives their pages back to the system, and the next
segment pays a page fault for each, which costs more than its arithmetic.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport PyObject
from libc.string cimport memmove, strcpy

from erased._kernels.runtime.system cimport atomic_replace, atomic_set

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void* ctx, size_t size) noexcept
        void (*free)(void* ctx, void* block, size_t size) noexcept
    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator
    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)

cdef enum:
    MAX_BLOCKS = 64  # idle blocks in the pool
    MAX_IDLE_BYTES = 1 << 26  # as much as glibc's malloc may keep at the top of its heap

cdef struct Allocation:
    void* start
    size_t size

cdef PyDataMem_Handler handler = (<PyDataMem_Handler*>PyCapsule_GetPointer(
    <object>PyDataMem_DefaultHandler, "mem_handler"
))[0]
cdef PyDataMemAllocator default = handler.allocator
cdef Allocation idle[MAX_BLOCKS]  # oldest first
cdef Py_ssize_t idle_count = 0
cdef size_t idle_bytes = 0
cdef Py_ssize_t is_busy = 0  # a thread that finds the pool busy goes to malloc, and never waits


cdef Allocation remove(Py_ssize_t index) noexcept:
    global idle_count, idle_bytes
    cdef Allocation block = idle[index]
    idle_count, idle_bytes = idle_count - 1, idle_bytes - block.size
    memmove(&idle[index], &idle[index + 1], (idle_count - index) * sizeof(Allocation))
    return block


cdef size_t free_oldest() noexcept:
    cdef Allocation block = remove(0)
    default.free(default.ctx, block.start, block.size)
    return block.size


cdef void* take(void* ctx, size_t size) noexcept:
    """Reuse an idle block of this size, or else call malloc. A miss first frees as many idle bytes
    as it asks for, so that the pool never raises peak memory.
    """
    cdef void* start = NULL
    cdef size_t freed = 0
    if size >= LEAST_POOLED_BYTES and atomic_replace(&is_busy, 0, 1):
        for index in reversed(range(idle_count)):
            if idle[index].size == size:
                start = remove(index).start
                break
        while start == NULL and idle_count and freed < size:
            freed += free_oldest()
        atomic_set(&is_busy, 0)
    return start if start != NULL else default.malloc(ctx, size)


cdef void give(void* ctx, void* start, size_t size) noexcept:
    """Keep a freed block for reuse, evicting the oldest ones if the pool is full."""
    global idle_count, idle_bytes
    if not (LEAST_POOLED_BYTES <= size <= MAX_IDLE_BYTES and atomic_replace(&is_busy, 0, 1)):
        default.free(ctx, start, size)
        return
    while idle_count == MAX_BLOCKS or idle_bytes + size > MAX_IDLE_BYTES:
        free_oldest()
    idle[idle_count] = Allocation(start, size)
    idle_count, idle_bytes = idle_count + 1, idle_bytes + size
    atomic_set(&is_busy, 0)


strcpy(handler.name, "erased")
handler.allocator.malloc, handler.allocator.free = take, give
cdef object POOL = PyCapsule_New(&handler, "mem_handler", NULL)


cdef object enter_pool():
    is_default = PyDataMem_GetHandler() is <object>PyDataMem_DefaultHandler
    return PyDataMem_SetHandler(POOL) if is_default else None


cdef int leave_pool(previous) except -1:
    if previous is not None:
        PyDataMem_SetHandler(previous)
    return 0
