"""Chooses the loop and the tile of a strided copy."""

cimport cython
from libc.stdlib cimport llabs

from erased._kernels.runtime.loop_types cimport CACHE_LINE, SHUFFLE_BYTES, MoveLoop
from erased._kernels.runtime.machine cimport find_loop, is_far, optional_loop
from erased._kernels.runtime.nest cimport MAX_AXES, NO_AXIS, Nest, new_nest
from erased._kernels.move.shuffle cimport (
    MAX_GROUP_BYTES, MAX_PATTERN_BYTES, MAX_STEP_BYTES, plan_shuffle, plan_slide
)
from erased._kernels.move.move_writing cimport CRITICAL_STRIDE, plan_writing
from erased._kernels.move.tiled_copy cimport (
    DEST, LISTED, REPEATED, RUNS, SHUFFLED, SLID, SOURCE, STEPPED, STRIDED, TRANSPOSED, UNZIPPED,
    ZIPPED, Kind, Side, is_open, list_offsets,
)

cdef enum:
    TILE_BYTES = 32768  # large enough to amortise a tile's set-up
    SHUFFLE_LINE_BYTES = 6144  # a shuffled line is traversed several times, so it must stay in L1
    # In a shorter line, the last bytes, which are copied singly, cost too much.
    SLID_LINE_BYTES = 256
    STEPPED_LINE_BYTES = 512  # a shorter line is not worth a loop of whole vectors
    REVERSED_LINE_BYTES = 17  # shorter lines are shuffled several at a time
    # A contiguous run up to this size is treated as one item, a longer one as a line.
    WIDEST_ITEM = 512
    COLUMN_BYTES = 512  # the length of the contiguous runs that a transposing tile writes
    ROW_BYTES = 256  # the length of those that it reads; doubled for data beyond the caches
    STREAM_BYTES = 4096  # the length of a streamed run, during which the next is prefetched
    SPREAD_BYTES = 64  # a longer row of one repeated item is worth a loop of its own
    MAX_SIDE = 256  # the most entries in a table of row or column offsets
    MAX_CHANNELS = 4  # the most channels that the compiler can interleave with shuffles
    # The limit for 4- and 8-byte items, which are quick to interleave even one by one.
    MAX_WIDE_CHANNELS = 8
    LONG_AXIS = 12  # from here on, an axis repays a loop of its own
    SHUFFLE_ITEMS = 512  # a smaller move does not repay planning its shuffles

cdef double BYTE_COST = 0.03, ITEM_COST = 0.35  # nanoseconds, in cache


cdef str width_class(Py_ssize_t width):
    cdef Py_ssize_t unit = 32
    while unit > width:
        unit //= 2
    return f"{unit}" if unit == width else f"{unit} plus"


@cython.final
cdef class MovePlanner:
    """Each `plan_` method tries one kind of loop, and returns whether that suits the copy."""

    cdef Move move
    cdef Nest nest
    cdef Py_ssize_t width
    cdef bint far  # whether the job is beyond the caches
    cdef int by_source[MAX_AXES]
    cdef unsigned long long used  # a bit for each axis that is already among the rows or columns

    cdef bint use(self, Kind kind, str kernel) noexcept:
        self.move.kind, self.move.kernel = kind, kernel
        return True

    cdef void restart(self) noexcept:
        self.nest.reset_tile()
        self.used = 0
        empty_side(&self.move.columns)
        empty_side(&self.move.rows)

    cdef void take(self, Side* side, int axis, Py_ssize_t size, Py_ssize_t multiple=16) noexcept:
        """Add `axis` to a side, or more of it, until the side holds about `size` items."""
        if axis != side.last:
            side.axes[side.count] = axis
            side.count += 1
            self.used |= 1ULL << axis
            side.last, side.inner = axis, side.size
        side.size = side.inner * self.nest.grow(axis, max(2, size // side.inner), multiple)

    cdef int next_axis(self, Side* side, int operand, bint contiguous) noexcept:
        """Return the axis that `side` can grow along next in `operand`'s order, or NO_AXIS."""
        if not is_open(self.nest, side):
            return side.last
        cdef int place, axis
        for place in range(self.nest.rank):
            axis = self.by_source[place] if operand == SOURCE else place
            if not self.used >> axis & 1:
                if contiguous and self.nest.stride(axis, operand) != side.size * self.width:
                    break
                return axis
        return NO_AXIS

    cdef void extend(self, Side* side, int operand, Py_ssize_t size, bint contiguous) noexcept:
        cdef int axis
        while 2 * side.size <= size:
            axis = self.next_axis(side, operand, contiguous)
            if axis == NO_AXIS:
                return
            self.take(side, axis, size, max(16, CACHE_LINE // self.width))
            if not is_open(self.nest, side):
                return

    cdef void add_rows(self) noexcept:
        cdef Py_ssize_t line = self.move.columns.size * self.width
        self.extend(&self.move.rows, SOURCE, min(TILE_BYTES // 2 // line, <int>MAX_SIDE), False)

    cdef inline Py_ssize_t side_size(self, Py_ssize_t run_bytes) noexcept:
        return max(8, min(run_bytes // self.width, <int>MAX_SIDE))

    cdef bint plan_runs(self) except -1:
        """Try copying runs along an inner axis that is contiguous on both sides.

        If that axis is short, fold it into a wider item instead, and return False.
        """
        cdef Nest nest = self.nest
        if nest.size == 1 or not nest.stride(0, DEST) == nest.stride(0, SOURCE) == self.width:
            return False
        if nest.rank > 1 and nest.extent(0) * self.width <= WIDEST_ITEM:
            self.width *= nest.extent(0)
            nest.size //= nest.extent(0)
            nest.rank -= 1
            for axis in range(nest.rank):
                nest.swap(axis, axis + 1)
            nest.order_by(SOURCE, self.by_source)
            return False
        cdef Py_ssize_t items = max(
            1, (STREAM_BYTES if self.far else TILE_BYTES) // self.width
        )
        self.take(&self.move.columns, 0, items, CACHE_LINE)
        self.extend(&self.move.rows, DEST, min(items // self.move.columns.size, MAX_SIDE), False)
        return self.use(RUNS, "runs")

    cdef inline Py_ssize_t line_bytes(self) noexcept:
        """Return the line length for a loop that goes through memory in order."""
        return SHUFFLE_LINE_BYTES if self.far else TILE_BYTES // 2

    cdef bint is_channels(self, int short_axis, int long_axis, int packed) noexcept:
        """Return whether operand `packed` has a few interleaved channels, and the other planes."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t channels = nest.extent(short_axis), width = self.width
        most = MAX_WIDE_CHANNELS if packed == DEST and width >= 4 else MAX_CHANNELS
        return (
            width in (1, 2, 4, 8) and channels <= most
            and nest.extent(long_axis) * width >= 2 * CACHE_LINE
            and nest.stride(short_axis, packed) == nest.stride(long_axis, 1 - packed) == width
            and nest.stride(long_axis, packed) == channels * width
        )

    cdef bint plan_zipped(self) except -1:
        if self.nest.rank < 2 or not self.is_channels(0, 1, DEST):
            return False
        self.take(&self.move.columns, 0, MAX_WIDE_CHANNELS)
        self.take(&self.move.columns, 1, self.line_bytes() // self.width, CACHE_LINE)
        self.add_rows()
        return self.use(ZIPPED, f"zipped {self.width} {self.nest.extent(0)}")

    cdef bint plan_unzipped(self) except -1:
        cdef int fastest = self.by_source[0]
        if fastest == 0 or not self.is_channels(fastest, 0, SOURCE):
            return False
        cdef Py_ssize_t channels = self.nest.extent(fastest)
        self.take(&self.move.rows, fastest, MAX_CHANNELS)
        self.take(&self.move.columns, 0, self.line_bytes() // (self.width * channels), CACHE_LINE)
        self.add_rows()
        return self.use(UNZIPPED, f"unzipped {self.width} {channels}")

    cdef bint plan_transposed(self) except -1:
        cdef Nest nest = self.nest
        cdef Side* columns = &self.move.columns
        cdef Side* rows = &self.move.rows
        cdef int fastest = self.by_source[0]
        if SHUFFLE_BYTES % self.width or fastest == 0 or nest.stride(0, DEST) != self.width:
            return False
        if nest.stride(fastest, SOURCE) == -self.width:
            nest.flip(fastest)
        if nest.stride(fastest, SOURCE) != self.width:
            return False
        cdef Py_ssize_t size = block_items(self.width)
        cdef bint long_reads = self.far and nest.stride(fastest, DEST) % CRITICAL_STRIDE != 0
        cdef Py_ssize_t row_items = self.side_size(ROW_BYTES << long_reads)
        self.take(rows, fastest, size)
        # Grow the sides in turn, so that neither takes the other's next axis.
        while size <= MAX_SIDE:
            self.extend(columns, DEST, min(2 * size, self.side_size(COLUMN_BYTES)), True)
            self.extend(rows, SOURCE, min(2 * size, row_items), True)
            size *= 2
        if min(columns.size, rows.size) < block_items(self.width):
            return False
        if rows.size * self.width < CACHE_LINE:  # a few channels: long lines, read once
            self.extend(columns, DEST, MAX_SIDE, True)
        self.extend(
            rows, SOURCE, min(TILE_BYTES // 2 // (columns.size * self.width), MAX_SIDE), True
        )
        self.move.tile.row_run = rows.size
        if is_open(self.nest, rows):
            self.add_rows()
        return self.use(TRANSPOSED, f"transposed {self.width}")

    cdef bint plan_stepped(self) except -1:
        """Try the loop for a line that is reversed, or that takes every other item."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t width = self.width, step = nest.stride(0, SOURCE)
        cdef Py_ssize_t line = nest.extent(0) * width
        cdef bint reverses = (
            step == -width and width in (1, 2, 4, 8) and line >= REVERSED_LINE_BYTES
            and optional_loop("reversed") != NULL
        )
        cdef bint halves = step == 2 * width and width in (4, 8) and line >= STEPPED_LINE_BYTES
        if nest.stride(0, DEST) != width or not (reverses or halves):
            return False
        self.take(&self.move.columns, 0, self.line_bytes() // width, CACHE_LINE)
        self.add_rows()
        self.move.tile.shuffle.source_step = step
        return self.use(STEPPED, "reversed" if reverses else f"halved {width}")

    cdef bint plan_overlapped(self) except -1:
        """Try the loop that transposes small items of an odd width, such as pixels of 3 bytes."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t width = self.width, unit = 4 if width < 4 else 8 if width < 8 else 16
        cdef int fastest = self.by_source[0]
        if (
            width >= SHUFFLE_BYTES or not width & (width - 1) or fastest == 0
            or not nest.stride(0, DEST) == nest.stride(fastest, SOURCE) == width
            or min(nest.extent(0), nest.extent(fastest)) < LONG_AXIS
        ):
            return False
        cdef bint collides = nest.stride(0, SOURCE) % CRITICAL_STRIDE == 0
        self.take(&self.move.columns, 0, self.side_size(COLUMN_BYTES) if not collides else 16)
        self.take(&self.move.rows, fastest, self.side_size(ROW_BYTES))
        return self.use(STRIDED, f"overlapped {unit}")

    cdef bint plan_shuffled(self) except -1:
        """Try byte shuffles, for short axes inside a long one.

        The items must be dense in the destination and close together in the source.
        """
        cdef Nest nest = self.nest
        cdef Side* columns = &self.move.columns
        cdef Py_ssize_t sources[MAX_PATTERN_BYTES]
        cdef Py_ssize_t steps = 1, step
        cdef int axis = 0
        if self.width >= SHUFFLE_BYTES or nest.size < SHUFFLE_ITEMS or not optional_loop("slid"):
            return False
        while True:
            if nest.stride(axis, DEST) != columns.size * self.width:
                return False
            if columns.size * nest.extent(axis) * self.width > MAX_GROUP_BYTES:
                break
            self.take(columns, axis, MAX_GROUP_BYTES)
            axis += 1
        cdef Py_ssize_t group = columns.size
        step = nest.stride(axis, SOURCE)
        if not 0 < llabs(step) <= MAX_STEP_BYTES:
            return False
        if self.plan_slid(axis):
            return True
        while steps * group * self.width % (2 * SHUFFLE_BYTES) or (
            (steps - 1) * llabs(step) + self.width < SHUFFLE_BYTES and steps < SHUFFLE_BYTES
        ):
            steps *= 2
        if nest.extent(axis) < steps or steps * group * self.width > MAX_PATTERN_BYTES:
            return False
        self.take(columns, axis, steps * group)
        nest.set_tile(axis, max(2, steps))
        list_offsets(nest, columns, SOURCE, sources, max(2, steps) * group)
        self.move.tile.shuffle.period, self.move.tile.shuffle.group = steps * group, group
        self.move.tile.shuffle.source_step = step
        self.move.shuffle_tables = plan_shuffle(&self.move.tile.shuffle, sources, self.width)
        if self.move.shuffle_tables is None:
            return False
        steps *= max(1, SHUFFLE_LINE_BYTES // (steps * max(group * self.width, llabs(step))))
        self.take(columns, axis, steps * group, steps)
        self.add_rows()
        windows = self.move.tile.shuffle.windows
        return self.use(SHUFFLED, f"shuffled {windows if windows <= 4 else 'many'}")

    cdef bint plan_slid(self, int axis) except -1:
        """Try one sliding shuffle, for groups whose size does not divide a vector's.

        The columns chosen so far are one group, such as a pixel of 3 bytes.
        """
        cdef Side* columns = &self.move.columns
        cdef Py_ssize_t sources[MAX_GROUP_BYTES]
        cdef Py_ssize_t group = columns.size
        if self.nest.extent(axis) * group * self.width < SLID_LINE_BYTES:
            return False
        list_offsets(self.nest, columns, SOURCE, sources, group)
        self.move.tile.shuffle.group = group
        self.move.tile.shuffle.source_step = self.nest.stride(axis, SOURCE)
        self.move.shuffle_tables = plan_slide(&self.move.tile.shuffle, sources, self.width)
        if self.move.shuffle_tables is None:
            return False
        self.take(columns, axis, SHUFFLE_LINE_BYTES // self.width, CACHE_LINE)
        self.add_rows()
        return self.use(SLID, "slid")

    cdef bint plan_items(self) except -1:
        """Copy item by item. This is the fallback, and always succeeds."""
        cdef Nest nest = self.nest
        cdef Side* columns = &self.move.columns
        cdef bint crossed = self.by_source[0] != 0 and nest.stride(0, SOURCE) != 0
        cdef Py_ssize_t size = self.side_size(COLUMN_BYTES) if crossed else MAX_SIDE
        cdef bint is_short = nest.extent(0) < LONG_AXIS and nest.rank > 1
        if is_short and nest.extent(1) >= 4 * LONG_AXIS and self.width <= 8 and not self.far:
            # One pass along the long axis for each index of the short one needs no table, and stays
            # in L1.
            nest.swap(0, 1)
            nest.order_by(SOURCE, self.by_source)
            gap = max(llabs(nest.stride(0, DEST)), min(llabs(nest.stride(0, SOURCE)), CACHE_LINE))
            self.take(columns, 0, max(4 * LONG_AXIS, SHUFFLE_LINE_BYTES // gap))
            self.take(&self.move.rows, 1, LONG_AXIS)
        elif is_short:
            self.extend(columns, DEST, max(LONG_AXIS, size), False)
        else:
            self.take(columns, 0, size if crossed else TILE_BYTES // self.width)
        self.add_rows()
        if columns.count > 1:
            return self.use(LISTED, f"listed {width_class(self.width)}")
        return self.use(STRIDED, f"strided {width_class(self.width)}")

    cdef bint plan_repeated(self) except -1:
        cdef Nest nest = self.nest
        if (
            self.width not in (1, 2, 4, 8) or nest.stride(0, SOURCE)
            or nest.stride(0, DEST) != self.width or nest.extent(0) * self.width < 32
        ):
            return False
        self.take(&self.move.columns, 0, TILE_BYTES // self.width, CACHE_LINE)
        self.add_rows()
        return self.use(REPEATED, f"repeated {self.width}")

    cdef bint plan_spread(self) except -1:
        """Try the loop that repeats each item across a short row, where rows are adjacent."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t row_bytes = nest.extent(0) * self.width
        if (
            self.width not in (4, 8) or nest.rank < 2 or nest.stride(0, SOURCE)
            or nest.stride(0, DEST) != self.width or nest.stride(1, DEST) != row_bytes
            or not SHUFFLE_BYTES < row_bytes <= SPREAD_BYTES or nest.extent(1) < LONG_AXIS
        ):
            return False
        self.take(&self.move.columns, 0, SPREAD_BYTES)
        self.take(&self.move.columns, 1, self.line_bytes() // self.width)
        self.add_rows()
        self.move.tile.shuffle.group = nest.extent(0)
        self.move.tile.shuffle.source_step = nest.stride(1, SOURCE)
        return self.use(REPEATED, f"spread {self.width}")

    cdef int choose(self) except -1:
        self.nest.order_by(SOURCE, self.by_source)
        self.restart()
        if (
            self.plan_runs() or self.plan_spread() or self.plan_repeated() or self.plan_zipped()
            or self.plan_unzipped() or self.plan_transposed()
        ):
            return 0
        self.restart()
        for axis in range(self.nest.rank):  # undo the flip that transposing tried
            if self.nest.stride(axis, DEST) < 0:
                self.nest.flip(axis)
        if self.plan_stepped() or self.plan_shuffled():
            return 0
        self.restart()
        return self.plan_overlapped() or self.plan_items()


cdef inline void empty_side(Side* side) noexcept:
    side.count, side.last, side.inner, side.size = 0, NO_AXIS, 1, 1


cdef inline Py_ssize_t block_items(Py_ssize_t width) noexcept:
    """Return the side, in items, of the square that one register transpose moves."""
    return SHUFFLE_BYTES // width


cdef Move plan_move(
    shape, dest_strides, source_strides, Py_ssize_t itemsize, bint staged=False,
    double traffic=0,
):
    cdef MovePlanner planner = MovePlanner.__new__(MovePlanner)
    cdef Move move = Move.__new__(Move)
    cdef Nest nest = new_nest(shape, (dest_strides, source_strides))
    nest.simplify(DEST)
    planner.move, planner.nest, planner.width, move.nest = move, nest, itemsize, nest
    planner.far = staged and is_far(traffic, llabs(nest.stride(0, SOURCE)) >= CACHE_LINE)
    planner.choose()
    move.tile.width = planner.width
    move.tile.dest_step, move.tile.source_step = nest.stride(0, DEST), nest.stride(0, SOURCE)
    plan_writing(move, staged, planner.far, traffic)
    move.loop = <MoveLoop>find_loop(move.kernel)
    move.tiles = nest.tile_count()
    move.cost = nest.size * (planner.width * BYTE_COST)
    if move.kind in (LISTED, STRIDED):
        move.cost += nest.size * ITEM_COST
    return move
