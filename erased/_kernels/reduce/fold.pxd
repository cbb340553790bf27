cimport cython

from erased._kernels.runtime.loop_types cimport LANE_BYTES, AcrossLoop, AlongLoop, NarrowLoop

cdef enum:
    BLOCK_BYTES = 1 << 16  # the largest packed or converted tile
    ROWS_PER_PASS = 16  # how many rows are combined in sequence
    WIDE_ROW_BYTES = 512  # narrower rows are joined end to end to make wider ones
    # A multiple of every number below 32 whose prime factors are 2 and 3.
    NARROW_WIDTHS_DIVIDE = 16 * 27

# One tile, ready for the loops. It gives `kept` results, each reduced from `reduced` elements.
cdef struct Block:
    const char* data
    Py_ssize_t kept
    Py_ssize_t reduced
    Py_ssize_t stride  # between rows

cdef struct Loops:
    AlongLoop along
    AlongLoop along_short
    AcrossLoop across
    NarrowLoop narrow


@cython.final
cdef class Folder:
    # Only the first pass over the data may square it, or drop its signs.
    cdef Loops first_pass, later_pass
    cdef Py_ssize_t itemsize
    cdef bint along  # whether each row is reduced to one value, rather than all rows to one row
    cdef bint in_quarters  # whether a long row is read as four streams
    cdef AcrossLoop in_order  # if not NULL, it adds each row to the total of those before it

    # Reduce a block into `out`. `spare` has space for two blocks.
    cdef inline void fold(self, char* out, Block block, char* spare) noexcept nogil:
        self.fold_with(out, block, &self.first_pass, spare)

    # Combines one row of results with another.
    cdef inline void merge(self, char* results, const char* others, Py_ssize_t kept) noexcept nogil:
        self.later_pass.across(results, others, 1, 0, kept, True)

    cdef void fold_with(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_long(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_leaves(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_short(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_narrow(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_across(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil


# `first` and `later` name the loops of the first and later passes, as "<op> <dtype>". With
# `settles` (for `all` and `any`), a row of bytes may stop as soon as its result is known.
cdef Folder new_folder(str first, str later, Py_ssize_t itemsize, bint settles)


cdef inline bint is_narrow(Py_ssize_t width, Py_ssize_t itemsize) noexcept nogil:
    """Return whether dense rows of this width are best folded in groups of 2, 3 or 4."""
    if width * itemsize >= LANE_BYTES:
        return False
    return width > 1 and NARROW_WIDTHS_DIVIDE % <int>width == 0
