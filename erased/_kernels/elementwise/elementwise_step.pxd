cimport cython
from cpython.ref cimport PyObject

from erased._kernels.elementwise.bytecode cimport Bytecode
from erased._kernels.runtime.fetch cimport Fetch, Lookahead
from erased._kernels.runtime.loop_types cimport BlockLoop, More
from erased._kernels.runtime.nest cimport MAX_AXES, Nest
from erased._kernels.runtime.step cimport Call, Step

cdef enum:
    FAR_BLOCK_BYTES = 1024  # short turns between reading and streaming keep both going
    MAX_FETCHES = 8  # more streams than this would only queue for memory

cdef struct LoopOperand:
    Py_ssize_t buffer
    Py_ssize_t offset
    Py_ssize_t itemsize
    Py_ssize_t step  # from one element of a line to the next
    PyObject* packer  # NULL if the operand is used where it lies
    Py_ssize_t pack  # where its packed tile lies in the workspace

# What a thread keeps for each operand.
cdef struct Track:
    char* tile
    char* sheet
    Py_ssize_t step  # to the next element
    Py_ssize_t pitch  # to the next line
    const char* packed_from  # the source and variant that the pack holds now
    int variant

# What a thread keeps for the whole job.
cdef struct Frame:
    char** buffers
    char* packs
    Track* tracks
    char** slots
    More more
    Lookahead lookahead


@cython.final
cdef class ElementwiseStep(Step):
    cdef Nest nest
    cdef Bytecode program
    cdef LoopOperand* operands  # the outputs, then the inputs
    cdef int outputs, operand_count
    cdef list owners
    cdef int line_rank  # how many inner axes of a tile make one line
    cdef Py_ssize_t gapped_length  # of a whole tile that is one line with gaps in it; or 0
    cdef Py_ssize_t pitches[MAX_AXES]  # of such a line, in elements
    cdef Py_ssize_t plane_tiles, band_tiles  # in the two inner axes, and in a band of those; or 0
    cdef unsigned long long ragged
    cdef Py_ssize_t block, pack_bytes, output_pack_bytes
    cdef bint one_line  # the whole job is one line, so any number of tiles can run as one
    cdef bint in_order  # each tile is one run of the first output, and no output is packed
    cdef bint has_prefixes  # a short tile, packed, is the start of a whole one
    cdef int leading  # an input beyond L2, whose next block slow loops prefetch; or 0

    # Where the operands are beyond the caches, some are prefetched while the results stream.
    cdef BlockLoop flush  # if set, a tile of the one output is made in its pack, and streamed
    cdef bint streams_rows  # an output's short lines are streamed where they lie
    cdef int fetch_count
    cdef int fetched[MAX_FETCHES]
    cdef Fetch footprints[MAX_FETCHES]
    cdef Py_ssize_t fetch_lead  # bytes ahead within this tile; or 0, for the next tile


cdef void lay_out(ElementwiseStep step, Frame* frame, Call* call, char* workspace) noexcept nogil

# Returns an input's tile as a contiguous block, which is the tile itself if it needs no packing.
cdef char* packed_input(
    ElementwiseStep step, Frame* frame, int operand, const char* tile, int variant
) noexcept nogil

# Runs the program on some lines, from where the operands' slots point.
cdef int run_sheet(
    ElementwiseStep step, Frame* frame, Py_ssize_t rows, Py_ssize_t line
) noexcept nogil


cdef inline char* start_of(ElementwiseStep step, Frame* frame, int operand) noexcept nogil:
    return <char*>(
        <size_t>frame.buffers[step.operands[operand].buffer] + step.operands[operand].offset
    )
