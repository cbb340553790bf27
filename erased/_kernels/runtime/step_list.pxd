from erased._kernels.runtime.operands cimport Expected
from erased._kernels.runtime.step cimport Call

cdef enum:
    LASTING_RUNS = 100  # what to expect of a plan that is kept, and so can never be replaced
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
    cdef bint is_untiled  # it was bound, and compiling for its very layouts might be faster
    cdef double untiled_cost  # of its calls so far

    cdef int load(self, steps, Py_ssize_t arena_bytes, str name) except -1

    # Counts a call of an untiled plan, and returns whether compiling would have paid by now.
    cdef bint repays_tiling(self, double runs) noexcept nogil

    # Run the steps on buffers that have been checked. `scratch` holds `scratch_bytes`.
    cdef int run(self, Call* call, char* scratch) noexcept nogil
