# What the sort kernel gives its inner loops.
#
# The loops sort a NaN as infinity, and may lose the sign of a zero. One that has met a NaN or a
# negative zero returns true, and the `Restore` loop then puts those back, in their first order.

from libc.stdint cimport uint64_t

cdef enum:
    NETWORK_ROWS = 8  # a block's vectors are a multiple of this

# Items have keys, which are unsigned and ordered as they are. A key's bin is (key - low) >> shift.
# Floats mostly crowd into few of those, so with a `scale` the bin is (item - least) * scale.
cdef struct Bins:
    uint64_t low, high
    double least, most, scale
    int shift

cdef struct Piece:
    char* dest
    const char* source
    Py_ssize_t length

# Sorts each lane of so many blocks, each of `length` vectors and then their padding.
ctypedef bint (*Network)(char* blocks, Py_ssize_t length, Py_ssize_t count) noexcept nogil
# Sorts up to a vector's lanes of contiguous pieces, by way of one block.
ctypedef void (*SortPieces)(const Piece* pieces, int count, char* block) noexcept nogil
# Sets `low` and `high`, and for floats `least` and `most`.
ctypedef bint (*Measure)(const char* items, Py_ssize_t count, Bins* bins) noexcept nogil
# Adds 1 to the entry of each item's bin. If there is a `dest`, the item goes to that index first.
ctypedef void (*Distribute)(
    char* dest, const char* items, Py_ssize_t count, const Bins* bins, Py_ssize_t* entries
) noexcept nogil
ctypedef void (*Restore)(
    char* dest, Py_ssize_t dest_step, const char* source, Py_ssize_t step, Py_ssize_t count
) noexcept nogil
