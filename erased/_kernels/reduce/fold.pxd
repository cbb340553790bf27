cimport cython

from erased._kernels.runtime.loop_types cimport LANE_BYTES, AcrossLoop, AlongLoop, NarrowLoop

cdef enum:
    BLOCK_BYTES = 1 << 16  # the most that a packed or converted tile takes
    ROWS_PER_PASS = 16  # how many rows are combined in sequence
    WIDE_ROW_BYTES = 512  # narrower rows are laid end to end to make wider ones
    NARROW_WIDTHS_DIVIDE = 16 * 27  # as every product of twos and threes below 32 does

# One tile, ready for the loops: `kept` results, each of `reduced` elements.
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
    cdef bint along  # whether a block's rows are reduced each to one, or all to one row
    cdef bint in_quarters  # whether a long row is read as four streams
    cdef AcrossLoop in_order  # if not NULL, it adds each row to the total of those before it

    # `spare` holds two blocks.
    cdef inline void fold(self, char* out, Block block, char* spare) noexcept nogil:
        self.fold_with(out, block, &self.first_pass, spare)

    # Combines one row of results with another.
    cdef inline void merge(self, char* results, const char* others, Py_ssize_t kept) noexcept nogil:
        self.later_pass.across(results, others, 1, 0, kept, True)

    cdef void fold_with(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_long(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_short(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_narrow(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil
    cdef void fold_across(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil


# `first` and `later` are "<op> <dtype>". A fold that `settles` may stop early in a row of bytes.
cdef Folder new_folder(str first, str later, Py_ssize_t itemsize, bint settles)


cdef inline bint is_narrow(Py_ssize_t width, Py_ssize_t itemsize) noexcept nogil:
    """Whether dense rows of this width are best folded by twos, threes and fours."""
    if width * itemsize >= LANE_BYTES:
        return False
    return width > 1 and NARROW_WIDTHS_DIVIDE % <int>width == 0
