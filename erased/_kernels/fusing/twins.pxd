from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape

cdef object twin_of(Tape tape, function)  # None if it is to run plain
cdef bint is_twins_generator(value) except -1
# Call what no rule covers: as its twin if it has one, and else as foreign code.
cdef object call_unknown(Tape tape, function, Arguments* args)
cdef object call_foreign(Tape tape, function, Arguments* args)
cdef bint is_labelled(value) noexcept
# What the object's class defines under a special name, or None.
cdef object special_method(Tape tape, value, name)
