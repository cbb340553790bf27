from erased._kernels.move.packer cimport Packer
from erased._kernels.runtime.view cimport View
from erased._kernels.runtime.nest cimport Nest

cdef enum:
    MAX_BLOCK = 1024  # the most indices in a block
    BLOCK_BYTES = 8 * MAX_BLOCK


# Return a packer that loads tiles of `indices`, the nest's `operand`, as int64. With `saturate`, a
# uint64 too large for that becomes INT64_MAX; without, it keeps its bits.
cdef Packer index_packer(Nest nest, int operand, View indices, bint saturate)
