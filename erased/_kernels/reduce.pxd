from erased._kernels.blocks cimport Port
from erased._kernels.layout cimport View
from erased._kernels.loops.interface cimport AcrossLoop, AlongLoop, NarrowLoop
from erased._kernels.nest cimport Cursor, Nest
from erased._kernels.step cimport Call, Step

cdef enum:  # the nest's operands
    INPUT = 0
    OUTPUT = 1
    POSITION = 2  # counts in C order over the reduced axes, where order matters

cdef enum:
    NEVER = -1

cdef enum:  # a thread's workspace
    BLOCK_BYTES = 1 << 16  # the most that a packed or converted tile takes
    RESULT_BYTES = 8192  # the most that one tile's results take
    LOAD_AREA = 0
    FOLD_AREA = 2 * BLOCK_BYTES
    RESULT_AREA = 4 * BLOCK_BYTES

# One tile, ready for the loops: `kept` results, each of `reduced` elements.
cdef struct Block:
    const char* data
    Py_ssize_t kept
    Py_ssize_t reduced
    Py_ssize_t stride  # between rows

# One op's loops. Only the first pass over the data may square it, or drop its signs.
cdef struct Loops:
    AlongLoop along
    AlongLoop along_short
    AcrossLoop across
    NarrowLoop narrow


cdef class ReduceStep(Step):
    cdef View dest, source
    cdef Nest nest  # the reduced axes come first
    cdef int reduced_rank
    cdef Port loader  # None where the loops can read the input as it lies
    cdef Port storer
    cdef bint along  # whether a block's rows are reduced each to one, or all to one row
    cdef bint ordered
    cdef int row_axis  # of a block that is read as it lies
    cdef Loops first_pass, later_pass
    cdef int settles  # the truth value that no further element can change, or NEVER
    cdef bint in_quarters
    cdef str op
    cdef Py_ssize_t itemsize  # of the type that accumulates
    cdef Py_ssize_t reduced_tiles, kept_tiles, group_tiles, groups, partial_bytes
    cdef unsigned long long ragged

    cdef int choose_tile(self, bint converts) except -1
    cdef bint tile_in_place(self) noexcept
    cdef Py_ssize_t grow_row(self, Py_ssize_t results) noexcept
    cdef void tile_for_packing(self) noexcept
    cdef int next_axis(self, bint reduced) noexcept
    cdef Py_ssize_t tile_part(self, bint reduced) noexcept
    cdef void choose_groups(self) noexcept
    cdef Py_ssize_t kept_length(self, Cursor* cursor) noexcept nogil
    cdef Block load(self, Call* call, Cursor* cursor, char* workspace) noexcept nogil
    cdef void fold(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_along(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_short(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_narrow(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef bint is_settled(self, const char* results, Py_ssize_t kept) noexcept nogil
    cdef void fold_across(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil

    # Reduces `tiles` tiles from `cursor` on, and returns the partial result, in the workspace.
    # After a single tile, the cursor is at the next.
    cdef char* accumulate(
        self, Call* call, Cursor* cursor, Py_ssize_t tiles, char* workspace
    ) noexcept nogil

    # Combines the groups' partial results, and returns the whole one.
    cdef char* combine(self, char* partials, Py_ssize_t kept, char* workspace) noexcept nogil
    cdef void store(self, Call* call, Cursor* cursor, char* result, char* workspace) noexcept nogil
