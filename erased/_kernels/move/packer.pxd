cimport cython
from cpython.ref cimport PyObject

from erased._kernels.runtime.loop_types cimport BlockLoop
from erased._kernels.runtime.nest cimport MAX_RAGGED, Nest

cdef enum:
    MAX_CONVERSIONS = 2  # a half type goes by way of float32


@cython.final
cdef class Packer:
    cdef list moves  # one for each variant of the tile, or None where the operand is dense already
    cdef PyObject* variants[1 << MAX_RAGGED]
    cdef BlockLoop conversions[MAX_CONVERSIONS]
    cdef int conversion_count
    cdef bint is_block  # whether every tile of the operand is already a block as it lies
    cdef readonly double cost  # for each element

    # The tile at `source` as a dense block of `count` elements. `spare` holds two such blocks of
    # `block_bytes` each, and the result may be in either, or be `source` itself.
    cdef const char* load(
        self, const char* source, int variant, Py_ssize_t count, char* spare, Py_ssize_t block_bytes
    ) noexcept nogil

    # The reverse, for a block that is not in `spare`.
    cdef void store(
        self, char* dest, const char* block, int variant, Py_ssize_t count, char* spare,
        Py_ssize_t block_bytes,
    ) noexcept nogil

    cdef str describe(self)


# A packer for one operand of a tiled nest. The block has `axes`, innermost first; `conversions` name
# element-wise loops. It is dense, unless it has `pitches`, in elements; then it is never the
# operand itself, so a loop may read a little past it.
cdef Packer new_packer(
    Nest nest, int operand, Py_ssize_t itemsize, list axes, bint stores, conversions=*,
    list pitches=*,
)
