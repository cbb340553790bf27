cimport cython
cimport numpy as cnp

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.segment cimport Node
from erased._kernels.fusing.tape cimport Tape

cdef object REFUSED

# The call's result, or REFUSED with nothing changed.
cdef object record(Tape tape, Rule rule, Arguments* args)
# The node of a call on whole arrays, or None. Those that are `nodes` already are only layouts.
cdef Node record_spread(Tape tape, Rule rule, list operands, list nodes)
cdef object result_of(Tape tape, Node node, list dying)
cdef object new_result(Tape tape, cnp.ndarray layout)
cdef list dying_arrays(Tape tape, Arguments* args)
# Whether no other thread can see an array that is about to be written.
cdef bint is_private(Tape tape, array, Arguments* args) except -1
