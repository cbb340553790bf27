from erased._kernels.elementwise.feed cimport Feed
from erased._kernels.move.packer cimport Packer
from erased._kernels.reduce.fold cimport BLOCK_BYTES, Block, Folder
from erased._kernels.reduce.fused_fold cimport FusedFold
from erased._kernels.runtime.view cimport View
from erased._kernels.runtime.nest cimport Cursor, Nest
from erased._kernels.runtime.step cimport Call, Step

cdef enum:
    NEVER = -1

cdef enum:  # a thread's workspace
    LOAD_AREA = 0
    FOLD_AREA = 2 * BLOCK_BYTES
    RESULT_AREA = 4 * BLOCK_BYTES


cdef class ReduceStep(Step):
    cdef View dest, source
    cdef Nest nest  # the reduced axes come first
    cdef int reduced_rank
    cdef Packer loader  # None where the loops can read the input as it lies
    cdef tuple loading  # the loader's axes and conversions
    cdef Feed feed  # None if the input is stored
    cdef Py_ssize_t feed_area
    cdef FusedFold fused  # None unless the feed can fold its values itself
    cdef Folder folder
    cdef Packer storer
    cdef bint ordered
    cdef int row_axis  # of a block that is read as it lies
    cdef int settles  # the truth value that no further element can change, or NEVER
    cdef str op
    cdef Py_ssize_t itemsize  # of the type that accumulates
    cdef Py_ssize_t tile_results, reduced_tiles, kept_tiles, groups, partial_bytes
    cdef readonly Py_ssize_t group_tiles
    cdef unsigned long long ragged

    cdef void choose_groups(self) noexcept
    cpdef void regroup(self, Py_ssize_t group_tiles) noexcept
    cdef Py_ssize_t kept_length(self, Cursor* cursor) noexcept nogil
    cdef Block load(self, Call* call, Cursor* cursor, char* workspace) noexcept nogil
    cdef void fold_tile(
        self, Call* call, Cursor* cursor, char* out, bint continues, char* workspace
    ) noexcept nogil
    cdef bint is_settled(self, const char* results, Py_ssize_t kept) noexcept nogil

    # Reduces `tiles` tiles from `cursor` on, and returns the partial result, in the workspace.
    # After a single tile, the cursor is at the next.
    cdef char* accumulate(
        self, Call* call, Cursor* cursor, Py_ssize_t tiles, char* workspace
    ) noexcept nogil

    # Combines the groups' partial results, and returns the whole one.
    cdef char* combine(self, char* partials, Py_ssize_t kept, char* workspace) noexcept nogil
    cdef void store(self, Call* call, Cursor* cursor, char* result, char* workspace) noexcept nogil
