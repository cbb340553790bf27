"""Folds a tile of a formula's values straight from registers, by `erased.codegen.folding`'s loops.

Those do the first pass. What they leave is much smaller, and gives the `Folder` the same result.
"""

cimport cython
from libc.string cimport memcpy

from erased._kernels.elementwise.machine_code cimport PITCH, new_kernel, words_of
from erased._kernels.reduce.fold cimport BLOCK_BYTES, WIDE_ROW_BYTES, Block
from erased._kernels.runtime.loop_types cimport (
    FOLDED_BYTES, LANE_BYTES, LEAF_BYTES, LONG_ROW_BYTES, More
)
from erased._kernels.runtime.machine cimport find_loop, tuning
from erased._kernels.runtime.nest cimport NO_AXIS, Nest

from erased.codegen.folding import across_loop, along_loop, plain_loop
from erased.codegen.loop import Access, Options

cdef enum:
    SHORT_ROWS, LONG_ROWS, QUARTERS, ACROSS  # the ways, as `Folder.fold_with` tells them apart

cdef enum:
    LEAST_ROW_BYTES = 256  # a shorter row does not repay its own turn of the emitted loop
    MAX_OPERANDS = 40
    LEAF_TERMS = 8  # vectors that a leaf combines as a tree
    ROW_BYTES = 2 * LEAF_TERMS * LANE_BYTES  # for what is left of a row: one turn, and its tail

# Where some rows of terms come from: each input's first element, and the bytes to its next row.
cdef struct FoldedRows:
    char* starts[MAX_OPERANDS]
    Py_ssize_t pitches[MAX_OPERANDS]
    Py_ssize_t count, length
    More more


cdef LoadedLoop kernel_of(loop, Py_ssize_t operands):
    if loop is None or loop.scratch_bytes > BLOCK_BYTES:
        return None
    return new_kernel(loop, Options(), 0, range(operands))


cdef FusedFold new_fused_fold(Feed feed, Folder folder, int reduced_rank, terms):
    cdef FusedFold fused = FusedFold.__new__(FusedFold)
    cdef ElementwiseStep producer = feed.producer
    cdef Nest nest = feed.nest
    cdef list axes = [x for x in range(nest.rank) if nest.tile(x) > 1]
    axes.sort(key=[feed.steps[x] for x in range(nest.rank)].__getitem__)
    reduces = [x < reduced_rank for x in axes]
    if producer.pack_bytes or reduces not in ([True], [True, False], [False, True]):
        return None
    fused.column_axis, fused.row_axis = axes[0], axes[1] if axes[1:] else <int>NO_AXIS
    cdef Py_ssize_t row_bytes = nest.tile(fused.column_axis) * folder.itemsize
    if feed.steps[fused.column_axis] != 1 or reduces[0] != folder.along or row_bytes < (
        <int>LEAST_ROW_BYTES if folder.along else <int>WIDE_ROW_BYTES
    ):
        return None
    fused.way = (
        ACROSS if not folder.along else QUARTERS if folder.in_quarters
        else LONG_ROWS if row_bytes >= LONG_ROW_BYTES else SHORT_ROWS
    )
    is_far = nest.size * folder.itemsize > tuning.cache_bytes
    inputs = tuple([
        Access(producer.operands[n].step, True, is_far) for n in range(1, producer.operand_count)
    ])
    if fused.way in (ACROSS, QUARTERS):
        before = Access(folder.itemsize if fused.way == ACROSS else 0)
        loop = across_loop(terms, inputs, before, folder.in_order != NULL)
        fused.plain = fused.folding = kernel_of(loop, 2 + 4 * len(inputs))
    else:
        loop = along_loop(terms, inputs, <int>LEAF_TERMS if fused.way == LONG_ROWS else 1)
        fused.folding = kernel_of(loop, 1 + len(inputs))
        fused.plain = kernel_of(plain_loop(terms, inputs), 1 + len(inputs))
    fused.feed, fused.folder, identity = feed, folder, terms.identity()
    memcpy(fused.identity, <const char*>identity, folder.itemsize)
    fused.is_idempotent = terms.op in ("maximum", "minimum")
    fused.splat = <BlockLoop>find_loop(f"splat {folder.itemsize}")
    return None if fused.folding is None or fused.plain is None else fused


cdef bint aim(FusedFold fused, FoldedRows* rows, Call* call, Cursor* cursor) noexcept nogil:
    """Find the tile in the producer's inputs. Return whether each row is within one of its lines,
    and the rows are evenly spaced: that is, whether no index carries into the next axis."""
    cdef Cursor first, pitch
    cdef Py_ssize_t start = 0, step = 0, extent, buffer
    cdef int axis, operand
    for axis in range(fused.feed.nest.rank):
        start += cursor.start[axis] * fused.feed.steps[axis]
    rows.count, rows.length = 1, fused.feed.nest.length(cursor, fused.column_axis)
    if fused.row_axis != NO_AXIS:
        rows.count = fused.feed.nest.length(cursor, fused.row_axis)
        step = fused.feed.steps[fused.row_axis]
    for axis in range(fused.feed.producer.nest.rank):
        extent = fused.feed.producer.nest.extent(axis)
        first.start[axis], start = start % extent, start // extent
        pitch.start[axis], step = step % extent, step // extent
        if first.start[axis] + (rows.count - 1) * pitch.start[axis] + (
            0 if axis else rows.length - 1
        ) >= extent:
            return False
    for operand in range(1, fused.feed.producer.operand_count):
        buffer = fused.feed.producer.operands[operand].buffer
        rows.starts[operand] = <char*>(
            <size_t>call.buffers[buffer] + fused.feed.producer.operands[operand].offset
            + fused.feed.producer.nest.offset(&first, operand)
        )
        rows.pitches[operand] = (
            fused.feed.producer.nest.offset(&pitch, operand)
            - fused.feed.producer.nest.origin(operand)
        )
    return True


cdef inline Py_ssize_t step_of(FusedFold fused, int operand) noexcept nogil:
    return fused.feed.producer.operands[operand].step


cdef void run(
    FusedFold fused, LoadedLoop kernel, FoldedRows* rows, char* out, Py_ssize_t first,
    Py_ssize_t length,
) noexcept nogil:
    """Run a kernel on `length` elements of each row, from the `first` on."""
    cdef int operand
    rows.more.slots[0], words_of(&rows.more, 0)[<int>PITCH] = out, ROW_BYTES
    for operand in range(1, fused.feed.producer.operand_count):
        rows.more.slots[operand] = rows.starts[operand] + first * step_of(fused, operand)
        words_of(&rows.more, operand)[<int>PITCH] = rows.pitches[operand]
    kernel.run(&rows.more, rows.count, length)


cdef Py_ssize_t shorten(FusedFold fused, FoldedRows* rows, char* out) noexcept nogil:
    """Write a short row with the same total for each of the rows, and return its length."""
    cdef Py_ssize_t size = fused.folder.itemsize, lanes = LANE_BYTES // size
    cdef Py_ssize_t turn = lanes * (<int>LEAF_TERMS if fused.way == LONG_ROWS else 1)
    cdef Py_ssize_t rest = rows.length % turn, whole = rows.length - rest, last = max(rest, lanes)
    if rest:
        # A row's last vector overlaps the one before it, and an extreme counts those lanes again.
        rest = last if fused.is_idempotent else rest
        run(fused, fused.plain, rows, out + (turn + rest - last) * size, rows.length - last, last)
    run(fused, fused.folding, rows, out, 0, whole)
    return turn + rest


cdef char* fold_leaves(FusedFold fused, FoldedRows* leaves, char* out, char* area) noexcept nogil:
    """Reduce each of the leaves to FOLDED_BYTES, and return the end of those."""
    fused.folder.later_pass.along(out, area, leaves.count, ROW_BYTES, shorten(fused, leaves, area))
    return out + leaves.count * FOLDED_BYTES


cdef Block fold_long(FusedFold fused, FoldedRows* rows, char* out, char* area) noexcept nogil:
    """Do as the `along` loop does, in which a row's last leaf takes what is left over."""
    cdef Py_ssize_t leaf = LEAF_BYTES // fused.folder.itemsize, row
    cdef Py_ssize_t count = max(1, rows.length // leaf)
    cdef int operand, operands = fused.feed.producer.operand_count
    cdef Block block = Block(
        out, rows.count, count * FOLDED_BYTES // fused.folder.itemsize, count * FOLDED_BYTES
    )
    cdef FoldedRows leaves
    if count == 1:
        fold_leaves(fused, rows, out, area)
        return block
    leaves.more = rows.more
    for row in range(rows.count):
        for operand in range(1, operands):
            leaves.starts[operand] = rows.starts[operand] + row * rows.pitches[operand]
            leaves.pitches[operand] = leaf * step_of(fused, operand)
        leaves.count, leaves.length = count - 1, leaf
        out = fold_leaves(fused, &leaves, out, area)
        for operand in range(1, operands):
            leaves.starts[operand] += (count - 1) * leaves.pitches[operand]
        leaves.count, leaves.length = 1, rows.length - (count - 1) * leaf
        out = fold_leaves(fused, &leaves, out, area)
    return block


cdef void add_four(FusedFold fused, FoldedRows* rows, char* out, const char* before) noexcept nogil:
    """Combine the next four rows with the totals from `before`, and move past them."""
    cdef int row, operand, inputs = fused.feed.producer.operand_count - 1
    rows.more.slots[0], rows.more.slots[1] = out, <char*>before
    for row in range(4):
        for operand in range(1, 1 + inputs):
            rows.more.slots[1 + row * inputs + operand] = rows.starts[operand]
            rows.starts[operand] += rows.pitches[operand]
    fused.folding.run(&rows.more, 1, rows.length)


@cython.final
cdef class FusedFold:
    cdef bint fold(
        self, Call* call, Cursor* cursor, char* out, bint continues, char* area, char* spare
    ) noexcept nogil:
        cdef char* slots[MAX_OPERANDS]
        cdef const char* identity = <char*>self.identity
        cdef char* before = area
        cdef char* after = spare
        cdef FoldedRows rows
        cdef Block block
        cdef int operand
        if not aim(self, &rows, call, cursor):
            return False
        rows.more = More(NULL, NULL, 0, &slots[0], area + BLOCK_BYTES)
        cdef Py_ssize_t row_bytes = rows.length * self.folder.itemsize
        if self.way == ACROSS:
            if rows.count % 4 or row_bytes < WIDE_ROW_BYTES:
                return False
            if continues:
                memcpy(before, out, row_bytes)
            else:
                self.splat(before, identity, NULL, NULL, rows.length, NULL)
            for _ in range(rows.count // 4 - 1):  # not in place, since the last vector steps back
                add_four(self, &rows, after, before)
                before, after = after, before
            add_four(self, &rows, out, before)
        elif self.way == QUARTERS:
            if rows.length % 4 or row_bytes // LEAF_BYTES <= 4:
                return False
            rows.length //= 4
            for operand in range(1, self.feed.producer.operand_count):
                rows.pitches[operand] = rows.length * step_of(self, operand)
            add_four(self, &rows, area, identity)
            block = Block(area, 1, rows.length, 0)
            self.folder.fold_leaves(out, block, &self.folder.later_pass, spare)
        elif rows.count * ROW_BYTES > BLOCK_BYTES or row_bytes < LEAST_ROW_BYTES:
            return False
        elif self.way == SHORT_ROWS:
            block = Block(area, rows.count, shorten(self, &rows, area), ROW_BYTES)
            self.folder.fold_short(out, block, &self.folder.later_pass, spare)
        elif row_bytes >= LONG_ROW_BYTES:
            block = fold_long(self, &rows, spare, area)
            self.folder.fold_with(out, block, &self.folder.later_pass, spare)
        else:
            return False
        return True
