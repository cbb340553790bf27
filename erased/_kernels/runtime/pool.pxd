cdef enum:
    MAX_THREADS = 256
    # Each thread owns one workspace. Only the pages that it touches take memory.
    KERNEL_BYTES = 1 << 20  # first: the tiles, registers and partial results of one kernel
    SLAB_BYTES = 1 << 20  # then: the temporaries of one slab
    SPARE_BYTES = 1 << 16  # last: the scratch of a call that needs little

# Does units [first, stop) of a job. A non-zero result asks that no more be started.
ctypedef int (*Task)(void* job, Py_ssize_t first, Py_ssize_t stop, char* workspace) noexcept nogil

# The calling thread's workspace, or NULL if there is no memory for it.
cdef char* own_workspace() noexcept nogil

# Runs every unit once, `grain` at a time, on at most `threads` threads, the caller's included.
# Returns a non-zero result of a task if there was one.
cdef int run_parallel(
    Task task, void* job, Py_ssize_t units, Py_ssize_t grain, int threads, char* workspace
) noexcept nogil

# Of a steady clock.
cdef long long nanoseconds() noexcept nogil
