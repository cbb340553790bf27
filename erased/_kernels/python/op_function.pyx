"""The type of the `erased.ops` functions. A Python frame would cost as much as a small op."""

import types

cimport cython
from cpython.ref cimport PyObject

from erased._kernels.python.cache cimport Objects, as_tuple, items_of
from erased._kernels.python.dispatch cimport Dispatcher
from erased._kernels.python.fast_calls cimport PyVectorcall_Call, PyVectorcall_NARGS, call_through

from erased.errors import ArityError

cdef enum:
    MAX_PARAMETERS = 16


@cython.final
cdef class OpFunction:
    """A callable with the signature `shown`, and the name and docstring of `like`.

    Its parameters are `arrays` operands (or one sequence of operands, if `arrays` is None), then
    the attributes, then `out` and `ctx`.
    """

    cdef dict __dict__, places
    cdef object __weakref__, like, no_default
    cdef Dispatcher dispatcher
    cdef Py_ssize_t arrays, positional
    cdef bint takes_sequence
    cdef bint has_leader  # one attribute comes before any number of operands, as for einsum
    cdef tuple defaults
    cdef void* vectorcall

    def __cinit__(self):
        self.vectorcall = <void*>call

    def __init__(self, Dispatcher dispatcher, arrays, like, shown):
        parameters = shown.parameters.values()
        assert len(parameters) <= MAX_PARAMETERS
        self.dispatcher, self.like, self.no_default = dispatcher, like, shown.empty
        self.takes_sequence, self.arrays = arrays is None, 1 if arrays is None else arrays
        self.has_leader = any([x.kind == x.VAR_POSITIONAL for x in parameters])
        self.places = {x.name: n for n, x in enumerate(parameters) if x.kind != x.VAR_POSITIONAL}
        self.defaults = tuple([x.default for x in parameters])
        self.positional = sum([x.kind != x.KEYWORD_ONLY for x in parameters])
        self.__name__ = self.__qualname__ = like.__name__
        self.__module__, self.__doc__, self.__signature__ = "erased.ops", like.__doc__, shown
        self.__annotations__ = {x.name: x.annotation for x in parameters}

    def __call__(self, *args, **named):
        return PyVectorcall_Call(self, args, named)

    @property
    def __class__(self):
        """With `__getattr__`, this lets `inspect` and `mock` treat it as a function."""
        return types.FunctionType

    def __getattr__(self, name):
        return getattr(self.like, name)

    def __get__(self, instance, owner):
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return f"<function erased.ops.{self.__name__}>"

    cdef object misfit(self, PyObject** args, Py_ssize_t given, tuple names):
        """Return the `ArityError` for arguments that do not match the signature."""
        named = dict(zip(names, as_tuple(Objects(args + given, len(names)))))
        try:
            self.__signature__.bind(*as_tuple(Objects(args, given)), **named)
        except TypeError as error:
            return ArityError(f"{self.__name__}(): {error}")


cdef object call(OpFunction op, PyObject** args, size_t count, PyObject* keywords):
    cdef PyObject* bound[MAX_PARAMETERS]
    cdef Objects defaults = items_of(op.defaults)
    cdef Py_ssize_t given = PyVectorcall_NARGS(count), place, index, last = defaults.count - 2
    cdef tuple names = <tuple>keywords if keywords != NULL else (), sequence
    cdef Py_ssize_t placed = min(given, 1) if op.has_leader else given
    cdef bint fits = placed <= op.positional
    for place in range(defaults.count):
        bound[place] = args[place] if place < placed else defaults.items[place]
    for index in range(len(names)):
        place = op.places.get(names[index], -1)
        fits &= place >= placed
        bound[max(place, 0)] = args[given + index]
    if op.has_leader:
        bound[1] = bound[0]
    for place in range(placed, last):
        fits &= bound[place] != <PyObject*>op.no_default
    if not fits:
        raise op.misfit(args, given, names)
    cdef Objects operands = Objects(&bound[0], op.arrays)
    if op.has_leader:
        if given < 2:
            raise ArityError(f"{op.__name__} needs at least one array; got none")
        operands = Objects(args + 1, given - 1)
    elif op.takes_sequence:
        try:
            sequence = tuple(<object>bound[0])
        except TypeError:
            kind = type(<object>bound[0]).__name__
            raise ArityError(f"{op.__name__} needs a sequence of arrays; got {kind}") from None
        operands = items_of(sequence)
    return op.dispatcher.call_on(
        operands, Objects(&bound[op.arrays], last - op.arrays), <object>bound[last],
        <object>bound[last + 1],
    )


cdef OpFunction example = OpFunction.__new__(OpFunction)
call_through(example, &example.vectorcall)
