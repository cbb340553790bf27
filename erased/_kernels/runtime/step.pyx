"""A step is a kernel with all its choices made. A plan runs a list of them."""

from cpython.ref cimport PyObject

from erased._kernels.runtime.host cimport run_on_host
from erased._kernels.runtime.machine cimport tuning
from erased._kernels.runtime.processor cimport enter_float_mode, finish_streaming, leave_float_mode
from erased._kernels.runtime.pool cimport KERNEL_BYTES, run_parallel
from erased._kernels.runtime.system cimport nanoseconds
from erased._kernels.runtime.shares cimport ParallelJob

from erased.errors import IntegerDivisionError, InvalidValueError


cdef extern from "Python.h" nogil:
    int check_signals "PyErr_CheckSignals"()  # needs the GIL

cdef enum:
    CHUNKS_PER_THREAD = 16  # enough that a slow thread's share can be taken over

# Estimated nanoseconds between two looks at the clock, which says when to check for Ctrl-C: within
# a long step, and over a series of short ones. Any step counts as at least STEP_COST.
cdef double STRETCH_COST = 5e6, UNWATCHED_COST = 50000, STEP_COST = 50

cdef struct Job:
    void* step
    Call* call
    Py_ssize_t first


cdef int work_on(void* argument, Py_ssize_t first, Py_ssize_t stop, char* workspace) noexcept nogil:
    cdef Job* job = <Job*>argument
    first, stop = job.first + first, job.first + stop
    cdef int status = (<Step>job.step).work(job.call, first, stop, workspace)
    finish_streaming()
    return status


cdef int watch(Call* call) noexcept nogil:
    """Run Python's signal handlers, in the caller's floating-point mode, if that is due."""
    if nanoseconds() < call.next_watch:
        return OK
    leave_float_mode(call.caller_mode)
    with gil:
        raised = check_signals()
    call.caller_mode = enter_float_mode()
    call.next_watch = nanoseconds() + WATCH_NANOSECONDS
    return INTERRUPTED if raised else OK


cdef const char* complaint(int status) noexcept nogil:
    if status == ZERO_DIVISOR:
        return b"an integer divisor is zero"
    if status == NEGATIVE_EXPONENT:
        return b"an integer exponent is negative"
    return b"a value is NaN or out of range"


cdef class Step:
    """A kernel with all its choices made. Subclasses set `units` and `cost`, and define `work`."""

    cdef int run(self, Call* call) noexcept nogil:
        cdef int threads = self.threads(call.threads), status = OK
        cdef Py_ssize_t first = 0, stretch = self.units
        cdef double chunks
        if call.next_watch and self.cost > STRETCH_COST * threads:
            stretch = threads * max(1, <Py_ssize_t>(self.units * (STRETCH_COST / self.cost)))
        elif threads == 1:
            return self.work(call, 0, self.units, call.workspace)
        chunks = min(threads * CHUNKS_PER_THREAD, self.cost / tuning.thread_cost)
        cdef Py_ssize_t grain = max(1, <Py_ssize_t>(stretch / chunks))
        while first + stretch < self.units and status == OK:
            status = self.spread(call, first, first + stretch, grain, threads) or watch(call)
            first += stretch
        return status or self.spread(call, first, self.units, grain, threads)

    cdef int spread(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t grain, int threads
    ) noexcept nogil:
        cdef Job job = Job(<void*>self, call, first)
        if threads == 1:
            return self.work(call, first, stop, call.workspace)
        finish_streaming()
        cdef ParallelJob work = ParallelJob(work_on, &job, stop - first, grain, threads)
        if call.host != NULL and call.host.pool != NULL:
            return run_on_host(call.host, work)
        return run_parallel(work, call.workspace)

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        return OK

    cdef int threads(self, int budget) noexcept nogil:
        if budget == 1 or self.cost < 2 * tuning.thread_cost:
            return 1
        return <int>max(1, min(<double>budget, <double>self.units, self.cost / tuning.thread_cost))

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        """Return an upper bound on what the step uses of each thread's workspace."""
        return KERNEL_BYTES

    cdef object error(self, int status, Fault* fault):
        kind = IntegerDivisionError if status == ZERO_DIVISOR else InvalidValueError
        return kind(f"{self.label}: {complaint(status).decode()}")

    def summation_order(self):
        """Return what decides the order of the step's sums: two steps that return equal values
        give the same bits for the same terms. The default, (), is for a step with no such sums, and
        None means that the order is not known."""
        return ()

    def explain(self, int budget):
        """Say what this step does, and on how many of `budget` threads."""
        threads = self.threads(budget)
        return f"{self.describe()}; {threads} thread{'s' if threads > 1 else ''}"


cdef Step in_turn(list steps):
    return steps[0] if len(steps) == 1 else InTurn(steps)


cdef class InTurn(Step):
    """Runs several steps in order, as one."""

    cdef tuple steps

    def __init__(self, steps):
        cdef Step step
        self.steps, self.units = tuple(steps), 1
        for step in self.steps:
            self.cost += step.cost
            self.scratch_bytes = max(self.scratch_bytes, step.scratch_bytes)
            self.is_outermost |= step.is_outermost

    cdef int run(self, Call* call) noexcept nogil:
        return run_steps(self.steps, call)

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return max([(<Step>step).workspace_bytes() for step in self.steps])

    def summation_order(self):
        orders = [step.summation_order() for step in self.steps]
        return None if None in orders else [order for order in orders if order != ()]

    def describe(self):
        return "\n     ".join([step.describe() for step in self.steps])

    def explain(self, int budget):
        return "\n     ".join([step.explain(budget) for step in self.steps])


cdef int run_steps(tuple steps, Call* call) noexcept nogil:
    cdef Py_ssize_t index
    cdef int status
    cdef double unwatched = 0
    cdef PyObject** items = (<PyTupleObject*><void*>steps).ob_item
    for index in range(tuple_size(<void*>steps)):
        status = (<Step>items[index]).run(call)
        if call.next_watch and status == OK:
            unwatched += (<Step>items[index]).cost + STEP_COST
            if unwatched > UNWATCHED_COST:
                status, unwatched = watch(call), 0
        if status:
            call.fault.step = items[index]
            return status
    return OK
