"""A segment's nodes, where its outputs go, and the key that finds its plan."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

import itertools

from erased._kernels.lazy.geometry cimport embodied, ghost_offset, may_meet, same_layout, same_view
from erased._kernels.lazy.references cimport is_sole_reference
from erased._kernels.python.plan cimport Plan
from erased._kernels.runtime.machine cimport tuning
from erased._kernels.runtime.view cimport FIRST_OPERAND

cnp.import_array()

cdef enum:
    SEPARATE = -1  # an output's relation to the loads, unless it is the number of the one it is
    MEETS_LOADS = -2

cdef int OWN_AND_WRITABLE = cnp.NPY_ARRAY_OWNDATA | cnp.NPY_ARRAY_WRITEABLE
cdef object next_serial = itertools.count().__next__
ASIDE = MEETS_LOADS


@cython.final
cdef class Recipe:
    """An op with its attributes, checked for operands of some layouts.

    One that `runs_alone` can fail on its data, so it is never put off. One that `checks_divisor`
    cannot, if that is a positive Python integer. One that `fuses` is element-wise, or else
    `assembles` a pad or a concatenation.
    """

    def __init__(
        self, op, attributes=(), result=None, Py_ssize_t traffic=0, *, bint fuses=False,
        bint assembles=False, bint is_copy=False, bint runs_alone=False, bint checks_divisor=False,
    ):
        self.op, self.attributes, self.result, self.traffic = op, attributes, result, traffic
        self.fuses, self.is_copy, self.serial = fuses, is_copy, next_serial()
        self.runs_alone, self.checks_divisor, self.assembles = runs_alone, checks_divisor, assembles


@cython.final
@cython.no_gc
cdef class Node:
    """A recipe's result; or the view `array` of its one argument, as that would lie in `whole`; or
    a load of `array`, which is a Python number if it has a `role`."""


cdef list needed(list nodes, list roots):
    """What `roots` depend on, in order, each with its place there as its number."""
    cdef Node node
    cdef list kept = []
    for node in nodes:
        node.number = 0
    for node in roots:
        node.number = 1
    for node in reversed(nodes):
        for arg in node.args if node.number else ():
            (<Node>arg).number = 1
    for node in nodes:
        if node.number:
            node.number = len(kept)
            kept.append(node)
    return kept


cdef dict spare_loads(list nodes, list stores):
    """Those whose arrays nothing else has, each with the number of the last node to read it."""
    cdef Node node
    cdef dict spare = {}
    for node in nodes:
        if node.recipe is None and not node.args and node.array.ndim:
            is_only_here = is_sole_reference(<PyObject*>node.array)
            if is_only_here and cnp.PyArray_CHKFLAGS(node.array, OWN_AND_WRITABLE):
                spare[node] = node.number
        for arg in node.args:
            if arg in spare:  # a view may be read much later
                spare[arg] = max(spare[arg], len(nodes) if node.recipe is None else node.number)
    for _, value in stores:
        spare.pop(value, None)
    return spare


cdef tuple placed(Node node, cnp.ndarray whole, list loads, dict spare):
    """A new array's output. It takes the memory of one that is no longer needed, if it can."""
    cdef Node load
    for load, last_read in spare.items():
        if last_read <= node.number and same_layout(load.array, whole):
            del spare[load]
            return node, load.array, loads.index(load)
    return node, embodied(whole), SEPARATE


cdef Py_ssize_t relation(cnp.ndarray dest, list loads) noexcept:
    cdef Py_ssize_t index, found = SEPARATE
    for index in range(len(loads)):
        if may_meet(dest, (<Node>loads[index]).array):
            if found != SEPARATE or not same_view(dest, (<Node>loads[index]).array):
                return MEETS_LOADS
            found = index
    return found


cdef dict anchored(list outputs, list loads):
    """For the loads that a large store meets, as a stencil's do: that store, and their offsets from
    it. A plan that knows those can work in place."""
    cdef cnp.ndarray dest
    cdef dict anchors = {}, met
    for number, (_, dest, related) in enumerate(outputs):
        if related != MEETS_LOADS or cnp.PyArray_NBYTES(dest) <= tuning.cache_bytes:
            continue
        met = {
            n: (number, (<Node>load).array.data - dest.data)
            for n, load in enumerate(loads) if may_meet(dest, (<Node>load).array)
        }
        taken = [*anchors, *[output[2] for output in outputs]]
        if met.keys().isdisjoint(taken):
            anchors.update(met)
    return anchors


cdef inline int64_t* write_layout(int64_t* word, cnp.ndarray array) noexcept:
    word[0] = cnp.PyArray_TYPE(array) << 8 | array.ndim
    for axis in range(array.ndim):
        word[1 + 2 * axis] = array.shape[axis]
        word[2 + 2 * axis] = array.strides[axis] if array.shape[axis] > 1 else 0
    return word + 1 + 2 * array.ndim


cdef bytes structure(list nodes, list outputs, dict anchors):
    """Equal just for segments that one plan serves. A load's role is in the recipe that uses it."""
    cdef Node node
    cdef Py_ssize_t room = 2 + 3 * len(anchors)
    for node in nodes:
        room += 5 + len(node.args) + 2 * node.array.ndim
        room += 2 * node.whole.ndim if node.whole is not None else 0
    for _, array, _ in outputs:
        room += 3 + 2 * (<cnp.ndarray>array).ndim
    memory = bytearray(room * sizeof(int64_t))
    cdef int64_t* start = <int64_t*><char*>memory
    cdef int64_t* word = start + 2
    start[0], start[1] = len(nodes), len(anchors)
    for load, (output, offset) in anchors.items():
        word[0], word[1], word[2] = load, output, offset
        word += 3
    for node in nodes:
        word[0], word[1] = node.recipe.serial if node.recipe is not None else -1, len(node.args)
        word += 2
        for arg in node.args:
            word[0] = (<Node>arg).number
            word += 1
        if node.recipe is None:
            word = write_layout(word, node.array)
            if node.args:
                word[0] = ghost_offset(node.array)
                word = write_layout(word + 1, node.whole)
    for node, array, related in outputs:
        word[0], word[1] = node.number, related
        word = write_layout(word + 2, <cnp.ndarray>array)
    return (<char*>start)[:(word - start) * sizeof(int64_t)]


cdef int launch(Plan plan, list arrays, int limit) except -1:
    """The structure has settled all that a plan's own checks would."""
    cdef char** buffers = <char**>PyMem_Malloc((FIRST_OPERAND + len(arrays)) * sizeof(char*))
    if buffers == NULL:
        raise MemoryError
    for index in range(len(arrays)):
        buffers[FIRST_OPERAND + index] = (<cnp.ndarray>arrays[index]).data
    try:
        return plan.launch(buffers, limit)
    finally:
        PyMem_Free(buffers)
