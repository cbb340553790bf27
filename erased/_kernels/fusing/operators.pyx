"""Operators, truth tests and subscripts."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from cpython.type cimport PyType_IsSubtype

import operator

import numpy as np

from erased._kernels.fusing.geometry cimport same_view
from erased._kernels.fusing.ledger cimport is_large
from erased._kernels.fusing.masks cimport select, store_selected
from erased._kernels.fusing.numpy_calls cimport (
    ATOMS, LOOK, READ, call_by_rule, call_prepared, is_data, is_private_container,
    try_to_put_off,
)
from erased._kernels.fusing.record cimport REFUSED, is_private
from erased._kernels.fusing.references cimport Arguments, class_attribute, native, positional
from erased._kernels.fusing.rules cimport (
    Rule, is_atom, is_container, is_numpy_number, is_python_number,
)
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport may_put_off, watch
from erased._kernels.fusing.twins cimport call_foreign, call_unknown, special_method, twin_of

from erased._kernels.fusing.rules import register

cnp.import_array()


cdef extern from "Python.h":
    bint PyFunction_Check(object value)

cdef enum Key:
    ELEMENT
    VIEW
    ADVANCED

cdef object GETITEM = operator.getitem, SETITEM = operator.setitem, TRUTH = operator.truth
cdef object CONTAINS = operator.contains, IS = operator.is_, IS_NOT = operator.is_not
cdef object object_equals = object.__eq__, object_differs = object.__ne__
cdef object tuple_item = tuple.__getitem__, integer_type = np.integer, ONE_TRUE = np.ones(1, bool)


def assign(dest, value):
    """`dest[...] = value`."""
    dest[...] = value


def assign_where(dest, mask, value):
    """`dest[mask] = value`, for a number."""
    dest[mask] = value


cdef Rule ASSIGN = Rule(assign, "wr"), ASSIGN_WHERE = Rule(assign_where, "wr")
cdef Rule PICK = Rule(GETITEM, "r"), SCATTER = Rule(SETITEM, "wr")
ASSIGN.numbers, ASSIGN_WHERE.numbers = 2, 3
ASSIGN.is_elementwise = ASSIGN_WHERE.is_elementwise = True
register(ASSIGN)
for _rule in (ASSIGN, ASSIGN_WHERE, PICK, SCATTER):
    _rule.fuses = _rule.is_exact = True


cdef inline bint is_numeric(value) noexcept:
    return (
        type(value) is cnp.ndarray or is_python_number(value) or type(value) is bool
        or is_numpy_number(value)
    )


cdef object by_method(Tape tape, Rule rule, Arguments* args):
    """Apply an operator by Python's protocol, running a special method as its twin if possible."""
    cdef PyObject* swapped[2]
    cdef Arguments reflected = positional(swapped, 2)
    left, right = <object>args.items[0], <object>args.items[args.count - 1]
    swapped[0], swapped[1] = <PyObject*>right, <PyObject*>left
    is_comparison = rule.method in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
    is_subclass = type(left) is not type(right) and PyType_IsSubtype(type(right), type(left))
    if is_comparison or is_subclass:
        return call_foreign(tape, rule.function, args)
    if type(left) is float or type(left) is int:
        method, args = special_method(tape, right, rule.reflected or ""), &reflected
        if isinstance(right, (int, float)):
            method = None
    else:
        method = special_method(tape, left, rule.method)
    twin = twin_of(tape, method) if PyFunction_Check(method) else None
    if twin is None:
        swapped[0], swapped[1] = <PyObject*>left, <PyObject*>right
        return call_foreign(tape, rule.function, args)
    result = native(twin, args)
    if result is not NotImplemented or args.count == 1:
        return result
    if args != &reflected and rule.immutable is not None:
        return operate(tape, rule.immutable, args)
    method = special_method(tape, right, rule.reflected) if args != &reflected else None
    if method is not None and type(left) is not type(right):
        result = call_unknown(tape, method, &reflected)
    if result is NotImplemented:
        raise TypeError(
            f"unsupported operand type(s) for {rule.symbol}: "
            f"'{type(left).__name__}' and '{type(right).__name__}'"
        )
    return result


cdef object compare_identity(Tape tape, Rule rule, Arguments* args):
    """Compare by identity. In a trial, one side must be None, a bool, or an object that the guard
    checks by identity.
    """
    if tape.guard is not None:
        for index in range(2):
            value = <object>args.items[index]
            if value is None or type(value) is bool or tape.guard.has_address_of(value):
                return native(rule.function, args)
        tape.guard.refuse("it compares objects by identity")
    return native(rule.function, args)


cdef object operate(Tape tape, Rule rule, Arguments* args):
    left, right = args.items[0], args.items[args.count - 1]
    if tape is None or (
        tape.guard is None and is_python_number(<object>left) and is_python_number(<object>right)
    ):
        return native(rule.function, args)
    kind = type(<object>left)
    if rule.function is IS or rule.function is IS_NOT:
        return compare_identity(tape, rule, args)
    if rule.immutable is not None and kind is not cnp.ndarray:
        if (
            kind is list and (type(<object>right) is list or type(<object>right) is tuple)
            and is_private_container(tape, args)
        ):
            return native(rule.function, args)
        if not (is_atom(<object>left) or kind is tuple):
            return by_method(tape, rule, args)
        if is_numeric(<object>left) and is_numeric(<object>right):
            rule = rule.immutable
        elif type(<object>right) is cnp.ndarray:
            return by_method(tape, rule, args)
    if kind is cnp.ndarray or type(<object>right) is cnp.ndarray or (
        is_numeric(<object>left) and is_numeric(<object>right)
    ):
        if rule.squaring is not None and kind is cnp.ndarray and type(<object>right) is int:
            rule = rule.squaring if <object>right == 2 else rule
        if kind is not str and is_data(tape, <object>left, LOOK):
            return call_by_rule(tape, rule, args)
    elif (kind is tuple or kind is list) and rule.symbol in ("+", "+=", "*"):
        is_count = type(<object>right) is int and is_data(tape, <object>right, ATOMS)
        if type(<object>right) is kind or is_count:  # a NumPy number would read the items
            return native(rule.function, args)
    elif rule.function is CONTAINS and (kind is dict or kind is set or kind is frozenset):
        if is_data(tape, <object>right, ATOMS):
            return native(rule.function, args)
    elif is_data(tape, <object>left, ATOMS) and is_data(tape, <object>right, ATOMS):
        return native(rule.function, args)
    elif (
        rule.symbol in ("==", "!=") and has_no_equality(<object>left)
        and has_no_equality(<object>right)
    ):
        return compare_identity(tape, rule, args)
    return by_method(tape, rule, args)


cdef bint has_no_equality(value) except -1:
    return value is None or (
        class_attribute(type(value), "__eq__") is object_equals
        and class_attribute(type(value), "__ne__") is object_differs
    )


cdef Rule IS_TRUE = Rule(TRUTH, "r")


cdef bint truth(Tape tape, value) except -1:
    cdef PyObject* item = <PyObject*>value
    cdef Arguments args = positional(&item, 1)
    if tape is None or value is None or type(value) is bool or is_container(value):
        return value
    if is_numeric(value) or is_atom(value):
        return call_prepared(tape, IS_TRUE, &args)
    if special_method(tape, value, "__bool__") is None is special_method(tape, value, "__len__"):
        return True
    return call_foreign(tape, TRUTH, &args)


cdef Key kind_of_key(key, int rank) noexcept:
    cdef int integers = 0
    cdef bint is_view = False
    for entry in <tuple>key if type(key) is tuple else (key,):
        if type(entry) is slice or entry is None or entry is Ellipsis:
            is_view = True
        elif type(entry) is int or issubclass(type(entry), integer_type):
            integers += 1
        else:
            return ADVANCED
    return VIEW if is_view or integers != rank else ELEMENT


cdef tuple as_masked(Tape tape, cnp.ndarray array, key):
    """Split a key that is a mask followed only by integers into a view of `array` and that mask.

    Return None for any other key, or if the work should not be deferred. The mask may have fewer
    axes than the view.
    """
    cdef tuple entries = key if type(key) is tuple else (key,)
    mask = entries[0] if entries else None
    if type(mask) is not cnp.ndarray or cnp.PyArray_TYPE(mask) != cnp.NPY_BOOL or not mask.ndim:
        return None
    if array.ndim < mask.ndim + len(entries) - 1 or mask.shape != (<object>array).shape[:mask.ndim]:
        return None
    for axis, entry in enumerate(entries[1:], mask.ndim):
        if type(entry) is not int or not -array.shape[axis] <= entry < array.shape[axis]:
            return None
    if not (is_large(tape, cnp.PyArray_SIZE(mask), PICK, False) and may_put_off(tape)):
        return None
    is_data(tape, entries[1:], ATOMS)
    return array[(*[slice(None)] * mask.ndim, *entries[1:])] if entries[1:] else array, mask


def picked_elements(array, key, value=None):
    """Return about how many elements a key with index arrays picks."""
    indices = [x for x in (key if type(key) is tuple else (key,)) if type(x) is np.ndarray]
    if not indices:
        return 0
    return max([x.size for x in indices]) * array.size ** max(0, 1 - len(indices) / array.ndim)


PICK.size = SCATTER.size = picked_elements


cdef object item_of_array(Tape tape, cnp.ndarray array, key, Arguments* args):
    cdef Key kind = kind_of_key(key, array.ndim)
    if kind == VIEW and is_data(tape, key, READ):
        return array[key]
    cdef tuple masked = as_masked(tape, array, key) if kind == ADVANCED else None
    if masked is not None and masked[0].ndim == masked[1].ndim:
        result = select(tape, masked[0], masked[1])
        if result is not REFUSED:
            return result
    if kind == ELEMENT and tape.guard is None:
        return call_prepared(tape, PICK, args)
    return call_by_rule(tape, PICK, args)


cdef object get_item(Tape tape, holder, key):
    cdef PyObject* items[2]
    items[0], items[1] = <PyObject*>holder, <PyObject*>key
    cdef Arguments args = positional(items, 2)
    if tape is None:
        return holder[key]
    kind = type(holder)
    if kind is cnp.ndarray:
        return item_of_array(tape, holder, key, &args)
    if is_numpy_number(holder):
        return holder if type(key) is tuple and not key else call_prepared(tape, PICK, &args)
    method = None if is_container(holder) else special_method(tape, holder, "__getitem__")
    if is_container(holder) or method is tuple_item or (kind is not type and is_atom(holder)):
        if is_data(tape, key, ATOMS):
            value = holder[key]
            watch(tape, value)
            return value
    twin = twin_of(tape, method) if PyFunction_Check(method) else None
    return call_foreign(tape, GETITEM, &args) if twin is None else native(twin, &args)


cdef object set_item_of_array(Tape tape, cnp.ndarray array, key, value, Arguments* args):
    cdef PyObject* items[3]
    cdef Arguments parts = positional(items, 2)
    cdef Key kind = kind_of_key(key, array.ndim)
    cdef tuple masked = as_masked(tape, array, key) if kind == ADVANCED else None
    is_number = is_numeric(value) and (type(value) is not cnp.ndarray or not value.ndim)
    if masked is not None and is_number:
        dest, mask = masked
        if dest.ndim > mask.ndim:
            mask = np.broadcast_to(mask[(..., *[None] * (dest.ndim - mask.ndim))], dest.shape)
        items[0], items[1], items[2] = <PyObject*>dest, <PyObject*>mask, <PyObject*>value
        parts.count, parts.is_private = 3, args.is_private
        result = try_to_put_off(tape, ASSIGN_WHERE, &parts)
        if result is REFUSED and dest.dtype.kind in "biufc" and is_data(tape, value, READ):
            item = np.empty(1, dest.dtype)
            item[ONE_TRUE] = value  # which converts it, or raises, as the whole assignment would
            result = store_selected(tape, dest, mask, item.reshape(()), False)
    elif masked is not None and masked[0].ndim == masked[1].ndim:
        result = store_selected(tape, masked[0], masked[1], value, is_private(tape, array, args))
    elif kind == ADVANCED:
        return call_by_rule(tape, SCATTER, args)
    elif (kind == VIEW or is_number and tape.guard is not None) and is_data(tape, key, READ):
        dest = array[key if kind == VIEW else (*key, ...) if type(key) is tuple else (key, ...)]
        if type(value) is cnp.ndarray and same_view(dest, value) and dest.dtype == value.dtype:
            if cnp.PyArray_ISWRITEABLE(array):
                return None  # a self-assignment, which is how `x[key] += y` ends
        items[0], items[1] = <PyObject*>dest, <PyObject*>value
        result = try_to_put_off(tape, ASSIGN, &parts) if type(dest) is cnp.ndarray else REFUSED
    else:
        result = REFUSED
    if result is not REFUSED:
        return None
    return (
        call_prepared(tape, SCATTER, args) if may_put_off(tape)
        else call_foreign(tape, SETITEM, args)
    )


cdef object set_item(Tape tape, Arguments* args):
    if tape is None:
        return native(SETITEM, args)
    kind = type(<object>args.items[0])
    if kind is cnp.ndarray:
        return set_item_of_array(
            tape, <cnp.ndarray>args.items[0], <object>args.items[1], <object>args.items[2], args
        )
    key = <object>args.items[1]
    if (kind is dict or kind is list and type(key) is not slice) and is_data(tape, key, ATOMS):
        if is_private_container(tape, args):
            return native(SETITEM, args)
    return call_foreign(tape, SETITEM, args)
