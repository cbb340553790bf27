from erased._kernels.runtime.operands cimport Expected
from erased._kernels.runtime.step cimport Call

cdef enum:
    STACK_BUFFERS = 80  # enough for a fused plan's inputs


cdef class StepList:
    cdef readonly tuple inputs, outputs  # layouts
    cdef tuple captured  # arrays that follow the caller's inputs in every call
    cdef Expected* operands
    cdef int dest_count, operand_count
    cdef tuple steps
    cdef readonly Py_ssize_t scratch_bytes
    cdef Py_ssize_t arena_bytes
    cdef double cost
    cdef bint calls_python

    cdef int load(self, steps, Py_ssize_t arena_bytes, str name) except -1

    # Run the steps on buffers that have been checked. `scratch` holds `scratch_bytes`.
    cdef int run(self, Call* call, char* scratch) noexcept nogil
