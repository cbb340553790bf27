"""Overwrites an array that it also reads, a piece at a time and one piece behind."""

cimport cython

from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.nest cimport round_up
from erased._kernels.runtime.step cimport Call, Step, run_steps
from erased._kernels.runtime.tables cimport new_table
from erased._kernels.runtime.view cimport ARENA, CONSTANTS, FIRST_OPERAND, MAX_BUFFERS, View

cdef enum:  # the columns of a table of operands
    BUFFER
    OFFSET
    MOTION

RING_BUFFER = MAX_BUFFERS


@cython.final
cdef class WaveStep(Step):
    """For each wave, `computing` fills `ring_bytes` of the ring, and then `storing` empties what
    the wave before left there. Both share their work among threads.

    `starts` are as for a `SlabStep`, with one long axis.
    """

    cdef tuple computing, storing
    cdef list starts
    cdef Py_ssize_t[:, ::1] operands
    cdef Py_ssize_t waves, ring_bytes, arena_bytes

    def __init__(
        self, computing, storing, list starts, Py_ssize_t arena_bytes, Py_ssize_t ring_bytes
    ):
        cdef View view = starts[0]
        self.computing, self.storing, self.starts = tuple(computing), tuple(storing), starts
        self.waves, axis = view.size, view.shape.index(view.size)
        self.operands = new_table(len(starts), MOTION + 1)
        for operand, view in enumerate(starts):
            self.operands[operand, <int>BUFFER] = view.buffer
            self.operands[operand, <int>OFFSET] = view.offset
            self.operands[operand, <int>MOTION] = view.strides[axis]
        self.ring_bytes, self.arena_bytes = round_up(ring_bytes, CACHE_LINE), arena_bytes
        steps = self.computing + self.storing
        self.scratch_bytes = max([step.scratch_bytes for step in steps])
        self.scratch_bytes += 2 * self.ring_bytes + arena_bytes
        self.units, self.cost = 1, self.waves * sum([step.cost for step in steps])

    cdef int run_wave(self, tuple steps, Call* call, Py_ssize_t wave) noexcept nogil:
        cdef char* buffers[MAX_BUFFERS + 1]
        cdef char** outer = call.buffers
        cdef char* ring = call.scratch
        for operand in range(self.operands.shape[0]):
            buffers[FIRST_OPERAND + operand] = <char*>(
                <size_t>outer[self.operands[operand, <int>BUFFER]]
                + self.operands[operand, <int>OFFSET] + wave * self.operands[operand, <int>MOTION]
            )
        buffers[<int>CONSTANTS], buffers[<int>ARENA] = NULL, ring + 2 * self.ring_bytes
        buffers[<int>MAX_BUFFERS] = ring + wave % 2 * self.ring_bytes
        call.buffers, call.scratch = buffers, buffers[<int>ARENA] + self.arena_bytes
        cdef int status = run_steps(steps, call)
        call.buffers, call.scratch = outer, ring
        return status

    cdef int run(self, Call* call) noexcept nogil:
        cdef int status = self.run_wave(self.computing, call, 0)
        for wave in range(1, self.waves):
            status = status or self.run_wave(self.computing, call, wave)
            status = status or self.run_wave(self.storing, call, wave - 1)
        return status or self.run_wave(self.storing, call, self.waves - 1)

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return max([(<Step>step).workspace_bytes() for step in self.computing + self.storing])

    def describe(self):
        return f"{self.waves} waves, in place"

    def explain(self, int budget):
        lines = [step.explain(budget) for step in self.computing + self.storing]
        return "\n     ".join([self.describe(), *lines])
