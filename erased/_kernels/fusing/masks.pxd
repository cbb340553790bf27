cimport numpy as cnp

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.tape cimport Tape

# Each function returns the call's result, or REFUSED with nothing changed. A mask has the same
# shape as its array.
cdef object select(Tape tape, cnp.ndarray array, cnp.ndarray mask)
cdef object on_selections(Tape tape, Rule rule, Arguments* args, bint is_complex)
cdef object store_selected(Tape tape, cnp.ndarray array, cnp.ndarray mask, value, bint is_private)
