# Have NumPy allocate from the pool in this context, unless the user has set an allocator. Pass what
# this returns to `leave_pool`.
cdef object enter_pool()
cdef int leave_pool(previous) except -1

cdef enum:
    LEAST_POOLED_BYTES = 1 << 17  # smaller blocks bypass the pool, since malloc reuses them
