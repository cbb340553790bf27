cimport cython

from erased._kernels.runtime.loop_types cimport MoveLoop, Tile
from erased._kernels.runtime.nest cimport MAX_AXES, NO_AXIS, Nest

cdef enum:  # the nest's operands
    DEST = 0
    SOURCE = 1

cdef enum Kind:  # of loop
    RUNS  # each row is contiguous on both sides
    REPEATED  # each row is one repeated item, or a few short groups that each repeat one
    STRIDED
    STEPPED  # the source step is a compile-time constant
    UNZIPPED  # one line into 2 to 4 contiguous channels
    # From here on, loops find the source of each column in a table.
    LISTED
    TRANSPOSED
    ZIPPED  # a few contiguous channels into one line
    SHUFFLED  # byte shuffles of a repeating pattern
    SLID  # one byte shuffle, slid along the line with overlapping stores

# The axes that make up a tile's rows or its columns, fastest first. The tile spans the whole of
# each but the last.
cdef struct Side:
    int axes[MAX_AXES]
    int count
    int last  # or NO_AXIS
    Py_ssize_t inner  # the product of the whole axes
    Py_ssize_t size


cdef inline bint is_open(Nest nest, Side* side) noexcept:
    """Return whether the tile spans all of a side's axes, so that the side can take another."""
    return side.last == NO_AXIS or nest.tile(side.last) == nest.extent(side.last)


cdef inline void list_offsets(
    Nest nest, Side* side, int operand, Py_ssize_t* table, Py_ssize_t size
) noexcept:
    """Fill `table` with the offsets in `operand` of a side's first `size` items."""
    table[0] = 0
    for index in range(nest.list_offsets(table, size, operand, side.axes, side.count), size):
        table[index] = table[index - 1] + table[1]


@cython.final
cdef class Move:
    cdef Nest nest
    cdef Side columns, rows
    cdef Tile tile
    cdef MoveLoop loop
    cdef MoveLoop flush  # if set, tiles are built in the workspace and this loop copies them out
    cdef const Py_ssize_t* staged_rows
    cdef object row_tables, column_tables, shuffle_tables, fetch_table  # what `tile` points to
    # If set, tile boundaries shift so that rows start on the destination's cache lines.
    cdef bint aligns
    cdef Kind kind
    cdef str kernel
    cdef Py_ssize_t tiles
    cdef double cost

    # Moves tiles [first, stop). A move that is not `staged` needs no workspace.
    cdef void run_with(
        self, const Tile* tile, char* dest, const char* source, Py_ssize_t first, Py_ssize_t stop,
        char* workspace,
    ) noexcept nogil

    cdef inline void run(
        self, char* dest, const char* source, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        self.run_with(&self.tile, dest, source, first, stop, workspace)

    cdef inline void run_all(self, char* dest, const char* source) noexcept nogil:
        self.run_with(&self.tile, dest, source, 0, self.tiles, NULL)

    cdef void stream(
        self, const Tile* tile, char* dest, const char* source, Py_ssize_t first, Py_ssize_t stop,
        char* workspace,
    ) noexcept nogil
    cdef str describe(self)
