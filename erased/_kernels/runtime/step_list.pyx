"""The part of a plan that is common to calls from Python and from C."""

from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.machine cimport tuning
from erased._kernels.runtime.nest cimport round_up
from erased._kernels.runtime.processor cimport enter_float_mode, finish_streaming, leave_float_mode
from erased._kernels.runtime.step cimport Step, run_steps, tuple_size
from erased._kernels.runtime.view cimport ARENA, CONSTANTS

# Nanoseconds for each step: what compiling takes, over the share of a run that tiling may save.
cdef double TILING_COST = 300e3 / 0.25


cdef class StepList:
    cdef int load(self, steps, Py_ssize_t arena_bytes, str name) except -1:
        cdef Step step
        self.arena_bytes = round_up(arena_bytes, CACHE_LINE)
        for step in steps:
            step.label = step.label or name
            self.cost += step.cost
            self.calls_python |= step.calls_python
            self.scratch_bytes = max(self.scratch_bytes, step.scratch_bytes)
        self.scratch_bytes += self.arena_bytes
        if self.scratch_bytes:
            self.scratch_bytes += CACHE_LINE  # so that scratch at any address can be aligned
        self.steps = tuple(steps)
        return 0

    cdef bint repays_tiling(self, double runs) noexcept nogil:
        self.untiled_cost += (1 + self.cost) * runs
        return self.untiled_cost > TILING_COST * tuple_size(<void*>self.steps)

    cdef int run(self, Call* call, char* scratch) noexcept nogil:
        scratch += -<Py_ssize_t>scratch & (CACHE_LINE - 1)
        call.buffers[<int>CONSTANTS], call.buffers[<int>ARENA] = NULL, scratch
        call.scratch, call.lookahead = scratch + self.arena_bytes, NULL
        call.caller_mode = enter_float_mode()
        cdef int status = run_steps(self.steps, call)
        leave_float_mode(call.caller_mode)
        if self.cost > tuning.thread_cost:  # a smaller plan streams nothing
            finish_streaming()
        return status
