cimport cython

from erased._kernels.runtime.view cimport View


# Returns whether a view is of a `Frozen` array, which can so be packed once.
cdef bint is_frozen(View view) except -1

# Many checkpoints hold halves that are loaded as float32. For a view of such a `Frozen` array, this
# returns the half's name and where the view starts in a copy of half the size; or else None.
cdef tuple as_halves(View view)


@cython.final
cdef class Panels:
    cdef readonly Py_ssize_t nbytes
    cdef Py_ssize_t lanes, pair, panel_step
    cdef View source
    cdef int k_rank
    cdef list strides  # for each axis of the source, if a tile starts at a whole panel and pair

    # Returns the (destination, source) of each move that packs the source into `dest`.
    cdef list moves(self, View dest)

    # Returns a view of the start of a frozen source's panels, which are made only once.
    cdef View frozen(self)


# The `source` has batch axes, then `k_rank` axes of K, and then M.
cdef Panels new_panels(View source, int k_rank, Py_ssize_t lanes, int pair)
