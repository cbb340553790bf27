cimport cython

from erased._kernels.dot.contraction cimport Contraction, Places
from erased._kernels.move.packer cimport Packer
from erased._kernels.runtime.nest cimport MAX_AXES, MAX_RAGGED, Nest
from erased._kernels.runtime.product_types cimport (
    AHEAD_STREAMS, Ahead, Offsets, Product, ProductLoop
)
from erased._kernels.runtime.step cimport Step
from erased._kernels.runtime.view cimport View


@cython.final
@cython.no_gc
cdef class ProductOperand:
    cdef View view  # gives only the place and the dtype
    cdef int number
    # The rest is for an operand that is packed, which has `block_bytes`.
    cdef list conversions  # the loops that convert to or from its block
    cdef Places block_axes  # innermost first
    cdef Py_ssize_t pitches[MAX_AXES]  # the block's strides, in elements
    cdef Py_ssize_t pack, block_bytes  # in the workspace
    cdef Packer packer


@cython.final
cdef class ProductStep(Step):
    cdef ProductOperand a, b, c
    cdef Nest nest
    cdef ProductLoop loop
    cdef Product products[1 << MAX_RAGGED]  # for each variant of the tile
    cdef list owners
    cdef str kernel
    cdef int k_rank
    cdef Py_ssize_t k_tiles, zeroed_bytes
    cdef unsigned long long ragged
    cdef Ahead footprints
    cdef int fetched[AHEAD_STREAMS]


# Returns a step that runs the loop of this `kind` on each `tile` of a product whose K is first.
# `groups` has the vectorised axes, K, N and the rest. The operands' blocks take `packed_bytes`.
cdef ProductStep new_product_step(
    str kind, Contraction product, list operands, const Py_ssize_t* tile, const Places* groups,
    Py_ssize_t packed_bytes, double cost,
)

# Returns a table of the offsets of a tile's indices along `axes`, and sets their `count`.
cdef const Offsets* list_offsets(
    list owners, Places axes, list lengths, const Offsets* strides, Py_ssize_t* count
) except NULL
