"""The reduce kernel.

Each tile is folded to one result for each kept element, and tiles' results are combined pairwise,
so that error grows with log n along every axis. Tiles, lanes and groups depend on the layout alone,
never on the threads, the SIMD level or the machine, and so neither do a result's bits.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from erased._kernels.blocks cimport open_port
from erased._kernels.layout cimport locate
from erased._kernels.loops.interface cimport (
    CACHE_LINE, FOLDED_BYTES, LANE_BYTES, LEAF_BYTES, LONG_ROW_BYTES, WORD_BYTES
)
from erased._kernels.machine cimport find_loop
from erased._kernels.nest cimport MAX_AXES, NO_AXIS, ceil_div, new_nest, round_up
from erased._kernels.step cimport OK

cdef enum:
    TILE_BYTES = 32768  # read in place
    PACKED_TILE_BYTES = 16384  # written and read again, within L1
    SMALL_TILE_BYTES = 2048  # packing many rows is quicker than walking smaller tiles
    FAR_BYTES = 1 << 23  # a larger input may come from memory, where four streams beat one
    ROWS_PER_PASS = 16  # how many rows are combined in sequence
    ROWS_PER_TILE = 32
    SEARCHED_ROWS = 120  # an arg-reduction numbers a tile's rows in a signed byte
    JOINED_TILE_BYTES = 1 << 18  # of narrow rows, so that the wide ones they make are long streams
    WIDE_ROW_BYTES = 512  # narrower rows are laid end to end to make wider ones
    NARROW_WIDTHS_DIVIDE = 16 * 27  # as every product of twos and threes below 32 does
    ENOUGH_UNITS = 64  # for threads to share; with fewer results, the reduced axes are split too
    GROUP_BYTES = 1 << 16  # of input, for each partial result that is kept
    PARTIALS_RATIO = 64  # and at least this many times the partial result's size

cdef double BYTE_COST = 0.02, RESULT_COST = 1


cdef Loops loops_named(str name) except *:
    return Loops(
        <AlongLoop>find_loop(f"along {name}"), <AlongLoop>find_loop(f"along short {name}"),
        <AcrossLoop>find_loop(f"across {name}"), <NarrowLoop>find_loop(f"narrow {name}"),
    )


cdef inline bint is_narrow(Py_ssize_t width, Py_ssize_t itemsize) noexcept nogil:
    """Whether dense rows of this width are best folded by twos, threes and fours."""
    if width * itemsize >= LANE_BYTES:
        return False
    return width > 1 and NARROW_WIDTHS_DIVIDE % <int>width == 0


cdef inline char* other_half(char* spare, const char* used) noexcept nogil:
    return spare + BLOCK_BYTES if used == spare else spare


cdef class ReduceStep(Step):
    """Reduces `source`, which is not empty, along the axes where `dest` has extent 1.

    `loops` and `later` are "<op> <dtype>" for the first pass and the others; they work on items of
    `itemsize`, which the loops that are named in `loads` and `stores` convert from and to.
    `settles` is True for `any` and False for `all`.
    """

    def __init__(
        self, str loops, str later, Py_ssize_t itemsize, View dest, View source, loads, stores,
        positions=None, settles=None,
    ):
        self.op, self.itemsize, self.dest, self.source = loops, itemsize, dest, source
        self.first_pass, self.later_pass = loops_named(loops), loops_named(later)
        self.settles = NEVER if settles is None else settles
        if settles is not None and itemsize == 1:
            self.first_pass.along = <AlongLoop>find_loop(f"settle {loops}")
        self.ordered = positions is not None
        strides = [source.strides, dest.broadcast(source.shape).strides]
        cdef Nest nest = new_nest(source.shape, strides + [positions] * self.ordered)
        self.nest = nest
        nest.simplify(INPUT, POSITION if self.ordered else -1)
        cdef bint in_place = self.choose_tile(bool(loads))

        self.ragged = nest.ragged_axes()
        reduced, kept = list(range(self.reduced_rank)), list(range(self.reduced_rank, nest.rank))
        if not in_place:
            axes = reduced + kept if self.along else kept + reduced
            self.loader = open_port(nest, INPUT, source.itemsize, axes, False, loads)
        self.storer = open_port(nest, OUTPUT, dest.itemsize, kept, True, stores)
        self.choose_groups()
        self.cost = nest.size * (itemsize * BYTE_COST + (0 if in_place else self.loader.cost))
        self.cost += dest.size * self.storer.cost
        if self.along and not is_narrow(self.tile_part(True), itemsize):
            self.cost += dest.size * RESULT_COST

    cdef int choose_tile(self, bint converts) except -1:
        """Sets the tile, then moves the reduced axes first. Returns whether to read in place."""
        cdef Nest nest = self.nest
        cdef int axis, place
        cdef bint in_place = not converts and self.tile_in_place()
        if not in_place:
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
                if self.row_axis in (place, place - 1):
                    self.row_axis = 2 * place - 1 - self.row_axis
                place -= 1
            self.reduced_rank += 1
        return in_place

    cdef int next_axis(self, bint reduced) noexcept:
        """The fastest reduced or kept axis."""
        for axis in range(self.nest.rank):
            if (self.nest.stride(axis, OUTPUT) == 0) == reduced:
                return axis
        return NO_AXIS

    cdef Py_ssize_t tile_part(self, bint reduced) noexcept:
        cdef Py_ssize_t size = 1
        for axis in range(self.nest.rank):
            if (self.nest.stride(axis, OUTPUT) == 0) == reduced:
                size *= self.nest.tile(axis)
        return size

    cdef bint tile_in_place(self) noexcept:
        """A block of contiguous rows, any distance apart."""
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
                nest.extent(0) * itemsize >= 4 * BLOCK_BYTES and nest.size * itemsize > FAR_BYTES
                and self.settles == NEVER
            )
            row_bytes = 4 * BLOCK_BYTES if self.in_quarters else TILE_BYTES
            row_bytes = nest.grow(0, row_bytes // itemsize, LEAF_BYTES // itemsize) * itemsize
            rows = min(TILE_BYTES // row_bytes, results)
        else:
            if self.grow_row(results) * itemsize < LANE_BYTES:
                return False
            rows = SEARCHED_ROWS if self.ordered else ROWS_PER_TILE
        if self.row_axis != NO_AXIS:
            nest.grow(self.row_axis, rows, 32 if rows > 256 else 8)
        return nest.tile_size() * itemsize >= SMALL_TILE_BYTES or nest.tile_size() == nest.size

    cdef Py_ssize_t grow_row(self, Py_ssize_t results) noexcept:
        """Along the kept axes that are one run in the input, whatever their order in the output."""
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
        """Follow memory, but reduce enough in each tile to repay handling its results."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t widest = max(self.itemsize, self.source.itemsize, self.dest.itemsize)
        cdef Py_ssize_t capacity = PACKED_TILE_BYTES // max(self.itemsize, self.source.itemsize)
        cdef Py_ssize_t results = RESULT_BYTES // widest, others, room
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
            room = capacity // others
            if not reduced:
                room = min(room, results // (self.tile_part(False) // nest.tile(axis)))
            if nest.grow(axis, room, 16) < nest.extent(axis):
                break
        cdef Py_ssize_t length = self.tile_part(True)
        if self.ordered:
            self.along = length > ROWS_PER_TILE
        else:
            self.along = nest.stride(0, OUTPUT) == 0 and (
                length * self.itemsize >= LANE_BYTES or is_narrow(length, self.itemsize)
            )

    cdef void choose_groups(self) noexcept:
        cdef Nest nest = self.nest
        self.reduced_tiles = 1
        for axis in range(self.reduced_rank):
            self.reduced_tiles *= ceil_div(nest.extent(axis), nest.tile(axis))
        self.kept_tiles = nest.tile_count() // self.reduced_tiles
        self.partial_bytes = self.tile_part(False) * self.itemsize
        if self.ordered:
            self.partial_bytes = round_up(self.partial_bytes, 8) + 8 * self.tile_part(False)
        cdef Py_ssize_t least_bytes = max(<int>GROUP_BYTES, PARTIALS_RATIO * self.partial_bytes)
        self.group_tiles = max(
            ceil_div(self.reduced_tiles, ceil_div(ENOUGH_UNITS, self.kept_tiles)),
            min(self.reduced_tiles, ceil_div(least_bytes, nest.tile_size() * self.itemsize)),
        )
        self.groups = ceil_div(self.reduced_tiles, self.group_tiles)
        self.units = self.groups * self.kept_tiles
        if self.groups > 1:
            self.scratch_bytes = self.units * self.partial_bytes

    cdef int run(self, Call* call) noexcept nogil:
        cdef Cursor cursor
        cdef Py_ssize_t tile
        cdef char* result
        Step.run(self, call)
        for tile in range(self.kept_tiles if self.groups > 1 else 0):
            self.nest.seek(&cursor, tile * self.reduced_tiles)
            result = self.combine(
                call.scratch + tile * self.groups * self.partial_bytes, self.kept_length(&cursor),
                call.workspace,
            )
            self.store(call, &cursor, result, call.workspace)
        return OK

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor, start
        cdef Py_ssize_t unit, kept_tile, skipped
        cdef char* result
        for unit in range(first, stop):
            if self.groups == 1:
                if unit == first or self.reduced_tiles > 1:
                    self.nest.seek(&cursor, unit * self.reduced_tiles)
                if self.reduced_tiles == 1 and self.storer.is_block and not self.ordered:
                    result = locate(self.dest, call.buffers) + self.nest.offset(&cursor, OUTPUT)
                    self.fold(
                        result, self.load(call, &cursor, workspace), &self.first_pass,
                        workspace + FOLD_AREA,
                    )
                    self.nest.advance(&cursor)
                    continue
                memcpy(&start, &cursor, self.nest.rank * sizeof(Py_ssize_t))
                result = self.accumulate(call, &cursor, self.reduced_tiles, workspace)
                self.store(call, &start, result, workspace)
                continue
            # Neighbouring units share rows of the input, so that a thread's share is one piece.
            kept_tile, skipped = unit % self.kept_tiles, unit // self.kept_tiles * self.group_tiles
            self.nest.seek(&cursor, kept_tile * self.reduced_tiles + skipped)
            result = self.accumulate(
                call, &cursor, min(self.group_tiles, self.reduced_tiles - skipped), workspace
            )
            memcpy(
                call.scratch
                + (kept_tile * self.groups + unit // self.kept_tiles) * self.partial_bytes,
                result, self.partial_bytes,
            )
        return OK

    cdef Py_ssize_t kept_length(self, Cursor* cursor) noexcept nogil:
        cdef Py_ssize_t kept = 1
        cdef int axis
        for axis in range(self.reduced_rank, self.nest.rank):
            kept *= self.nest.length(cursor, axis)
        return kept

    cdef Block load(self, Call* call, Cursor* cursor, char* workspace) noexcept nogil:
        cdef Block block
        cdef int axis
        block.data = locate(self.source, call.buffers) + self.nest.offset(cursor, INPUT)
        block.kept, block.reduced = self.kept_length(cursor), 1
        for axis in range(self.reduced_rank):
            block.reduced *= self.nest.length(cursor, axis)
        block.stride = (block.reduced if self.along else block.kept) * self.itemsize
        if self.loader is not None:
            block.data = self.loader.load(
                block.data, self.nest.variant(cursor, self.ragged), block.kept * block.reduced,
                workspace + LOAD_AREA, BLOCK_BYTES,
            )
        elif self.row_axis != NO_AXIS:
            block.stride = self.nest.stride(self.row_axis, INPUT)
        return block

    cdef void fold(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t row
        if not self.along:
            self.fold_across(out, block, loops, spare)
        elif block.stride == block.reduced * self.itemsize and is_narrow(
            block.reduced, self.itemsize
        ):
            self.fold_narrow(out, block, loops, spare)
        elif block.reduced * self.itemsize >= LONG_ROW_BYTES:
            self.fold_along(out, block, loops, spare)
        elif block.reduced * self.itemsize >= LANE_BYTES:
            self.fold_short(out, block, loops, spare)
        else:  # a sliver at the end of each row
            for row in range(block.kept):
                loops.across(
                    out + row * self.itemsize, block.data + row * block.stride, block.reduced,
                    self.itemsize, 1, False,
                )

    cdef void fold_along(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t leaves = max(1, block.reduced * self.itemsize // LEAF_BYTES)
        cdef Py_ssize_t lanes = FOLDED_BYTES // self.itemsize, quarter
        cdef char* now = spare
        cdef char* later = spare + BLOCK_BYTES
        if self.in_quarters and leaves > 4:
            quarter = block.reduced // 4
            loops.across(later, block.data, 4, quarter * self.itemsize, quarter, False)
            loops.across(
                later, block.data + 4 * quarter * self.itemsize, 1, 0, block.reduced % 4, True
            )
            block.data, block.reduced, loops = later, quarter, &self.later_pass
            leaves = quarter * self.itemsize // LEAF_BYTES
        loops.along(now, block.data, block.kept, block.stride, block.reduced)
        block = Block(now, block.kept, leaves * lanes, leaves * FOLDED_BYTES)
        self.fold(out, block, &self.later_pass, spare)

    cdef void fold_short(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t lanes = WORD_BYTES // self.itemsize
        cdef char* words = out if lanes <= 1 else other_half(spare, block.data)
        loops.along_short(words, block.data, block.kept, block.stride, block.reduced)
        if lanes > 1:
            self.fold_narrow(out, Block(words, block.kept, lanes, 0), &self.later_pass, spare)

    cdef void fold_narrow(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef int factor, width = block.reduced
        cdef char* target
        while width > 1:
            factor = 4 if width % 4 == 0 else 3 if width % 3 == 0 else 2
            width //= factor
            target = out if width == 1 else other_half(spare, block.data)
            loops.narrow(target, block.data, block.kept * width, factor)
            block.data, loops = target, &self.later_pass

    cdef bint is_settled(self, const char* results, Py_ssize_t kept) noexcept nogil:
        cdef uint64_t result = 0
        for index in range(kept):
            memcpy(&result, results + index * self.itemsize, self.itemsize)
            if (result != 0) != self.settles:
                return False
        return True

    cdef void fold_across(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t row_bytes = block.kept * self.itemsize, joined, passes, extra
        cdef char* target = spare
        # Dense, narrow rows are joined into wide ones, which leaves `joined` rows to fold again.
        while block.stride == row_bytes < WIDE_ROW_BYTES and block.reduced > ROWS_PER_PASS:
            joined = ceil_div(block.reduced, ROWS_PER_PASS)
            passes, extra = block.reduced // joined, block.reduced % joined
            loops.across(target, block.data, passes, joined * row_bytes, joined * block.kept, False)
            if extra:
                loops.across(
                    target, block.data + passes * joined * row_bytes, 1, 0, extra * block.kept, True
                )
            block.data, block.reduced, loops = target, joined, &self.later_pass
            target = spare + BLOCK_BYTES if target == spare else spare
        loops.across(out, block.data, block.reduced, block.stride, block.kept, False)

    cdef char* accumulate(
        self, Call* call, Cursor* cursor, Py_ssize_t tiles, char* workspace
    ) noexcept nogil:
        """A stack holds one result for each set bit in the count of tiles, as a binary counter."""
        cdef Py_ssize_t pitch = round_up(self.partial_bytes, CACHE_LINE), done, carries
        cdef char* bottom = workspace + RESULT_AREA
        cdef char* top = bottom - pitch
        cdef Block block
        for done in range(1, tiles + 1):
            top += pitch
            block = self.load(call, cursor, workspace)
            self.fold(top, block, &self.first_pass, workspace + FOLD_AREA)
            self.nest.advance(cursor)
            if self.settles != NEVER and self.along and self.is_settled(top, block.kept):
                return top
            carries = done if done < tiles else 0
            while carries % 2 == 0 and top != bottom:
                self.later_pass.across(top - pitch, top, 1, 0, block.kept, True)
                top -= pitch
                carries //= 2
        return bottom

    cdef char* combine(self, char* partials, Py_ssize_t kept, char* workspace) noexcept nogil:
        cdef Py_ssize_t count = self.groups, half
        while count > 1:
            half = count // 2
            count -= half
            for index in range(half):
                self.later_pass.across(
                    partials + index * self.partial_bytes,
                    partials + (count + index) * self.partial_bytes, 1, 0, kept, True,
                )
        return partials

    cdef void store(self, Call* call, Cursor* cursor, char* result, char* workspace) noexcept nogil:
        self.storer.store(
            locate(self.dest, call.buffers) + self.nest.offset(cursor, OUTPUT), result,
            self.nest.variant(cursor, self.ragged), self.kept_length(cursor),
            workspace + LOAD_AREA, BLOCK_BYTES,
        )

    def describe(self):
        reading = "in place" if self.loader is None else self.loader.describe()
        return (
            f"reduce [{self.op}] {'along' if self.along else 'across'} rows: "
            f"{self.nest.describe()} (the last {self.reduced_rank} reduced), read {reading}, "
            f"{self.groups} partial result(s)"
        )
