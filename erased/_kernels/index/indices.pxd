from erased._kernels.move.packer cimport Packer
from erased._kernels.runtime.view cimport View
from erased._kernels.runtime.nest cimport Nest

cdef enum:
    MAX_BLOCK = 1024  # indices at a time
    BLOCK_BYTES = 8 * MAX_BLOCK


# Loads tiles of `indices`, the nest's `operand`, as int64. With `saturate`, a huge uint64 stays
# positive; without, it keeps its bits.
cdef Packer index_port(Nest nest, int operand, View indices, bint saturate)
