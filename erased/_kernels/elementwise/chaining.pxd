# Replaces the last op of each chain among `values` by the chain, and its other ops by None.
cdef int join_chains(list values, list uniform, list results) except -1
