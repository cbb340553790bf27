cimport cython
from cpython.ref cimport PyObject

from erased._kernels.elementwise.bytecode cimport Bytecode
from erased._kernels.runtime.fetch cimport Fetch
from erased._kernels.runtime.nest cimport MAX_AXES, Nest
from erased._kernels.runtime.step cimport Step

cdef enum:
    MAX_FETCHES = 8  # more streams than this would only queue for memory

cdef struct Operand:
    Py_ssize_t buffer
    Py_ssize_t offset
    Py_ssize_t itemsize
    Py_ssize_t step  # from one element of a line to the next
    PyObject* port  # that packs it, or NULL
    Py_ssize_t pack  # where its packed tile lies in the workspace


@cython.final
cdef class ElementwiseStep(Step):
    cdef Nest nest
    cdef Bytecode program
    cdef Operand* operands  # the outputs, then the inputs
    cdef int outputs, operand_count
    cdef list owners
    cdef int line_rank  # how many inner axes of a tile make one line
    cdef Py_ssize_t gapped_length  # of a whole tile that is one line with gaps in it; or 0
    cdef Py_ssize_t pitches[MAX_AXES]  # of such a line, in elements
    cdef unsigned long long ragged
    cdef Py_ssize_t block, pack_bytes, output_pack_bytes
    cdef Py_ssize_t least_block_bytes  # of the output; an accumulator is slow on less than a vector
    cdef bint one_line  # the whole job is, so any number of tiles can go as one
    cdef int leading  # an input beyond L2, whose next block slow loops prefetch; or 0

    # Where the operands are beyond the caches, some are prefetched while the results stream.
    cdef int fetch_count
    cdef int fetched[MAX_FETCHES]
    cdef Fetch footprints[MAX_FETCHES]
    cdef Py_ssize_t fetch_lead  # bytes ahead within this tile; or 0, for the next tile
