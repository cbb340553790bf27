cimport cython

from erased._kernels.runtime.nest cimport Nest

cdef enum:  # the nest's operands
    INPUT = 0
    OUTPUT = 1
    POSITION = 2  # counts in C order over the reduced axes, where order matters

cdef enum:
    RESULT_BYTES = 8192  # the largest size of one tile's results


@cython.final
cdef class ReduceTiling:
    # The caller sets these.
    cdef Nest nest
    cdef Py_ssize_t itemsize, source_itemsize, dest_itemsize  # `itemsize` is the accumulator's
    cdef bint ordered, settles

    # `choose` sets these and the nest's tile, and moves the reduced axes first.
    cdef int reduced_rank
    cdef int row_axis  # the axis from row to row of a block that is read in place
    cdef bint in_place, along, in_quarters

    cdef void choose(self, bint converts) noexcept
    cdef Py_ssize_t part(self, bint reduced) noexcept
    cdef int next_axis(self, bint reduced) noexcept
    cdef bint tile_in_place(self) noexcept
    cdef Py_ssize_t grow_row(self, Py_ssize_t results) noexcept
    cdef void tile_for_packing(self) noexcept
