"""Sorts long rows. Items are distributed into bins by the leading bits in which their keys differ,
and long bins again, until runs of bins are short enough for the network. Each later round settles
at least four bits, so the time is linear for any input.

Threads share a row by chunks. The first round then takes one job for each of its stages.
"""

cimport cython
from libc.string cimport memcpy, memset

from erased._kernels.runtime.context cimport ambient_threads
from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.nest cimport ceil_div
from erased._kernels.runtime.sort_types cimport (
    Bins, Distribute, Measure, Piece, Restore, SortPieces,
)
from erased._kernels.runtime.step cimport OK, Call, Step
from erased._kernels.runtime.view cimport View

from erased._kernels.python.layout import Layout
from erased._kernels.runtime.machine import loop_module

cdef enum:
    PIECE = 256, LONGEST_PIECE = 2048  # for a lane of the network: several bins, or one
    BIN = 32  # the items in a bin, if they were spread evenly
    LEAST_BITS = 4, MOST_BITS = 11
    MAX_LANES = 64, BLOCK_BYTES = LONGEST_PIECE * MAX_LANES
    LEAST_CHUNK = 1 << 14, MOST_CHUNKS = 64

cdef enum Stage:
    WHOLE, MEASURE, COUNT, SCATTER, FINISH, RESTORE

cdef double[6] COSTS = [6, 0.3, 0.8, 1.5, 4, 0]  # of each stage, in nanoseconds for an item
cdef double TAME = 1e30  # a range of floats that can be scaled
cdef Py_ssize_t LANE_BYTES = loop_module("sort").LANE_BYTES

cdef struct Chunk:
    Bins bins
    bint is_special
    Py_ssize_t counts[1 << MOST_BITS]

# One thread's work on a row. Items go to and fro between the row of the result and a spare one.
cdef struct Row:
    char* dest
    char* spare
    char* block
    Piece waiting[MAX_LANES]
    int count


cdef Py_ssize_t count_bins(Bins* bins, Py_ssize_t length, bint is_first) noexcept nogil:
    """Set the shift or the scale, and return how many bins there are."""
    cdef int bits = LEAST_BITS
    while bits < MOST_BITS and <Py_ssize_t>BIN << bits < length:
        bits += 1
    if is_first and 1 / TAME < bins.most - bins.least < TAME:
        bins.shift, bins.scale = 1, ((1 << bits) - 0.5) / (bins.most - bins.least)
        return 1 << bits
    bins.shift = 0
    while (bins.high - bins.low) >> bins.shift >> bits:
        bins.shift += 1
    return <Py_ssize_t>((bins.high - bins.low) >> bins.shift) + 1


cdef inline char* start_of(View view, Call* call) noexcept nogil:
    return <char*><size_t>call.buffers[view.buffer] + view.c_offset


@cython.final
cdef class PartitionStep(Step):
    """One stage, for dense rows. A unit is a chunk of a row."""

    cdef View dest, source, spare, table
    cdef Stage stage
    cdef Py_ssize_t length, size, chunks
    cdef bint is_backwards
    cdef Measure measure
    cdef Distribute distribute
    cdef SortPieces sort_pieces
    cdef Restore restore
    cdef str kind

    cdef void flush(self, Row* row) noexcept nogil:
        if row.count:
            self.sort_pieces(row.waiting, row.count, row.block)
        row.count = 0

    cdef void sort_bins(
        self, Row* row, char* items, Py_ssize_t start, Py_ssize_t* ends, Py_ssize_t count,
        Py_ssize_t* free,
    ) noexcept nogil:
        """Sort bins of a row of `items`, which go from `start` to each of the `ends` in turn."""
        cdef Py_ssize_t number = 0, stop, at
        while number < count:
            stop, at, number = ends[number], start * self.size, number + 1
            while number < count and ends[number] - start <= PIECE:
                stop, number = ends[number], number + 1
            if stop - start > LONGEST_PIECE:
                self.sort_run(row, items, start, stop - start, free)
            elif stop > start:
                row.waiting[row.count] = Piece(row.dest + at, items + at, stop - start)
                row.count += 1
                if row.count * self.size == LANE_BYTES:
                    self.flush(row)
            start = stop

    cdef bint sort_run(
        self, Row* row, char* items, Py_ssize_t start, Py_ssize_t length, Py_ssize_t* entries
    ) noexcept nogil:
        """Sort part of a row of `items` into the result, and return whether it needs restoring."""
        cdef Bins bins
        cdef char* run = items + start * self.size
        cdef char* other = row.spare if items == row.dest else row.dest
        cdef bint is_special = self.measure(run, length, &bins)
        cdef bint is_first = items != row.dest and items != row.spare
        cdef Py_ssize_t number, total = start, count = count_bins(&bins, length, is_first)
        if count == 1:
            other = items
        else:
            memset(entries, 0, count * sizeof(Py_ssize_t))
            self.distribute(NULL, run, length, &bins, entries)
            for number in range(count):
                entries[number], total = total, total + entries[number]
            self.distribute(other, run, length, &bins, entries)
        if bins.shift:
            self.sort_bins(row, other, start, entries, count, entries + count)
        elif other != row.dest:
            memcpy(row.dest + start * self.size, other + start * self.size, length * self.size)
        return is_special

    cdef bint in_chunks(
        self, Row* row, char* source, Chunk* chunks, Py_ssize_t own, Py_ssize_t* entries
    ) noexcept nogil:
        """Do the stage for one chunk, and return whether to restore the row."""
        cdef Py_ssize_t each = ceil_div(self.length, self.chunks), first = own * each
        cdef Py_ssize_t length = min(each, self.length - first), other, number, total = 0, low = 0
        cdef Py_ssize_t high = 0, start = 0
        cdef bint is_special = False
        source += first * self.size
        if self.stage == MEASURE:
            chunks[own].is_special = self.measure(source, length, &chunks[own].bins)
            return False
        cdef Bins bins = chunks[0].bins
        for other in range(self.chunks):
            bins.low = min(bins.low, chunks[other].bins.low)
            bins.high = max(bins.high, chunks[other].bins.high)
            bins.least = min(bins.least, chunks[other].bins.least)
            bins.most = max(bins.most, chunks[other].bins.most)
            is_special |= chunks[other].is_special
        cdef Py_ssize_t count = count_bins(&bins, self.length, True)
        if self.stage == RESTORE:
            return is_special and not own
        if self.stage == COUNT:
            memset(chunks[own].counts, 0, sizeof(chunks[own].counts))
            self.distribute(NULL, source, length, &bins, chunks[own].counts)
            return False
        # To finish, a chunk takes the bins that end within it.
        for number in range(count):
            for other in range(self.chunks):
                if other == own:
                    entries[number] = total
                total += chunks[other].counts[number]
            if self.stage == FINISH:
                entries[number] = total
                low, start = (number + 1, total) if total <= first else (low, start)
                high = number + 1 if total <= first + length else high
        if self.stage == SCATTER:
            self.distribute(row.dest, source, length, &bins, entries)
        elif bins.shift:
            self.sort_bins(row, row.dest, start, entries + low, high - low, entries + count)
        return False

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t* entries = <Py_ssize_t*>(workspace + <int>BLOCK_BYTES)
        cdef Py_ssize_t unit, number, at, last = (self.length - 1) * self.size * self.is_backwards
        cdef Row row
        cdef char* source
        row.block, row.count = workspace, 0
        for unit in range(first, stop):
            number = unit // self.chunks
            at = number * self.length * self.size
            row.dest, row.spare = start_of(self.dest, call) + at, start_of(self.spare, call) + at
            source = start_of(self.source, call) + at
            restores = (
                self.sort_run(&row, source, 0, self.length, entries) if self.stage == WHOLE
                else self.in_chunks(
                    &row, source, <Chunk*>start_of(self.table, call) + number * self.chunks,
                    unit % self.chunks, entries,
                )
            )
            self.flush(&row)
            if restores:
                step = -self.size if last else self.size
                self.restore(row.dest, self.size, source + last, step, self.length)
        return OK

    def describe(self):
        stage = ["all", "measure", "count", "scatter", "finish", "restore"][<int>self.stage]
        return f"sort [partition {self.kind}] of rows of {self.length}: {stage}"


def partition_steps(View dest, View source, str kind, bint is_backwards, allocate):
    """Return the steps that sort rows, which follow each other in both arrays. If `is_backwards`,
    equal items end up in the opposite of their order."""
    cdef Py_ssize_t length = dest.shape[len(dest.shape) - 1], rows = dest.size // length
    cdef Py_ssize_t threads = ambient_threads()
    cdef Py_ssize_t chunks = min(<int>MOST_CHUNKS, length // LEAST_CHUNK, 4 * threads // rows)
    cdef PartitionStep step
    spare, stages, steps = allocate(Layout(dest.dtype, dest.size)), [WHOLE], []
    table, chunks = spare, chunks if chunks > 1 and threads > 1 else 1
    if chunks > 1:
        table = allocate(Layout("u8", rows * chunks * sizeof(Chunk) // 8))
        stages = [MEASURE, COUNT, SCATTER, FINISH] + [RESTORE] * (kind[0] == "f")
    for stage in stages:
        steps.append(step := PartitionStep.__new__(PartitionStep))
        step.dest, step.source, step.spare, step.table = dest, source, spare, table
        step.stage, step.length, step.size, step.chunks = stage, length, dest.itemsize, chunks
        step.kind, step.is_backwards = kind, is_backwards
        step.units, step.cost = rows * chunks, COSTS[<int>step.stage] * dest.size + 1
        step.measure = <Measure>find_loop(f"measure {kind}")
        step.distribute = <Distribute>find_loop(f"distribute {kind}")
        step.sort_pieces = <SortPieces>find_loop(f"pieces {kind}")
        step.restore = <Restore>optional_loop(f"restore {kind}") if kind[0] == "f" else NULL
    return steps
