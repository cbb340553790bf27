"""Arg-reductions, in one pass. Rows of integers, or with NaN, take a fold and then a search."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from erased._kernels.reduce.fold cimport Block
from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.loop_types cimport (
    CACHE_LINE, LANE_BYTES, ArgAcrossLoop, ArgAlongLoop, ContestLoop, FindLoop, Positions
)
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport NO_AXIS, Cursor, round_up
from erased._kernels.reduce.reduce_step cimport FOLD_AREA, RESULT_AREA, ReduceStep
from erased._kernels.reduce.reduce_tiles cimport OUTPUT, POSITION
from erased._kernels.runtime.step cimport Call


@cython.final
cdef class ArgReduceStep(ReduceStep):
    """An argmax or argmin. A partial result holds the best values, followed by their positions.

    `positions` are strides that count in C order over the reduced axes, and are zero elsewhere.
    `equality` names the dtype whose "find" loop searches for a value.
    """

    cdef ContestLoop contest
    cdef FindLoop find
    cdef ArgAcrossLoop across
    cdef ArgAlongLoop along  # or NULL
    cdef Py_ssize_t values_bytes
    # The one reduced axis along which a tile extends, or NO_AXIS if there are several.
    cdef int only_axis

    def __init__(
        self, str loops, str equality, Py_ssize_t itemsize, View dest, View source, loads, positions
    ):
        ReduceStep.__init__(self, loops, loops, itemsize, dest, source, loads, (), positions)
        self.op = f"arg{loops}"
        self.contest = <ContestLoop>find_loop(f"contest {loops}")
        self.find = <FindLoop>find_loop(f"find {equality}")
        self.across = <ArgAcrossLoop>find_loop(f"arg across {loops}")
        if "float" in loops:
            self.along = <ArgAlongLoop>find_loop(f"arg along {loops}")
        self.values_bytes = round_up(self.tile_results * itemsize, sizeof(int64_t))
        extended = [axis for axis in range(self.reduced_rank) if self.nest.tile(axis) > 1] or [0]
        self.only_axis = extended[0] if len(extended) == 1 else NO_AXIS
        self.cost *= 2

    cdef inline int64_t* positions(self, char* partial) noexcept nogil:
        return <int64_t*>(partial + self.values_bytes)

    cdef inline bint writes_directly(self) noexcept nogil:
        return self.reduced_tiles == 1 and self.storer.is_block

    cdef inline void challenge(self, char* best, char* rival, Py_ssize_t kept) noexcept nogil:
        """Merge the partial result `rival` into `best`."""
        self.contest(best, best + self.values_bytes, rival, self.positions(rival), kept)

    cdef inline int64_t distance(self, Cursor* cursor, Py_ssize_t index) noexcept nogil:
        """Return the position of a tile's `index`th reduced element, relative to its first."""
        cdef int64_t distance = 0
        if self.only_axis != NO_AXIS:
            return index * self.nest.stride(self.only_axis, POSITION)
        for axis in range(self.reduced_rank):
            distance += index % self.nest.length(cursor, axis) * self.nest.stride(axis, POSITION)
            index //= self.nest.length(cursor, axis)
        return distance

    cdef char* accumulate(
        self, Call* call, Cursor* cursor, Py_ssize_t tiles, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t pitch = round_up(self.partial_bytes, CACHE_LINE), tile, index
        cdef char* best = workspace + RESULT_AREA
        cdef char* trial = best + 2 * pitch
        cdef char* rival
        cdef int64_t* found
        cdef int64_t start
        cdef Positions numbering
        cdef Block block
        for tile in range(tiles):
            rival, block = best + pitch if tile else best, self.load(call, cursor, workspace)
            found, start = self.positions(rival), self.nest.offset(cursor, POSITION)
            if self.writes_directly():
                found = <int64_t*>(
                    locate(self.dest, call.buffers) + self.nest.offset(cursor, OUTPUT)
                )
            if not self.folder.along:
                numbering = Positions(found, 0, 1)
                if self.only_axis != NO_AXIS:
                    numbering = Positions(found, start, self.distance(cursor, 1))
                self.across(
                    rival, &numbering, block.data, block.reduced, block.stride, block.kept,
                    workspace + FOLD_AREA,
                )
                for index in range(block.kept if self.only_axis == NO_AXIS else 0):
                    found[index] = start + self.distance(cursor, found[index])
            elif self.along != NULL and block.reduced * self.itemsize >= 4 * LANE_BYTES and (
                self.along(rival, found, block.data, block.kept, block.stride, block.reduced)
            ):
                for index in range(block.kept):
                    found[index] = start + self.distance(cursor, found[index])
            else:
                self.folder.fold(rival, block, workspace + FOLD_AREA)
                # Search only the rows that would win if their extreme came first in the tile.
                for index in range(block.kept):
                    found[index] = start
                if tile:
                    memcpy(trial, best, self.partial_bytes)
                    self.challenge(trial, rival, block.kept)
                for index in range(block.kept):
                    if tile == 0 or self.positions(trial)[index] == start:
                        found[index] += self.distance(cursor, self.find(
                            block.data + index * block.stride, rival + index * self.itemsize,
                            block.reduced,
                        ))
            if tile:
                self.challenge(best, rival, block.kept)
            self.nest.advance(cursor)
        return best

    cdef char* combine(self, char* partials, Py_ssize_t kept, char* workspace) noexcept nogil:
        for group in range(1, self.groups):
            self.challenge(partials, partials + group * self.partial_bytes, kept)
        return partials

    cdef void store(self, Call* call, Cursor* cursor, char* result, char* workspace) noexcept nogil:
        if not self.writes_directly():
            ReduceStep.store(self, call, cursor, result + self.values_bytes, workspace)
