from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.tape cimport Tape

cdef object operate(Tape tape, Rule rule, Arguments* args)
cdef bint truth(Tape tape, value) except -1
cdef object get_item(Tape tape, holder, key)
# `args` has the holder, the key and the value.
cdef object set_item(Tape tape, Arguments* args)
