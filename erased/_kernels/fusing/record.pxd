cimport cython
cimport numpy as cnp

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.segment cimport Node
from erased._kernels.fusing.tape cimport Tape

cdef object REFUSED

# Defer a call, and return its result; or return REFUSED with nothing changed.
cdef object record(Tape tape, Rule rule, Arguments* args)
# Record a call on the whole arrays behind selections, and return its node, or None. An operand that
# already has an entry in `nodes` supplies only its layout.
cdef Node record_spread(Tape tape, Rule rule, list operands, list nodes)
cdef object result_of(Tape tape, Node node, list dying)
cdef object new_result(Tape tape, cnp.ndarray layout)
cdef list dying_arrays(Tape tape, Arguments* args)
# Return whether an array that is about to be written is invisible to other threads.
cdef bint is_private(Tape tape, array, Arguments* args) except -1
