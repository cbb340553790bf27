cimport cython

from erased._kernels.dot.contraction cimport Contraction, Places

cdef enum:  # the matrix kernel's loops, of `loops/dot/matrix.pyx.in`
    ANY_LOOP, PANEL, PAIRED, THIN, ROWS


@cython.final
@cython.no_gc
cdef class MatrixChoice:
    cdef Contraction product  # with its factors in the order that the loop takes them
    cdef int loop
    cdef int m  # the place of the one axis of M. Any others count as batch axes
    cdef Places k_axes, n_axes  # innermost first
    cdef tuple k_labels  # which tell the order of K's axes, even if their extents are equal
    cdef str items  # what the loop reads of `a`, as its name says
    cdef object terms, sums  # the dtypes in which it reads `b` and writes `c`
    cdef int pair  # terms in an item
    cdef bint is_frozen, packs_b
    cdef double cost  # estimated nanoseconds


# Returns the bytes in a vector, and the vectors in a panel, at this SIMD level.
cdef tuple geometry()

# Returns the cheapest way to run a product on the matrix kernel, with this `loop` unless that is
# ANY_LOOP; or None if there is none, or if the general kernel would do better.
cdef MatrixChoice choose_matrix(Contraction product, int loop)
