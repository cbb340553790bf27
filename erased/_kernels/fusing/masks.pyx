"""Defers `a[mask]` (a *selection*), and keeps work on it at `a`'s shape for as long as possible.

The mask is counted at once, so the selection is a real array of the right length. Its pending value
is a formula over whole arrays. `a[m] = f(a[m], b[m])` is then one pass, whose plan does not depend
on the count, and so is a reduction of a selection.

That pass stores all of `a`, which could undo another thread's write to the other elements. So it
needs a private `a`. Any other is written at once, and only where the mask is true.
"""

cimport numpy as cnp
from libc.string cimport memcmp

import numpy as np

from erased._kernels.fusing.compress cimport compress, expand, raggedness
from erased._kernels.fusing.geometry cimport (
    is_bare, is_nested, is_numpys_memory, may_meet, meta, new_array, same_layout,
)
from erased._kernels.fusing.ledger cimport is_large
from erased._kernels.fusing.record cimport (
    REFUSED, dying_arrays, new_result, record_spread, result_of,
)
from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.segment cimport Node
from erased._kernels.fusing.tape cimport Buffer, Tape
from erased._kernels.python.dispatch cimport is_plannable

cnp.import_array()

cdef enum:
    SPARSE = 12  # if a mask picks under 1 element in this many, whole-array work costs more

cdef double PICK_COST = 2  # nanoseconds that NumPy takes per element picked by an irregular mask
cdef object count_nonzero = np._core.multiarray.count_nonzero


def put_where(array, mask, whole):
    """Do `array[mask] = whole[mask]`, with no intermediate whose length depends on data."""
    array[...] = np.where(mask, whole.astype(array.dtype), array)


cdef Rule PUT_WHERE = Rule(put_where, "wr")
PUT_WHERE.is_exact = True


cdef inline bint is_numeric(array) noexcept:
    cdef int kind = cnp.PyArray_TYPE(array)
    return is_plannable(array) and is_bare((<cnp.ndarray>array).descr) and (
        kind <= cnp.NPY_DOUBLE or kind in (cnp.NPY_CFLOAT, cnp.NPY_CDOUBLE, cnp.NPY_FLOAT16)
    )


cdef inline cnp.ndarray layout_of(Node node):
    """Return a new array object with the node's layout, to stand for it among a call's operands."""
    return new_array(node.array, node.array.data)


cdef bint is_same_mask(Node a, Node b) noexcept:
    return a is b or (
        same_layout(a.array, b.array) and cnp.PyArray_ISONESEGMENT(a.array)
        and not memcmp(a.array.data, b.array.data, cnp.PyArray_NBYTES(a.array))
    )


cdef Buffer selection_of(Tape tape, value):
    """Return the buffer of `value` if it is a pending selection (not a view of one), or None."""
    cdef Buffer buffer = tape.pending(value) if cnp.PyArray_CheckExact(value) else None
    return (
        buffer if buffer is not None and buffer.mask is not None and buffer.owner is value else None
    )


cdef object new_selection(Tape tape, Node whole, Node mask, Py_ssize_t count):
    cdef cnp.ndarray layout = meta(
        whole.array.descr, (count,), (cnp.PyArray_ITEMSIZE(whole.array),)
    )
    result = new_result(tape, layout)
    tape.await_value(result, layout, whole).mask = mask
    return result


cdef object select(Tape tape, cnp.ndarray array, cnp.ndarray mask):
    if not is_numeric(array) or tape.guard is not None:
        return REFUSED
    tape.settle(mask)
    cdef cnp.npy_intp count = count_nonzero(mask)
    if count and (tape.checks or count * SPARSE >= cnp.PyArray_SIZE(mask)):
        nbytes = count * cnp.PyArray_ITEMSIZE(array)
        tape.prepare_result(nbytes, nbytes)
        tape.prepare_load(array)
        tape.gain += PICK_COST * count * raggedness(mask)
        return new_selection(tape, tape.load(array), tape.load(mask), count)
    is_dense = cnp.PyArray_IS_C_CONTIGUOUS(array) and cnp.PyArray_IS_C_CONTIGUOUS(mask)
    if not is_dense:
        return REFUSED
    if count:
        tape.settle(array)
    picked = cnp.PyArray_EMPTY(1, &count, cnp.PyArray_TYPE(array), 0)
    compress(picked, array, mask)
    return picked


cdef object on_selections(Tape tape, Rule rule, Arguments* args, bint is_complex):
    """Defer an element-wise call on numbers and selections that share a mask, or a reduction of one
    selection.
    """
    cdef Buffer first = None, buffer
    cdef list dying = dying_arrays(tape, args), operands = [], nodes = []
    cdef Node node
    if args.names != NULL or not (rule.is_elementwise or (rule.masked and args.count == 1)):
        return REFUSED
    for index in range(args.count):
        operand = <object>args.items[index]
        buffer = selection_of(tape, operand)
        if buffer is not None:
            first = first or buffer
            if not is_same_mask(first.mask, buffer.mask):
                return REFUSED
        elif cnp.PyArray_Check(operand) or isinstance(operand, (list, tuple)):
            return REFUSED
        operands.append(operand if buffer is None else layout_of(buffer.value))
        nodes.append(None if buffer is None else buffer.value)
    if first is None or not is_large(
        tape, cnp.PyArray_SIZE(first.mask.array), rule.masked or rule, is_complex
    ):
        return REFUSED
    cdef Py_ssize_t epoch = tape.epoch, nbytes = cnp.PyArray_NBYTES(first.layout)
    nbytes *= not (dying or rule.immutable or rule.masked)
    tape.prepare_result(nbytes, nbytes)
    if tape.epoch != epoch:  # so they are selections no more
        return REFUSED
    if rule.masked is not None:
        operands.append(layout_of(first.mask))
        node = record_spread(tape, rule.masked, operands, [first.value, first.mask])
        return REFUSED if node is None else result_of(tape, node, None)
    if rule.immutable is not None:  # an augmented assignment
        dying = (
            [first.owner] if nodes[0] is not None and cnp.PyArray_ISWRITEABLE(first.owner) else None
        )
        if dying is None:
            return REFUSED
    elif b"w" in rule.uses[:args.count]:
        return REFUSED
    node = record_spread(tape, rule, operands, nodes)
    if node is None or not cnp.PyArray_SAMESHAPE(node.array, first.mask.array):
        return REFUSED
    for array in dying or ():
        if array.dtype == node.array.dtype:
            selection_of(tape, array).value = node
            return array
    return new_selection(tape, node, first.mask, first.layout.shape[0])


cdef object store_selected(Tape tape, cnp.ndarray array, cnp.ndarray mask, value, bint is_private):
    if not (
        is_numeric(array) and cnp.PyArray_ISWRITEABLE(array) and is_nested(array)
        and is_numpys_memory(array) and tape.guard is None and cnp.PyArray_CheckExact(value)
    ):
        return REFUSED
    tape.settle(mask)
    tape.prepare_store(array)
    cdef Buffer buffer = selection_of(tape, value)
    if is_private and buffer is not None and is_same_mask(buffer.mask, tape.load(mask)):
        node = record_spread(
            tape, PUT_WHERE, [array, layout_of(buffer.mask), layout_of(buffer.value)],
            [None, buffer.mask, buffer.value],
        )
        if node is not None:
            tape.store(array, node)
            tape.gain += PICK_COST * len(value) * raggedness(mask)
            return None
    if not (
        (not value.ndim or value.shape == (count_nonzero(mask),)) and value.dtype == array.dtype
        and all([cnp.PyArray_ISCARRAY_RO(x) for x in (array, mask, value)])
        and not (may_meet(array, value) or may_meet(array, mask))
    ):
        return REFUSED
    if not is_private:
        tape.flush("it wrote through a mask to an array that others can see")
    tape.settle(value)
    tape.settle_for_write(array)
    count = len(value) if value.ndim else cnp.PyArray_SIZE(mask) // 2  # or so, where it is ragged
    tape.gain += PICK_COST * count * raggedness(mask)
    expand(array, value, mask)
    return None
