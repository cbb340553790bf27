"""Puts one op, or one write, on a tape."""

cimport numpy as cnp

import numpy as np

from erased._kernels.lazy.geometry cimport is_nested, same_view
from erased._kernels.lazy.held cimport Held, hold, holds_stand_in, is_numeric
from erased._kernels.lazy.segment cimport Node, Recipe
from erased._kernels.lazy.tape cimport Memory, Tape, await_value
from erased._kernels.python.cache cimport PlanCache
from erased._kernels.python.dispatch cimport weak_scalar

cnp.import_array()

cdef enum:
    KEPT_RECIPES = 8192
    COPIED_SHARE = 8  # an exposed operand is copied if it is small, or this much smaller
    MAX_COMPARED = 64  # nodes, to find that two masks are the same

cdef PlanCache recipes = PlanCache(KEPT_RECIPES)
cdef tuple NUMPY_NUMBERS = (np.number, np.bool_)


cdef Node node_of(Tape tape, Held held, Py_ssize_t result_bytes, bint* is_urgent):
    """The tape has made room for it."""
    cdef Memory memory = held.memory
    cdef cnp.ndarray array = held.current()
    if memory.loans:
        return exposed(tape, array, result_bytes, is_urgent)
    if memory.node is None:
        return tape.load_from(memory, array)
    if held.is_whole or same_view(array, memory.whole):
        return memory.node
    return tape.view(memory.node, memory.whole, array)


cdef Node exposed(Tape tape, cnp.ndarray array, Py_ssize_t result_bytes, bint* is_urgent):
    """An array that anyone may change once this op has returned."""
    if cnp.PyArray_SIZE(array) <= tape.least_elements or (
        cnp.PyArray_NBYTES(array) <= result_bytes // COPIED_SHARE
    ):
        return tape.load(cnp.PyArray_NewCopy(array, cnp.NPY_KEEPORDER), None)
    is_urgent[0] = True
    return tape.load(array, None)


cdef int make_room_for(Tape tape, Held held) except -1:
    return 0 if held.memory.node is not None else tape.make_room_for(held.current())


cdef Held record(Tape tape, op, tuple operands, tuple attributes):
    cdef list arrays = [], roles = []
    cdef bint is_urgent = False
    if attributes and holds_stand_in(attributes):
        return None
    for operand in operands:
        kind, role = type(operand), None
        if isinstance(operand, Held) and (<Held>operand)._tape is tape:
            operand = (<Held>operand).current()
        elif kind is float or kind is int or kind is complex:
            operand, role = weak_scalar(operand)
        else:
            if kind is bool or kind is list or kind is tuple or issubclass(kind, NUMPY_NUMBERS):
                operand = np.array(operand)
            if not is_numeric(operand):
                return None
        arrays.append(operand)
        roles.append(role)
    cdef Recipe recipe = recipes.get(
        type(tape)._recipe, tuple(arrays), (op.name, attributes, roles), (tape, op)
    )
    if recipe.runs_alone and not (
        recipe.checks_divisor and type(operands[1]) is int and operands[1] > 0
    ):
        return None

    cdef Py_ssize_t index, result_bytes = cnp.PyArray_NBYTES(recipe.result)
    with tape.lock:
        tape.visit()
        for operand in operands:
            if isinstance(operand, Held):
                make_room_for(tape, <Held>operand)
        for index in range(len(arrays)):
            if isinstance(operands[index], Held):
                arrays[index] = node_of(tape, <Held>operands[index], result_bytes, &is_urgent)
            elif arrays[index] is operands[index]:
                arrays[index] = exposed(tape, arrays[index], result_bytes, &is_urgent)
            else:
                arrays[index] = tape.load(arrays[index], roles[index])
        result = hold(tape.apply(recipe, tuple(arrays)), recipe.result)
        if is_urgent:
            tape.flush("it read a large array that other code can change")
    return result


cdef bint assign(Held dest, Held value) except -1:
    cdef Tape tape = dest._tape
    cdef Memory memory = dest.memory
    cdef bint is_urgent = False
    cdef cnp.ndarray array = dest.current()
    if dest._is_scalar or not (cnp.PyArray_ISWRITEABLE(array) and is_nested(array)):
        return False
    with tape.lock:
        tape.count_change()
        make_room_for(tape, value)
        if memory.node is not None and not same_view(dest.current(), memory.whole):
            tape.compute(memory)
        make_room_for(tape, dest)
        node = node_of(tape, value, 0, &is_urgent)
        if memory.node is not None:
            await_value(memory, tape.view(node, memory.whole, memory.whole))
        else:
            tape.store(memory, dest.current(), node)
        if is_urgent or memory.loans:
            tape.flush("it used an array that other code can see")
    return True


cdef bint are_equal(Node a, Node b, int* budget) except -1:
    a, b = unwrapped(a), unwrapped(b)
    budget[0] -= 1
    if a is b or budget[0] < 0 or a.recipe is not b.recipe or len(a.args) != len(b.args):
        return a is b
    if not a.args and a.recipe is None:  # two loads of one view are one node
        return a.role is not None and a.role == b.role and a.array.tobytes() == b.array.tobytes()
    if a.recipe is None and not (same_view(a.array, b.array) and same_view(a.whole, b.whole)):
        return False
    for index in range(len(a.args)):
        if not are_equal(a.args[index], b.args[index], budget):
            return False
    return True


cdef Node unwrapped(Node node):
    """What it is only a copy of."""
    while node.recipe is not None and node.recipe.is_copy:
        node = node.args[0]
    return node


cdef bint is_same(Held a, Held b) except -1:
    """Whether both are pending, and are sure to come out the same."""
    cdef int budget = MAX_COMPARED
    with a._tape.lock:
        return (
            a.is_whole and b.is_whole and a.memory.node is not None and b.memory.node is not None
            and are_equal(a.memory.node, b.memory.node, &budget)
        )
