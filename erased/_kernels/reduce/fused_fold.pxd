cimport cython

from erased._kernels.elementwise.elementwise_step cimport ElementwiseStep
from erased._kernels.elementwise.feed cimport Feed
from erased._kernels.elementwise.machine_code cimport LoadedLoop
from erased._kernels.reduce.fold cimport Folder
from erased._kernels.runtime.loop_types cimport BlockLoop
from erased._kernels.runtime.nest cimport Cursor
from erased._kernels.runtime.step cimport Call


@cython.final
cdef class FusedFold:
    cdef Feed feed
    cdef Folder folder
    cdef LoadedLoop folding, plain
    cdef BlockLoop splat
    cdef double identity[2]  # the bytes of any number
    cdef int way, column_axis, row_axis
    cdef bint is_idempotent

    # Folds the tile at `cursor` as `Folder.fold` would, or adds its rows to `out` in order if it
    # `continues`. Returns False if the tile does not suit. `area` and `spare` each hold two blocks.
    cdef bint fold(
        self, Call* call, Cursor* cursor, char* out, bint continues, char* area, char* spare
    ) noexcept nogil


# Returns a fold of a feed's `Terms`, or None if its tiles or its inputs' layouts do not suit one.
# The reader's first `reduced_rank` axes are reduced.
cdef FusedFold new_fused_fold(Feed feed, Folder folder, int reduced_rank, terms)
