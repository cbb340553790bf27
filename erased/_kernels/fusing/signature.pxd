from libc.stdint cimport uint64_t

cdef struct Signature:
    uint64_t rough  # equal for calls whose work is likely to be alike
    uint64_t exact  # and whose arrays have the same shapes too
    int budget


# `names` are the globals that `function`, which may be None, reads.
cdef Signature signature_of(tuple arguments, function, tuple names) except *
