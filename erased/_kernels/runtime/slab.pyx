"""Runs several steps on one cache-sized piece of their operands, then on the next."""

cimport cython

from erased._kernels.runtime.view cimport ARENA, CONSTANTS, FIRST_OPERAND, MAX_BUFFERS, View, locate
from erased._kernels.runtime.fetch cimport Fetch, Lookahead
from erased._kernels.runtime.loop_types cimport BlockLoop, More
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport Cursor, Nest, new_nest
from erased._kernels.runtime.pool cimport KERNEL_BYTES, TILE_ARENA_BYTES
from erased._kernels.runtime.step cimport OK, Call, Step, run_steps
from erased._kernels.runtime.tables cimport new_table

cdef double FLUSH_BYTE_COST = 0.05  # nanoseconds

MAX_SLAB_OPERANDS = MAX_BUFFERS - FIRST_OPERAND
MAX_SLAB_ARENA = TILE_ARENA_BYTES


def slab_view(View view, int buffer, list axes, Py_ssize_t rows):
    """A view as a slab's steps see it: `rows` along the last of `axes`, and one along the rest."""
    shape = [1 if axis in axes else extent for axis, extent in enumerate(view.shape)]
    shape[axes[len(axes) - 1]] = rows
    view = view.restrided(tuple(shape), view.strides)
    view.buffer, view.offset = buffer, 0
    return view


@cython.final
cdef class FlushStep(Step):
    """Streams a slab that was built in the arena to `dest`, and prefetches the next one's source.

    Both views are dense, and in the same order.
    """

    cdef View dest, source
    cdef BlockLoop stream

    def __init__(self, View dest, View source):
        self.dest, self.source, self.stream = dest, source, <BlockLoop>find_loop("stream 1")
        self.units, self.cost = 1, dest.size * dest.itemsize * FLUSH_BYTE_COST

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t start = 0
        cdef Fetch fetch
        cdef More more = More(NULL, NULL, &fetch, call.lookahead != NULL, NULL)
        if call.lookahead != NULL:
            fetch = Fetch(&start, 1, call.lookahead.left, call.lookahead.source, 0, 0)
        return self.stream(
            locate(self.dest, call.buffers), locate(self.source, call.buffers), NULL, NULL,
            self.dest.size * self.dest.itemsize, &more,
        )

    def describe(self):
        return f"stream {self.dest.size * self.dest.itemsize} bytes"


@cython.final
cdef class SlabStep(Step):
    """Runs `steps`, which cannot fail, for each element of `starts`.

    `starts` has a view of each operand, all of one shape, whose elements are where the slabs begin.
    `setup` runs first, and leaves in the arena what all slabs share.
    The steps' temporaries take `arena_bytes` of each thread's workspace. `fetched` is a
    `Prefetch`.
    """

    cdef tuple setup, steps
    cdef list starts
    cdef Nest nest
    cdef Py_ssize_t[:, ::1] places  # each operand's buffer and offset
    cdef Py_ssize_t arena_bytes, fetched_bytes
    cdef int fetched_source, fetched_dest

    def __init__(self, steps, list starts, Py_ssize_t arena_bytes, fetched, setup=()):
        cdef View view
        self.steps, self.starts, self.arena_bytes = tuple(steps), starts, arena_bytes
        self.setup = tuple(setup)
        self.nest = new_nest(starts[0].shape, [view.strides for view in starts])
        self.nest.merge()
        self.places = new_table(len(starts), 2)
        for operand, view in enumerate(starts):
            self.places[operand, 0], self.places[operand, 1] = view.buffer, view.offset
        self.units = self.nest.size
        self.fetched_source, self.fetched_dest, self.fetched_bytes = fetched
        self.cost = self.units * sum([step.cost for step in self.steps])

    cdef inline size_t address(self, Call* call, Cursor* cursor, int operand) noexcept nogil:
        return (
            <size_t>call.buffers[self.places[operand, 0]] + self.places[operand, 1]
            + self.nest.offset(cursor, operand)
        )

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef char* buffers[MAX_BUFFERS]
        cdef Cursor cursor
        cdef Call inner
        cdef Lookahead lookahead
        cdef Py_ssize_t slab
        cdef int operand
        buffers[<int>CONSTANTS], buffers[<int>ARENA] = NULL, workspace + KERNEL_BYTES
        inner.buffers, inner.workspace, inner.threads = buffers, workspace, 1
        inner.host, inner.next_watch = call.host, 0
        inner.scratch = buffers[<int>ARENA] + self.arena_bytes
        inner.lookahead = &lookahead if self.fetched_bytes else NULL
        self.nest.seek(&cursor, first)
        for slab in range(first, stop):
            for operand in range(self.nest.operands):
                buffers[FIRST_OPERAND + operand] = <char*>self.address(call, &cursor, operand)
            self.nest.advance(&cursor)
            if inner.lookahead != NULL:
                lookahead.source = self.address(call, &cursor, self.fetched_source)
                lookahead.dest = self.address(call, &cursor, self.fetched_dest)
                lookahead.left = self.fetched_bytes
            if slab == first:
                run_steps(self.setup, &inner)
            run_steps(self.steps, &inner)
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return KERNEL_BYTES + TILE_ARENA_BYTES

    def describe(self):
        return f"{self.units} slabs"

    def explain(self, int budget):
        lines = [Step.explain(self, budget)] + [f"once, {step.describe()}" for step in self.setup]
        lines += [step.describe() for step in self.steps]
        return "\n     ".join(lines)
