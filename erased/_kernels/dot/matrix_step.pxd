cimport cython
from cpython.ref cimport PyObject

from erased._kernels.runtime.matrix_types cimport MatrixLoop, MatrixTile
from erased._kernels.runtime.nest cimport MAX_RAGGED, Nest
from erased._kernels.runtime.step cimport Step

cdef enum:
    IN_PLACE = -1


@cython.final
cdef class TileSteps:
    cdef MatrixTile tile
    cdef list tables
    # These steps see the workspace as their arena, and the tile of each operand as a buffer.
    cdef tuple packs_a, packs_b, finish


@cython.final
cdef class MatrixStep(Step):
    cdef Nest nest  # K comes first. Its operands are a, b, and all that the last steps touch
    cdef list views, tile_steps
    cdef Py_ssize_t[:, ::1] places  # each operand's buffer and offset
    cdef PyObject* variants[1 << MAX_RAGGED]
    cdef MatrixLoop loop
    cdef Py_ssize_t areas[3]  # where the loop has a, b and c in the workspace, or IN_PLACE
    cdef Py_ssize_t k_tiles
    cdef unsigned long long ragged
    cdef bint fetches_next  # whether the next tile of `a` is prefetched
    cdef str name
    cdef object order
