cimport numpy as cnp

# Return any CPU array as an ndarray over the same memory. `where` is the prefix of error messages.
cpdef cnp.ndarray as_array(operand, str where, bint writes=*)

# Return the memory of a contiguous array or buffer as a 1-D array of bytes.
cpdef cnp.ndarray as_bytes(buffer, str where)
