# cython: binding=False
"""The entry points that rewritten code calls. `fusing/rewriter.py` shows where each one goes."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.stdint cimport uint64_t

import builtins
import itertools
import sys
import types
from operator import delitem

from erased._kernels.fusing.attributes cimport get_attribute, set_attribute
from erased._kernels.fusing.calls cimport invoke, invoke_on
from erased._kernels.fusing.iteration cimport ITEMS, LOOP, STOPPABLE_LOOP, Iterator, iterable
from erased._kernels.fusing.numpy_calls cimport ATOMS, is_data, is_private_container
from erased._kernels.fusing.operators cimport get_item, operate, set_item, truth
from erased._kernels.fusing.references cimport (
    STACKED_LOCAL_REFERENCES, Arguments, class_attribute, has_references, has_weak_references,
    positional,
)
from erased._kernels.fusing.rules cimport Rule, is_container, rule_of
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport current, foreign, own_tape, pause
from erased._kernels.fusing.twins cimport special_method, twin_of
from erased._kernels.python.fast_calls cimport PyVectorcall_Call, PyVectorcall_NARGS, call_through

cnp.import_array()


cdef extern from "Python.h":
    bint PyFunction_Check(object value)
    bint PyMethod_Check(object value)
    object PyMethod_New(object function, object first)
    PyObject* PyMethod_GET_FUNCTION(object method)
    PyObject* PyMethod_GET_SELF(object method)

cdef enum:
    # One from a local variable, one from a `PendingCall` or `StoreTarget`.
    HELD_LOCAL_REFERENCES = 2

cdef object descriptor_type = types.MethodDescriptorType
CONSUMER_NAMES = ("sum", "any", "all", "min", "max", "list", "tuple", "set", "sorted")
cdef frozenset CONSUMERS = frozenset([id(getattr(builtins, name)) for name in CONSUMER_NAMES])
cdef object DELITEM = delitem, DELATTR = delattr, IMPORT = builtins.__import__


cdef bint is_private(Tape tape, PyObject* value, int references) except -1:
    """Return whether only a local variable holds `value`. `references` is the reference count to
    expect in that case, or 0 if the value did not come from a local.
    """
    return references and tape is not None and not has_weak_references(value) and has_references(
        value, references + (tape.buffer_of(value) is not None)
    )


@cython.final
@cython.no_gc
cdef class Operator:
    """One operator at one place in the source. For `in`, it `swaps` its operands."""

    cdef Rule rule
    cdef uint64_t temporaries
    cdef int local_references
    cdef bint swaps, negates
    cdef void* vectorcall

    def __cinit__(self):
        self.vectorcall = <void*>call_operator

    def __init__(self, function, uint64_t temporaries, bint is_local, bint swaps, bint negates):
        self.rule, self.temporaries = rule_of(function), temporaries
        self.swaps, self.negates = swaps, negates
        self.local_references = STACKED_LOCAL_REFERENCES * is_local

    def __call__(self, *args):
        return PyVectorcall_Call(self, args, {})

    cdef object of(self, PyObject* left, PyObject* right):
        cdef PyObject* items[2]
        items[self.swaps], items[not self.swaps] = left, right
        cdef Tape tape = current()
        cdef Arguments args = positional(items, 1 + (right != NULL))
        args.temporaries = self.temporaries * (not self.swaps)
        args.is_private = is_private(tape, left, self.local_references)
        result = operate(tape, self.rule, &args)
        return not result if self.negates else result


cdef object call_operator(Operator self, PyObject** items, size_t count, PyObject* names):
    return self.of(items[0], items[1] if PyVectorcall_NARGS(count) > 1 else NULL)


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class PendingCall:
    """Holds a callee with no twin, or a C method of `first`, while arguments are evaluated."""

    cdef object function, first
    cdef uint64_t temporaries
    cdef int local_references
    cdef bint is_method
    cdef void* vectorcall

    def __cinit__(self):
        self.vectorcall = <void*>call_callee

    def __call__(self, *args, **named):
        return PyVectorcall_Call(self, args, named)

    def __getattribute__(self, name):
        """Forward to the callee, since Python asks for its name to report bad arguments."""
        return getattr(published(self.function, "it raised"), name)

    def __str__(self):
        return str(published(self.function, "it raised"))


cdef object call_callee(PendingCall self, PyObject** items, size_t count, PyObject* names):
    cdef Tape tape = current()
    cdef Arguments args = Arguments(
        items, PyVectorcall_NARGS(count), names, self.temporaries, False
    )
    if not self.is_method:
        return invoke(tape, self.function, &args)
    args.is_private = is_private(tape, <PyObject*>self.first, self.local_references)
    if not (self.local_references and STACKED_LOCAL_REFERENCES == 1):
        return invoke_on(tape, self.function, <PyObject*>self.first, &args)
    # Drop this object's reference during the call. Plain Python would only borrow the local's, and
    # `ndarray.resize` checks the count.
    Py_DECREF(self.first)
    try:
        return invoke_on(tape, self.function, <PyObject*>self.first, &args)
    finally:
        Py_INCREF(self.first)


cdef Operator an_operator = Operator.__new__(Operator)
cdef PendingCall a_call = PendingCall.__new__(PendingCall)
call_through(an_operator, &an_operator.vectorcall)
call_through(a_call, &a_call.vectorcall)


cdef object callee_of(Tape tape, function, uint64_t temporaries):
    """Return the function's twin, or else a `PendingCall`. The interpreter calls a twin directly,
    so that the twin takes over its arguments' references as usual.
    """
    cdef bint is_bound = PyMethod_Check(function)
    inner = <object>PyMethod_GET_FUNCTION(function) if is_bound else function
    if tape is not None and PyFunction_Check(inner) and rule_of(inner) is None:
        twin = twin_of(tape, inner)
        if twin is not None:
            return PyMethod_New(twin, <object>PyMethod_GET_SELF(function)) if is_bound else twin
    cdef PendingCall call = PendingCall.__new__(PendingCall)
    call.function, call.temporaries = function, temporaries
    return call


def callee(function, uint64_t temporaries, /):
    """Return what to call for `function(...)`. `temporaries` has a bit set for each positional
    argument that is not a variable.
    """
    return callee_of(current(), function, temporaries)


def method(holder, name, uint64_t temporaries, bint is_local, /):
    """Return what to call for `holder.name(...)`. Bit 0 of `temporaries` is the holder's."""
    cdef Tape tape = current()
    cdef PendingCall call
    if type(holder) is cnp.ndarray or is_container(holder):
        found = class_attribute(type(holder), name)
        if type(found) is descriptor_type:
            call = PendingCall.__new__(PendingCall)
            call.function, call.first, call.is_method = found, holder, True
            call.temporaries, call.local_references = temporaries, HELD_LOCAL_REFERENCES * is_local
            return call
    return callee_of(tape, get_attribute(tape, holder, name), temporaries >> 1)


def attribute(holder, name, /):
    return get_attribute(current(), holder, name)


def item(holder, key, /):
    return get_item(current(), holder, key)


def is_true(value, /):
    return value if type(value) is bool else truth(current(), value)


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class StoreTarget:
    """Stands for `x` in a target such as `x[k] = v`. For `x[k] += v`, it holds the operator too."""

    cdef object holder
    cdef Operator operator
    cdef int local_references

    cdef Arguments arguments(self, Tape tape, PyObject** items, key, value) except *:
        items[0], items[1], items[2] = <PyObject*>self.holder, <PyObject*>key, <PyObject*>value
        return Arguments(items, 3, NULL, 0, is_private(tape, items[0], self.local_references))

    def __getitem__(self, key):
        return linked(get_item(current(), self.holder, key), self.operator)

    def __getattribute__(self, name):
        return linked(get_attribute(current(), self.holder, name), self.operator)

    def __setitem__(self, key, value):
        cdef PyObject* items[3]
        cdef Tape tape = current()
        cdef Arguments args = self.arguments(tape, items, key, value)
        set_item(tape, &args)

    def __setattr__(self, name, value):
        cdef PyObject* items[3]
        cdef Tape tape = current()
        cdef Arguments args = self.arguments(tape, items, name, value)
        set_attribute(tape, &args)

    def __delitem__(self, key):
        delete(self, DELITEM, key)

    def __delattr__(self, name):
        delete(self, DELATTR, name)


cdef int delete(StoreTarget place, function, key) except -1:
    cdef Tape tape = current()
    cdef PyObject* items[3]
    cdef Arguments args = place.arguments(tape, items, key, None)
    args.count = 2
    is_own = tape is not None and is_container(place.holder) and is_private_container(tape, &args)
    foreign(None if is_own and is_data(tape, key, ATOMS) else tape, function, &args)
    return 0


def place(holder, bint is_local, Operator operator, /):
    cdef StoreTarget found = StoreTarget.__new__(StoreTarget)
    found.holder, found.operator = holder, operator
    found.local_references = HELD_LOCAL_REFERENCES * is_local
    return found


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Link:
    """Wraps an operand of `and`, `or`, a chained comparison or an augmented assignment, so that
    Python's truth test or operator on it goes through an entry point. `operator` is applied next.
    """

    cdef object value
    cdef Operator operator

    def __bool__(self):
        return truth(current(), self.value)

    def __lt__(self, Link other):
        return linked(self.operator.of(<PyObject*>self.value, <PyObject*>other.value), None)

    def __iadd__(self, other):
        return self.operator.of(<PyObject*>self.value, <PyObject*>other)


cdef Link linked(value, Operator operator):
    cdef Link found = Link.__new__(Link)
    found.value, found.operator = value, operator
    return found


def link(value, Operator operator, /):
    return linked(value, operator)


def unlink(value, /):
    return (<Link>value).value if type(value) is Link else value


def atom(value, /):
    """Return a value that Python is about to hash or format, flushing first if that could run code
    or read an array.
    """
    cdef Tape tape = current()
    if tape is not None and not is_data(tape, value, ATOMS):
        tape.flush("other code was to run")
    return value


def published(value, reason, /):
    """Flush, and return a value that is about to be raised or stored in a shared variable."""
    cdef Tape tape = current()
    if tape is not None:
        tape.flush(reason)
    return value


def dropped():
    """Let the tape flush if a finalizer is due, and raise a trial's refusal again if it was caught.

    Twins call this after `del` or `x = None`, and on each trip of a `while` that cannot stop
    fusing.
    """
    cdef Tape tape = current()
    if tape is not None and tape.guard is not None and tape.guard.refusal is not None:
        raise tape.guard.refusal


def _as_dict(mapping):
    return {**mapping}


def mapping(value, /):
    cdef PyObject* item = <PyObject*>value
    cdef Arguments args = positional(&item, 1)
    if type(value) is dict or class_attribute(type(value), "keys") is None:
        return value
    return foreign(current(), _as_dict, &args)


def items(value, tuple pattern, /):
    return iterable(current(), value, pattern, ITEMS)


def loop(value, tuple pattern, bint can_stop, /):
    return iterable(current(), value, pattern, STOPPABLE_LOOP if can_stop else LOOP)


def trips():
    """Return an endless iterator that drives the trips of a `while` loop."""
    return iterable(current(), itertools.repeat(()), None, STOPPABLE_LOOP)


def is_consumer(function, /):
    """Return whether `function` is a built-in, such as `sum`, that only consumes an iterable."""
    return id(function) in CONSUMERS


def continued(function, generator, rest_of, /):
    """If `function` is a consumer, wrap `generator` so that `rest_of()` takes over from it when it
    stops fusing.
    """
    if id(function) not in CONSUMERS:
        return generator
    cdef Iterator iterator = iterable(None, generator, None, ITEMS)
    iterator.rest_of = rest_of
    return iterator


def has_stopped():
    """Return whether the loop that just ended stopped fusing, and has trips left in `rest`."""
    cdef Tape tape = own_tape()
    return tape is not None and tape.rest is not None


def rest():
    cdef Tape tape = own_tape()
    remaining, tape.rest = tape.rest, None
    return remaining


def paused(reason, /):
    """Return a context manager that flushes and pauses the tape, for original code to run in."""
    return pause(current(), reason)


def importing(str module, int level, tuple names, /):
    """Return a context manager for an import statement. It pauses the tape unless the module and
    names are already loaded, in which case the import runs no code.
    """
    cdef Tape tape = current()
    if tape is not None and tape.guard is None:
        package = sys._getframe().f_globals.get("__package__") or ""
        path = ".".join(filter(None, [package.rsplit(".", level - 1)[0] if level else "", module]))
        found = sys.modules.get(path)
        if type(found) is types.ModuleType and vars(found).keys() >= set(names):
            tape = None if builtins.__import__ is IMPORT else tape
    return pause(tape, "it imported a module")


def joined(first, others, /):
    """Return a comprehension's whole result. `first` has the items from before it stopped fusing.
    `others` is a `Pause` and the remaining items, or None if it never stopped.
    """
    if others is not None:
        (first.extend if type(first) is list else first.update)(others[1])
    return first


@cython.final
cdef class Manager:
    """Wraps a context manager, so that its methods are called as a twin would call them."""

    cdef object manager, leave

    def __enter__(self):
        cdef Arguments args = positional(NULL, 0)
        cdef Tape tape = current()
        return invoke(tape, bound(tape, self.manager, "__enter__"), &args)

    def __exit__(self, kind, error, traceback):
        cdef PyObject* items[3]
        items[0], items[1], items[2] = <PyObject*>kind, <PyObject*>error, <PyObject*>traceback
        cdef Arguments args = positional(items, 3)
        result = invoke(current(), self.leave, &args)
        return error is not None and truth(current(), result)


cdef object bound(Tape tape, holder, name):
    found = class_attribute(type(holder), name) if tape is None else special_method(
        tape, holder, name
    )
    return found.__get__(holder, type(holder)) if hasattr(type(found), "__get__") else found


def manager(value, /):
    if (
        class_attribute(type(value), "__enter__") is None
        or class_attribute(type(value), "__exit__") is None
    ):
        return value  # Python raises
    cdef Manager found = Manager.__new__(Manager)
    found.manager, found.leave = value, bound(current(), value, "__exit__")
    return found
