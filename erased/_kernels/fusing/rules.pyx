"""What callables with no twin may do, and which values are plain. `fusing/effects.py` has the
data."""

cimport cython
cimport numpy as cnp

cimport erased._kernels.fusing.references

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
cdef dict atom_types = {}  # by address, since a metaclass may have its own hash


@cython.final
cdef class Rule:
    """What a callable does with its arguments. `uses` has a letter for each, as `effects.py` lists.

    | Field | Meaning |
    |---|---|
    | `fuses` | A call can be put off |
    | `is_exact` | erased gives NumPy's very bits, for real operands |
    | `is_elementwise` | It can be done on a whole array in the place of a mask's picks |
    | `numbers` | Python numbers among so many leading arguments are run-time operands |
    | `size` | Gives a call's work in elements, where that is not its operands' broadcast size |
    | `shortcut` | Takes a call first, and gives the result or `NotImplemented` |
    | `implementation` | Its Python, whose twin runs if a large call cannot be put off as a whole |
    | `has_odd_extent` | The length of its result depends on data |
    | `masked` | The rule of `f(whole, mask)`, which gives this one's result for `whole[mask]` |
    | `symbol`, `method`, `reflected` | An operator's spelling, and its special methods |
    | `immutable` | For an augmented assignment, the operator that it is on a scalar |
    """

    def __init__(self, function, str uses):
        self.function, self.uses, self.serial = function, uses.encode(), next_serial()
        self.iterates = not set(uses).isdisjoint("ietzfn")


@cython.final
cdef class Hooks:
    """The slow paths, which are Python. `erased.fusing` sets them."""


cdef class Wrapper:
    """The base of a fused function, which another one's twin sees through."""


cdef class Performer:
    """The base of callables that look after pending work themselves, so that any code may call
    them."""


hooks = HOOKS = Hooks()


def register(Rule rule not None):
    """Make it the rule of its function."""
    is_method = type(rule.function) is method_type
    rules[<size_t>(definition_of(rule.function) if is_method else <void*>rule.function)] = rule
    return rule


def register_atoms(kinds):
    """Make instances of these very classes atoms."""
    atom_types.update({id(kind): kind for kind in kinds})


def is_elementwise(function):
    """Return whether it is a function of NumPy's, or an operator, that maps elements and writes
    nothing."""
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
