from erased._kernels.runtime.shares cimport ParallelJob

cdef enum:
    # Each thread owns one workspace. Only the pages that it touches take memory.
    KERNEL_BYTES = 1 << 20  # first: the tiles, registers and partial results of one kernel
    TILE_ARENA_BYTES = 1 << 20  # then: the temporaries that several steps share within one tile
    SPARE_BYTES = 1 << 16  # last: the scratch of a call that needs little

# Return the calling thread's workspace, or NULL if it cannot be allocated.
cdef char* own_workspace() noexcept nogil

# Run a job on erased's own threads and the caller's. Return a task's non-zero result, if any.
cdef int run_parallel(ParallelJob work, char* workspace) noexcept nogil
