from libc.stdint cimport uint64_t

# Digest a call's arguments, and the cells and global `names` of `function`, which may be None.
cdef uint64_t signature_of(tuple arguments, function, tuple names) except? 0
