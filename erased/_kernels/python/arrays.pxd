cimport numpy as cnp

# Any CPU array as an ndarray over the same memory. `where` starts the message of a refusal.
cpdef cnp.ndarray as_array(operand, str where, bint writes=*)

# The memory of a contiguous array or buffer, as a 1-D array of bytes.
cpdef cnp.ndarray as_bytes(buffer, str where)
