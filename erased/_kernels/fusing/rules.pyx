"""The registry of rules for callables that have no twin, and of atom types.

`fusing/effects.py` fills it.
"""

cimport cython
cimport numpy as cnp

from erased._kernels.fusing.references cimport class_attribute, has_type_in

import itertools
import types

import numpy as np

cnp.import_array()


cdef extern from *:
    """
    #define definition_of(method) (PyCFunction_Check(method) ? \\
        ((PyCFunctionObject*)(method))->m_ml : ((PyMethodDescrObject*)(method))->d_method)
    #define is_scalar(value, kind) PyObject_TypeCheck(value, &Py##kind##ArrType_Type)
    #define is_number_scalar(value) (is_scalar(value, Number) || is_scalar(value, Bool))
    #define has_heap_type(value) PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE)
    """
    void* definition_of(object method)
    bint is_number_scalar(object value)
    bint has_heap_type(object value)

cdef dict rules = {}  # by the address of a function, or of a C method's definition
cdef object next_serial = itertools.count().__next__
cdef object ufunc_type = np.ufunc, method_type = types.MethodDescriptorType
cdef object tuple_iterator = tuple.__iter__
cdef frozenset DICT_VIEWS = frozenset([type(x) for x in ({}.keys(), {}.values(), {}.items())])
cdef dict atom_types = {}  # by address, since a metaclass may have its own hash


@cython.final
cdef class Rule:
    """What a callable does with its arguments. `uses` has a letter for each, as `effects.py` lists.

    | Field | Meaning |
    |---|---|
    | `fuses` | A call can be put off |
    | `is_exact` | erased matches NumPy bit for bit, for real operands |
    | `is_costly` | If it is not exact, NumPy spends far longer on it than on reading its operands |
    | `is_elementwise` | It can run on a whole array instead of the elements that a mask picks |
    | `numbers` | Python numbers among this many leading arguments are run-time operands |
    | `size` | Gives a call's work in elements, where that is not its operands' broadcast size |
    | `shortcut` | Is tried first, and returns the result or `NotImplemented` |
    | `implementation` | NumPy's Python code, whose twin runs if a large call can't be deferred |
    | `masked` | The rule of `f(whole, mask)`, which gives this one's result for `whole[mask]` |
    | `symbol`, `method`, `reflected` | An operator's spelling, and its special methods |
    | `squaring` | For a power, the rule of an array to the power 2, which is exact |
    | `immutable` | For an augmented assignment, the plain operator that immutable values use |
    """

    def __init__(self, function, str uses):
        self.function, self.uses, self.serial = function, uses.encode(), next_serial()
        self.iterates = not set(uses).isdisjoint("ietzfn")


@cython.final
cdef class Hooks:
    """The slow paths, which are Python. `erased.fusing` sets them."""


cdef class Wrapper:
    """The base class of fused functions. A twin may call the wrapped `_function` directly."""


cdef class Performer:
    """The base class of callables that handle pending work, so that any code may call them."""


hooks = HOOKS = Hooks()


def register(Rule rule not None):
    """Register a rule for its function, and return the rule."""
    is_method = type(rule.function) is method_type
    rules[<size_t>(definition_of(rule.function) if is_method else <void*>rule.function)] = rule
    return rule


def registered():
    """Return every callable that has a rule."""
    return [(<Rule>rule).function for rule in rules.values()]


def register_atoms(kinds):
    """Treat instances of exactly these classes, not of their subclasses, as atoms."""
    atom_types.update({id(kind): kind for kind in kinds})


def is_elementwise(function):
    """Return whether `function` is a fusable element-wise function or operator that does not write
    to its first argument.
    """
    cdef Rule rule = rule_of(function)
    return rule is not None and rule.fuses and rule.is_elementwise and rule.uses[:1] != b"w"


cdef Rule rule_of(function):
    rule = rules.get(<size_t><void*>function)
    return hooks.classify(function) if rule is None and type(function) is ufunc_type else rule


cdef Rule rule_of_method(method):
    return rules.get(<size_t>definition_of(method))


cdef bint is_numpy_number(value) noexcept:
    return is_number_scalar(value) and not has_heap_type(value)


cdef bint is_atom(value) except -1:
    kind = type(value)
    if kind is int or kind is float or kind is str or kind is bool or value is None or kind is type:
        return True
    if kind is ufunc_type:
        return rule_of(value) is not None
    return isinstance(value, cnp.dtype) or <size_t><void*>kind in atom_types


cdef bint is_inert_iterable(value) except -1:
    kind = type(value)
    return (
        is_container(value) or kind is range or kind is str or has_type_in(value, DICT_VIEWS)
        or kind is frozenset or class_attribute(kind, "__iter__") is tuple_iterator
    )
