"""Computes an element-wise result a tile at a time, for a step that would have read it stored.

The reader cuts its tiles as if the result were stored, so its own result keeps its bits. It may
have merged axes that the producer's inputs keep apart, so it asks for a tile as runs of the
flattened result.
"""

cimport cython

from erased._kernels.elementwise.elementwise_step cimport (
    Frame, Track, lay_out, packed_input, run_sheet, start_of
)
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.nest cimport round_up


cdef Feed new_feed(ElementwiseStep producer, Nest nest, int operand):
    cdef Feed feed = Feed.__new__(Feed)
    cdef Py_ssize_t itemsize = producer.operands[0].itemsize, stride = itemsize
    cdef int place, axis
    if not producer.in_order:
        return None
    feed.producer, feed.nest = producer, nest
    nest.order_by(operand, feed.axes)
    for place in range(nest.rank):
        axis = feed.axes[place]
        feed.steps[axis], feed.strides[axis] = nest.stride(axis, operand) // itemsize, stride
        stride *= nest.tile(axis)
        if not feed.run_rank and (nest.tile(axis) < nest.extent(axis) or place == nest.rank - 1):
            # Runs that lie apart in the whole must here too, or the reader would join them.
            feed.run_rank, stride = place + 1, round_up(stride, CACHE_LINE) + CACHE_LINE
    feed.tile_bytes = stride
    feed.workspace_bytes = stride + producer.workspace_bytes()
    return feed


@cython.final
cdef class Feed:
    cdef void fill(self, Call* call, Cursor* cursor, char* workspace) noexcept nogil:
        cdef Py_ssize_t index[MAX_AXES]
        cdef Py_ssize_t start = 0, run = 1, moved
        cdef int place, axis
        cdef Frame frame
        cdef char* out = workspace
        lay_out(self.producer, &frame, call, workspace + self.tile_bytes)
        for place in range(self.nest.rank):
            axis, index[place] = self.axes[place], 0
            start += cursor.start[axis] * self.steps[axis]
            run *= self.nest.length(cursor, axis) if place < self.run_rank else 1
        while True:
            produce(self.producer, &frame, out, start, start + run)
            for place in range(self.run_rank, self.nest.rank):
                axis = self.axes[place]
                moved = 1 if index[place] + 1 < self.nest.length(cursor, axis) else -index[place]
                index[place] += moved
                start, out = start + moved * self.steps[axis], out + moved * self.strides[axis]
                if moved == 1:
                    break
            else:
                return


cdef void produce(
    ElementwiseStep step, Frame* frame, char* out, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Compute elements `start` to `stop` of the result into `out`. Each turn does part of a line,
    or the whole lines that are left of one sheet."""
    cdef Cursor element, tile
    cdef Py_ssize_t rest, within, size, line, rows, length
    cdef int axis, operand, variant
    cdef Track* track
    while start < stop:
        rest, within, size, line, rows = start, 0, 1, 1, 1
        for axis in range(step.nest.rank):
            element.start[axis] = rest % step.nest.extent(axis)
            rest //= step.nest.extent(axis)
            tile.start[axis] = element.start[axis] // step.nest.tile(axis) * step.nest.tile(axis)
            within += (element.start[axis] - tile.start[axis]) * size
            size *= step.nest.length(&tile, axis)
            if axis < step.line_rank:
                line = size
            elif axis == step.line_rank:
                rows = tile.start[axis] + step.nest.length(&tile, axis) - element.start[axis]
        length = min(line - within % line, stop - start)
        rows = min(rows, (stop - start) // line) if length == line else 1
        variant = step.nest.variant(&tile, step.ragged) if step.pack_bytes else 0
        frame.slots[0], frame.tracks[0].pitch = out, line * frame.tracks[0].step
        for operand in range(1, step.operand_count):
            track, frame.slots[operand] = &frame.tracks[operand], start_of(step, frame, operand)
            if step.operands[operand].packer == NULL:
                frame.slots[operand] += step.nest.offset(&element, operand)
                track.pitch = step.nest.stride(step.line_rank, operand) if rows > 1 else 0
            else:
                track.pitch, track.tile = line * track.step, frame.slots[operand]
                frame.slots[operand] = within * track.step + packed_input(
                    step, frame, operand, track.tile + step.nest.offset(&tile, operand), variant
                )
        run_sheet(step, frame, rows, length)
        start, out = start + rows * length, out + rows * length * frame.tracks[0].step
