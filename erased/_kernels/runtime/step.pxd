from libc.stdint cimport int64_t

from erased._kernels.runtime.fetch cimport Lookahead
from erased._kernels.runtime.host cimport Host
from erased._kernels.runtime.processor cimport FloatMode

cdef enum:  # how a step ends
    OK = 0
    ZERO_DIVISOR
    NEGATIVE_EXPONENT
    BAD_INDEX
    BAD_VALUE
    PYTHON_ERROR
    INTERRUPTED  # by a signal's handler, whose exception is set

cdef enum:
    WATCH_NANOSECONDS = 50000000  # between two looks for signals, each of which takes the GIL

# What a failed step says beyond its status.
cdef struct Fault:
    void* step
    int64_t index
    int64_t position

# Everything that belongs to one replay, and so not to the plan.
cdef struct Call:
    char** buffers
    char* scratch  # for the running step alone
    char* workspace  # the calling thread's
    int threads
    const Host* host  # NULL, unless the call must make do with what a host lends
    Lookahead* lookahead  # the next slab, or NULL
    long long next_watch  # when to look for signals, or zero for never
    FloatMode caller_mode
    Fault fault


cdef class Step:
    cdef readonly Py_ssize_t scratch_bytes
    cdef readonly double cost  # estimated nanoseconds on one thread
    cdef public str label  # who asked for this step, for messages
    cdef bint calls_python
    cdef Py_ssize_t units  # pieces of work that can run in any order, on any thread

    cdef int run(self, Call* call) noexcept nogil
    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil
    cdef int spread(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t grain, int threads
    ) noexcept nogil
    cdef int threads(self, int budget) noexcept nogil
    cdef Py_ssize_t workspace_bytes(self) noexcept
    cdef object error(self, int status, Fault* fault)


# What a status other than OK and BAD_INDEX says.
cdef const char* complaint(int status) noexcept nogil

# Runs the steps in order, until one fails. `steps` is a tuple of them.
cdef int run_steps(tuple steps, Call* call) noexcept nogil
