# The signatures of the inner loops. Strides, steps and offsets count bytes.

from libc.stdint cimport int64_t, uint8_t

from erased._kernels.runtime.fetch cimport Fetch, Lookahead


cdef extern from *:
    # Memory that no other argument of the loop overlaps.
    ctypedef char* Target "char* __restrict"

cdef enum:
    CACHE_LINE = 64
    SHUFFLE_BYTES = 16  # one byte shuffle's input and output
    LANE_BYTES = 32  # the size of a reduction's vector of accumulators, at every SIMD level
    FOLDED_BYTES = 16  # a leaf's accumulators are folded to this size before they are stored
    LEAF_BYTES = 4096  # a leaf is the piece of a long row that is folded into one vector
    # Shorter rows are reduced eight at a time; the long-row loops need at least half of this.
    LONG_ROW_BYTES = 1024
    WORD_BYTES = 4  # a short row is folded to this size, or to one item if that is wider

# Describes a line of a move as repeats of one byte pattern. Each 16 bytes of the pattern are the OR
# of `windows` shuffled loads. The "spread" loop shuffles nothing, and uses only `group` and
# `source_step`.
cdef struct Shuffle:
    Py_ssize_t period  # items in the pattern
    Py_ssize_t group  # items in one step of the long axis
    Py_ssize_t source_step  # the long axis's stride in the source
    int vectors
    int windows
    const Py_ssize_t* offsets  # [vectors][windows]
    const uint8_t* masks  # [vectors][windows][16]; a set top bit gives zero

# A tile of a move: dest[row_dest[r] + column_dest[c]] = source[row_source[r] + column_source[c]].
# Where the columns are one axis, loops may use the steps and not the column tables.
cdef struct Tile:
    Py_ssize_t width  # bytes in an item
    Py_ssize_t dest_step
    Py_ssize_t source_step
    const Py_ssize_t* column_dest
    const Py_ssize_t* column_source
    const Py_ssize_t* row_dest
    const Py_ssize_t* row_source
    Py_ssize_t row_run  # how many consecutive rows are adjacent in the source
    Shuffle shuffle
    Fetch fetch  # what a streaming loop prefetches meanwhile

ctypedef void (*MoveLoop)(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows
) noexcept nogil

# Extra arguments that few block loops need, passed by pointer so that the rest pay nothing for
# them.
cdef struct More:
    Lookahead* ahead  # what a slow loop prefetches, or NULL
    Fetch* fetches  # what a streaming store prefetches
    Py_ssize_t fetch_count
    char** slots  # all of a program's operands, for machine code
    char* scratch  # and that code's working memory

# Applies an op to `count` contiguous elements. Only checking loops return a non-zero status.
# Conversions accept NULL for `more`.
ctypedef int (*BlockLoop)(
    Target out, const char* a, const char* b, const char* c, Py_ssize_t count, const More* more
) noexcept nogil

# Reduces along each row. A long row gives FOLDED_BYTES for each whole leaf, and at least that much.
# The loops for short rows need rows of at least LANE_BYTES, and reduce each to WORD_BYTES.
ctypedef void (*AlongLoop)(
    Target out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil

# Reduces the rows to one, which is combined with `out` if `accumulate`.
ctypedef void (*AcrossLoop)(
    Target out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns,
    bint accumulate,
) noexcept nogil

# Reduces each group of `width` adjacent elements to one, where `width` is 2, 3 or 4.
ctypedef void (*NarrowLoop)(Target out, const char* x, Py_ssize_t rows, int width) noexcept nogil

# Returns the first position of `value` among `count` elements. A NaN matches any NaN.
ctypedef Py_ssize_t (*FindLoop)(const char* x, const char* value, Py_ssize_t count) noexcept nogil

# The output of an arg-reduction: row number `n` is written to `data` as `start + step * n`.
cdef struct Positions:
    int64_t* data
    int64_t start
    int64_t step

# Finds each column's extreme and the first row that holds it. `rows` must fit in a signed byte.
ctypedef void (*ArgAcrossLoop)(
    Target extremes, const Positions* found, const char* x, Py_ssize_t rows, Py_ssize_t stride,
    Py_ssize_t columns, Target spare,
) noexcept nogil

# Keeps, for each element, the better value, or on a tie the earlier position.
ctypedef void (*ContestLoop)(
    Target best, Target best_positions, const char* values, const int64_t* positions,
    Py_ssize_t count,
) noexcept nogil

# Where a block's elements lie: `stride` from one row to the next, and `step` between columns.
cdef struct Grid:
    char* data
    Py_ssize_t stride
    Py_ssize_t step

# Computes running results down the rows. `carry` holds the previous row's results, unless `fresh`.
ctypedef void (*ScanLoop)(
    const Grid* out, const Grid* x, Py_ssize_t rows, Py_ssize_t columns, Target carry, bint fresh
) noexcept nogil

# A block of a gather or scatter. Item `i` is at `operand + starts[i] * stride` on one side, and at
# `other + places[i]` on the other.
cdef struct Items:
    char* operand
    const int64_t* starts
    size_t bound  # every start is below this, as an unsigned number
    Py_ssize_t stride
    char* other
    const Py_ssize_t* places
    Py_ssize_t count
    Py_ssize_t width
    bint dense  # whether `places` are exactly `width` apart
    Py_ssize_t ahead  # how many items ahead to prefetch, or 0

# Gathers or scatters the items from `first` on. Returns the number of the first item whose start is
# out of bounds, or `count` if there is none.
ctypedef Py_ssize_t (*ItemsLoop)(const Items* items, Py_ssize_t first) noexcept nogil

# One component of an index vector.
cdef struct Component:
    Py_ssize_t offset  # in the indices
    Py_ssize_t stride  # in the operand
    int64_t last  # the largest valid start
    int64_t wrap  # added to a negative index
    int coordinate  # the nest's operand that counts along this component's window, or 0

# Adds one index component's contribution to each offset. An index that is out of range is clamped,
# or sets the offset's sign bit, depending on the loop. If `coordinates` is not NULL, they and
# `shift` are added to the indices first.
ctypedef void (*OffsetsLoop)(
    Target offsets, const int64_t* indices, Py_ssize_t count, const Component* component,
    const Py_ssize_t* coordinates, int64_t shift,
) noexcept nogil

# Finds each row's extreme and its position, for rows of four times LANE_BYTES or more. Returns
# False if a NaN may have spoilt that.
ctypedef bint (*ArgAlongLoop)(
    Target extremes, int64_t* found, const char* x, Py_ssize_t rows, Py_ssize_t stride,
    Py_ssize_t columns,
) noexcept nogil
