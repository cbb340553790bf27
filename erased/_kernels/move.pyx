"""The move kernel: any strided copy, keyed by item size alone."""

from erased._kernels.layout cimport locate
from erased._kernels.machine cimport tuning
from erased._kernels.move_planner cimport plan_move
from erased._kernels.step cimport OK, Call


cdef class MoveStep(Step):
    """Copies `source`, which broadcasts, to `dest`, which is not empty."""

    def __init__(self, View dest, View source, Py_ssize_t traffic=-1):
        self.dest, self.source = dest, source
        if traffic < 0:
            traffic = min(dest.size * dest.itemsize, tuning.stream_bytes) * 2
        self.move = plan_move(
            dest.shape, dest.strides, source.broadcast(dest.shape).strides, dest.itemsize,
            True, traffic,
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

    def describe(self):
        return f"move: {self.move.describe()}"
