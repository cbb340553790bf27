"""The twin of a Python function: its rewritten code, with its own globals, cells and defaults."""

from cpython.ref cimport PyObject
from libc.string cimport strcmp

import weakref

from erased._kernels.fusing.ledger cimport should_enter
from erased._kernels.fusing.references cimport Arguments, class_attribute, native
from erased._kernels.fusing.rules cimport hooks
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.fusing.thread cimport foreign, may_put_off


cdef extern from *:
    """
    static PyObject* with_code(PyObject* function, PyObject* code) {
        PyFunctionObject* original = (PyFunctionObject*)function;
        PyFunctionObject* twin = (PyFunctionObject*)PyFunction_NewWithQualName(
            code, original->func_globals, original->func_qualname);
        if (twin == NULL) return NULL;
        Py_SETREF(twin->func_name, Py_NewRef(original->func_name));
        Py_SETREF(twin->func_builtins, Py_NewRef(original->func_builtins));
        twin->func_defaults = Py_XNewRef(original->func_defaults);
        twin->func_kwdefaults = Py_XNewRef(original->func_kwdefaults);
        twin->func_closure = Py_XNewRef(original->func_closure);
        return (PyObject*)twin;
    }
    #define type_name(value) (Py_TYPE(value)->tp_name)
    """
    object with_code(object function, object code)
    PyObject* PyFunction_GET_CODE(object function)
    bint PyFunction_Check(object value)
    bint PyGen_CheckExact(object value)
    const char* type_name(object value)

MARK = object()  # the last constant of all rewritten code
cdef object mark = MARK


cdef class Twin:
    """The cache entry for one code object, for as long as that lives. `code` is the rewritten code,
    or None if there is none.
    """

    cdef object code, reference
    cdef size_t key
    cdef Py_ssize_t size
    cdef bint is_rewritten

    def forget(self, _):
        twins.pop(self.key, None)
        self.reference = None


cdef dict twins = {}  # by the address of the original code, since hashing code is slow


cdef object twin_of(Tape tape, function):
    original = <object>PyFunction_GET_CODE(function)
    cdef Twin twin = twins.get(<size_t><void*>original)
    if twin is None:
        twin = Twin()
        twin.key, twin.size = <size_t><void*>original, len(original.co_code)
        twin.reference = weakref.ref(original, twin.forget)
        twin.is_rewritten = not hooks.is_worth_rewriting(function)
        twin.size *= not twin.is_rewritten
        twin = twins.setdefault(twin.key, twin)
    if not (twin.size and should_enter(tape, twin, twin.size)):
        return None
    if not twin.is_rewritten:
        tape.pauses += 1
        try:
            twin.code, twin.is_rewritten = hooks.rewrite(function), True
        finally:
            tape.pauses -= 1
    if twin.code is None:
        return None
    if tape.guard is not None:
        tape.guard.enter(function)
    return with_code(function, twin.code)


cdef bint is_twins_generator(value) except -1:
    if not PyGen_CheckExact(value):
        return False
    cdef tuple constants = value.gi_code.co_consts
    return len(constants) and constants[len(constants) - 1] is mark


cdef bint is_labelled(value) noexcept:
    """Return whether `value` looks like a pandas or xarray object, by its class's name alone.
    `hooks.labelled` does the exact check.
    """
    cdef const char* name = type_name(value)
    return (name[0] == b"S" and not strcmp(name, "Series")) or (name[0] == b"D" and not (
        strcmp(name, "DataFrame") and strcmp(name, "DataArray") and strcmp(name, "Dataset")
    ))


cdef object call_foreign(Tape tape, function, Arguments* args):
    if tape is None or tape.guard is not None:
        return foreign(tape, function, args)
    for index in range(min(args.count, 3)):
        if is_labelled(<object>args.items[index]) and may_put_off(tape):
            names = () if args.names == NULL else <tuple>args.names
            result = hooks.labelled(
                function, [<object>args.items[n] for n in range(args.count)],
                {name: <object>args.items[args.count + n] for n, name in enumerate(names)},
            )
            if result is not NotImplemented:
                return result
            break
    return foreign(tape, function, args)


cdef object call_unknown(Tape tape, function, Arguments* args):
    twin = twin_of(tape, function) if tape is not None and PyFunction_Check(function) else None
    return call_foreign(tape, function, args) if twin is None else native(twin, args)


cdef object special_method(Tape tape, value, name):
    if tape.guard is not None:
        tape.guard.note_class_attribute(value, name)
    return class_attribute(type(value), name)
