"""Chooses between the network and the partition."""

from erased._kernels.move.move_step cimport MoveStep
from erased._kernels.runtime.step cimport Step, in_turn
from erased._kernels.runtime.view cimport View

from erased._kernels.python.layout import Layout
from erased._kernels.sort.network_step import NetworkStep
from erased._kernels.sort.partition_step import partition_steps
from erased.dtypes import name_of

cdef enum:
    LONGEST_NETWORK = 8192
    LONE_ROW = 1024, BUSY_BYTES = 16  # such a row is partitioned, if most lanes would be idle


cdef View backwards(View view):
    cdef Py_ssize_t last = len(view.shape) - 1
    return view.sliced(last, view.shape[last] - 1, view.shape[last], -1)


cdef bint has_dense_rows(View view) except -1:
    return view.is_dense() and list(view.strides) == sorted(view.strides, reverse=True)


def plan_sort(View dest, View source, int axis, bint descending, allocate):
    """Return the step that sorts along an axis, stably. Neither view is empty."""
    order = [x for x in range(len(dest.shape)) if x != axis and dest.shape[x] > 1] + [axis]
    dest, source, kind = dest.picked(order), source.picked(order), name_of(dest.dtype)
    cdef Py_ssize_t length = dest.shape[len(order) - 1]
    cdef bint is_lone = length >= LONE_ROW and dest.size // length * dest.itemsize < BUSY_BYTES
    if length <= LONGEST_NETWORK and not is_lone:
        if descending:
            dest, source = backwards(dest), backwards(source)
        return NetworkStep(dest, source, kind)
    cdef View rows = source, result = dest
    cdef list before = [], after = []
    if not has_dense_rows(source):
        before.append(MoveStep(rows := allocate(Layout(dest.dtype, dest.shape)), source))
    if descending or not has_dense_rows(dest):
        result = allocate(Layout(dest.dtype, dest.shape))
        after.append(MoveStep(dest, backwards(result) if descending else result))
    cdef list steps = partition_steps(result, rows, kind, descending, allocate)
    cdef Step step = in_turn(before + steps + after)
    step.borrows = True
    return step
