# What the matrix kernel gives its inner loops. Offsets and steps count bytes.

from erased._kernels.runtime.loop_types cimport Target
from erased._kernels.runtime.product_types cimport Offsets

# One tile of c[column, m] = the sum over k of a[k, m] * b[column, k]. K is several runs, each of
# `run_length` items, where an item of the "pairs" loops is two terms, and of the "quads" four.
#
# For a "rows" loop, `count` is the length of M, `a_step` goes along M, and K is contiguous, with
# `run_length` in bytes of b. For the others, M is `count` vectors, a few to each panel, and the
# last of those starts `overlap` items early.
cdef struct MatrixTile:
    const Offsets* runs
    const Offsets* columns
    Py_ssize_t run_count, run_length, column_count, count, overlap
    Py_ssize_t a_step, b_step, panel_step
    Py_ssize_t a_ahead  # from a panel to what should be prefetched meanwhile
    const char* signs  # two cache lines of complex signs, which select what is conjugated

ctypedef void (*MatrixLoop)(
    Target c, const char* a, const char* b, const MatrixTile* tile, bint accumulates
) noexcept nogil
