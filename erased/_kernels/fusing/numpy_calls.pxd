from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.tape cimport Tape

cdef enum Use:
    LOOK  # leave its arrays as they are
    READ  # give its arrays their values
    ATOMS  # it must have no array

# Whether a value is plain data: numbers, text, dtypes and ndarrays, also in Python's containers.
# NumPy and Python run no other code on those.
cdef bint is_data(Tape tape, value, Use use) except -1
# Make an argument ready for the use that a letter of `Rule.uses` says; or return False.
cdef bint prepare(Tape tape, char use, Py_ssize_t index, Arguments* args) except -1
cdef char use_of(Rule rule, Py_ssize_t index, Arguments* args) except 0
cdef object call_prepared(Tape tape, Rule rule, Arguments* args)
cdef object try_to_put_off(Tape tape, Rule rule, Arguments* args)  # or REFUSED
cdef object call_by_rule(Tape tape, Rule rule, Arguments* args)
cdef bint is_private_container(Tape tape, Arguments* args) noexcept
