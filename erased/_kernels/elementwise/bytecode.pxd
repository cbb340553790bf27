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
cdef class Bytecode:
    # Slots are the outputs, the inputs, the constants, the cells and then the registers.
    cdef Py_ssize_t[:, ::1] table
    cdef Py_ssize_t[::1] places  # a constant's address, or a register's offset for each element
    cdef int length, constant_count, register_count
    # The first instructions each put in a cell a value that is the same along a whole line.
    cdef int cell_count
    cdef Py_ssize_t register_bytes  # of all registers, for each element of a block
    cdef list names


# `code` lists the values after the inputs, each as (loop, item size, operands), or as (None, item
# size, 0-d array) for a constant. A loop with item size 0 is a check, and always runs.
# `results` has the value for each output, and `deferred` how it is stored: None if it may be
# computed in place, else "copy" or "stream", after everything has been read.
cdef Bytecode assemble(
    list code, list input_sizes, list uniform_inputs, list results, list deferred
)
