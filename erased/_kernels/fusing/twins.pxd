from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape

cdef object twin_of(Tape tape, function)  # None if the original is to run
cdef bint is_twins_generator(value) except -1
# Call a function that has no rule: through its twin if it has one, or else as foreign code.
cdef object call_unknown(Tape tape, function, Arguments* args)
cdef object call_foreign(Tape tape, function, Arguments* args)
cdef bint is_labelled(value) noexcept
# Look up a special method on `value`'s class, and log that in a trial. Return None if it is absent.
cdef object special_method(Tape tape, value, name)
