cimport cython

from erased._kernels.elementwise.elementwise_step cimport ElementwiseStep
from erased._kernels.runtime.nest cimport MAX_AXES, Cursor, Nest
from erased._kernels.runtime.step cimport Call


@cython.final
cdef class Feed:
    cdef ElementwiseStep producer
    cdef Nest nest  # the reader's
    # Its axes in the result's memory order. The first `run_rank` of them make a tile's runs.
    cdef int axes[MAX_AXES]
    cdef int run_rank
    cdef Py_ssize_t steps[MAX_AXES]  # along each axis, in the whole result's elements
    cdef Py_ssize_t strides[MAX_AXES]  # and in a tile that is computed
    cdef Py_ssize_t tile_bytes, workspace_bytes

    # Computes the tile at `cursor`, at the start of `workspace`.
    cdef void fill(self, Call* call, Cursor* cursor, char* workspace) noexcept nogil


# Returns a feed for a tiled nest, whose `operand` is the dense first output of `producer`; or None
# if the producer cannot compute that output in order.
cdef Feed new_feed(ElementwiseStep producer, Nest nest, int operand)
