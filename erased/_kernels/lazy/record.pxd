from erased._kernels.lazy.held cimport Held
from erased._kernels.lazy.tape cimport Tape

# Returns None, with nothing noted, for an op that cannot be put off.
cdef Held record(Tape tape, op, tuple operands, tuple attributes)
# `value` has the dtype and shape of `dest`. Returns False, with nothing noted, if NumPy must do it.
cdef bint assign(Held dest, Held value) except -1
cdef bint is_same(Held a, Held b) except -1
