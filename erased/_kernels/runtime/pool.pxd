from erased._kernels.runtime.shares cimport ParallelJob

cdef enum:
    # Each thread owns one workspace. Only the pages that it touches take memory.
    KERNEL_BYTES = 1 << 20  # first: the tiles, registers and partial results of one kernel
    TILE_ARENA_BYTES = 1 << 20  # then: the temporaries of one slab
    SPARE_BYTES = 1 << 16  # last: the scratch of a call that needs little

# The calling thread's workspace, or NULL if there is no memory for it.
cdef char* own_workspace() noexcept nogil

# Runs on erased's own threads and the caller's. Returns a task's non-zero result, if there was one.
cdef int run_parallel(ParallelJob work, char* workspace) noexcept nogil
