cimport cython

from erased._kernels.runtime.loop_types cimport MoveLoop, Tile
from erased._kernels.runtime.nest cimport Nest

cdef enum:  # the nest's operands
    DEST = 0
    SOURCE = 1

cdef enum Kind:  # of loop
    RUNS  # each row is contiguous on both sides
    REPEATED  # or is one item, or a few for each of its items
    STRIDED
    UNZIPPED  # one line into 2 to 4 contiguous channels
    # From here on, loops find the source of each column in a table.
    LISTED
    TRANSPOSED
    ZIPPED  # a few contiguous channels into one line
    SHUFFLED
    SLID

# The axes that make up one side of a tile, fastest first. All but the last are whole.
cdef struct Side:
    int last  # or NO_AXIS
    Py_ssize_t inner  # the product of the whole axes
    Py_ssize_t size


@cython.final
cdef class Move:
    cdef Nest nest
    cdef Side columns, rows
    cdef unsigned long long column_axes
    cdef Tile tile
    cdef MoveLoop loop
    cdef MoveLoop flush  # if set, tiles are built in the workspace and leave through this
    cdef const Py_ssize_t* staged_rows
    cdef Py_ssize_t[::1] row_tables, column_tables
    cdef object shuffle_tables, fetch_table
    # Whether tiles shift so that their rows start on the destination's cache lines.
    cdef bint aligns
    cdef bint interleaves  # whether parts of the walk over tiles take turns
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
