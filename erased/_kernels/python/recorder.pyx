"""Records the *late* calls of a planning: those that make steps, which binding will make again."""

cimport cython
from cpython.contextvars cimport get_value
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

import contextvars

from erased._kernels.python.layout cimport Layout, known_layout
from erased._kernels.runtime.extent cimport CALL, Extent
from erased._kernels.runtime.step cimport Step
from erased._kernels.runtime.view cimport View

cdef enum:  # the kinds of argument
    AS_IT_IS, NUMBER, RESULT, TUPLE, LIST, DICT, VIEW, LAYOUT, SPEC

cdef object active = contextvars.ContextVar("recorder", default=None)


@cython.final
@cython.no_gc
cdef class Argument:
    """An argument of a late call, with holes for extents and for earlier calls' results."""

    cdef object build(self, const Py_ssize_t* values, list results):
        if self.kind == AS_IT_IS:
            return self.constant
        if self.kind == NUMBER:
            return values[self.number]
        if self.kind == RESULT:
            return results[self.number]
        cdef tuple parts = PyTuple_New(len(self.parts))
        for index in range(len(self.parts)):
            part = (<Argument>self.parts[index]).build(values, results)
            Py_INCREF(part)
            PyTuple_SET_ITEM(parts, index, part)
        if self.kind == VIEW:
            return (<View>self.constant).at(<tuple>parts[0], <tuple>parts[1], parts[2])
        if self.kind == SPEC:
            return self.constant(*parts)
        if self.kind == LAYOUT:
            return known_layout((<Layout>self.constant).dtype, <tuple>parts[0], <tuple>parts[1])
        return parts if self.kind == TUPLE else list(parts) if self.kind == LIST else dict(parts)


cdef class Recorder(Recording):
    """A recording that also lists late calls. `owner`, such as a plan that is being made, counts
    as the result of the first, and a replay has its own."""

    def __init__(self, owner=None):
        self.calls, self.results, self.numbers_of_results = [], [], {}
        self.track(owner)

    cdef int track(self, result) except -1:
        if result is not None and type(result) is not int and type(result) is not bool:
            self.numbers_of_results[id(result)] = len(self.results)
        self.results.append(result)
        return 0

    cdef Argument argument(self, value):
        cdef Argument argument = Argument.__new__(Argument)
        kind, parts, argument.constant = type(value), (), value
        if id(value) in self.numbers_of_results:
            argument.kind, argument.number = RESULT, self.numbers_of_results[id(value)]
            argument.constant = None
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
        argument.parts = tuple([self.argument(part) for part in parts])
        if argument.kind > RESULT:
            if not any([(<Argument>part).kind for part in argument.parts]):
                argument.kind, argument.parts = AS_IT_IS, ()
            elif argument.kind == VIEW:  # keep no extent, which would keep this recording
                argument.constant = (<View>value).at((), (), 0)
            else:
                argument.constant = known_layout(value.dtype, (), ()) if kind is Layout else kind
        return argument

    cdef object built(self, Argument argument):
        """Return an argument as it is in this run."""
        return argument.build(<Py_ssize_t*><size_t>self.values.buffer_info()[0], self.results)

    def call(self, function, tuple args, bint gives_integer):
        """Make a late call, with the values that its extents have now."""
        cdef Argument arguments = self.argument(args)
        result = recorded_by(None, function, self.built(arguments))
        cdef int node = self.node(CALL, len(self.calls), 0, result if gives_integer else 0)
        self.calls.append((function, arguments, gives_integer))
        self.track(result)
        return self.extent(node) if gives_integer else result


cdef object recorded_by(Recorder recorder, function, tuple args):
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
