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
    cdef bint is_block  # whether every tile is usable in place, with no packing or conversion
    cdef readonly double cost  # nanoseconds for each element

    # Return the tile at `source` as a dense block of `count` elements. `spare` has space for two
    # blocks of `block_bytes` each. The result is one of those, or `source` itself.
    cdef const char* load(
        self, const char* source, int variant, Py_ssize_t count, char* spare, Py_ssize_t block_bytes
    ) noexcept nogil

    # Write a dense block to the tile at `dest`. The block must not be in `spare`.
    cdef void store(
        self, char* dest, const char* block, int variant, Py_ssize_t count, char* spare,
        Py_ssize_t block_bytes,
    ) noexcept nogil

    cdef str describe(self)


# Return a packer for one operand of a tiled nest. The block's `axes` are innermost first, and
# `conversions` names element-wise loops. The block is dense unless `pitches` gives its strides, in
# elements. In that case it is never the operand itself, so a loop may read a little past its end.
cdef Packer new_packer(
    Nest nest, int operand, Py_ssize_t itemsize, list axes, bint stores, conversions=*,
    list pitches=*,
)
