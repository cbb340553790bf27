"""Steps that run other steps once for each tile of their operands.

The inner steps are planned for one tile. Before each run, their buffers are pointed at the next.
"""

cimport cython

from erased._kernels.runtime.view cimport ARENA, CONSTANTS, FIRST_OPERAND, MAX_BUFFERS, View, locate
from erased._kernels.runtime.fetch cimport Fetch, Lookahead
from erased._kernels.runtime.loop_types cimport BlockLoop, More
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport Cursor, Nest, new_nest
from erased._kernels.runtime.pool cimport KERNEL_BYTES, TILE_ARENA_BYTES
from erased._kernels.runtime.step cimport OK, Call, Step, run_steps, step_at
from erased._kernels.runtime.tables cimport new_table

cdef double FLUSH_BYTE_COST = 0.05  # nanoseconds

MAX_TILE_OPERANDS = MAX_BUFFERS - FIRST_OPERAND
MAX_TILE_ARENA = TILE_ARENA_BYTES


cdef class TileLoop(Step):
    """The base of the loops. `starts` has a view of each operand, all of one shape, whose elements
    are where the tiles begin. The steps cannot fail, and their temporaries take `arena_bytes`."""

    cdef tuple steps
    cdef list starts
    cdef Nest nest
    cdef Py_ssize_t[:, ::1] places  # each operand's buffer and offset
    cdef Py_ssize_t arena_bytes

    def __init__(self, steps, list starts, Py_ssize_t arena_bytes):
        cdef View view
        self.steps, self.starts, self.arena_bytes = tuple(steps), starts, arena_bytes
        self.nest = new_nest(starts[0].shape, [view.strides for view in starts])
        self.nest.merge()
        self.places = new_table(len(starts), 2)
        for operand, view in enumerate(starts):
            self.places[operand, 0], self.places[operand, 1] = view.buffer, view.offset
        self.units, self.is_outermost = self.nest.size, True
        self.cost = self.units * sum([step.cost for step in self.steps])

    cdef inline size_t address(self, char** buffers, Cursor* cursor, int operand) noexcept nogil:
        return (
            <size_t>buffers[self.places[operand, 0]] + self.places[operand, 1]
            + self.nest.offset(cursor, operand)
        )

    cdef inline void enter_tile(self, char** inner, char** outer, Cursor* cursor) noexcept nogil:
        """Point the `inner` buffers at the tile at `cursor`, and move the cursor to the next."""
        cdef int operand
        for operand in range(self.nest.operands):
            inner[FIRST_OPERAND + operand] = <char*>self.address(outer, cursor, operand)
        self.nest.advance(cursor)


@cython.final
cdef class ParallelTiles(TileLoop):
    """Shares the tiles among threads. A tile's temporaries are in its thread's workspace.

    `fetched` is two operands' numbers, and how many bytes of their next tiles slow loops prefetch.
    A thread runs the `setup` steps before its first tile, and what they leave in the arena stays.
    """

    cdef tuple setup
    cdef Py_ssize_t fetched_bytes
    cdef int fetched_source, fetched_dest

    def __init__(self, steps, list starts, Py_ssize_t arena_bytes, fetched, setup=()):
        TileLoop.__init__(self, steps, starts, arena_bytes)
        self.fetched_source, self.fetched_dest, self.fetched_bytes = fetched
        self.setup = tuple(setup)
        self.is_outermost = arena_bytes > 0 or any([step.scratch_bytes for step in self.steps])

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef char* buffers[MAX_BUFFERS]
        cdef Cursor cursor
        cdef Call inner
        cdef Lookahead lookahead
        cdef Py_ssize_t tile
        buffers[<int>CONSTANTS], buffers[<int>ARENA] = NULL, workspace + KERNEL_BYTES
        inner.buffers, inner.workspace, inner.threads = buffers, workspace, 1
        inner.host, inner.next_watch = call.host, 0
        inner.scratch = buffers[<int>ARENA] + self.arena_bytes
        inner.lookahead = &lookahead if self.fetched_bytes else NULL
        self.nest.seek(&cursor, first)
        for tile in range(first, stop):
            self.enter_tile(buffers, call.buffers, &cursor)
            if inner.lookahead != NULL:
                lookahead.source = self.address(call.buffers, &cursor, self.fetched_source)
                lookahead.dest = self.address(call.buffers, &cursor, self.fetched_dest)
                lookahead.left = self.fetched_bytes
            if tile == first:
                run_steps(self.setup, &inner)
            run_steps(self.steps, &inner)
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return KERNEL_BYTES + TILE_ARENA_BYTES

    def describe(self):
        lines = [f"{self.units} tiles"] + [f"once, {step.describe()}" for step in self.setup]
        return "\n     ".join(lines + [step.describe() for step in self.steps])

    def explain(self, int budget):
        return with_threads(self, budget)


@cython.final
cdef class JoinedTiles(Step):
    """Runs several independent `ParallelTiles` as one job, such as an array's middle and edges."""

    cdef tuple loops
    cdef Py_ssize_t[:, ::1] ranges  # of each loop's tiles, among the units of the job

    def __init__(self, loops):
        cdef Py_ssize_t n
        self.loops, self.ranges, self.is_outermost = tuple(loops), new_table(len(loops), 2), True
        for n, loop in enumerate(loops):
            self.ranges[n, 0], self.ranges[n, 1] = self.units, self.units + (<Step>loop).units
            self.units, self.cost = self.ranges[n, 1], self.cost + loop.cost

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t n, low, high
        for n in range(self.ranges.shape[0]):
            low, high = max(first, self.ranges[n, 0]), min(stop, self.ranges[n, 1])
            if low < high:
                (<Step>step_at(self.loops, n)).work(
                    call, low - self.ranges[n, 0], high - self.ranges[n, 0], workspace
                )
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return KERNEL_BYTES + TILE_ARENA_BYTES

    def describe(self):
        return "\n     ".join([loop.describe() for loop in self.loops])

    def explain(self, int budget):
        return with_threads(self, budget)


cdef str with_threads(Step step, int budget):
    """Explain a step that has several lines, with its threads on the first."""
    lines, _, threads = Step.explain(step, budget).rpartition(";")
    return lines.replace("\n", f";{threads}\n", 1)


@cython.final
cdef class SequentialTiles(TileLoop):
    """Runs the tiles in order, and shares each step among threads. Temporaries are in scratch.

    The last `late_count` steps of a tile run only after the other steps of the next tile. So an
    update in place can store a tile once its neighbour has read it. Two arenas then take turns.
    """

    cdef tuple late_steps
    cdef Py_ssize_t arenas

    def __init__(self, steps, list starts, Py_ssize_t arena_bytes, Py_ssize_t late_count):
        TileLoop.__init__(self, steps, starts, arena_bytes)
        self.arenas, split = 1 + (late_count > 0), len(steps) - late_count
        self.steps, self.late_steps = self.steps[:split], self.steps[split:]
        self.scratch_bytes = self.arenas * arena_bytes + max([x.scratch_bytes for x in steps])

    cdef int run_tile(self, tuple steps, Call* call, Py_ssize_t tile) noexcept nogil:
        cdef char* buffers[MAX_BUFFERS]
        cdef char** outer = call.buffers
        cdef char* scratch = call.scratch
        cdef Cursor cursor
        self.nest.seek(&cursor, tile)
        self.enter_tile(buffers, outer, &cursor)
        buffers[<int>CONSTANTS] = NULL
        buffers[<int>ARENA] = scratch + tile % self.arenas * self.arena_bytes
        call.buffers, call.scratch = buffers, scratch + self.arenas * self.arena_bytes
        cdef int status = run_steps(steps, call)
        call.buffers, call.scratch = outer, scratch
        return status

    cdef int run(self, Call* call) noexcept nogil:
        cdef int status = self.run_tile(self.steps, call, 0)
        for tile in range(1, self.units):
            status = status or self.run_tile(self.steps, call, tile)
            status = status or self.run_tile(self.late_steps, call, tile - 1)
        return status or self.run_tile(self.late_steps, call, self.units - 1)

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return max([(<Step>step).workspace_bytes() for step in self.steps + self.late_steps])

    def describe(self):
        return f"{self.units} tiles in sequence{', each stored one late' * bool(self.late_steps)}"

    def explain(self, int budget):
        lines = [step.explain(budget) for step in self.steps + self.late_steps]
        return "\n     ".join([self.describe(), *lines])


@cython.final
cdef class FlushStep(Step):
    """Streams a tile that was built in the arena to `dest`, and prefetches the next one's source.

    Both views are dense, and in the same order.
    """

    cdef View dest, source
    cdef BlockLoop stream
    cdef Py_ssize_t nbytes

    def __init__(self, View dest, View source):
        self.dest, self.source, self.stream = dest, source, <BlockLoop>find_loop("stream 1")
        self.nbytes = dest.size * dest.itemsize
        self.units, self.cost = 1, self.nbytes * FLUSH_BYTE_COST

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t start = 0
        cdef Fetch fetch
        cdef More more = More(NULL, &fetch, call.lookahead != NULL, NULL, NULL)
        if call.lookahead != NULL:
            fetch = Fetch(&start, 1, call.lookahead.left, call.lookahead.source, 0, 0)
        return self.stream(
            locate(self.dest, call.buffers), locate(self.source, call.buffers), NULL, NULL,
            self.nbytes, &more,
        )

    def describe(self):
        return f"stream {self.nbytes} bytes"
