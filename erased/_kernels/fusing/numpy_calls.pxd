from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.tape cimport Tape

cdef enum Use:
    LOOK  # only check the value's types; Python functions pass too
    READ  # settle its arrays and numbers, so that they can be read
    ATOMS  # settle its numbers; it must contain no array

# Return whether a value is plain data, on which NumPy and Python run no other code: numbers, text,
# dtypes and ndarrays, or built-in containers of them.
cdef bint is_data(Tape tape, value, Use use) except -1
# Run the pending work that an argument needs for `use`, a letter of `Rule.uses`. Return False if
# the argument does not qualify for that use.
cdef bint prepare(Tape tape, char use, Py_ssize_t index, Arguments* args) except -1
cdef char use_of(Rule rule, Py_ssize_t index, Arguments* args) except 0
cdef object call_prepared(Tape tape, Rule rule, Arguments* args)
cdef object try_to_put_off(Tape tape, Rule rule, Arguments* args)  # may return REFUSED
cdef object call_by_rule(Tape tape, Rule rule, Arguments* args)
cdef bint is_private_container(Tape tape, Arguments* args) noexcept
