"""Iteration and unpacking, and the two decisions that are made between trips of a loop.

The tape is flushed there, so that each trip finds the same segment in the cache. And if fusing a
loop costs more than it gains, the loop continues in its original code.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport Py_SIZE
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Check
from cpython.tuple cimport PyTuple_Check

import gc
import itertools

from erased._kernels.fusing.ledger cimport affords_setup, balance, setup_share
from erased._kernels.fusing.numpy_calls cimport READ, is_data
from erased._kernels.fusing.operators cimport get_item
from erased._kernels.fusing.references cimport Arguments, class_attribute, has_type_in, positional
from erased._kernels.fusing.rules cimport Performer, is_inert_iterable
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport current, foreign, own_tape, pause, watch
from erased._kernels.fusing.twins cimport is_twins_generator

cnp.import_array()

cdef enum:
    SHORT_TRIPS = 4  # a loop with no more trips, such as one over axes, is never cut into segments
    MANY_TRIPS = 1 << 20  # a longer range counts as this long
    SHORT_LOOP_STEPS = 4000  # even a short loop stops fusing after so many with nothing put off
    LONG_ITEMS = 512  # C code takes more items than this by itself, once pending work has run
    UNROLLED_NODES = 64  # element-wise trips share a segment until it has this many nodes
    MAX_NESTING = 4  # of iterators such as `enumerate(zip(...))`

cdef double ALLOWED_LOSS = 100e3  # nanoseconds that a loop may lose before it stops fusing

IDLE = "a loop had nothing to gain"
cdef object ITER = iter, NEXT = next, END = object()
cdef frozenset INERT = frozenset([
    *[type(iter(x)) for x in ([], (), "", "é", b"", range(1), range(1 << 64), set())],
    *[type(f(x)) for f in (iter, reversed) for x in ([], {}, {}.values(), {}.items())],
    itertools.repeat, itertools.product, itertools.combinations, itertools.permutations,
])
cdef frozenset NESTING = frozenset([enumerate, zip, map, reversed])


cdef bint is_inert_iterator(value, int depth) except -1:
    kind = type(value)
    if has_type_in(value, INERT) or kind is Iterator:
        return True
    if not has_type_in(value, NESTING) or depth == MAX_NESTING:
        return is_twins_generator(value)
    parts = gc.get_referents(value)
    if kind is reversed:
        return all([type(x) is tuple for x in parts])
    sources = [x for x in parts if type(x) is not tuple and type(x) is not int]
    # a tuple of its iterators, and then its last items or its function
    if kind is zip or kind is map:
        sources = parts[0]
        if kind is map and not isinstance(parts[1], Performer):
            return False
    return all([is_inert_iterator(x, depth + 1) for x in sources])


cdef bint is_long(value) except -1:
    return known_length(value) > LONG_ITEMS


cdef Py_ssize_t known_length(value) except -1:
    """Return how many items a built-in iterable or an array has, or else 0."""
    if type(value) is range:
        return len(value[:<int>MANY_TRIPS])  # since its own length may overflow
    if PyTuple_Check(value):  # a subclass may have its own `__len__`
        return Py_SIZE(value)
    is_sized = is_inert_iterable(value) or type(value) is cnp.ndarray and value.ndim
    return len(value) if is_sized else 0


cdef object iterable(Tape tape, value, tuple pattern, Mode mode):
    cdef PyObject* item = <PyObject*>value
    cdef Arguments args = positional(&item, 1)
    cdef bint is_inert = is_inert_iterable(value)
    if is_inert and mode == ITEMS and pattern is None:
        return value
    kind = type(value)
    if kind is Iterator and mode <= READ_ITEMS and pattern is None and (<Iterator>value).rest_of:
        (<Iterator>value).mode = mode
        return value
    if not is_inert and class_attribute(kind, "__iter__") is None and not PySequence_Check(value):
        return value  # Python raises
    cdef Iterator iterator = Iterator.__new__(Iterator)
    iterator.is_inert = is_inert or is_inert_iterator(value, 0)
    if kind is cnp.ndarray:
        iterator.array, is_inert = value, True
    iterator.source = iter(value) if is_inert or iterator.is_inert else foreign(tape, ITER, &args)
    iterator.pattern, iterator.mode = pattern, mode
    if mode >= LOOP:
        iterator.length = known_length(value)
    return iterator


@cython.final
@cython.freelist(8)
cdef class Iterator:
    """Yields the items of `source`, first running any pending work that this could need.

    If `source` is a generator expression that stops fusing, `rest_of()` returns the original
    generator, which yields the remaining items.
    """

    def __iter__(self):
        """Python unpacks a long array by itself, which it starts to do now."""
        if self.mode != ITEMS or self.pattern is not None or not is_long(self.array):
            return self
        cdef Tape tape = current()
        return self.source if tape is None or is_data(tape, self.array, READ) else self

    def __reduce__(self):
        return iter, (self.source,)

    def __dealloc__(self):
        if self.tape is not None:
            self.tape.repeats = self.outer_repeats

    def __next__(self):
        cdef Tape tape = current()
        if tape is not None and self.mode >= LOOP and self.ends_trip(tape):
            # The original loop calls `iter` on this, which could rewind a user's own iterator.
            is_builtin = self.is_inert or self.array is not None
            tape.rest = self.source if is_builtin else map(next, itertools.repeat(self.source))
            raise StopIteration
        item = next(self.source, END) if tape is None else self.step(tape)
        if item is END and self.mode == STOPPABLE_LOOP and own_tape() is not None:
            own_tape().rest = None  # an exception may have left another loop's
        if item is END and self.rest_of is not None and tape is not None and tape.rest is not None:
            self.held, self.source, self.rest_of = pause(tape, IDLE), self.rest_of(), None
            item = next(self.source, END)
        if item is END:
            self.held = None
            raise StopIteration
        self.trips += 1
        if self.pattern is None:
            return item
        inner = self.pattern[0 if self.mode >= LOOP else min(self.trips, len(self.pattern)) - 1]
        if inner is None:
            return item
        return iterable(tape, item, inner if any(inner) or () in inner else None, ITEMS)

    cdef object step(self, Tape tape):
        cdef PyObject* items[2]
        items[0], items[1] = <PyObject*>self.source, <PyObject*>END
        cdef Arguments args = positional(items, 2)
        if self.array is not None:  # index it, and keep its iterator in step in case fusing stops
            if self.trips >= len(self.array):
                return END
            item = get_item(tape, self.array, self.trips)
            self.source.__setstate__(self.trips + 1)
        elif self.is_inert:
            item = next(self.source, END)
            watch(tape, item)
        else:
            return foreign(tape, NEXT, &args)
        if self.mode == READ_ITEMS and item is not END and not is_data(tape, item, READ):
            tape.flush("other code was to run")
            self.is_inert, self.array = False, None
        return item

    cdef bint ends_trip(self, Tape tape) except -1:
        """Flush between trips if that is due, and return whether the loop should stop fusing."""
        if tape.guard is not None:
            if tape.guard.refusal is not None:  # the loop's body caught it
                raise tape.guard.refusal
            return False
        if not self.trips:
            self.first_balance = balance(tape) - setup_share(tape)
            self.tape, self.outer_repeats, self.first_step = tape, tape.repeats, tape.steps
        elif self.epoch == tape.epoch and not 0 < self.length <= SHORT_TRIPS and (
            tape.has_passes or len(tape.nodes) >= UNROLLED_NODES
        ):
            tape.flush("a loop came round")
        self.epoch = tape.epoch
        if tape is self.tape:
            tape.repeats = self.outer_repeats * max(self.length, self.trips + 1)
        if self.mode != STOPPABLE_LOOP or tape.checks:
            return False
        if self.trips <= SHORT_TRIPS:
            return tape.steps_at_last_op < self.first_step < tape.steps - SHORT_LOOP_STEPS
        return not affords_setup(tape) or (
            balance(tape) - setup_share(tape) < self.first_balance - ALLOWED_LOSS
        )
