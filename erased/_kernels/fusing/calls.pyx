"""Dispatches a twin's calls by the kind of callable, running pending work first where needed."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS

import abc
import functools
import gc
import itertools
import operator
import types

import numpy as np

from erased._kernels.fusing.attributes cimport get_attribute
from erased._kernels.fusing.iteration cimport (
    ITEMS, READ_ITEMS, is_inert_iterator, is_long, iterable,
)
from erased._kernels.fusing.numpy_calls cimport (
    ATOMS, LOOK, READ, call_by_rule, is_data, prepare, try_to_put_off, use_of,
)
from erased._kernels.fusing.operators cimport get_item, operate, set_item
from erased._kernels.fusing.record cimport REFUSED
from erased._kernels.fusing.references cimport (
    Arguments, class_attribute, native, positional, total_of,
)
from erased._kernels.fusing.rules cimport (
    Performer, Rule, Wrapper, is_inert_iterable, rule_of, rule_of_method,
)
from erased._kernels.fusing.segment cimport Node
from erased._kernels.fusing.tape cimport Buffer, Store, Tape
from erased._kernels.fusing.thread cimport current, foreign
from erased._kernels.fusing.twins cimport call_foreign, call_unknown, special_method, twin_of

cnp.import_array()


cdef extern from "Python.h":
    bint PyFunction_Check(object value)
    bint PyMethod_Check(object value)
    bint PyCFunction_Check(object value)
    bint PyModule_Check(object value)
    PyObject* PyMethod_GET_FUNCTION(object method)
    PyObject* PyMethod_GET_SELF(object method)
    PyObject* PyCFunction_GET_SELF(object method)

cdef enum:
    MAX_ARGUMENTS = 32  # arguments are copied on the stack, so a method call with more is foreign

cdef object partial_type = functools.partial, dispatcher_type = type(np.sum)
cdef object cache_type = type(functools.cache(len)), descriptor_type = types.MethodDescriptorType
cdef object partial_call = vars(functools.partial)["__call__"]
cdef object GETITEM = operator.getitem, SETITEM = operator.setitem
cdef object object_new = object.__new__, object_class = vars(object)["__class__"]
cdef object type_call = vars(type)["__call__"], END = object()
cdef tuple CLASS_CHECKS = (vars(type)["__instancecheck__"], abc.ABCMeta.__instancecheck__)
cdef object GETATTR = getattr, HASATTR = hasattr, ISINSTANCE = isinstance, ISSUBCLASS = issubclass
cdef object SUM = sum, TYPE = type, ADD = operator.add, MAY_SHARE = np.may_share_memory


cdef object invoke_on(Tape tape, function, PyObject* first, Arguments* args):
    """Call a method with `first` before `args`. Bit 0 of `temporaries` is `first`'s."""
    cdef PyObject* items[MAX_ARGUMENTS]
    cdef Arguments joined = Arguments(
        &items[0], args.count + 1, args.names, args.temporaries, args.is_private
    )
    if total_of(args) >= MAX_ARGUMENTS:
        return foreign(tape, types.MethodType(function, <object>first), args)
    items[0] = first
    for index in range(total_of(args)):
        items[index + 1] = args.items[index]
    return invoke(tape, function, &joined)


cdef inline Arguments shifted(Arguments* args) noexcept:
    return Arguments(args.items, args.count, args.names, args.temporaries << 1, 0)


cdef object invoke(Tape tape, function, Arguments* args):
    cdef Arguments rest = shifted(args)
    if tape is None:
        return native(function, args)
    if PyMethod_Check(function):
        return invoke_on(
            tape, <object>PyMethod_GET_FUNCTION(function), PyMethod_GET_SELF(function), &rest
        )
    kind = type(function)
    cdef Rule rule = rule_of_method(function) if kind is descriptor_type else rule_of(function)
    if rule is not None:
        return by_rule(tape, rule, args)
    if PyFunction_Check(function):
        return call_unknown(tape, function, args)
    if PyCFunction_Check(function):
        rule = rule_of_method(function)
        if rule is not None:
            return invoke_on(tape, rule.function, PyCFunction_GET_SELF(function), &rest)
    elif kind is dispatcher_type:
        # Plain data has no `__array_function__` of its own.
        if all([is_data(tape, <object>args.items[n], LOOK) for n in range(total_of(args))]):
            return call_unknown(tape, function._implementation, args)
    elif isinstance(function, partial_type) and class_attribute(kind, "__call__") is partial_call:
        return call_partial(tape, function, args)
    elif kind is cache_type:
        if tape.guard is None and is_cached(tape, function, args):
            return native(function, args)
    elif isinstance(function, type):
        return construct(tape, function, args)
    elif isinstance(function, Wrapper):
        names = () if args.names == NULL else <tuple>args.names
        if (<Wrapper>function)._is_transparent and "out" not in names and "ctx" not in names:
            inner = (<Wrapper>function)._function
            if tape.guard is not None:
                tape.guard.attribute(function, "_is_transparent", True)
                tape.guard.attribute(function, "_function", inner)
            return invoke(tape, inner, args)
    else:
        method = special_method(tape, function, "__call__")
        if PyFunction_Check(method):
            return invoke_on(tape, method, <PyObject*>function, &rest)
    return call_foreign(tape, function, args)


cdef object call_partial(Tape tape, function, Arguments* args):
    names = () if args.names == NULL else <tuple>args.names
    named = function.keywords | {x: <object>args.items[args.count + n] for n, x in enumerate(names)}
    cdef list items = [*function.args, *[<object>args.items[n] for n in range(args.count)]]
    return invoke_with(tape, function.func, items, named)


cdef object invoke_with(Tape tape, function, args, dict named):
    cdef tuple names = tuple(named), items = (*args, *named.values())
    cdef Arguments joined = positional(PySequence_Fast_ITEMS(items), len(args))
    joined.names = <PyObject*>names if names else NULL
    return invoke(tape, function, &joined)


def perform(function, /, *args, **named):
    """Call a function as a twin would. erased's own Python uses this while work may be pending."""
    return invoke_with(current(), function, args, named)


def put_off(function, /, *args, **named):
    """Put off a call that has a rule, and return its result; or else return NotImplemented."""
    cdef tuple names = tuple(named), items = (*args, *named.values())
    cdef Arguments joined = positional(PySequence_Fast_ITEMS(items), len(args))
    joined.names = <PyObject*>names if names else NULL
    result = try_to_put_off(current(), rule_of(function), &joined)
    return NotImplemented if result is REFUSED else result


def made_by(cnp.ndarray array not None):
    """Return the function whose pending result all of `array` is to hold, or None."""
    cdef Tape tape = current()
    cdef Buffer buffer = tape.pending(array)
    cdef Store store = tape.store_to(array)
    cdef Node node = None if store is None else store.value
    if buffer is not None and array is buffer.owner and buffer.mask is None:
        node = buffer.value
    source = None if node is None or node.recipe is None else node.recipe.source
    return source.call.rule.function if hasattr(source, "call") else None


@cython.final
cdef class Performed(Performer):
    """Wraps the function given to `map`, so that it is called as a twin would call it."""

    cdef object function

    def __init__(self, function):
        self.function = function

    def __call__(self, *args):
        return invoke_with(current(), self.function, args, {})

    def __reduce__(self):
        return functools.partial, (self.function,)


cdef bint is_cached(Tape tape, function, Arguments* args) except -1:
    """Return whether an `lru_cache` function has this call cached, and so will not run."""
    key = tuple([<object>args.items[n] for n in range(args.count)])
    if args.names != NULL or not is_data(tape, key, ATOMS) or function.cache_parameters()["typed"]:
        return False
    if len(key) == 1 and type(key[0]) in (int, str):
        key = key[0]
    try:
        return any([
            type(x) is dict and x is not function.__dict__ and key in x
            for x in gc.get_referents(function)
        ])
    except TypeError:  # it cannot be hashed
        return False


cdef object construct(Tape tape, kind, Arguments* args):
    """Call a class. An instance of a plain Python class is initialised by the twin of `__init__`,
    and counts as private until the next flush.
    """
    if class_attribute(type(kind), "__call__") is not type_call or class_attribute(kind, "__del__"):
        return call_foreign(tape, kind, args)
    new, init = class_attribute(kind, "__new__"), class_attribute(kind, "__init__")
    if type(new) is staticmethod and "_tuple_new" in getattr(new.__func__, "__globals__", ()):
        if init is object.__init__:  # a named tuple
            return native(kind, args)
    if new is not object_new or tape.guard is not None:
        return call_foreign(tape, kind, args)
    if init is object.__init__:
        return native(kind, args)
    twin = twin_of(tape, init) if PyFunction_Check(init) else None
    if twin is None:
        return call_foreign(tape, kind, args)
    instance = object_new(kind)
    cdef PyObject* outer = tape.unborn
    cdef Py_ssize_t epoch = tape.epoch
    tape.unborn = <PyObject*>instance
    try:
        result = native(types.MethodType(twin, instance), args)
    finally:
        tape.unborn = outer if epoch == tape.epoch else NULL
    if result is not None:
        raise TypeError(f"__init__() should return None, not '{type(result).__name__}'")
    return instance


cdef bint are_plain_classes(classes) except -1:
    if type(classes) is types.UnionType:
        classes = classes.__args__
    if type(classes) is tuple:
        return all([are_plain_classes(x) for x in <tuple>classes])
    return isinstance(classes, type) and (
        type(classes) is type or class_attribute(type(classes), "__instancecheck__") in CLASS_CHECKS
    )


cdef object by_rule(Tape tape, Rule rule, Arguments* args):
    if (
        rule.symbol is not None and args.names == NULL
        and args.count == 1 + (rule.reflected is not None)
    ):
        return operate(tape, rule, args)
    if rule.uses == b"s":
        return call_special(tape, rule.function, args)
    return (
        call_with_iterables(tape, rule, args) if rule.iterates else call_by_rule(tape, rule, args)
    )


cdef inline bint is_inert(value) except -1:
    return is_inert_iterable(value) or is_inert_iterator(value, 0)


cdef object call_with_iterables(Tape tape, Rule rule, Arguments* args):
    """Call C code that iterates over an argument, with an iterator that handles pending work."""
    cdef list items = [<object>args.items[n] for n in range(total_of(args))]
    cdef Arguments changed = Arguments(PySequence_Fast_ITEMS(items), args.count, args.names, 0, 0)
    cdef char use
    for index in range(len(items)):
        use, value = use_of(rule, index, args), items[index]
        if use in b"iez" and is_long(value):
            return call_foreign(tape, rule.function, args)
        if use == b"e" and is_data(tape, value, READ):
            continue
        if use == b"i" or use == b"e":
            is_ready = len(items) == 1 and is_inert(value)
            if is_ready:
                items[index] = iterable(tape, value, None, ITEMS if use == b"i" else READ_ITEMS)
        elif use == b"f":
            is_ready, items[index] = True, Performed(value)
        elif use == b"t" or use == b"z":
            is_ready = is_inert(value)
            if use == b"z" and type(value) is cnp.ndarray and value.ndim:
                is_ready, items[index] = True, iterable(tape, value, None, ITEMS)
        elif use == b"n":
            is_ready = is_inert_iterator(value, 0)
        else:
            is_ready = prepare(tape, use, index, args)
        if not is_ready:
            return call_foreign(tape, rule.function, args)
    return native(rule.function, &changed)


cdef object call_special(Tape tape, function, Arguments* args):
    """Call a built-in whose rule is "s", such as `isinstance`, `getattr` or `sum`."""
    if args.names != NULL or not args.count:
        return call_foreign(tape, function, args)
    first, second = <object>args.items[0], <object>args.items[1] if args.count > 1 else None
    if function is TYPE and args.count == 1:
        return type(first)
    if function is ISINSTANCE or function is ISSUBCLASS:
        if are_plain_classes(second) and (
            isinstance(first, type) or class_attribute(type(first), "__class__") is object_class
        ):
            return native(function, args)
    elif function is GETITEM and args.count == 2:
        return get_item(tape, first, second)
    elif function is SETITEM and args.count == 3:
        return set_item(tape, args)
    elif function is MAY_SHARE and args.count == 2 and type(first) is type(second) is cnp.ndarray:
        if tape.guard is None or not (tape.guard.can_vary(first) and tape.guard.can_vary(second)):
            return native(function, args)
    elif function is SUM and args.count <= 2 and not is_long(first):
        is_own = type(first) is cnp.ndarray or is_inert(first)
        if is_own and not isinstance(second, (str, bytes, bytearray)):  # which `sum` refuses
            return add_up(tape, first, second if args.count == 2 else 0)
    elif type(second) is str and (function is GETATTR or function is HASATTR and args.count == 2):
        try:
            value = get_attribute(tape, first, second)
        except AttributeError:
            if function is GETATTR and args.count != 3:
                raise
            return <object>args.items[2] if function is GETATTR else False
        return value if function is GETATTR else True
    return call_foreign(tape, function, args)


cdef object add_up(Tape tape, items, total):
    """Implement `sum`. Arrays are added one by one, so that they fuse; Python adds the rest."""
    cdef PyObject* operands[2]
    cdef Arguments args = positional(operands, 2)
    items = iter(iterable(tape, items, None, ITEMS))
    item = next(items, END)
    if type(item) is not cnp.ndarray:
        is_plain = current() is None or is_data(tape, (total, item), READ)
        items = iterable(tape, items, None, READ_ITEMS) if is_plain else items
        items = itertools.chain([item], items) if item is not END else ()
        operands[0], operands[1] = <PyObject*>items, <PyObject*>total
        return foreign(None if is_plain else tape, SUM, &args)
    while item is not END:
        operands[0], operands[1], args.temporaries = <PyObject*>total, <PyObject*>item, 3
        total, item = operate(current(), rule_of(ADD), &args), None
        item = next(items, END)
    return total
