"""The loop planner, for every kernel: drop, flip, sort and merge axes, then cut them into tiles.

It knows extents and strides, and nothing of dtypes.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdlib cimport llabs

from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.tables cimport Table, new_list

cdef enum:
    VECTOR_MULTIPLE = 16  # tiles of a multiple of this many elements leave no scalar tail
    DIVISORS_TRIED = 8  # bounds the time to plan


cdef Nest blank_nest(int rank, int operands):
    cdef Nest nest = Nest.__new__(Nest)
    nest.table = <Py_ssize_t*>PyMem_Calloc((rank + 2) * (STRIDES + operands), sizeof(Py_ssize_t))
    if nest.table == NULL:
        raise MemoryError
    nest.rank = max(rank, 1)  # a single element is one axis of extent 1
    nest.operands, nest.last_row, nest.size = operands, rank + 1, 1
    nest.row(0)[<int>EXTENT] = 1
    nest.reset_tile()
    return nest


cdef Nest new_nest(shape, strides):
    cdef Nest nest = blank_nest(len(shape), len(strides))
    cdef Py_ssize_t extent
    cdef int axis, operand, rank = 0
    for axis in reversed(range(len(shape))):
        extent = shape[axis]
        if extent != 1:
            nest.size *= extent
            nest.row(rank)[<int>EXTENT] = extent
            for operand in range(nest.operands):
                nest.set_stride(rank, operand, strides[operand][axis])
            rank += 1
    nest.rank = max(rank, 1)
    return nest


def even_length(Py_ssize_t extent, Py_ssize_t length):
    """Return a tile's length of at most `length`, which cuts `extent` into nearly equal parts. A
    divisor is best, since it leaves no shorter tile to plan."""
    length = max(1, min(extent, length))
    for divisor in range(length, max(3 * length // 4, length - DIVISORS_TRIED), -1):
        if extent % divisor == 0:
            return divisor
    return ceil_div(extent, ceil_div(extent, length))


cdef inline size_t distance(Py_ssize_t stride) noexcept:
    """Return a key that sorts strides by magnitude.

    Zero sorts last, since a broadcast axis says nothing about memory order.
    """
    return <size_t>llabs(stride) - 1


@cython.final
@cython.no_gc
cdef class Nest:
    """Nested loops over several operands. No extent may be zero."""

    def __dealloc__(self):
        PyMem_Free(self.table)

    cdef void set_axis(self, int axis, Py_ssize_t extent, const Py_ssize_t* strides) noexcept:
        self.row(axis)[<int>EXTENT], self.size = extent, self.size * extent
        for operand in range(self.operands):
            self.set_stride(axis, operand, strides[operand])

    cdef void flip(self, int axis) noexcept:
        cdef Py_ssize_t column, origins = self.last_row
        for column in range(STRIDES, STRIDES + self.operands):
            self.row(origins)[column] += (self.extent(axis) - 1) * self.row(axis)[column]
            self.row(axis)[column] *= -1

    cdef void swap(self, int axis, int other) noexcept:
        cdef Py_ssize_t column, value
        for column in range(STRIDES + self.operands):
            value = self.row(axis)[column]
            self.row(axis)[column] = self.row(other)[column]
            self.row(other)[column] = value

    cdef void simplify(self, int leader, int ordered=-1) noexcept:
        """Flip, sort and merge the axes to follow the memory order of operand `leader`.

        Axes along which operand `ordered` moves are never flipped.
        """
        cdef int axis, place
        for axis in range(self.rank):
            if self.stride(axis, leader) < 0 and not (ordered >= 0 and self.stride(axis, ordered)):
                self.flip(axis)
            place = axis
            while place and (
                distance(self.stride(place, leader)) < distance(self.stride(place - 1, leader))
            ):
                self.swap(place, place - 1)
                place -= 1
        self.merge()

    cdef void merge(self) noexcept:
        """Merge adjacent axes that have the strides of a single axis in every operand."""
        cdef int axis, operand, last = 0
        for axis in range(1, self.rank):
            for operand in range(self.operands):
                if self.stride(axis, operand) != self.stride(last, operand) * self.extent(last):
                    last += 1
                    self.swap(last, axis)
                    break
            else:
                self.row(last)[<int>EXTENT] *= self.extent(axis)
        self.rank = last + 1

    cdef void order_by(self, int operand, int* axes) noexcept:
        """List the axes in `operand`'s memory order, fastest first."""
        cdef int axis, place
        for axis in range(self.rank):
            place = axis
            while place and (
                distance(self.stride(axis, operand))
                < distance(self.stride(axes[place - 1], operand))
            ):
                axes[place] = axes[place - 1]
                place -= 1
            axes[place] = axis

    cdef Py_ssize_t grow(self, int axis, Py_ssize_t length, Py_ssize_t multiple=1) noexcept:
        """Lengthen the tile along `axis` towards `length`, and return its new length.

        The length is chosen to cut the axis into nearly equal pieces.
        """
        cdef Py_ssize_t extent = self.extent(axis), even
        if length >= extent:
            length = extent
        elif length > 1:
            even = ceil_div(extent, ceil_div(extent, length))
            length = min(length, round_up(even, multiple))
        self.set_tile(axis, max(length, self.tile(axis)))
        return self.tile(axis)

    cdef void grow_run(self, const int* axes, int count, Py_ssize_t elements) noexcept:
        """Make the tile hold a run of up to `elements` along `axes`."""
        cdef int place
        for place in range(count):
            if self.grow(axes[place], elements, VECTOR_MULTIPLE) < self.extent(axes[place]):
                return
            elements //= self.extent(axes[place])

    cdef void fill_tile(self, Py_ssize_t elements) noexcept:
        """Grow the tile, innermost axes first, while it holds at most `elements`."""
        cdef Py_ssize_t others
        cdef int axis
        for axis in range(self.rank):
            others = self.tile_size() // self.tile(axis)
            if self.grow(axis, elements // others, VECTOR_MULTIPLE) < self.extent(axis):
                return

    cdef void reset_tile(self) noexcept:
        for axis in range(self.rank):
            self.set_tile(axis, 1)

    cdef Py_ssize_t tile_size(self) noexcept:
        cdef Py_ssize_t size = 1
        for axis in range(self.rank):
            size *= self.tile(axis)
        return size

    cdef Py_ssize_t tile_count(self) noexcept:
        cdef Py_ssize_t count = 1
        for axis in range(self.rank):
            count *= ceil_div(self.extent(axis), self.tile(axis))
        return count

    cdef unsigned long long ragged_axes(self) noexcept:
        cdef unsigned long long ragged = 0
        for axis in range(self.rank):
            if self.extent(axis) % self.tile(axis):
                ragged |= 1ULL << axis
        return ragged

    cdef list tile_shapes(self):
        """Return the lengths of each tile variant, innermost axis first."""
        cdef list shapes = [[self.tile(axis) for axis in range(self.rank)]]
        for axis in range(self.rank):
            rest = self.extent(axis) % self.tile(axis)
            if rest:
                shapes += [shape[:axis] + [rest] + shape[axis + 1:] for shape in shapes]
        return shapes

    cdef Py_ssize_t list_offsets(
        self, Py_ssize_t* table, Py_ssize_t size, int operand, const int* axes, int count
    ) noexcept:
        """Fill `table` with up to `size` offsets of a tile's elements, and return how many.

        The caller sets `table[0]`, which the rest are counted from. The offsets run along `axes`,
        fastest first, or along the first `count` axes if that is NULL.
        """
        cdef Py_ssize_t index, stride, stop, done = 1
        cdef int place, axis
        for place in range(count):
            axis = place if axes == NULL else axes[place]
            stride, stop = self.stride(axis, operand), min(size, done * self.tile(axis))
            for index in range(done, stop):
                table[index] = table[index - done] + stride
            done = stop
        return done

    cdef object footprint(self, Fetch* fetch, int operand, Py_ssize_t width):
        """Set `fetch` to cover the memory of a whole tile of `operand`.

        Return the object that owns its table of offsets.
        """
        cdef int axes[MAX_AXES]
        cdef int axis, place, joined = 0
        cdef Py_ssize_t stride, low = 0, runs = 1
        self.order_by(operand, axes)
        fetch.run_bytes = width
        for place in range(self.rank):
            axis, stride = axes[place], self.stride(axes[place], operand)
            if place == joined and llabs(stride) <= fetch.run_bytes + CACHE_LINE:
                fetch.run_bytes += (self.tile(axis) - 1) * llabs(stride)
                low += (self.tile(axis) - 1) * min(stride, 0)
                joined += 1
            elif stride:
                runs *= self.tile(axis)
        cdef Table offsets = new_list(runs)
        offsets.entries[0] = low
        self.list_offsets(offsets.entries, runs, operand, axes + joined, self.rank - joined)
        fetch.offsets, fetch.runs = offsets.entries, runs
        return offsets

    cdef str describe(self):
        loops = "x".join([str(self.extent(axis)) for axis in reversed(range(self.rank))])
        tiles = "x".join([str(self.tile(axis)) for axis in reversed(range(self.rank))])
        return f"loops {loops}, tiles {tiles}"
