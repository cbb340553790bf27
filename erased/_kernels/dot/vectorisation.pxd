cimport cython

from erased._kernels.dot.contraction cimport Contraction, Kind, Places


@cython.final
@cython.no_gc
cdef class Vectorisation:
    cdef double cost  # estimated nanoseconds
    cdef Contraction product
    cdef Kind kind
    cdef Places axes  # innermost first


cdef bint has_narrow_loops  # which take less than a vector, under a mask
cdef Py_ssize_t least_vector_bytes  # that any other loop takes

cdef bint is_narrow(Kind kind, double vector_bytes) noexcept

# Returns the cheapest choice among the `kinds`, which has a bit for each; or None if there is none.
# It exchanges the factors only if `swaps`.
cdef Vectorisation best_vectorisation(Contraction product, int kinds, bint swaps=*)
