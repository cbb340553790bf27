from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape

cdef object get_attribute(Tape tape, holder, name)
# `args` has the holder, the name and the value.
cdef object set_attribute(Tape tape, Arguments* args)
