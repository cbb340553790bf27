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
    # Slots are the outputs, the inputs, the constants, the cells, the registers and the spills.
    cdef Py_ssize_t[:, ::1] table
    cdef Py_ssize_t[::1] places  # a constant's address, or a register's offset for each element
    cdef int length, constant_count, register_count, spill_count
    # The first instructions each put in a cell a value that is the same along a whole line.
    cdef int cell_count
    cdef Py_ssize_t register_bytes  # of all registers, for each element of a block
    cdef list names
    cdef list order_tables  # of its runs in an accumulator, if it has any


# `code` has an `Operation` for each value after the inputs.
# `results` has the value for each output, and `deferred` how it is stored: None if it may be
# computed in place, else "copy" or "stream", after everything has been read.
# An accumulator takes runs of `least_ops` or more, and prefetches the `fetched` inputs.
cdef Bytecode assemble(
    list code, list input_sizes, list uniform_inputs, list results, list deferred,
    Py_ssize_t least_ops, list fetched,
)
