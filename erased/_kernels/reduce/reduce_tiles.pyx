"""Chooses the tile of a reduction.

A sum's rounding depends on its tiles, so no threshold here may depend on the machine.
"""

cimport cython

from erased._kernels.reduce.fold cimport BLOCK_BYTES, ROWS_PER_PASS, WIDE_ROW_BYTES, is_narrow
from erased._kernels.runtime.loop_types cimport CACHE_LINE, LANE_BYTES, LEAF_BYTES
from erased._kernels.runtime.nest cimport MAX_AXES, NO_AXIS, after_swap

cdef enum:
    TILE_BYTES = 32768  # a tile that is read in place; enough to amortise its set-up
    # The longest piece of one row, so that its leaves' results form one short row.
    LONG_TILE_BYTES = 1 << 17
    PACKED_TILE_BYTES = 16384  # a packed tile is written and read again, so it must stay in L1
    # A tile of narrow rows, large so that the joined rows are long streams.
    JOINED_TILE_BYTES = 1 << 18
    SMALL_TILE_BYTES = 2048  # below this, packing many rows is quicker than reading tiles in place
    UNCACHED_BYTES = 1 << 23  # a larger input may come from memory, where four streams beat one
    ROWS_PER_TILE = 32  # more would lose accuracy, and fewer would spend longer on tiles' results
    SEARCHED_ROWS = 120  # an arg-reduction numbers a tile's rows in a byte
    MANY_ROWS = 256  # above this, a tile's row count is rounded to whole vectors of results


@cython.final
cdef class ReduceTiling:
    cdef void choose(self, bint converts) noexcept:
        cdef Nest nest = self.nest
        cdef int axis, place
        self.in_place = not converts and self.tile_in_place()
        if not self.in_place:
            self.tile_for_packing()
        for axis in range(nest.rank):
            if nest.stride(axis, OUTPUT):
                continue
            place = axis
            while place > self.reduced_rank or (  # where order matters, reduced axes are in C order
                place and self.ordered
                and nest.stride(place, POSITION) < nest.stride(place - 1, POSITION)
            ):
                nest.swap(place, place - 1)
                self.row_axis = after_swap(self.row_axis, place)
                place -= 1
            self.reduced_rank += 1

    cdef int next_axis(self, bint reduced) noexcept:
        """Return the fastest reduced axis (or kept axis, if not `reduced`), or NO_AXIS."""
        for axis in range(self.nest.rank):
            if (self.nest.stride(axis, OUTPUT) == 0) == reduced:
                return axis
        return NO_AXIS

    cdef Py_ssize_t part(self, bint reduced) noexcept:
        """Return how many elements a tile has along its reduced axes, or else its kept axes."""
        cdef Py_ssize_t size = 1
        for axis in range(self.nest.rank):
            if (self.nest.stride(axis, OUTPUT) == 0) == reduced:
                size *= self.nest.tile(axis)
        return size

    cdef bint tile_in_place(self) noexcept:
        """Try a tile of contiguous rows, any distance apart, which needs no packing.

        Return whether it suits.
        """
        cdef Nest nest = self.nest
        cdef Py_ssize_t itemsize = self.itemsize, row_bytes, rows
        cdef Py_ssize_t results = RESULT_BYTES // (max(itemsize, 8) if self.ordered else itemsize)
        self.along = nest.stride(0, OUTPUT) == 0
        self.row_axis = self.next_axis(not self.along)
        if nest.stride(0, INPUT) != itemsize:
            return False
        row_bytes = nest.extent(0) * itemsize
        cdef bint joins = (
            not self.ordered and self.row_axis == 1 and nest.stride(1, INPUT) == row_bytes
        )
        if joins and self.along and is_narrow(nest.extent(0), itemsize):
            rows = min(results, TILE_BYTES // (nest.grow(0, nest.extent(0)) * itemsize))
        elif joins and not self.along and row_bytes < WIDE_ROW_BYTES:
            rows = JOINED_TILE_BYTES // (nest.grow(0, nest.extent(0)) * itemsize)
        elif self.along:
            if row_bytes < LANE_BYTES:
                return False
            if self.ordered and nest.extent(0) <= ROWS_PER_TILE:
                return False  # searching across many rows beats searching along each
            self.in_quarters = (
                nest.extent(0) * itemsize >= 4 * BLOCK_BYTES
                and nest.size * itemsize > UNCACHED_BYTES and not self.settles
            )
            row_bytes = 4 * BLOCK_BYTES if self.in_quarters else LONG_TILE_BYTES
            row_bytes = nest.grow(0, row_bytes // itemsize, LEAF_BYTES // itemsize) * itemsize
            rows = min(max(1, TILE_BYTES // row_bytes), results)
        else:
            if self.grow_row(results) * itemsize < LANE_BYTES:
                return False
            rows = SEARCHED_ROWS if self.ordered else ROWS_PER_TILE
        if self.row_axis != NO_AXIS:
            nest.grow(self.row_axis, rows, 32 if rows > MANY_ROWS else 8)
        return nest.tile_size() * itemsize >= SMALL_TILE_BYTES or nest.tile_size() == nest.size

    cdef Py_ssize_t grow_row(self, Py_ssize_t results) noexcept:
        """Grow the tile along the kept axes that are contiguous in the input; return its length.

        Their order in the output does not matter.
        """
        cdef Nest nest = self.nest
        cdef Py_ssize_t length = 1
        for axis in range(nest.rank):
            if not nest.stride(axis, OUTPUT) or nest.stride(axis, INPUT) != length * self.itemsize:
                break
            length *= nest.grow(axis, results // length, 1 if axis else CACHE_LINE)
            if nest.tile(axis) < nest.extent(axis):
                break
        return length

    cdef void tile_for_packing(self) noexcept:
        """Choose a tile to pack, in memory order, that reduces enough to repay storing results."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t widest = max(self.itemsize, self.source_itemsize, self.dest_itemsize)
        cdef Py_ssize_t capacity = PACKED_TILE_BYTES // max(self.itemsize, self.source_itemsize)
        cdef Py_ssize_t results = RESULT_BYTES // widest, others, limit
        cdef int axes[MAX_AXES]
        cdef int axis, count = 0
        cdef bint reduced
        nest.reset_tile()
        self.row_axis = NO_AXIS
        nest.fill_tile(min(capacity // ROWS_PER_PASS, results))
        for axis in range(nest.rank):
            if nest.stride(axis, OUTPUT) == 0:
                axes[count] = axis
                count += 1
        nest.grow_run(axes, count, ROWS_PER_PASS)
        for axis in range(nest.rank):
            reduced = nest.stride(axis, OUTPUT) == 0
            others = nest.tile_size() // nest.tile(axis)
            limit = capacity // others
            if not reduced:
                limit = min(limit, results // (self.part(False) // nest.tile(axis)))
            if nest.grow(axis, limit, 16) < nest.extent(axis):
                break
        cdef Py_ssize_t length = self.part(True)
        if self.ordered:
            self.along = length > ROWS_PER_TILE
        else:
            self.along = nest.stride(0, OUTPUT) == 0 and (
                length * self.itemsize >= LANE_BYTES or is_narrow(length, self.itemsize)
            )
