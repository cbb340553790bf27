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
    cdef list constants  # keeps their memory alive
    cdef list order_tables  # of its runs in an accumulator, if it has any


# Compiles a `Formula` that has been hoisted for `uniform_inputs`. `deferred` says how each result
# is stored: None if it may be computed in its output, else "copy" or "stream", after all reads.
# An accumulator takes runs of `least_ops` or more, and prefetches the `fetched` inputs.
cdef Bytecode assemble(
    formula, list input_sizes, list uniform_inputs, list deferred, Py_ssize_t least_ops,
    list fetched,
)
