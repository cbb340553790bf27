from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from erased._kernels.runtime.fetch cimport Lookahead
from erased._kernels.runtime.host cimport Host
from erased._kernels.runtime.processor cimport FloatMode


cdef extern from "Python.h" nogil:
    # A tuple never changes, so these need no GIL.
    Py_ssize_t tuple_size "Py_SIZE"(void*)
    ctypedef struct PyTupleObject:
        PyObject** ob_item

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

# Which step failed, and for a bad index, its value and position.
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
    const Host* host  # the threads and memory that a C caller lends, or NULL
    Lookahead* lookahead  # the next tile of a loop over tiles, or NULL
    long long next_watch  # when to look for signals, or zero for never
    FloatMode caller_mode
    Fault fault


cdef class Step:
    cdef readonly Py_ssize_t scratch_bytes
    cdef readonly double cost  # estimated nanoseconds on one thread
    cdef public str label  # who asked for this step, for messages
    cdef bint calls_python
    cdef bint borrows  # it has taken memory from its plan's arena, so it serves no other plan
    cdef readonly bint is_outermost  # so it cannot run inside a worker's tile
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


# Returns one step that runs all of `steps`.
cdef Step in_turn(list steps)

# Returns the message for a status other than OK and BAD_INDEX.
cdef const char* complaint(int status) noexcept nogil

# Runs the steps in order, until one fails. `steps` is a tuple of them.
cdef int run_steps(tuple steps, Call* call) noexcept nogil


cdef inline PyObject* step_at(tuple steps, Py_ssize_t index) noexcept nogil:
    return (<PyTupleObject*><void*>steps).ob_item[index]
