"""Chooses the loop and the tile of a strided copy."""

cimport cython
from libc.stdlib cimport labs

from erased._kernels.runtime.loop_types cimport CACHE_LINE, SHUFFLE_BYTES, MoveLoop
from erased._kernels.runtime.machine cimport find_loop, is_far, tuning
from erased._kernels.runtime.nest cimport MAX_AXES, NO_AXIS, Nest, new_nest
from erased._kernels.move.shuffle cimport (
    MAX_GROUP_BYTES, MAX_PATTERN_BYTES, MAX_STEP_BYTES, plan_shuffle, plan_slide
)
from erased._kernels.runtime.tables cimport new_list
from erased._kernels.move.tiled_copy cimport (
    DEST, LISTED, REPEATED, RUNS, SHUFFLED, SLID, SOURCE, STRIDED, TRANSPOSED, UNZIPPED, ZIPPED,
    Kind, Side,
)

from erased._kernels.runtime.machine import SHUFFLES_BYTES

cdef enum:
    TILE_BYTES = 32768  # enough to hide a tile's set-up
    SHUFFLE_LINE_BYTES = 6144  # a shuffled line is walked several times, so it must stay in L1
    SLID_LINE_BYTES = 256  # a shorter line does not repay the bytes at its end, which go singly
    WIDEST_ITEM = 512  # a longer contiguous run is a line of its own
    COLUMN_BYTES = 512  # runs that a transposing tile writes
    ROW_BYTES = 256  # and reads; twice this from memory
    STREAM_BYTES = 4096  # a streamed run, which prefetches the next
    SPREAD_BYTES = 64  # a longer row of one item repays a loop of its own
    MAX_SIDE = 256  # entries in a table of offsets
    MAX_CHANNELS = 4  # that the compiler can sort with shuffles
    MAX_WIDE_CHANNELS = 8  # of 4 or 8 bytes, which are quick to interleave even one by one
    LONG_AXIS = 12  # from here on, an axis repays a loop of its own
    SHUFFLE_ITEMS = 512  # a smaller move does not repay planning its shuffles
    COLLIDING_SHARE = 4  # of the last-level cache, that such strides can use
    CACHE_WAYS = 8  # so many rows fit in one set
    STREAMED_ROW_BYTES = 256  # a shorter row is mostly ragged ends, which cannot stream
    STAGE_BYTES = 1 << 18  # the workspace's room for a tile

# How a tile's rows lie in the destination.
cdef struct Rows:
    Py_ssize_t length  # in bytes
    bint dense  # each is contiguous
    bint lined_up  # they are whole cache lines apart
    bint end_to_end
    bint collide  # in a few sets of the cache

cdef double BYTE_COST = 0.03, ITEM_COST = 0.35  # nanoseconds, in cache


cdef str width_class(Py_ssize_t width):
    cdef Py_ssize_t unit = 32
    while unit > width:
        unit //= 2
    return f"{unit}" if unit == width else f"{unit} plus"


@cython.final
cdef class Planner:
    """Each `plan_` method tries one kind of loop, and says whether it serves."""

    cdef Move move
    cdef Nest nest
    cdef Py_ssize_t width
    cdef bint far  # whether the job is beyond the caches
    cdef int by_source[MAX_AXES]
    cdef int axes[2][MAX_AXES]  # of the columns, and of the rows
    cdef int counts[2]
    cdef unsigned long long used

    cdef bint use(self, Kind kind, str kernel) noexcept:
        self.move.kind, self.move.kernel = kind, kernel
        return True

    cdef void restart(self) noexcept:
        self.nest.reset_tile()
        self.used = self.move.column_axes = self.counts[0] = self.counts[1] = 0
        self.move.columns = self.move.rows = Side(NO_AXIS, 1, 1)

    cdef bint is_open(self, Side* side) noexcept:
        return side.last == NO_AXIS or self.nest.tile(side.last) == self.nest.extent(side.last)

    cdef void take(self, Side* side, int axis, Py_ssize_t size, Py_ssize_t multiple=16) noexcept:
        """Add `axis` to a side, or more of it, until the side holds about `size` items."""
        cdef int which = side == &self.move.rows
        if axis != side.last:
            self.axes[which][self.counts[which]] = axis
            self.counts[which] += 1
            self.used |= 1ULL << axis
            self.move.column_axes |= <unsigned long long>(not which) << axis
            side.last, side.inner = axis, side.size
        side.size = side.inner * self.nest.grow(axis, max(2, size // side.inner), multiple)

    cdef int next_axis(self, Side* side, int operand, bint contiguous) noexcept:
        """The axis that `side` can grow along in `operand`'s order, or NO_AXIS."""
        if not self.is_open(side):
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
            if not self.is_open(side):
                return

    cdef void add_rows(self) noexcept:
        cdef Py_ssize_t line = self.move.columns.size * self.width
        self.extend(&self.move.rows, SOURCE, min(TILE_BYTES // 2 // line, <int>MAX_SIDE), False)

    cdef inline Py_ssize_t side_size(self, Py_ssize_t run_bytes) noexcept:
        return max(8, min(run_bytes // self.width, <int>MAX_SIDE))

    cdef bint plan_runs(self) except -1:
        """An axis that is contiguous on both sides is a line if long, else part of the item."""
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
        """For a loop that goes through memory in order."""
        return SHUFFLE_LINE_BYTES if self.far else TILE_BYTES // 2

    cdef bint is_channels(self, int short_axis, int long_axis, int packed) noexcept:
        """Whether one operand has a few channels side by side, and the other has each apart."""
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
        while size <= MAX_SIDE:  # by turns, so that neither side takes the other's next axis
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
        if self.is_open(rows):
            self.add_rows()
        return self.use(TRANSPOSED, f"transposed {self.width}")

    cdef bint plan_shuffled(self) except -1:
        """Short axes inside a long one, dense in the destination and close in the source."""
        cdef Nest nest = self.nest
        cdef Side* columns = &self.move.columns
        cdef Py_ssize_t sources[MAX_PATTERN_BYTES]
        cdef Py_ssize_t steps = 1, step
        cdef int axis = 0
        if self.width >= SHUFFLE_BYTES or nest.size < SHUFFLE_ITEMS or not SHUFFLES_BYTES:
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
        if not 0 < labs(step) <= MAX_STEP_BYTES:
            return False
        if self.plan_slid(axis):
            return True
        while steps * group * self.width % (2 * SHUFFLE_BYTES) or (
            (steps - 1) * labs(step) + self.width < SHUFFLE_BYTES and steps < SHUFFLE_BYTES
        ):
            steps *= 2
        if nest.extent(axis) < steps or steps * group * self.width > MAX_PATTERN_BYTES:
            return False
        self.take(columns, axis, steps * group)
        nest.set_tile(axis, max(2, steps))
        self.list_offsets(sources, 0, SOURCE, max(2, steps) * group)
        self.move.tile.shuffle.period, self.move.tile.shuffle.group = steps * group, group
        self.move.tile.shuffle.source_step = step
        self.move.shuffle_tables = plan_shuffle(&self.move.tile.shuffle, sources, self.width)
        if self.move.shuffle_tables is None:
            return False
        steps *= max(1, SHUFFLE_LINE_BYTES // (steps * max(group * self.width, labs(step))))
        self.take(columns, axis, steps * group, steps)
        self.add_rows()
        windows = self.move.tile.shuffle.windows
        return self.use(SHUFFLED, f"shuffled {windows if windows <= 4 else 'many'}")

    cdef bint plan_slid(self, int axis) except -1:
        """The columns so far are a group that does not divide a vector, as a pixel of 3 bytes."""
        cdef Side* columns = &self.move.columns
        cdef Py_ssize_t sources[MAX_GROUP_BYTES]
        cdef Py_ssize_t group = columns.size
        if self.nest.extent(axis) * group * self.width < SLID_LINE_BYTES:
            return False
        self.list_offsets(sources, 0, SOURCE, group)
        self.move.tile.shuffle.group = group
        self.move.tile.shuffle.source_step = self.nest.stride(axis, SOURCE)
        self.move.shuffle_tables = plan_slide(&self.move.tile.shuffle, sources, self.width)
        if self.move.shuffle_tables is None:
            return False
        self.take(columns, axis, SHUFFLE_LINE_BYTES // self.width, CACHE_LINE)
        self.add_rows()
        return self.use(SLID, "slid")

    cdef bint plan_items(self) except -1:
        cdef Nest nest = self.nest
        cdef Side* columns = &self.move.columns
        cdef bint crossed = self.by_source[0] != 0 and nest.stride(0, SOURCE) != 0
        cdef Py_ssize_t size = self.side_size(COLUMN_BYTES) if crossed else MAX_SIDE
        cdef bint is_short = nest.extent(0) < LONG_AXIS and nest.rank > 1
        if is_short and nest.extent(1) >= 4 * LONG_AXIS and self.width <= 8 and not self.far:
            # A walk along the long axis for each short one needs no table, and stays in L1.
            nest.swap(0, 1)
            nest.order_by(SOURCE, self.by_source)
            gap = max(labs(nest.stride(0, DEST)), min(labs(nest.stride(0, SOURCE)), CACHE_LINE))
            self.take(columns, 0, max(4 * LONG_AXIS, SHUFFLE_LINE_BYTES // gap))
            self.take(&self.move.rows, 1, LONG_AXIS)
        elif is_short:
            self.extend(columns, DEST, max(LONG_AXIS, size), False)
        else:
            self.take(columns, 0, size if crossed else TILE_BYTES // self.width)
        self.add_rows()
        if self.counts[0] > 1:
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
        """Each item fills a short row, and the rows follow each other."""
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
        if self.plan_shuffled():
            return 0
        self.restart()
        return self.plan_items()

    cdef void list_offsets(
        self, Py_ssize_t* table, int side, int operand, Py_ssize_t size
    ) noexcept:
        """The offsets in `operand` of a side's first `size` items."""
        table[0] = 0
        cdef Py_ssize_t index, done = self.nest.list_offsets(
            table, size, operand, self.axes[side], self.counts[side]
        )
        for index in range(done, size):
            table[index] = table[index - 1] + table[1]

    cdef int write_rows(self) except -1:
        cdef Move move = self.move
        cdef Py_ssize_t rows = move.rows.size
        move.row_tables = new_list(3 * rows)
        cdef Py_ssize_t* table = &move.row_tables[0]
        self.list_offsets(table, 1, DEST, rows)
        self.list_offsets(table + rows, 1, SOURCE, rows)
        move.tile.row_dest, move.tile.row_source = table, table + rows
        move.staged_rows = table + 2 * rows
        return 0

    cdef int write_columns(self) except -1:
        cdef Move move = self.move
        cdef Py_ssize_t columns = 1
        if move.kind == SHUFFLED:
            columns = move.tile.shuffle.period
        elif move.kind == ZIPPED:
            columns = self.nest.extent(0)
        elif move.kind in (LISTED, TRANSPOSED):
            columns = move.columns.size + CACHE_LINE * move.aligns  # a shifted tile is longer
        move.column_tables = new_list(2 * columns)
        cdef Py_ssize_t* table = &move.column_tables[0]
        self.list_offsets(table, 0, DEST, columns)
        self.list_offsets(table + columns, 0, SOURCE, columns)
        move.tile.column_dest, move.tile.column_source = table, table + columns
        return 0

    cdef Rows describe_rows(self) noexcept:
        cdef Move move = self.move
        cdef Py_ssize_t row, step = self.width
        cdef Py_ssize_t gap = move.tile.row_dest[1] if move.rows.size > 1 else 0
        cdef Rows rows = Rows(move.columns.size * self.width, True, True, True, False)
        for place in range(self.counts[0]):
            rows.dense &= self.nest.stride(self.axes[0][place], DEST) == step
            step *= self.nest.tile(self.axes[0][place])
        for row in range(move.rows.size):
            rows.lined_up &= move.tile.row_dest[row] % CACHE_LINE == 0
            rows.end_to_end &= move.tile.row_dest[row] == row * rows.length
        rows.collide = (
            move.kind == TRANSPOSED and move.rows.size > CACHE_WAYS and gap % CRITICAL_STRIDE == 0
        )
        return rows

    cdef bint should_stream(self, Rows rows, double traffic) noexcept:
        cdef Move move = self.move
        if rows.length < STREAMED_ROW_BYTES and not (move.rows.size > 1 and rows.end_to_end):
            return False
        if move.kind == SHUFFLED and move.tile.shuffle.source_step < 0:
            # From one tile of a line to the next, our prefetches would run against the processor's.
            return self.far and self.is_open(&move.columns)
        # Rows that collide defeat the caches and the prefetcher sooner.
        return self.far or (rows.collide and COLLIDING_SHARE * traffic > tuning.stream_bytes)

    cdef bint plan_writing(self, double traffic) except -1:
        """Tiles are written as they come, or streamed, or built in the workspace and then flushed.

        Returns whether the writes stream.
        """
        cdef Move move = self.move
        cdef Rows rows = self.describe_rows()
        cdef bint streams = rows.dense and self.should_stream(rows, traffic)
        cdef bint aligns = (
            streams and rows.lined_up and self.counts[0] == 1 and not self.is_open(&move.columns)
            and rows.length % CACHE_LINE == 0 and CACHE_LINE % self.width == 0
            and move.shuffle_tables is None
        )
        cdef bint from_registers = (
            move.kind == TRANSPOSED and not rows.collide and move.tile.row_run == move.rows.size
            and (aligns or (rows.lined_up and rows.end_to_end))
        )
        cdef Py_ssize_t row, pitch = rows.length
        if streams and (move.kind == RUNS or from_registers):
            move.kernel = f"streamed {move.kernel}"
        elif (streams or rows.collide) and rows.length * move.rows.size <= STAGE_BYTES:
            move.flush = <MoveLoop>find_loop("streamed runs" if streams else "runs")
            if aligns or rows.collide or not rows.end_to_end:
                pitch += CACHE_LINE  # room to shift, and sets of the cache that differ
            for row in range(move.rows.size):
                (<Py_ssize_t*>move.staged_rows)[row] = row * pitch
        else:
            return False
        move.aligns = aligns
        return streams

    cdef int plan_prefetching(self) except -1:
        cdef Move move = self.move
        cdef Nest nest = self.nest
        move.fetch_table = nest.footprint(&move.tile.fetch, SOURCE, self.width)
        move.interleaves = move.kind == RUNS
        # Streamed writes do not care where they go, so visit the tiles in the source's order.
        for axis in range(1, nest.rank):
            while (
                axis and 0 < labs(nest.stride(axis, SOURCE)) < labs(nest.stride(axis - 1, SOURCE))
            ):
                nest.swap(axis, axis - 1)
                follow_swap(&move.columns, axis)
                follow_swap(&move.rows, axis)
                if (move.column_axes >> axis ^ move.column_axes >> axis - 1) & 1:
                    move.column_axes ^= 3ULL << axis - 1
                axis -= 1
        return 0


cdef inline void follow_swap(Side* side, int axis) noexcept:
    if side.last in (axis, axis - 1):
        side.last = 2 * axis - 1 - side.last


cdef inline Py_ssize_t block_items(Py_ssize_t width) noexcept:
    """The side of the square that one register transpose moves."""
    return SHUFFLE_BYTES // width


cdef Move plan_move(
    shape, dest_strides, source_strides, Py_ssize_t itemsize, bint staged=False,
    double traffic=0,
):
    cdef Planner planner = Planner.__new__(Planner)
    cdef Move move = Move.__new__(Move)
    cdef Nest nest = new_nest(shape, (dest_strides, source_strides))
    nest.simplify(DEST)
    planner.move, planner.nest, planner.width, move.nest = move, nest, itemsize, nest
    planner.far = staged and is_far(traffic)
    planner.choose()
    move.tile.width = planner.width
    move.tile.dest_step, move.tile.source_step = nest.stride(0, DEST), nest.stride(0, SOURCE)
    planner.write_rows()
    cdef bint streams = staged and planner.plan_writing(traffic)
    planner.write_columns()
    if streams:
        planner.plan_prefetching()
    move.loop = <MoveLoop>find_loop(move.kernel)
    move.tiles = nest.tile_count()
    move.cost = nest.size * (planner.width * BYTE_COST)
    if move.kind in (LISTED, STRIDED):
        move.cost += nest.size * ITEM_COST
    return move
