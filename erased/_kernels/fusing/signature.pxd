from libc.stdint cimport uint64_t

cdef struct Signature:
    uint64_t rough  # equal for calls whose work is likely to be alike
    uint64_t exact  # a digest of the arrays' exact shapes
    int budget  # how many more values may be visited


# Digest a call's arguments, and the cells and global `names` of `function`, which may be None.
cdef Signature signature_of(tuple arguments, function, tuple names) except *
