cimport cython

from erased._kernels.elementwise.machine_code cimport LoadedLoop

cdef enum:  # the columns of Bytecode.table
    LOOP
    TARGET
    FIRST
    SECOND
    THIRD
    COLUMNS

cdef enum:
    CELL_BYTES = 16  # holds any number


@cython.final
@cython.no_gc
cdef class Bytecode:
    # Slots are the outputs, the inputs, the constants, the cells and the registers.
    cdef Py_ssize_t[:, ::1] table
    cdef Py_ssize_t[::1] places  # a constant's address, or a register's offset for each element
    cdef int constant_count, register_count
    # The first instructions each put in a cell a value that is the same along a whole line.
    cdef int cell_count
    cdef Py_ssize_t[::1] cell_inputs  # the slots of the inputs that those read
    # Then come the block loops, up to `length`. Any further instructions, up to `staged_length`,
    # do the same in stages of machine code, for blocks of at least `least_block` elements.
    cdef int length, staged_length
    cdef Py_ssize_t least_block
    cdef LoadedLoop whole  # does all of the loop, on many rows at once; or None
    cdef Py_ssize_t register_bytes  # of all registers, for each element of a block
    cdef Py_ssize_t scratch_bytes  # for machine code
    cdef list names  # of what runs on a long line
    cdef list owners


# Compiles a `Formula` for operands that lie as a `Setting` says.
cdef Bytecode assemble(formula, setting)
