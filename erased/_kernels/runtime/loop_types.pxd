# The signatures of the inner loops. Strides, steps and offsets count bytes.

from libc.stdint cimport int64_t, uint8_t

from erased._kernels.runtime.fetch cimport Fetch, Lookahead


cdef extern from *:
    # Memory that no other argument of the loop overlaps.
    ctypedef char* Target "char* __restrict"

cdef enum:
    CACHE_LINE = 64
    SHUFFLE_BYTES = 16  # one byte shuffle's input and output
    LANE_BYTES = 32  # of a reduction's accumulators, at every SIMD level
    FOLDED_BYTES = 16  # what a leaf's lanes are folded to before they are stored
    LEAF_BYTES = 4096  # of a row that is folded into one set of lanes
    LONG_ROW_BYTES = 1024  # shorter rows go eight at a time; other loops need half of this
    ACCUMULATOR_BYTES = 1024  # at most, at any SIMD level
    WORD_BYTES = 4  # what those are folded to, unless an item is wider

# A line of a move, as repeats of one pattern of bytes. Each 16 bytes of the pattern are the union
# of `windows` shuffled loads. A spread, which shuffles nothing, has only a group and a step.
cdef struct Shuffle:
    Py_ssize_t period  # items in the pattern
    Py_ssize_t group  # items that go with one step of the long axis
    Py_ssize_t source_step  # of the long axis
    int vectors
    int windows
    const Py_ssize_t* offsets  # [vectors][windows]
    const uint8_t* masks  # [vectors][windows][16]; a set top bit gives zero

# A tile of a move: dest[row_dest[r] + column_dest[c]] = source[row_source[r] + column_source[c]].
# Where the columns are one axis, loops may use the steps and not the column tables.
cdef struct Tile:
    Py_ssize_t width  # of an item
    Py_ssize_t dest_step
    Py_ssize_t source_step
    const Py_ssize_t* column_dest
    const Py_ssize_t* column_source
    const Py_ssize_t* row_dest
    const Py_ssize_t* row_source
    Py_ssize_t row_run  # how many rows on end are neighbours in the source
    Shuffle shuffle
    Fetch fetch  # what a streaming loop prefetches meanwhile

ctypedef void (*MoveLoop)(
    Target dest, const char* source, const Tile* tile, Py_ssize_t columns, Py_ssize_t rows
) noexcept nogil

# What few loops need, kept out of the way of the rest.
cdef struct More:
    const char* fourth  # operand
    Lookahead* ahead  # or NULL
    Fetch* fetches  # for a streaming store
    Py_ssize_t fetch_count
    char** slots  # all the operands, for a list of orders

# One op on an accumulator. An operand `moves` along the block if that is -1, and stays if it is 0.
cdef struct Order:
    int code
    int first
    int first_moves
    int second
    int second_moves

# Ops on `count` contiguous elements. Only checks return a status other than zero. Conversions take
# NULL for `more`.
ctypedef int (*BlockLoop)(
    Target out, const char* a, const char* b, const char* c, Py_ssize_t count, const More* more
) noexcept nogil

# Reduces each long row to FOLDED_BYTES for each whole leaf, or once if it is shorter than a leaf.
# The loops for short rows, which must fill the lanes at least once, reduce each to one word.
ctypedef void (*AlongLoop)(
    Target out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns
) noexcept nogil

# Reduces the rows to one, which is combined with `out` if `accumulate`.
ctypedef void (*AcrossLoop)(
    Target out, const char* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t columns,
    bint accumulate,
) noexcept nogil

# Reduces each `width` neighbours to one, where `width` is 2, 3 or 4.
ctypedef void (*NarrowLoop)(Target out, const char* x, Py_ssize_t rows, int width) noexcept nogil

# The first position of `value` among `count` elements, where a NaN matches any NaN.
ctypedef Py_ssize_t (*FindLoop)(const char* x, const char* value, Py_ssize_t count) noexcept nogil

# Where to put rows' numbers, each as `start + step * number`.
cdef struct Positions:
    int64_t* data
    int64_t start
    int64_t step

# Each column's extreme and the first row that has it, down no more rows than a signed byte counts.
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

# Running results down the rows. `carry` holds those of the row before, unless `fresh`.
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
    bint dense  # whether `places` are `width` apart
    Py_ssize_t ahead  # how many items ahead to prefetch, or 0

# Handles items from `first` on. Stops at one whose start is out of bounds, and returns its number.
ctypedef Py_ssize_t (*ItemsLoop)(const Items* items, Py_ssize_t first) noexcept nogil

# One component of an index vector.
cdef struct Component:
    Py_ssize_t offset  # in the indices
    Py_ssize_t stride  # in the operand
    int64_t last  # the largest valid start
    int64_t wrap  # added to a negative index
    int coordinate  # the nest's operand that counts along this component's window, or 0

# Adds one component's part to each offset. Out of range, it clamps, or else sets the sign bit.
# `coordinates`, if not NULL, plus `shift`, are added to the indices first.
ctypedef void (*OffsetsLoop)(
    Target offsets, const int64_t* indices, Py_ssize_t count, const Component* component,
    const Py_ssize_t* coordinates, int64_t shift,
) noexcept nogil
