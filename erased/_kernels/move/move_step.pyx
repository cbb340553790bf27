"""The move kernel: any strided copy, keyed by item size alone."""

from erased._kernels.runtime.view cimport locate
from erased._kernels.move.move_planner cimport plan_move
from erased._kernels.runtime.step cimport OK, Call


cdef class MoveStep(Step):
    """Copies `source`, which broadcasts, to `dest`, which is not empty.

    `traffic` is how many bytes the whole job touches, if this is only a part of it. A move that
    may not be `staged` uses no workspace.
    """

    def __init__(self, View dest, View source, double traffic=-1, bint staged=True):
        self.dest, self.source = dest, source
        if traffic < 0:
            traffic = 2.0 * dest.size * dest.itemsize
        self.move = plan_move(
            dest.shape, dest.strides, source.broadcast(dest.shape).strides, dest.itemsize,
            staged, traffic,
        )
        self.units, self.cost = self.move.tiles, self.move.cost

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        self.move.run(
            locate(self.dest, call.buffers), locate(self.source, call.buffers), first, stop,
            workspace,
        )
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return 0 if self.move.flush == NULL else Step.workspace_bytes(self)

    def describe(self):
        return f"move: {self.move.describe()}"
