"""The tape: the work that a call has asked for and that has not run yet.

A new array is allocated at once, and filled later. A write to any other array is a store. Every
load sees memory as it was before the pending stores, and no two stores overlap. An op that would
break those rules runs the pending work first.
"""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.math cimport INFINITY

from erased._kernels.fusing.compress cimport compress
from erased._kernels.fusing.blocks cimport enter_pool, leave_pool
from erased._kernels.fusing.geometry cimport (
    ByteRange, may_meet, new_array, root_of, same_layout, same_view, span_of,
    value_of_scalar,
)
from erased._kernels.fusing.references cimport has_references
from erased._kernels.fusing.rules cimport is_python_number
from erased._kernels.fusing.segment cimport Node, Recipe, Segment, is_load, needed, new_segment
from erased._kernels.python.dispatch cimport weak_scalar
from erased._kernels.runtime.system cimport nanoseconds

from erased._kernels.fusing.guard import NEEDS_VALUES

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    void* PyArray_DescrFromScalar(object scalar)
    object PyArray_NewFromDescr(
        void* subtype, void* dtype, int ndim, void* shape, void* strides, void* data, int flags,
        void* parent,
    )

cdef enum:
    MAX_NODES = 768  # a tape with this many nodes is flushed, which bounds a segment's size
    SLACK_BYTES = 1 << 16  # how much more memory the tape may hold than NumPy would
    LARGE_BYTES = 1 << 20  # above this, a destination is worth the check in `is_read_in_parts`
    SPARED_NODES = 24  # the longest formula that `compute` may leave pending, to compute again

cdef double SEGMENT_COST = 3000  # nanoseconds of overhead for each segment that runs
cdef double SEGMENT_BINDING_COST = 20000  # and for one whose layouts are new


@cython.final
@cython.no_gc
cdef class Buffer:
    """Memory that pending work reads or writes. It is dead once only the tape holds its owner."""


@cython.final
@cython.no_gc
cdef class Store:
    """A pending write of `value` to `dest`, which is a view of `buffer`."""


cdef inline bint is_dead(Buffer buffer) noexcept:
    return has_references(<PyObject*>buffer.owner, 1) and (
        buffer.is_new or not cnp.PyArray_Check(buffer.owner)
        or cnp.PyArray_CHKFLAGS(<cnp.ndarray>buffer.owner, cnp.NPY_ARRAY_OWNDATA)
    )


cdef cnp.ndarray scalar_as_array(scalar):
    return PyArray_NewFromDescr(
        <void*>cnp.ndarray, PyArray_DescrFromScalar(scalar), 0, NULL, NULL, value_of_scalar(scalar),
        0, NULL,
    )


cdef Tape new_tape(int limit):
    cdef Tape tape = Tape.__new__(Tape)
    tape.nodes, tape.loads, tape.stores, tape.buffers, tape.limit = [], [], [], [], limit
    tape.repeats = 1
    return tape


@cython.final
@cython.no_gc
cdef class Tape:
    """One call's pending work. An op must make all its `prepare_*` calls before it adds any node,
    since those methods may run the work so far.

    An `observer` is told of each node, by `recorded(node)`, and of each segment, by
    `ran(segment, plan, reason, seconds)`.
    """

    cdef Buffer buffer_of(self, PyObject* owner):
        for buffer in self.buffers:
            if <PyObject*>(<Buffer>buffer).owner == owner:
                return buffer
        return None

    cdef Buffer pending(self, value):
        """Return the unfilled buffer that holds an array or a NumPy scalar, or None."""
        cdef Buffer buffer
        if not self.nodes:
            return None
        cdef char* data = (
            (<cnp.ndarray>value).data if cnp.PyArray_Check(value) else value_of_scalar(value)
        )
        for buffer in self.buffers:
            if buffer.value is not None and buffer.span.start <= data < buffer.span.end:
                return buffer
        return None

    cdef Store store_to(self, cnp.ndarray array):
        """Return the pending store to exactly this view, or None."""
        for store in self.stores:
            if same_view(array, (<Store>store).dest):
                return store
        return None

    cdef bint is_read_in_parts(self, cnp.ndarray dest) except -1:
        """Return whether `dest` is large and overlaps a load of at most half its size, such as a
        column. A stencil's loads are never that small.
        """
        cdef Node node
        for node in self.loads if cnp.PyArray_NBYTES(dest) > LARGE_BYTES else ():
            if (
                2 * cnp.PyArray_SIZE(node.array) <= cnp.PyArray_SIZE(dest)
                and may_meet(dest, node.array)
            ):
                return True
        return False

    cdef bint is_stored_to(self, cnp.ndarray array) except -1:
        for store in self.stores:
            if may_meet(array, (<Store>store).dest):
                return True
        return False

    cdef int prepare_load(self, value) except -1:
        """Run any pending work that a load of `value` could not be expressed on top of."""
        if not self.nodes or not cnp.PyArray_Check(value):
            return 0
        cdef Buffer buffer = self.pending(value)
        if buffer is not None:
            is_view = (
                buffer.mask is None and cnp.PyArray_TYPE(value) == cnp.PyArray_TYPE(buffer.layout)
            )
            return 0 if is_view else self.compute(buffer)
        if self.store_to(value) is None and self.is_stored_to(value):
            self.flush("part of what it wrote was needed")
        return 0

    cdef int prepare_store(self, cnp.ndarray dest) except -1:
        cdef Buffer buffer = self.pending(dest)
        if buffer is not None and (
            dest.data != buffer.span.start or not same_layout(dest, buffer.layout)
        ):
            self.compute(buffer)
        return self.prepare_load(dest)

    cdef int prepare_result(self, Py_ssize_t ours, Py_ssize_t numpys) except -1:
        """Flush if the tape is full, or if a new result would make the call hold more memory than
        NumPy would. The result takes `ours` new bytes here, and `numpys` in plain NumPy. A trial
        only counts, since its plan's memory is checked at the end.
        """
        if len(self.nodes) >= MAX_NODES:
            return self.flush("the segment was full")
        if numpys < SLACK_BYTES:
            return 0
        cdef Py_ssize_t only_held = self.sweep(), new = self.new_bytes()
        self.plain_peak = max(self.plain_peak, new + numpys - only_held)
        if new + ours + self.scratch > self.plain_peak + SLACK_BYTES and self.guard is None:
            self.flush("it held arrays that were no longer in use")
            self.plain_peak = numpys
        return 0

    cdef int make_room(self, Py_ssize_t nbytes) except -1:
        """Free what NumPy would have freed by now, before it makes a result of up to this size."""
        cdef Py_ssize_t peak = self.plain_peak
        if nbytes < SLACK_BYTES:  # then `prepare_result` does not sweep
            self.sweep()
        self.prepare_result(nbytes, nbytes)
        self.plain_peak = min(self.plain_peak, peak)
        return 0

    cdef int count_new(self, value) except -1:
        """Count an eager result towards the call's memory, if only the caller refers to it."""
        if self.plain_peak and cnp.PyArray_CheckExact(value) and root_of(value) == <PyObject*>value:
            if cnp.PyArray_NBYTES(value) >= SLACK_BYTES and has_references(<PyObject*>value, 1):
                self.hold(value).is_new = cnp.PyArray_CHKFLAGS(value, cnp.NPY_ARRAY_OWNDATA)
        return 0

    cdef Py_ssize_t new_bytes(self) noexcept:
        cdef Buffer buffer
        cdef Py_ssize_t total = 0
        for buffer in self.buffers:
            total += (buffer.span.end - buffer.span.start) * buffer.is_new
        return total

    cdef Py_ssize_t sweep(self) except -1:
        """Drop dead buffers and the stores to them. Return the bytes of the dead buffers that must
        stay because pending work reads them.
        """
        cdef Buffer buffer
        cdef Py_ssize_t only_held = 0, index
        for index in reversed(range(len(self.stores))):
            if is_dead((<Store>self.stores[index]).buffer):
                del self.stores[index]
        for index in reversed(range(len(self.buffers))):
            buffer = self.buffers[index]
            if is_dead(buffer):
                if buffer.is_read:
                    only_held += buffer.span.end - buffer.span.start
                    continue
                if buffer.value is not None and buffer.value.is_stored:
                    self.scratch = max(self.scratch, buffer.span.end - buffer.span.start)
                del self.buffers[index]
        return only_held

    cdef Node add(self, Recipe recipe, tuple args, cnp.ndarray array):
        cdef Node node = Node.__new__(Node)
        if self.finalizers is not None and not self.nodes:
            self.finalizers.keep()
        node.recipe, node.args, node.array = recipe, args, array
        self.nodes.append(node)
        if recipe is not None:
            self.has_passes |= recipe.is_pass
            for arg in args if recipe.reads_memory else ():
                (<Node>arg).is_stored = True
            if self.observer is not None:
                self.observer.recorded(node)
        return node

    cdef Buffer hold(self, owner):
        cdef Buffer buffer = self.buffer_of(<PyObject*>owner)
        if buffer is None:
            buffer = Buffer.__new__(Buffer)
            buffer.owner = owner
            if cnp.PyArray_Check(owner):
                buffer.span = span_of(owner)
            self.buffers.append(buffer)
        return buffer

    cdef Node load(self, value):
        """Return the node for the current value of an array, a NumPy scalar or a Python number."""
        cdef Node node
        cdef cnp.ndarray array
        if is_python_number(value):
            node = self.add(None, (), weak_scalar(value)[0])
            node.python_number = value
            return node
        cdef Buffer buffer = self.pending(value)
        if not cnp.PyArray_Check(value):
            if buffer is not None:
                return buffer.value
            node = self.add(None, (), scalar_as_array(value))
            node.source = value
            return node
        array = value
        if buffer is not None:
            if array.data == buffer.span.start and same_layout(array, buffer.layout):
                return buffer.value
            node = self.add(None, (buffer.value,), new_array(array, array.data))
            node.whole, node.offset = buffer.layout, array.data - buffer.span.start
            return node
        cdef Store store = self.store_to(array)
        if store is not None:
            return store.value
        for node in self.loads:
            if same_view(array, node.array):
                return node
        node = self.add(None, (), new_array(array, array.data))
        node.source = buffer = self.hold(<object>root_of(array))
        buffer.is_read = True
        self.loads.append(node)
        return node

    cdef Buffer await_value(self, owner, cnp.ndarray layout, Node value):
        """Register a new array or NumPy scalar, `owner`, to be filled with `value` later."""
        cdef Buffer buffer = Buffer.__new__(Buffer)
        cdef char* data = (
            (<cnp.ndarray>owner).data if cnp.PyArray_Check(owner) else value_of_scalar(owner)
        )
        buffer.owner, buffer.layout, buffer.value, buffer.is_new = owner, layout, value, True
        buffer.span = ByteRange(data, data + cnp.PyArray_NBYTES(layout))
        self.buffers.append(buffer)
        return buffer

    cdef int store(self, cnp.ndarray dest, Node value) except -1:
        cdef Store store
        cdef Buffer buffer = self.pending(dest)
        if buffer is not None:
            buffer.value, buffer.was_spared = value, False
            return 0
        store = self.store_to(dest)
        if store is None:
            store = Store.__new__(Store)
            store.buffer, store.dest = self.hold(<object>root_of(dest)), new_array(dest, dest.data)
            self.stores.append(store)
        store.value = value
        return 0

    cdef int settle(self, value) except -1:
        """Run what an array or a NumPy scalar depends on, so that any code may read it."""
        cdef Buffer buffer = self.pending(value)
        if buffer is not None:
            return self.compute(buffer)
        if self.stores and cnp.PyArray_Check(value) and self.is_stored_to(value):
            self.flush("its values were needed")
        return 0

    cdef int settle_for_write(self, cnp.ndarray dest) except -1:
        """Settle `dest`, and run the work that reads it, so that any code may write to it."""
        self.settle(dest)
        for node in self.loads:
            if may_meet(dest, (<Node>node).array):
                return self.flush("NumPy wrote to what it read")
        return 0

    cdef int compute(self, Buffer wanted) except -1:
        """Fill one buffer, and the live arrays that it is computed from.

        The exception is a short formula that is only reduced to a scalar. Its array is often never
        needed again, so it is left pending, but only once.
        """
        cdef Buffer buffer
        cdef Node node
        if self.guard is not None:
            self.guard.refuse(NEEDS_VALUES)
        if wanted.mask is not None:
            return self.compute_selection(wanted)
        self.sweep()
        cdef list nodes = needed(self.nodes, [wanted.value]), filled = [], spared = []
        for store in self.stores:
            if (<Store>store).value.number >= 0:
                return self.flush("its values were needed")
        is_cheap = len(nodes) <= SPARED_NODES and not any([
            node.recipe is not None and node.recipe.is_pass and node.array.ndim for node in nodes
        ])
        for buffer in self.buffers:
            if buffer.value is not None and buffer.value.number >= 0 and buffer.mask is None:
                may_wait = is_cheap and not (buffer.was_spared or wanted.layout.ndim)
                (spared if may_wait and buffer.layout.ndim else filled).append(buffer)
        cdef list dests = [new_array(buffer.layout, buffer.span.start) for buffer in filled]
        self.run(
            new_segment(nodes, [buffer.value for buffer in filled], dests, len(dests)),
            "its values were needed"
        )
        for buffer in spared:
            buffer.was_spared = True
        for buffer, dest in zip(filled, dests):  # turn each filled node into a load
            node, buffer.value = buffer.value, None
            node.recipe, node.args, node.whole = None, (), None
            node.array, node.source = dest, buffer
            self.loads.append(node)
        return forget_done(self)

    cdef int compute_selection(self, Buffer buffer) except -1:
        cdef cnp.ndarray whole = buffer.value.array
        if not (is_load(buffer.value) and cnp.PyArray_IS_C_CONTIGUOUS(whole)):
            previous = enter_pool()
            try:
                whole = cnp.PyArray_EMPTY(whole.ndim, whole.shape, cnp.PyArray_TYPE(whole), 0)
            finally:
                leave_pool(previous)
            self.run(
                new_segment(needed(self.nodes, [buffer.value]), [buffer.value], [whole], 1),
                "the elements that a mask picks were needed",
            )
        compress(buffer.owner, whole, cnp.PyArray_GETCONTIGUOUS(buffer.mask.array))
        buffer.value = buffer.mask = None
        return 0

    cdef Segment everything(self):
        """Return a segment of all the pending work whose results are live, or None. The caller must
        have computed any selections.
        """
        cdef Buffer buffer
        self.sweep()
        cdef list filled = [buffer for buffer in self.buffers if buffer.value is not None]
        cdef list values = [buffer.value for buffer in filled]
        cdef list dests = [new_array(buffer.layout, buffer.span.start) for buffer in filled]
        for store in self.stores:
            values.append((<Store>store).value)
            dests.append((<Store>store).dest)
        return (
            new_segment(needed(self.nodes, values), values, dests, len(filled)) if values else None
        )

    cpdef int flush(self, reason) except -1:
        """Run all the pending work. If that fails, it is all still pending."""
        cdef Buffer buffer
        if self.guard is not None:
            self.guard.refuse(reason)
        self.epoch, self.unborn, self.plain_peak = self.epoch + 1, NULL, 0
        if not (self.nodes or self.buffers):
            return 0
        self.pauses += 1  # since the compiler and finalizers are Python
        try:
            for buffer in self.buffers:
                if buffer.mask is not None and not is_dead(buffer):
                    self.compute_selection(buffer)
            buffer = None
            self.run(self.everything(), reason)
            self.scratch, self.has_passes = 0, False
            del self.nodes[:], self.loads[:], self.stores[:], self.buffers[:]
            if self.finalizers is not None:
                del self.finalizers.kept[:]
        finally:
            self.pauses -= 1
        return 0

    cdef int run(self, Segment segment, reason) except -1:
        if segment is None:
            return 0
        self.binding += SEGMENT_BINDING_COST * segment.find_plan(
            1 if self.observer is None else INFINITY  # which shows the plan that repeats would get
        )
        cdef double start = nanoseconds() if self.observer is not None else 0
        segment.launch(self.limit)
        self.gain -= SEGMENT_COST + segment.traffic_cost()
        if self.observer is not None:
            self.observer.ran(segment, segment.plan, reason, (nanoseconds() - start) * 1e-9)
        return 0


cdef int forget_done(Tape tape) except -1:
    """Drop the nodes and buffers that are no longer needed, after part of the work has run."""
    cdef Buffer buffer
    cdef Node node
    cdef list roots = [(<Store>store).value for store in tape.stores]
    for buffer in tape.buffers:
        buffer.is_read = False
        roots += [node for node in (buffer.value, buffer.mask) if node is not None]
    tape.nodes = needed(tape.nodes, roots)
    tape.loads = [node for node in tape.loads if node.number >= 0]
    tape.has_passes = any([node.recipe is not None and node.recipe.is_pass for node in tape.nodes])
    for node in tape.loads:
        (<Buffer>node.source).is_read = True
    tape.sweep()
    return 0
