"""A segment: pending work that runs as one plan, and the key that finds that plan.

A segment is a pure function from views to views. It is compiled for its structure and bound to its
layouts. Addresses and numbers are supplied at run time.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

cimport erased._kernels.fusing.references

from erased._kernels.fusing.blocks cimport LEAST_POOLED_BYTES, enter_pool, leave_pool
from erased._kernels.fusing.geometry cimport may_meet, same_view
from erased._kernels.fusing.rules cimport hooks
from erased._kernels.python.binder cimport EXTENTS, FIXED, OPERANDS
from erased._kernels.python.cache cimport PlanCache
from erased._kernels.python.plan cimport Plan
from erased._kernels.runtime.machine cimport tuning
from erased._kernels.runtime.view cimport FIRST_OPERAND

cnp.import_array()

cdef enum:
    KEPT_SEGMENTS = 2048
    # A destination's relation to the loads is the index of the one load that is the same view, or:
    SEPARATE = -1  # it overlaps no load
    MEETS_LOADS = -2  # it overlaps loads in any other way

OVERLAPS_LOADS = MEETS_LOADS
# Nanoseconds per byte of memory traffic. From THREADED_BYTES on, threads cut that to
# THREADED_SHARE.
cdef double BYTE_COST = 0.02, THREADED_BYTES = 2e6, THREADED_SHARE = 0.6
NANOSECONDS_FOR_A_BYTE = BYTE_COST
cdef PlanCache plans = PlanCache(KEPT_SEGMENTS, binds=True)
cdef tuple ROLES = (FIXED, OPERANDS, EXTENTS)


@cython.final
@cython.no_gc
cdef class Recipe:
    """How to compute one result of a NumPy call, for given operand layouts.

    Its `source` can trace the `graph` again, given the operands that are `used` and the `extents`:
    those of the other operands, and those among the arguments. A bound recipe has no graph.
    `gain` estimates NumPy's time in nanoseconds. `is_pass` means that it needs its own pass over
    memory, as a reduction does. `reads_memory` means that its operands must be stored and cannot be
    fused in, as for a product.
    """

    def __init__(
        self, source, graph, tuple extents, result, double picoseconds, bint is_pass,
        bint is_scalar, bint reads_memory,
    ):
        self.source, self.serial, self.used = source, source.serial, source.used
        self.graph, self.extents, self.result, self.gain = graph, extents, result, picoseconds / 1e3
        self.is_pass, self.is_scalar, self.reads_memory = is_pass, is_scalar, reads_memory


@cython.final
@cython.no_gc
cdef class Node:
    """A value on a tape, which is one of three things.

    With a `recipe`, it is that recipe's result for `args`. With only `args`, it is the view
    `array`, at `offset`, of a value that would be stored as `whole`. With neither, it is a load of
    `array`.
    """


cdef list needed(list nodes, list roots):
    cdef Node node
    cdef list kept = []
    for node in nodes:
        node.number = -1
    for node in roots:
        node.number = 0
    for node in reversed(nodes):
        if not node.number:
            for arg in node.args:
                (<Node>arg).number = 0
    for node in nodes:
        if not node.number:
            node.number = len(kept)
            kept.append(node)
    return kept


cdef Py_ssize_t relation(cnp.ndarray dest, list loads) noexcept:
    cdef Py_ssize_t index, found = SEPARATE
    for index in range(len(loads)):
        if may_meet(dest, (<Node>loads[index]).array):
            if found != SEPARATE or not same_view(dest, (<Node>loads[index]).array):
                return MEETS_LOADS
            found = index
    return found


cdef dict find_anchors(list dests, list relations, list loads):
    """Map each load that a large store overlaps, as in a stencil, to that store's index and the
    load's byte offset from it. A plan that knows these offsets can work in place.
    """
    cdef cnp.ndarray dest
    cdef dict anchors = {}, met
    for number, dest in enumerate(dests):
        if relations[number] != MEETS_LOADS or cnp.PyArray_NBYTES(dest) <= tuning.cache_bytes:
            continue
        met = {
            n: (number, (<Node>load).array.data - dest.data)
            for n, load in enumerate(loads) if may_meet(dest, (<Node>load).array)
        }
        if met.keys().isdisjoint([*anchors, *relations]):
            anchors.update(met)
    return anchors


cdef inline int64_t* write_layout(int64_t* word, cnp.ndarray array, bint is_exact) noexcept:
    word[0] = cnp.PyArray_TYPE(array) << 8 | array.ndim
    for axis in range(array.ndim * is_exact):
        word[1 + 2 * axis] = array.shape[axis]
        word[2 + 2 * axis] = array.strides[axis] if array.shape[axis] > 1 else 0
    return word + 1 + 2 * array.ndim * is_exact


cdef bytes key_of(Segment segment, bint is_exact):
    """Return a key that is equal just for segments that can share a plan. Unless it `is_exact`,
    it leaves out all that `arguments_of` lists, and so gives the structure."""
    cdef Node node
    cdef Py_ssize_t words = 3 + 3 * len(segment.anchors)
    for node in segment.nodes:
        words += 5 + len(node.args) + 2 * node.array.ndim
        words += 2 * node.whole.ndim if node.whole is not None else 0
        words += len(node.recipe.extents) if node.recipe is not None else 0
    for dest in segment.dests:
        words += 3 + 2 * (<cnp.ndarray>dest).ndim
    memory = bytearray(words * sizeof(int64_t))
    cdef int64_t* start = <int64_t*><char*>memory
    cdef int64_t* word = start + 3
    start[0], start[1], start[2] = len(segment.nodes), len(segment.anchors), segment.new_count
    for load, (output, offset) in segment.anchors.items():
        word[0], word[1], word[2] = load, output, offset * is_exact
        word += 3
    for node in segment.nodes:
        word[0], word[1] = node.recipe.serial if node.recipe is not None else -1, len(node.args)
        word += 2
        for arg in node.args:
            word[0] = (<Node>arg).number
            word += 1
        if node.recipe is not None:
            for extent in node.recipe.extents if is_exact else ():
                word[0] = extent
                word += 1
            continue
        word = write_layout(word, node.array, is_exact)
        if node.args:
            word[0] = node.offset * is_exact
            word = write_layout(word + 1, node.whole, is_exact)
    for index in range(len(segment.dests)):
        word[0], word[1] = (<Node>segment.values[index]).number, segment.relations[index]
        word = write_layout(word + 2, <cnp.ndarray>segment.dests[index], is_exact)
    return (<char*>start)[:(word - start) * sizeof(int64_t)]


cdef tuple arguments_of(owner):
    """Return the arguments of `compile_segment`."""
    cdef Segment segment = owner
    cdef Node node
    cdef list arrays = [], numbers = []
    for node in segment.nodes:
        if node.recipe is not None:
            numbers += node.recipe.extents
        elif node.args:
            arrays += node.array, node.whole
            numbers.append(node.offset)
        else:
            arrays.append(node.array)
    numbers += [offset for _, offset in segment.anchors.values()]
    return key_of(segment, False), arrays + segment.dests, numbers


@cython.final
@cython.no_gc
cdef class Segment:
    """Computes `nodes`, and writes each of `values` to its place among `dests`. The first
    `new_count` of those are new arrays."""

    cdef int find_plan(self, double runs) except -1:
        """Find or bind the plan, which is to be run so many times. Return whether it was new."""
        cdef bint is_new
        self.plan = plans.get_lazily(
            hooks.compile, self, (), key_of(self, True), arguments_of, ROLES, runs, &is_new
        )
        return is_new

    cdef double traffic_cost(self) noexcept:
        """Estimate the nanoseconds to read and write the arrays, which NumPy would spend too."""
        cdef double total = 0
        for load in self.loads:
            total += cnp.PyArray_NBYTES((<Node>load).array)
        for dest in self.dests:
            total += cnp.PyArray_NBYTES(<cnp.ndarray>dest)
        return total * BYTE_COST * (1 if total < THREADED_BYTES else THREADED_SHARE)

    cdef int launch(self, int limit) except -1:
        cdef Py_ssize_t index, first_load = FIRST_OPERAND + len(self.dests)
        memory = bytearray((first_load + len(self.loads)) * sizeof(char*))
        cdef char** buffers = <char**><char*>memory
        for index in range(len(self.dests)):
            buffers[FIRST_OPERAND + index] = (<cnp.ndarray>self.dests[index]).data
        for index in range(len(self.loads)):
            buffers[first_load + index] = (<Node>self.loads[index]).array.data
        return launch(self.plan, buffers, limit)


cdef Segment new_segment(list nodes, list values, list dests, Py_ssize_t new_count):
    cdef Segment segment = Segment.__new__(Segment)
    segment.nodes, segment.values, segment.dests = nodes, values, dests
    segment.new_count = new_count
    segment.loads = [node for node in nodes if is_load(<Node>node)]
    segment.relations = [relation(<cnp.ndarray>dest, segment.loads) for dest in dests]
    segment.anchors = find_anchors(dests, segment.relations, segment.loads)
    return segment


cdef int launch(Plan plan, char** buffers, int limit) except -1:
    """Run a plan without its operand checks, which the segment's structure makes redundant."""
    if plan.scratch_bytes < LEAST_POOLED_BYTES:
        return plan.launch(buffers, limit)
    previous = enter_pool()
    try:
        return plan.launch(buffers, limit)
    finally:
        leave_pool(previous)
