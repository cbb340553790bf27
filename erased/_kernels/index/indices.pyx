"""Reading indices, checking them before a write, and moves whose start is an index."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from erased._kernels.move.packer cimport new_packer
from erased._kernels.runtime.tables cimport new_table
from erased._kernels.runtime.view cimport locate
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.move.move_step cimport MoveStep
from erased._kernels.runtime.nest cimport Cursor, new_nest
from erased._kernels.runtime.step cimport BAD_INDEX, OK, Call, Fault, Step

from erased.errors import OutOfBoundsError

ctypedef Py_ssize_t (*RangeLoop)(const int64_t*, Py_ssize_t, int64_t, int64_t) noexcept nogil

cdef enum:  # the columns of a table of components
    OFFSET
    LOW
    HIGH

cdef double CHECK_COST = 0.2  # nanoseconds for an index


cdef Packer index_packer(Nest nest, int operand, View indices, bint saturate):
    unsigned = indices.dtype.kind == b"u"
    conversions = [f"convert {'u' * unsigned}int{8 * indices.itemsize} uint64"]
    if indices.itemsize == sizeof(int64_t):
        conversions = ["convert uint64 index"] if unsigned and saturate else []
    return new_packer(nest, operand, indices.itemsize, list(range(nest.rank)), False, conversions)


@cython.final
cdef class IndexCheckStep(Step):
    """Checks that component `n` of each index vector, along `axis`, lies within `ranges[n]`.

    `axis` is None if each index is a vector of its own.
    """

    cdef View indices
    cdef object axis
    cdef tuple batch
    cdef Nest nest
    cdef Packer packer
    cdef RangeLoop first_outside
    cdef Py_ssize_t[:, ::1] components
    cdef unsigned long long ragged

    def __init__(self, View indices, axis, list ranges):
        self.indices, self.axis = indices, axis
        vectors = indices.picked([other for other in range(len(indices.shape)) if other != axis])
        self.batch = vectors.shape
        self.nest = new_nest(vectors.shape, [vectors.strides])
        self.nest.merge()  # in C order, so that tiles and positions are too
        self.nest.fill_tile(MAX_BLOCK)
        self.packer = index_packer(self.nest, 0, indices, False)
        self.first_outside = <RangeLoop>find_loop("first outside")
        gap = 0 if axis is None else indices.strides[axis]
        self.components = new_table(len(ranges), 3)
        cdef Py_ssize_t n
        for n, (low, high) in enumerate(ranges):
            low = max(low, 0) if indices.dtype.kind == b"u" else low
            self.components[n, 0], self.components[n, 1], self.components[n, 2] = n * gap, low, high
        self.units, self.ragged = self.nest.tile_count(), self.nest.ragged_axes()
        self.cost = indices.size * (CHECK_COST + self.packer.cost)

    cdef int search(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace, Fault* fault
    ) noexcept nogil:
        """Check tiles [first, stop), and record the first bad index in `fault`.

        Its position counts from the start of tile `first`.
        """
        cdef Cursor cursor
        cdef Py_ssize_t count, clean, bad, passed = 0, components = self.components.shape[0], _tile
        cdef const int64_t* block
        self.nest.seek(&cursor, first)
        for _tile in range(first, stop):
            clean = count = self.nest.tile_length(&cursor)
            for n in range(components):
                block = <const int64_t*>self.packer.load(
                    locate(self.indices, call.buffers) + self.nest.offset(&cursor, 0)
                    + self.components[n, <int>OFFSET],
                    self.nest.variant(&cursor, self.ragged), count, workspace, BLOCK_BYTES,
                )
                bad = self.first_outside(
                    block, clean, self.components[n, <int>LOW], self.components[n, <int>HIGH]
                )
                if bad < clean:
                    clean, fault.index = bad, block[bad]
                    fault.position = (passed + bad) * components + n
            if clean < count:
                return BAD_INDEX
            passed += count
            self.nest.advance(&cursor)
        return OK

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Fault ignored
        return self.search(call, first, stop, workspace, &ignored)

    cdef int run(self, Call* call) noexcept nogil:
        cdef int status = Step.run(self, call)
        if status != BAD_INDEX:
            return status
        return self.search(call, 0, self.units, call.workspace, &call.fault)

    cdef object error(self, int status, Fault* fault):
        vector, n = divmod(fault.position, self.components.shape[0])
        position = [int(index) for index in np.unravel_index(vector, self.batch)]
        if self.axis is not None:
            position.insert(self.axis, n)
        value = <object><uint64_t>fault.index if self.indices.dtype.kind == b"u" else fault.index
        return OutOfBoundsError(
            f"{self.label}: index {value} at position {tuple(position)} is out of range; it needs "
            f"to be from {self.components[n, <int>LOW]} to {self.components[n, <int>HIGH]}"
        )

    def describe(self):
        return f"check indices: {self.nest.describe()}"


@cython.final
cdef class DynamicMoveStep(MoveStep):
    """A move from or to a window of `whole`, whose position is read from `starts` and clamped.

    The window is the source if `shifts_source`, and otherwise the destination.
    """

    cdef View starts
    cdef Packer packer
    cdef Py_ssize_t[:, ::1] axes  # each axis's stride and largest valid start
    cdef bint shifts_source

    def __init__(self, View dest, View source, View whole, View starts, bint shifts_source):
        MoveStep.__init__(self, dest, source)
        self.starts, self.shifts_source = starts, shifts_source
        cdef Nest nest = new_nest(starts.shape, [starts.strides])
        nest.fill_tile(MAX_BLOCK)
        self.packer = index_packer(nest, 0, starts, True)
        lasts = [extent - window for extent, window in zip(whole.shape, dest.shape)]
        self.axes = np.array(list(zip(whole.strides, lasts)), np.intp)

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t shift = 0
        cdef int64_t start
        cdef const int64_t* starts = <const int64_t*>self.packer.load(
            locate(self.starts, call.buffers), 0, self.axes.shape[0], workspace, BLOCK_BYTES
        )
        for axis in range(self.axes.shape[0]):
            start = starts[axis]
            shift += min(max(start, 0), self.axes[axis, 1]) * self.axes[axis, 0]
        self.move.run(
            locate(self.dest, call.buffers) + (0 if self.shifts_source else shift),
            locate(self.source, call.buffers) + (shift if self.shifts_source else 0),
            first, stop, workspace,
        )
        return OK

    def describe(self):
        return f"dynamic {MoveStep.describe(self)}"
