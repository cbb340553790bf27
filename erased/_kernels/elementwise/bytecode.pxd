cimport cython

cdef enum:  # the columns of Bytecode.table
    LOOP
    TARGET
    FIRST
    SECOND
    THIRD
    FOURTH
    COLUMNS

cdef enum:
    CELL_BYTES = 16  # holds any number


@cython.final
@cython.no_gc
cdef class Operation:
    cdef tuple ops  # one, or a chain that one loop does
    cdef str types
    cdef str variant  # which operands the loop takes as scalars, if any
    cdef Py_ssize_t itemsize
    cdef tuple operands
    cdef object item  # of a constant
    cdef int weight

    cdef Operation but(self, tuple ops, tuple operands, str variant)
    cdef str loop(self)
    cdef bint has_loop(self) except -1


@cython.final
cdef class Bytecode:
    # Slots are the outputs, the inputs, the constants, the cells and then the registers.
    cdef Py_ssize_t[:, ::1] table
    cdef Py_ssize_t[::1] places  # a constant's address, or a register's offset for each element
    cdef int length, constant_count, register_count
    # The first instructions each put in a cell a value that is the same along a whole line.
    cdef int cell_count
    cdef Py_ssize_t register_bytes  # of all registers, for each element of a block
    cdef list names


# `code` has an `Operation` for each value after the inputs.
# `results` has the value for each output, and `deferred` how it is stored: None if it may be
# computed in place, else "copy" or "stream", after everything has been read.
cdef Bytecode assemble(
    list code, list input_sizes, list uniform_inputs, list results, list deferred
)
