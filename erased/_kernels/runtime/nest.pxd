cimport cython

from erased._kernels.runtime.fetch cimport Fetch

cdef enum:
    # Axes of extent 1 are dropped, so an array whose size fits in 64 bits never has more axes.
    MAX_AXES = 64
    MAX_RAGGED = 4  # the most axes whose last tile is short; each doubles the tile variants
    NO_AXIS = -1

cdef enum:  # the columns of Nest.table
    EXTENT
    TILE
    STRIDES

# The position of a tile: its first index along each axis.
cdef struct Cursor:
    Py_ssize_t start[MAX_AXES]


@cython.final
@cython.no_gc
cdef class Nest:
    # One row for each axis, innermost first, and a last row with the operands' origins.
    cdef Py_ssize_t* table
    cdef int rank, operands, last_row
    cdef Py_ssize_t size

    cdef inline Py_ssize_t* row(self, int axis) noexcept nogil:
        return self.table + axis * (STRIDES + self.operands)

    cdef inline Py_ssize_t extent(self, int axis) noexcept nogil:
        return self.row(axis)[<int>EXTENT]

    cdef inline Py_ssize_t tile(self, int axis) noexcept nogil:
        return self.row(axis)[<int>TILE]

    cdef inline void set_tile(self, int axis, Py_ssize_t length) noexcept nogil:
        self.row(axis)[<int>TILE] = length

    cdef inline Py_ssize_t stride(self, int axis, int operand) noexcept nogil:
        return self.row(axis)[STRIDES + operand]

    cdef inline void set_stride(self, int axis, int operand, Py_ssize_t stride) noexcept nogil:
        self.row(axis)[STRIDES + operand] = stride

    # Return the offset in an operand at which iteration starts, after flips.
    cdef inline Py_ssize_t origin(self, int operand) noexcept nogil:
        return self.row(self.last_row)[STRIDES + operand]

    # Return the length along `axis` of the tile at `cursor`.
    cdef inline Py_ssize_t length(self, Cursor* cursor, int axis) noexcept nogil:
        return min(self.tile(axis), self.extent(axis) - cursor.start[axis])

    cdef inline Py_ssize_t tile_length(self, Cursor* cursor) noexcept nogil:
        cdef Py_ssize_t elements = 1
        cdef int axis
        for axis in range(self.rank):
            elements *= self.length(cursor, axis)
        return elements

    # Return the offset in an operand of the tile at `cursor`.
    cdef inline Py_ssize_t offset(self, Cursor* cursor, int operand) noexcept nogil:
        cdef Py_ssize_t offset = self.origin(operand)
        cdef int axis
        for axis in range(self.rank):
            offset += cursor.start[axis] * self.stride(axis, operand)
        return offset

    cdef inline void seek(self, Cursor* cursor, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t count
        cdef int axis
        for axis in range(self.rank):
            cursor.start[axis] = 0
            if index:
                count = ceil_div(self.extent(axis), self.tile(axis))
                cursor.start[axis] = index % count * self.tile(axis)
                index //= count

    cdef inline void advance(self, Cursor* cursor) noexcept nogil:
        cdef int axis
        for axis in range(self.rank):
            cursor.start[axis] += self.tile(axis)
            if cursor.start[axis] < self.extent(axis):
                return
            cursor.start[axis] = 0

    # Return which shape the tile at `cursor` has: one bit for each ragged axis, set if the tile is
    # short along it.
    cdef inline int variant(self, Cursor* cursor, unsigned long long ragged) noexcept nogil:
        cdef int axis = 0, bit = 1, variant = 0
        while ragged:
            if ragged & 1:
                if self.length(cursor, axis) < self.tile(axis):
                    variant |= bit
                bit <<= 1
            ragged >>= 1
            axis += 1
        return variant

    cdef void set_axis(self, int axis, Py_ssize_t extent, const Py_ssize_t* strides) noexcept
    cdef void flip(self, int axis) noexcept
    cdef void swap(self, int axis, int other) noexcept
    cdef void simplify(self, int leader, int ordered=*) noexcept
    cdef void merge(self) noexcept
    cdef void order_by(self, int operand, int* axes) noexcept
    cdef Py_ssize_t grow(self, int axis, Py_ssize_t length, Py_ssize_t multiple=*) noexcept
    cdef void grow_run(self, const int* axes, int count, Py_ssize_t elements) noexcept
    cdef void fill_tile(self, Py_ssize_t elements) noexcept
    cdef void reset_tile(self) noexcept
    cdef Py_ssize_t tile_size(self) noexcept
    cdef Py_ssize_t tile_count(self) noexcept
    cdef unsigned long long ragged_axes(self) noexcept
    cdef list tile_shapes(self)
    cdef Py_ssize_t list_offsets(
        self, Py_ssize_t* table, Py_ssize_t size, int operand, const int* axes, int count
    ) noexcept
    cdef object footprint(self, Fetch* fetch, int operand, Py_ssize_t width)
    cdef str describe(self)


# Return a nest over `shape`, given each operand's strides. Axes are outermost first, as in NumPy.
cdef Nest new_nest(shape, strides)

# Return a nest of `rank` axes, whose extents and strides the caller then sets.
cdef Nest blank_nest(int rank, int operands)


cdef inline int after_swap(int axis, int swapped) noexcept nogil:
    """Return the new position of `axis` once axes `swapped` and `swapped - 1` are exchanged."""
    return 2 * swapped - 1 - axis if axis in (swapped, swapped - 1) else axis


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return ceil_div(count, multiple) * multiple
