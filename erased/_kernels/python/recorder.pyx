"""Records the *late* calls of a planning: those that make steps, which binding will make again."""

cimport cython
from cpython.contextvars cimport get_value
from cpython.list cimport PyList_GET_ITEM, PyList_New
from cpython.ref cimport Py_INCREF, PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New

import contextvars

from numpy import ndarray as array_type

from erased._kernels.python.layout cimport Layout, known_layout
from erased._kernels.runtime.extent cimport CALL, Extent
from erased._kernels.runtime.step cimport Step
from erased._kernels.runtime.tables cimport new_list
from erased._kernels.runtime.view cimport View

cdef enum:  # the kinds of argument
    AS_IT_IS, NUMBER, RESULT, TUPLE, LIST, DICT, VIEW, LAYOUT, SPEC

cdef object ndarray = array_type
cdef object active = contextvars.ContextVar("recorder", default=None)


@cython.final
@cython.no_gc
cdef class Argument:
    """An argument of a late call, with holes for extents and for earlier calls' results."""

    cdef object assemble(self, const Py_ssize_t* values, list made):
        cdef tuple parts = self.parts
        if self.kind == VIEW:
            return (<View>self.constant).at(
                <tuple>build(<Argument>parts[0], values, made),
                <tuple>build(<Argument>parts[1], values, made),
                build(<Argument>parts[2], values, made),
            )
        if self.kind == LAYOUT:
            return known_layout(
                (<Layout>self.constant).dtype, <tuple>build(<Argument>parts[0], values, made),
                <tuple>build(<Argument>parts[1], values, made),
            )
        entries = PyList_New(len(parts)) if self.kind == LIST else PyTuple_New(len(parts))
        cdef PyObject** items = PySequence_Fast_ITEMS(entries)
        for index in range(len(parts)):
            part = build(<Argument>parts[index], values, made)
            Py_INCREF(part)
            items[index] = <PyObject*>part
        if self.kind == SPEC:
            return self.constant(*entries)
        return dict(entries) if self.kind == DICT else entries

    cdef int add_sources(self, set nodes, set places) except -1:
        if self.kind == NUMBER or self.kind == RESULT:
            (nodes if self.kind == NUMBER else places).add(self.number)
        for part in self.parts or ():
            (<Argument>part).add_sources(nodes, places)
        return 0


@cython.final
@cython.no_gc
cdef class LateCall:
    cdef bint is_unchanged(
        self, const Py_ssize_t* values, const Py_ssize_t* last_values, list made, list last_made
    ) noexcept:
        cdef Py_ssize_t number
        if last_made[self.place] is None:
            return False
        for number in self.sources.entries[:self.node_count]:
            if values[number] != last_values[number]:
                return False
        for number in self.sources.entries[self.node_count:self.source_count]:
            if PyList_GET_ITEM(made, number) != PyList_GET_ITEM(last_made, number):
                return False
        return True


cdef bint is_lasting(result) noexcept:
    if isinstance(result, Step):
        return not (<Step>result).borrows
    return type(result) is View or type(result) is ndarray


cdef object build(Argument argument, const Py_ssize_t* values, list made):
    if argument.kind == AS_IT_IS:
        return argument.constant
    if argument.kind == NUMBER:
        return values[argument.number]
    if argument.kind == LIST or argument.kind == DICT:  # which a call may change
        return argument.assemble(values, made)
    if argument.kind != RESULT and made[argument.number] is None:
        made[argument.number] = argument.assemble(values, made)
    return made[argument.number]


cdef class LateRecorder(Recording):
    """A recording that also lists late calls. `owner`, such as a plan that is being made, counts
    as the result of the first, and a replay has its own."""

    def __init__(self, owner=None):
        self.calls, self.made, self.results, self.shared = [], [], {}, {}
        self.track(owner)

    cdef int track(self, result) except -1:
        """Give a call's result its place among what is made, and return that."""
        if result is not None and type(result) is not int and type(result) is not bool:
            self.results[id(result)] = len(self.made)
        self.made.append(result)
        return len(self.made) - 1

    cdef Argument argument(self, value):
        cdef Argument part, argument = Argument.__new__(Argument)
        kind, parts, argument.constant = type(value), (), value
        if id(value) in self.results:
            argument.kind, argument.constant = RESULT, None
            argument.number = self.results[id(value)]
        elif kind is Extent and value.recording is self:
            argument.kind, argument.number, argument.constant = NUMBER, value.node, None
        elif kind is View:
            argument.kind, parts = VIEW, (value.shape, value.strides, value.offset)
        elif kind is Layout:
            argument.kind, parts = LAYOUT, (value.shape, value.strides)
        elif kind is tuple or kind is list or kind is dict:
            argument.kind = TUPLE if kind is tuple else LIST if kind is list else DICT
            parts = value.items() if kind is dict else value
        elif hasattr(kind, "_is_key"):
            argument.kind, parts = SPEC, vars(value).values()
        elif isinstance(value, Step):
            raise TypeError("a step must be made by a late call")
        if argument.kind <= RESULT:
            return argument
        argument.parts = tuple([self.argument(x) for x in parts])
        if not any([part.kind for part in argument.parts]):
            argument.kind, argument.parts = AS_IT_IS, None
            return argument
        # Keep no extent, which would keep this recording. Equal arguments are built only once.
        if kind is View:
            argument.constant = (<View>value).at((), (), 0)
            key = [value.buffer, id(value.dtype), id(value.owner), value.reach]
        elif kind is Layout:
            argument.constant, key = known_layout(value.dtype, (), ()), [id(value.dtype)]
        else:
            argument.constant, key = kind, []
        key += [(part.kind, part.number, id(part.constant)) for part in argument.parts]
        part = self.shared.setdefault((kind, *key), argument)
        if part is argument:
            argument.number = self.track(None)
        return part

    cdef object built(self, Argument argument):
        """Return an argument as it is in this run."""
        return build(argument, <Py_ssize_t*><size_t>self.values.buffer_info()[0], self.made)

    def call(self, function, tuple args, bint gives_integer):
        """Make a late call, with the values that its extents have now."""
        cdef LateCall call = LateCall.__new__(LateCall)
        cdef set nodes = set(), places = set()
        call.function, call.gives_integer = function, gives_integer
        call.arguments = self.argument(args)
        call.arguments.add_sources(nodes, places)
        # A step that borrows nothing from the arena does not depend on it.
        sources = [*nodes, *[n for n in places if not hasattr(self.made[n], "borrowed")]]
        call.sources = new_list(len(sources))
        call.node_count, call.source_count = len(nodes), len(sources)
        for index in range(call.source_count):
            call.sources.entries[index] = sources[index]
        result = recorded_by(None, function, self.built(call.arguments))
        call.place = self.track(result)
        cdef int node = self.node(CALL, len(self.calls), 0, result if gives_integer else 0)
        self.calls.append(call)
        return self.extent(node) if gives_integer else result


cdef object recorded_by(LateRecorder recorder, function, tuple args):
    if get_value(active) is recorder:
        return function(*args)
    token = active.set(recorder)
    try:
        return function(*args)
    finally:
        active.reset(token)


cpdef bint is_recording() except -1:
    """Return whether planning is being recorded, so that extents may be symbolic."""
    return get_value(active) is not None


def late(function, *args):
    """Return `function(*args)`. If planning is being recorded, call it again at each binding.

    The result belongs to this binding: pass it on to other late calls, and decide nothing by it.
    """
    recorder = get_value(active)
    return function(*args) if recorder is None else recorder.call(function, args, False)


def late_integer(function, *args):
    """Act as `late`, for an integer. Code may decide by that, since it is an extent."""
    recorder = get_value(active)
    return function(*args) if recorder is None else recorder.call(function, args, True)
