"""Replays a call that was a single segment: checks its guard and runs its plan, with no Python."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject

import numpy as np

from erased._kernels.fusing.blocks cimport LEAST_POOLED_BYTES, enter_pool, leave_pool
from erased._kernels.fusing.geometry cimport (
    ByteRange, is_numpys_memory, meta, new_array, span_holds, span_of, spans_meet, value_of_scalar,
)
from erased._kernels.fusing.guard cimport Guard, reread
from erased._kernels.fusing.references cimport has_references
from erased._kernels.fusing.rules cimport is_atom
from erased._kernels.fusing.segment cimport Node, Segment, launch
from erased._kernels.fusing.tape cimport Buffer, Store, Tape
from erased._kernels.python.dispatch cimport weak_scalar
from erased._kernels.runtime.step_list cimport LASTING_RUNS
from erased._kernels.runtime.view cimport FIRST_OPERAND

from erased.errors import ErasedError

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef enum:
    STACK_OPERANDS = 32  # with more operands, the table of their addresses goes on the heap
    MAX_NESTING = 32  # of containers in the function's result
    SPARE_BYTES = 1 << 20  # how far the plan's memory may exceed NumPy's peak

cdef enum Kind:
    NEW_ARRAY
    NEW_SCALAR
    VIEW  # a view of the array in a slot
    NUMBER  # the number in a slot
    INTEGER  # the Python int in a slot
    FIXED  # a constant that the trial made

MISSED = object()
cdef object flags_type = type(np.empty(0).flags)  # which belong to one array


@cython.final
cdef class ArraySource:
    """Where one of the plan's arrays comes from."""

    cdef Kind kind
    cdef Py_ssize_t slot, offset
    cdef cnp.ndarray array
    cdef object extra  # what keeps a fixed array alive


@cython.final
cdef class ResultSlot:
    """A placeholder in the function's result, for the value in slot `number`."""

    cdef Py_ssize_t number


cdef ArraySource operand(Kind kind, cnp.ndarray array, Py_ssize_t slot=0, extra=None):
    cdef ArraySource found = ArraySource.__new__(ArraySource)
    found.kind, found.array, found.slot, found.extra = kind, array, slot, extra
    return found


cdef ArraySource view_of(Guard guard, cnp.ndarray view, dict arrays):
    """Locate `view` within one of `arrays`, the guard's arrays by slot. Return None if it overlaps
    none of them, and end the trial if it overlaps one only in part.
    """
    cdef ArraySource found = None
    for slot, array in arrays.items():
        if span_holds(span_of(array), span_of(view)):
            found = operand(VIEW, None, slot)
            found.offset = view.data - (<cnp.ndarray>array).data
            return found
    guard.use_values(view)
    return None


cdef ArraySource loaded(Guard guard, Node node, dict arrays):
    """Return where a replay finds the data of a load."""
    number = node.source if node.python_number is None else node.python_number
    cdef Py_ssize_t slot = -1 if type(number) is Buffer else guard.slot_of(number)
    if slot >= 0:
        return operand(INTEGER if type(number) is int else NUMBER, None, slot)
    found = view_of(guard, node.array, arrays) if type(number) is Buffer else None
    if found is None and type(number) is Buffer:
        if not has_references(<PyObject*>(<Buffer>number).owner, 1):  # so the trial did not make it
            guard.refuse("it reads an array that no later call could find")
    return found or operand(FIXED, node.array, 0, node.source)


cdef object with_slots(Guard guard, value, dict made, set seen, int depth):
    """Return a template of the function's result, with a `ResultSlot` for each value that a call
    reads or computes. `filled` is the inverse.
    """
    cdef ResultSlot slot = ResultSlot.__new__(ResultSlot)
    slot.number = made.get(id(value), guard.slot_of(value))
    kind = type(value)
    if slot.number >= 0:
        return slot
    is_tuple = kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    if (is_tuple or kind is list or kind is dict) and depth < MAX_NESTING:
        if id(value) in seen and not is_tuple:
            guard.refuse("it returns a container twice")
        seen.add(id(value))
        parts = value.values() if kind is dict else value
        entries = [with_slots(guard, x, made, seen, depth + 1) for x in parts]
        return kind, tuple(value) if kind is dict else None, entries
    if not is_atom(value) or kind is flags_type:
        guard.refuse(f"it returns a {'view' if kind is cnp.ndarray else kind.__name__}")
    return value


cdef object filled(result, list values):
    if type(result) is ResultSlot:
        return values[(<ResultSlot>result).number]
    if type(result) is not tuple:
        return result
    kind, keys, parts = <tuple>result
    cdef list entries = [filled(part, values) for part in <list>parts]
    if kind is dict:
        return dict(zip(keys, entries))
    return entries if kind is list else tuple.__new__(kind, entries)


cdef Replay replay_of(Tape tape, result, Py_ssize_t count, tuple names):
    cdef Guard guard = tape.guard
    cdef Buffer buffer
    cdef ArraySource found
    cdef Node node
    cdef list kept = []
    if guard.refusal is not None:
        raise guard.refusal
    if tape.everything() is None:
        guard.refuse("it computes no array")
    for node in [x for x in guard.checked if (<Node>x).number < 0]:  # unused, but it can fail
        kept.append(array := np.empty_like(node.array, order="C"))  # a write's may have gaps
        tape.await_value(array, meta(array.dtype, array.shape, array.strides), node)
    cdef list new = [buffer for buffer in tape.buffers if buffer.value is not None]
    made = {id(buffer.owner): len(guard.values) + n for n, buffer in enumerate(new)}
    cdef Replay replay = Replay.__new__(Replay)
    replay.result = with_slots(guard, result, made, set(), 0)
    replay.reads, replay.count, replay.names = guard.reads, count, names
    replay.may_fail = bool(guard.checked)
    if tape.stores and guard.checked:
        guard.refuse("it could fail between two of its writes")
    arrays = {
        n: x for n, x in enumerate(guard.values) if type(x) is cnp.ndarray and guard.slot_of(x) == n
    }
    cdef list stored = [view_of(guard, (<Store>store).dest, arrays) for store in tape.stores]
    if None in stored:
        guard.refuse("it writes to an array that NumPy made for it")
    cdef Segment segment = tape.everything()
    segment.find_plan(LASTING_RUNS)
    if tape.new_bytes() + segment.plan.scratch_bytes > tape.plain_peak + SPARE_BYTES:
        guard.refuse("one plan would take more memory than NumPy does")
    replay.plan = segment.plan
    replay.operands = [
        operand(NEW_ARRAY if type(buffer.owner) is cnp.ndarray else NEW_SCALAR, buffer.layout)
        for buffer in new
    ] + stored + [loaded(guard, node, arrays) for node in segment.loads]

    # Arrays that overlapped must keep their relative offsets. No other array may overlap one that
    # is written.
    used = {found.slot for found in replay.operands if found.kind == VIEW}
    replay.links = [
        (slot, other, (<cnp.ndarray>array).data - (<cnp.ndarray>arrays[slot]).data)
        for slot in arrays for other, array in arrays.items()
        if other > slot and spans_meet(span_of(array), span_of(arrays[slot]))
    ]
    replay.stored = [
        (slot, [x for x in used if not spans_meet(span_of(arrays[x]), span_of(arrays[slot]))])
        for slot in {found.slot for found in stored}
    ]
    return replay


cdef bint overlap_as_before(Replay replay, list values) except -1:
    cdef ByteRange span
    for slot, other, offset in replay.links:
        if (<cnp.ndarray>values[other]).data - (<cnp.ndarray>values[slot]).data != offset:
            return False
    for slot, others in replay.stored:
        span = span_of(values[slot])
        if not is_numpys_memory(values[slot]):
            return False
        for other in <list>others:
            if spans_meet(span, span_of(values[other])):
                return False
    return True


cdef char* address_of(ArraySource found, list values, list kept) except? NULL:
    """Return an operand's address. A new result is allocated, and appended to `values`."""
    cdef double blank[2]
    if found.kind == VIEW:
        return (<cnp.ndarray>values[found.slot]).data + found.offset
    if found.kind == FIXED:
        return found.array.data
    if found.kind == NUMBER:  # Python's float and complex have the layout of NumPy's scalars
        return value_of_scalar(values[found.slot])
    if found.kind == INTEGER:
        kept.append(array := weak_scalar(values[found.slot])[0])
        return (<cnp.ndarray>array).data
    if found.kind == NEW_SCALAR:
        blank[0] = blank[1] = 0
        made = PyArray_Scalar(blank, found.array.descr, NULL)
        values.append(made)
        return value_of_scalar(made)
    previous = enter_pool() if cnp.PyArray_NBYTES(found.array) >= LEAST_POOLED_BYTES else None
    try:
        made = new_array(found.array, NULL)
    finally:
        leave_pool(previous)
    values.append(made)
    return (<cnp.ndarray>made).data


@cython.final
cdef class Replay:
    """A plan and its guard. It applies to a call with `count` arguments, the last of which have
    these `names`, if all `reads` pass and the arrays overlap as `links` and `stored` require.
    """

    cdef object run(self, function, tuple arguments, tuple names, int limit):
        """Return the call's result, or MISSED with nothing written."""
        cdef char* on_stack[FIRST_OPERAND + STACK_OPERANDS]
        cdef char** buffers = on_stack
        cdef Py_ssize_t index, count = len(self.operands)
        if len(arguments) != self.count or names != self.names:
            return MISSED
        cdef list values = reread(self.reads, function, arguments), kept = []
        if values is None or ((self.links or self.stored) and not overlap_as_before(self, values)):
            return MISSED
        if count > STACK_OPERANDS:
            buffers = <char**>PyMem_Malloc((FIRST_OPERAND + count) * sizeof(char*))
            if buffers == NULL:
                raise MemoryError
        try:
            for index in range(count):
                found = <ArraySource>self.operands[index]
                buffers[FIRST_OPERAND + index] = address_of(found, values, kept)
            launch(self.plan, buffers, limit)
        except ErasedError:
            if not self.may_fail:
                raise
            return MISSED
        finally:
            if buffers != on_stack:
                PyMem_Free(buffers)
        return filled(self.result, values)
