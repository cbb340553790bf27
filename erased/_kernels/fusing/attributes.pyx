"""Attribute access. A stored attribute runs no code, a property or `__getattr__` runs as a twin,
and any other access is foreign.
"""

cimport numpy as cnp
from cpython.object cimport PyObject_GenericGetAttr
from cpython.ref cimport PyObject

import collections
import threading
import types

from erased._kernels.fusing.numpy_calls cimport is_private_container
from erased._kernels.fusing.references cimport (
    Arguments, class_attribute, has_type_in, native, positional,
)
from erased._kernels.fusing.rules cimport Wrapper, is_atom, is_numpy_number
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport watch
from erased._kernels.fusing.twins cimport call_foreign, call_unknown, twin_of

cnp.import_array()


cdef extern from *:
    """
    #define is_descriptor(value) (Py_TYPE(value)->tp_descr_get != NULL)
    #define has_generic_getattr(value) (Py_TYPE(value)->tp_getattro == PyObject_GenericGetAttr)
    #define has_generic_setattr(value) (Py_TYPE(value)->tp_setattro == PyObject_GenericSetAttr)
    """
    bint is_descriptor(object value)
    bint has_generic_getattr(object value)
    bint has_generic_setattr(object value)
    bint PyFunction_Check(object value)
    PyObject* PyModule_GetDict(object module)

cdef object MISSING = object(), GETATTR = getattr, SETATTR = setattr
cdef object object_getattribute = object.__getattribute__, type_getattribute = type.__getattribute__
cdef object member_type = types.MemberDescriptorType, getset_type = types.GetSetDescriptorType
cdef object field_type = type(collections.namedtuple("Example", "field").field)
# Descriptors that only bind a method, and so run no other code.
cdef frozenset METHODS = frozenset([
    types.FunctionType, types.MethodDescriptorType, types.WrapperDescriptorType,
    types.ClassMethodDescriptorType, staticmethod, classmethod,
])
cdef frozenset LAYOUT = frozenset(
    "shape dtype ndim size strides itemsize nbytes device __class__".split()
)
cdef frozenset VIEWS = frozenset(["T", "mT", "real", "imag"])
cdef frozenset IDENTITY = frozenset(["__class__", "__dict__"])
cdef frozenset OWNERSHIP = frozenset(["flags", "base"])
# Classes whose attribute lookup is C code that runs no Python.
cdef frozenset CODE = frozenset([
    types.FunctionType, types.MethodType, types.BuiltinFunctionType, threading.local
])


cdef inline bint is_only_bound(found) except -1:
    """Return whether getting a class's attribute at most binds a method."""
    return not is_descriptor(found) or has_type_in(found, METHODS)


cdef object by_foreign_code(Tape tape, holder, name):
    cdef PyObject* items[2]
    items[0], items[1] = <PyObject*>holder, <PyObject*>name
    cdef Arguments args = positional(items, 2)
    return call_foreign(tape, GETATTR, &args)


cdef object of_array(Tape tape, holder, name):
    """Get an attribute of an ndarray or a NumPy number."""
    if name in LAYOUT:
        return getattr(holder, name)
    found = class_attribute(type(holder), name)
    if found is None or has_type_in(found, METHODS) or (name in OWNERSHIP and tape.guard is None):
        return getattr(holder, name)
    if name == "flags" and type(holder) is cnp.ndarray:
        if tape.guard.slot_of(holder) < 0 and not tape.guard.can_vary(holder):  # the trial made it
            return holder.flags
    if name not in VIEWS:
        return by_foreign_code(tape, holder, name)
    if type(holder) is not cnp.ndarray:
        tape.settle(holder)
        if tape.guard is not None:
            tape.guard.pin(holder)
    return getattr(holder, name)


cdef object of_class(Tape tape, holder, name):
    if class_attribute(type(holder), "__getattribute__") is not type_getattribute:
        return by_foreign_code(tape, holder, name)
    of_metaclass, found = class_attribute(type(holder), name), class_attribute(holder, name)
    if type(of_metaclass) is getset_type or type(of_metaclass) is member_type:
        if tape.guard is not None and name != "__name__":
            tape.guard.refuse(f"it reads {name}")
        return getattr(holder, name)
    is_stored = type(found) is getset_type or is_only_bound(found)
    is_missing = found is None and class_attribute(type(holder), "__getattr__") is not None
    is_hidden = of_metaclass is not None and (
        found is None or hasattr(type(of_metaclass), "__set__")
    )
    if is_hidden or is_missing or not is_stored:
        return by_foreign_code(tape, holder, name)
    if tape.guard is not None:
        tape.guard.note_class_attribute(holder, name)
    return getattr(holder, name)


cdef object of_super(Tape tape, holder, name):
    bases = holder.__self_class__.__mro__
    for base in bases[bases.index(holder.__thisclass__) + 1:]:
        found = vars(base).get(name, MISSING)
        if found is not MISSING:
            break
    if tape.guard is None and is_only_bound(found):
        return getattr(holder, name)
    return by_foreign_code(tape, holder, name)


cdef object twin_of_getattr(Tape tape, kind):
    """Return the twin of a class's `__getattr__`, or None. A guard cannot log a missing name."""
    method = class_attribute(kind, "__getattr__")
    return twin_of(tape, method) if tape.guard is None and PyFunction_Check(method) else None


cdef object of_instance(Tape tape, holder, name):
    cdef PyObject* items[2]
    items[0], items[1] = <PyObject*>holder, <PyObject*>name
    cdef Arguments args = positional(items, 1)
    kind, fallback = type(holder), None
    cdef bint has_fallback = not has_generic_getattr(holder)
    if has_fallback and class_attribute(kind, "__getattribute__") is not object_getattribute:
        if has_type_in(holder, CODE) and tape.guard is None:
            return getattr(holder, name)
        return by_foreign_code(tape, holder, name)
    found = class_attribute(kind, name)
    if tape.guard is not None:
        tape.guard.note_class_attribute(holder, name)
    is_property = type(found) is property and found.fget is not None
    if is_property and has_fallback:  # foreign code would run a property that raised again
        fallback = twin_of_getattr(tape, kind)
    if not (
        is_only_bound(found) or is_property and (fallback is not None or not has_fallback)
        or type(found) is member_type or type(found) is field_type or isinstance(found, Wrapper)
        or type(found) is getset_type and (name in IDENTITY or has_type_in(holder, CODE))
    ):
        return by_foreign_code(tape, holder, name)
    try:
        if is_property:
            return call_unknown(tape, found.fget, &args)
        value = PyObject_GenericGetAttr(holder, name)
    except AttributeError:
        if not has_fallback and (tape.guard is None or is_property):
            raise
    else:
        watch(tape, value)
        if tape.guard is None or type(found) is types.MethodDescriptorType:
            return value
        return tape.guard.attribute(holder, name, value)
    args.count, fallback = 2, fallback or twin_of_getattr(tape, kind)
    return by_foreign_code(tape, holder, name) if fallback is None else native(fallback, &args)


cdef object get_attribute(Tape tape, holder, name):
    if tape is None:
        return getattr(holder, name)
    if type(holder) is cnp.ndarray or is_numpy_number(holder):
        return of_array(tape, holder, name)
    if type(holder) is types.ModuleType:
        scope = <object>PyModule_GetDict(holder)
        value = (<dict>scope).get(name, MISSING)
        if value is MISSING:
            return by_foreign_code(tape, holder, name)
        return value if tape.guard is None else tape.guard.attribute(scope, name, value)
    if isinstance(holder, type):
        return of_class(tape, holder, name)
    if is_atom(holder):
        if tape.guard is not None:
            tape.guard.pin(holder)
        return getattr(holder, name)
    if type(holder) is super:
        return of_super(tape, holder, name)
    try:
        return of_instance(tape, holder, name)
    except AttributeError as error:
        if error.name is None is error.obj:  # Python fills these in, to suggest another name
            error.name, error.obj = name, holder
        raise


cdef object set_attribute(Tape tape, Arguments* args):
    if tape is not None and has_generic_setattr(<object>args.items[0]):
        found = class_attribute(type(<object>args.items[0]), <object>args.items[1])
        is_stored = type(found) is member_type or not is_descriptor(found)
        if is_stored and is_private_container(tape, args):
            return native(SETATTR, args)
    return call_foreign(tape, SETATTR, args)
