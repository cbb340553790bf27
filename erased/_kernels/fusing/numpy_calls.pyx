"""Handles a call that has a rule: defers it, or prepares its arguments and runs it at once."""

cimport numpy as cnp
from cpython.ref cimport PyObject

import types

import numpy as np

from erased._kernels.fusing.ledger cimport affords_setup, is_large
from erased._kernels.fusing.masks cimport on_selections
from erased._kernels.fusing.record cimport REFUSED, is_private, record
from erased._kernels.fusing.references cimport Arguments, native, total_of
from erased._kernels.fusing.rules cimport (
    Rule, is_atom, is_container, is_numpy_number, is_python_number,
)
from erased._kernels.fusing.tape cimport Buffer, Tape
from erased._kernels.fusing.thread cimport may_put_off, why_at_once
from erased._kernels.fusing.twins cimport call_foreign, call_unknown

cnp.import_array()

cdef object COMPLEX = np.complexfloating, errstate_type = np.errstate
cdef object function_type = types.FunctionType

cdef enum:
    MAX_LOOKED_AT = 512  # entries of one argument; checking more would cost more than a flush
    MAX_RANK = 64
    HOLDS_OBJECTS = 1  # a dtype's flag
    MAX_FOLDED = 4096  # elements of a call on constants that a trial may leave to NumPy
    LISTED_OPERANDS = 32  # entries of a list argument that count towards a call's size


cdef bint has_only_data(Tape tape, value, Use use, int* budget) except -1:
    kind = type(value)
    budget[0] -= 1
    if kind is cnp.ndarray:
        if use == ATOMS or cnp.PyDataType_FLAGS((<cnp.ndarray>value).descr) & HOLDS_OBJECTS:
            return False
        if use == READ:
            if tape.guard is not None:
                tape.guard.use_values(value)
            tape.settle(value)
        return True
    if is_python_number(value) or is_numpy_number(value):
        if use != LOOK:
            if tape.guard is not None:
                tape.guard.pin(value)
            if tape.nodes and not is_python_number(value):
                tape.settle(value)
            if tape.guard is not None and value != value:  # a container finds a NaN by its address
                tape.guard.refuse("it looks at a NaN")
        return True
    if kind is slice:
        value = value.start, value.stop, value.step
    elif kind is dict:
        value = (*value, *value.values()) if len(value) < budget[0] else range(budget[0] + 1)
    elif not (is_container(value) or kind is frozenset):
        return is_atom(value) or use == LOOK and kind is function_type
    if len(value) > budget[0]:
        return False
    for entry in tuple(value):
        if not has_only_data(tape, entry, use, budget):
            return False
    return True


cdef bint is_data(Tape tape, value, Use use) except -1:
    cdef int budget = MAX_LOOKED_AT
    return value is None or type(value) is str or has_only_data(tape, value, use, &budget)


cdef bint is_private_container(Tape tape, Arguments* args) noexcept:
    """Return whether a store into the first argument is invisible to other threads."""
    cdef PyObject* holder = args.items[0]
    if tape.guard is not None and tape.guard.slot_of(<object>holder) >= 0:
        return False
    return holder == tape.unborn or args.is_private


cdef bint prepare_write(Tape tape, value, Arguments* args) except -1:
    if type(value) is tuple:
        return all([prepare_write(tape, entry, args) for entry in <tuple>value])
    if type(value) is not cnp.ndarray:
        return is_data(tape, value, READ)
    if not is_data(tape, value, LOOK):
        return False
    if tape.guard is not None or (tape.nodes and not is_private(tape, value, args)):
        tape.flush("NumPy wrote to an array that others can see")
    tape.settle_for_write(value)
    return True


cdef char use_of(Rule rule, Py_ssize_t index, Arguments* args) except 0:
    if index < args.count:
        return (<char*>rule.uses)[min(index, len(rule.uses) - 1)]
    name = (<tuple>args.names)[index - args.count]
    if b"k" in rule.uses:
        return b"u"
    if not args.count and rule.uses[:1] == b"w":  # so any keyword may name the destination
        return b"x"
    return b"w" if name == "out" else b"x" if name in ("overwrite_input", "key") else b"r"


cdef bint prepare(Tape tape, char use, Py_ssize_t index, Arguments* args) except -1:
    value = <object>args.items[index]
    if use == b"u":
        return True
    if use == b"l" and type(value) is cnp.ndarray or use == b"d" and is_numpy_number(value):
        return True
    if use == b"d":
        return type(value) is cnp.ndarray or type(value) is float or is_data(tape, value, READ)
    if use == b"r" or use == b"l" or use == b"v":
        return is_data(tape, value, READ)
    if use == b"a":
        return is_data(tape, value, ATOMS)
    if use == b"w":
        return prepare_write(tape, value, args)
    if use == b"k" or use == b"q":
        return type(value) is dict if use == b"k" else type(value) is list or type(value) is tuple
    if use == b"c":
        return is_container(value) or type(value) is cnp.ndarray or is_data(tape, value, ATOMS)
    return use == b"m" and is_container(value) and is_private_container(tape, args)


cdef object call_prepared(Tape tape, Rule rule, Arguments* args):
    """Run the call at once. In a trial, arithmetic on numbers is logged for the guard to repeat, so
    that their values may vary between calls.
    """
    cdef Py_ssize_t index, total = total_of(args)
    if tape.guard is not None and args.names == NULL and total:
        operands = tuple([<object>args.items[index] for index in range(total)])
        if all([
            is_python_number(x) or is_numpy_number(x) and tape.pending(x) is None for x in operands
        ]):
            try:
                result = native(rule.function, args)
            except Exception:  # which the function may catch; it comes again once they are pinned
                result = None
            if type(result) is bool or is_python_number(result) or is_numpy_number(result):
                return tape.guard.computed(rule.function, operands, result)
    for index in range(total):
        if not prepare(tape, use_of(rule, index, args), index, args):
            return call_foreign(tape, rule.function, args)
    return native(rule.function, args)


cdef struct Survey:
    Py_ssize_t extents[MAX_RANK]  # of the operands' broadcast, last axis first
    int rank
    double total
    bint is_pending, has_selection, has_arrays, is_complex, can_vary


cdef int survey(Tape tape, Survey* found, value, bint is_listed) except -1:
    """Add one argument's size, shape and pending state to `found`."""
    cdef cnp.ndarray array
    cdef Buffer buffer
    cdef Py_ssize_t extent
    if type(value) is cnp.ndarray:
        array, buffer = value, tape.pending(value)
        found.has_arrays = True
        found.is_complex |= cnp.PyArray_ISCOMPLEX(array)
        found.is_pending |= buffer is not None or tape.store_to(array) is not None
        found.has_selection |= buffer is not None and buffer.mask is not None
        found.can_vary |= tape.guard is not None and tape.guard.can_vary(array)
        found.total += cnp.PyArray_SIZE(array)
        for axis in range(array.ndim):
            extent = array.shape[array.ndim - 1 - axis]
            if axis >= found.rank or found.extents[axis] == 1:
                found.extents[axis] = extent
        found.rank = max(found.rank, array.ndim)
    elif is_numpy_number(value):
        found.is_pending |= tape.pending(value) is not None
        found.is_complex |= isinstance(value, COMPLEX)
    elif type(value) is complex:
        found.is_complex = True
    elif not is_listed and (type(value) is tuple or type(value) is list):
        for entry in value[:<int>LISTED_OPERANDS]:
            survey(tape, found, entry, True)
    return 0


cdef object call_python(function, Arguments* args):
    """Call a rule's `size` or `shortcut`. If it raises, return NotImplemented, so that NumPy is the
    one to report bad arguments.
    """
    try:
        return native(function, args)
    except Exception:
        return NotImplemented


cdef object try_to_record(Tape tape, Rule rule, Arguments* args, bint* is_refused):
    """Defer the call if that is worthwhile, or return REFUSED. `is_refused` is set once the call is
    found worth deferring, so that the caller can tell why it was refused.
    """
    cdef Survey found
    cdef double elements = 1
    found.rank, found.total, found.can_vary = 0, 0, False
    found.is_pending = found.has_selection = found.has_arrays = found.is_complex = False
    for index in range(total_of(args)):
        survey(tape, &found, <object>args.items[index], False)
    if found.has_selection:
        result = on_selections(tape, rule, args, found.is_complex)
        if result is not REFUSED:
            return result
    if rule.size is not None:
        size = call_python(rule.size, args) if are_layouts_data(tape, args) else NotImplemented
        if size is NotImplemented:
            return REFUSED
        elements = size
    elif not (found.has_arrays or found.is_pending):
        return REFUSED
    elif rule.is_elementwise:
        for axis in range(found.rank):
            elements *= found.extents[axis]
    else:
        elements = max(found.total, 1)
    if tape.guard is not None and elements <= MAX_FOLDED:
        if not (found.is_pending or found.can_vary):
            if tape.guard.folds:
                return REFUSED
            tape.guard.could_fold = True
    # Even a small op is deferred if an operand is pending, provided that its bits cannot change.
    joins = found.is_pending and rule.is_exact and elements and not found.is_complex
    if not (joins or is_large(tape, elements, rule, found.is_complex)):
        return REFUSED
    is_refused[0] = True
    return record(tape, rule, args) if affords_setup(tape) else REFUSED


cdef object try_to_put_off(Tape tape, Rule rule, Arguments* args):
    cdef bint is_refused
    return try_to_record(tape, rule, args, &is_refused) if may_put_off(tape) else REFUSED


cdef bint are_layouts_data(Tape tape, Arguments* args) except -1:
    """Return whether the arguments are plain data, whose layouts a rule's Python code may inspect.
    This computes no array.
    """
    for index in range(total_of(args)):
        value = <object>args.items[index]
        if not is_data(tape, value, ATOMS if is_numpy_number(value) else LOOK):
            return False
    return True


cdef object call_by_rule(Tape tape, Rule rule, Arguments* args):
    cdef bint is_refused = False
    if rule.uses == b"u":
        if tape.guard is not None and args.count and type(<object>args.items[0]) is errstate_type:
            if tape.guard.slot_of(<object>args.items[0]) >= 0:  # which can be entered only once
                tape.guard.refuse("it uses an errstate that it did not make")
        tape.is_quiet = 0  # check the error state again, since this call may enter `np.errstate`
        return native(rule.function, args)
    if not may_put_off(tape):
        if tape.observer is not None:
            tape.observer.refused(why_at_once(tape))
        return call_foreign(tape, rule.function, args)
    if rule.shortcut is not None and args.count and type(<object>args.items[0]) is cnp.ndarray:
        if is_data(tape, <object>args.items[0], LOOK) and all([
            is_data(tape, <object>args.items[n], LOOK if use_of(rule, n, args) == b"v" else READ)
            for n in range(1, total_of(args))
        ]):
            result = call_python(rule.shortcut, args)
            if result is not NotImplemented:
                return result
    if rule.fuses:
        result = try_to_record(tape, rule, args, &is_refused)
        if result is not REFUSED:
            return result
    if is_refused and rule.implementation is not None and are_layouts_data(tape, args):
        if tape.observer is not None:
            tape.observer.refused("")
        return call_unknown(tape, rule.implementation, args)  # whose parts may fuse
    if tape.observer is not None:
        tape.observer.left(rule.function, [<object>args.items[n] for n in range(args.count)], rule)
    if tape.plain_peak and tape.guard is None and (rule.fuses or rule.uses[:1] == b"r"):
        first = <object>args.items[0] if args.count else None
        tape.make_room(cnp.PyArray_NBYTES(first) if type(first) is cnp.ndarray else 0)
    result = call_prepared(tape, rule, args)
    tape.count_new(result)
    return result
