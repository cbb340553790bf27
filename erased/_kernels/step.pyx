"""Steps: what a plan is a list of."""

from cpython.ref cimport PyObject

from erased._kernels.machine cimport tuning
from erased._kernels.platform cimport finish_streaming
from erased._kernels.pool cimport run_parallel

from erased.errors import IntegerDivisionError, InvalidValueError


cdef extern from "Python.h" nogil:
    # A tuple never changes, so these need no GIL.
    Py_ssize_t tuple_size "Py_SIZE"(void*)
    ctypedef struct PyTupleObject:
        PyObject** ob_item

cdef enum:
    CHUNKS_PER_THREAD = 16  # enough that a slow thread's share can be taken over

cdef struct Job:
    void* step
    Call* call


cdef int work_on(void* job, Py_ssize_t first, Py_ssize_t stop, char* workspace) noexcept nogil:
    cdef int status = (<Step>(<Job*>job).step).work((<Job*>job).call, first, stop, workspace)
    finish_streaming()
    return status


cdef const char* complaint(int status) noexcept nogil:
    if status == ZERO_DIVISOR:
        return b"an integer divisor is zero"
    if status == NEGATIVE_EXPONENT:
        return b"an integer exponent is negative"
    return b"a value is NaN or out of range"


cdef class Step:
    """A kernel with all its choices made. Subclasses set `units` and `cost`, and define `work`."""

    cdef int run(self, Call* call) noexcept nogil:
        cdef int threads = self.threads(call.threads)
        if threads == 1:
            return self.work(call, 0, self.units, call.workspace)
        cdef double chunks = min(threads * CHUNKS_PER_THREAD, self.cost / tuning.thread_cost)
        return self.spread(call, self.units, max(1, <Py_ssize_t>(self.units / chunks)), threads)

    cdef int spread(
        self, Call* call, Py_ssize_t units, Py_ssize_t grain, int threads
    ) noexcept nogil:
        cdef Job job = Job(<void*>self, call)
        if threads == 1:
            return self.work(call, 0, units, call.workspace)
        finish_streaming()
        return run_parallel(work_on, &job, units, grain, threads, call.workspace)

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        return OK

    cdef int threads(self, int budget) noexcept nogil:
        if budget == 1 or self.cost < 2 * tuning.thread_cost:
            return 1
        return <int>max(1, min(<double>budget, <double>self.units, self.cost / tuning.thread_cost))

    cdef object error(self, int status, Fault* fault):
        kind = IntegerDivisionError if status == ZERO_DIVISOR else InvalidValueError
        return kind(f"{self.label}: {complaint(status).decode()}")

    def explain(self, int budget):
        """What this step does, and on how many of `budget` threads."""
        threads = self.threads(budget)
        return f"{self.describe()}; {threads} thread{'s' if threads > 1 else ''}"


cdef int run_steps(tuple steps, Call* call) noexcept nogil:
    cdef Py_ssize_t index
    cdef int status
    cdef PyObject** items = (<PyTupleObject*><void*>steps).ob_item
    for index in range(tuple_size(<void*>steps)):
        status = (<Step>items[index]).run(call)
        if status:
            call.fault.step = items[index]
            return status
    return OK
