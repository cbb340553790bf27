"""The guard: a log of all that a trial run read. A later call skips Python if the log still holds.

Each read has a slot, which is its index in the log. A read takes a value from the arguments or from
an earlier slot, and checks it: an array by layout, a number by type unless its value was used, an
object by class. A container's items are logged with it, since Python can reach them without going
through an entry point.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_New
from cpython.object cimport Py_SIZE, PyObject_GenericGetAttr
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memcmp

import dis
import enum
import functools
import types

import numpy as np

from erased._kernels.fusing.geometry cimport is_bare, span_of, spans_meet, value_of_scalar
from erased._kernels.fusing.references cimport class_attribute
from erased._kernels.fusing.rules cimport (
    is_atom, is_inert_iterable, is_numpy_number, is_python_number, rule_of,
)

cnp.import_array()


cdef extern from *:
    """
    /* An equal number with an address of its own, even if Python caches this one. */
    static PyObject* distinct_number(PyObject* number) {
        PyTypeObject* kind = Py_TYPE(number);
        int overflow, is_int = kind == &PyLong_Type;
        long value = is_int ? PyLong_AsLongAndOverflow(number, &overflow) : 0;
        if (is_int && (overflow || value < -1024 || value > 1024)) {
            PyObject* negated = PyNumber_Negative(number);
            if (negated != NULL) Py_SETREF(negated, PyNumber_Negative(negated));
            return negated;
        }
        PyObject* copy = PyType_GenericAlloc(kind, is_int);
        size_t bytes = kind->tp_basicsize + kind->tp_itemsize - sizeof(PyObject);
        if (copy != NULL) memcpy(copy + 1, number + 1, bytes);
        return copy;
    }
    #define empty(list) Py_SET_SIZE((PyVarObject*)(list), 0)
    """
    object distinct_number(object number)
    PyObject* code_of "PyFunction_GET_CODE" (object function)
    PyObject* scope_of "PyFunction_GET_GLOBALS" (object function)
    void empty(list)

cdef enum:
    MAX_READS = 4096  # checking more would cost more than Python does
    LAYOUT_FLAGS = 0x500  # aligned and writeable

cdef enum Source:
    ARGUMENT
    CONSTANT
    ITEM
    ATTRIBUTE
    CLASS_ATTRIBUTE
    COMPUTED

cdef enum Check:
    IDENTICAL
    SAME_VALUE
    SAME_TYPE
    SAME_LAYOUT
    SAME_LENGTH
    SAME_KEYS
    SAME_FUNCTION
    SAME_AS_PEER

cdef object MISSING = object(), duration_type = np.timedelta64
cdef object function_type = types.FunctionType, builtin_type = types.BuiltinFunctionType
# Objects of these types are checked through the listed attributes.
cdef tuple PARTS = (
    (slice, ("start", "stop", "step")),
    (types.MethodType, ("__func__", "__self__")),
    (functools.partial, ("func", "args", "keywords")),
    (property, ("fget",)),
    ((staticmethod, classmethod), ("__func__",)),
)
# Objects of these types are checked by identity.
cdef tuple SINGLETONS = (type, types.ModuleType, np.ufunc, type(np.sum), enum.Enum, frozenset)


NEEDS_VALUES = "it needs an array's values"


class NeedsPython(BaseException):
    """Ends a trial run, before it has any effect."""


@functools.lru_cache(1024)
def globals_read(code):
    """Return the global names that a function, and those defined in it, can read."""
    names = [x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"]
    for inner in code.co_consts:
        names += globals_read(inner) if type(inner) is types.CodeType else ()
    return tuple(dict.fromkeys(names))


@cython.final
cdef class Read:
    """One entry of the log. It fetches `key` from the value in slot `holder`, and checks the result
    against `expected`, `length`, or the value in slot `peer`.
    """


cdef object fetch(Read read, list values, function, tuple arguments):
    cdef PyObject* found
    if read.source == ARGUMENT:
        return function if read.holder < 0 else arguments[read.holder]
    if read.source == CONSTANT:
        return read.key
    if read.source == COMPUTED:
        return read.key[0](*[values[slot] for slot in <tuple>read.key[1]])
    holder = values[read.holder]
    if read.source == CLASS_ATTRIBUTE:
        return class_attribute(holder if isinstance(holder, type) else type(holder), read.key)
    if read.source == ATTRIBUTE:
        return PyObject_GenericGetAttr(holder, read.key)
    if type(holder) is dict:
        found = PyDict_GetItemWithError(holder, read.key)
        return MISSING if found == NULL else <object>found
    if type(holder) is list:
        return (<list>holder)[read.key]
    return <object>PyTuple_GET_ITEM(holder, read.key)  # a subclass may have its own `__getitem__`


cdef bint has_layout(cnp.ndarray array, tuple layout) except -1:
    dtype, flags, geometry = layout
    cdef Py_ssize_t size = array.ndim * sizeof(cnp.npy_intp)
    return (
        (array.descr is dtype or array.descr == dtype and is_bare(array.descr))
        and array.descr.type_num == (<cnp.dtype>dtype).type_num  # `==` takes long for long long
        and cnp.PyArray_FLAGS(array) & LAYOUT_FLAGS == <int>flags
        and len(<bytes>geometry) == 2 * size
        and not (size and memcmp(array.shape, <char*>geometry, size))  # a 0-d array's are NULL
        and not (size and memcmp(array.strides, <char*>geometry + size, size))
    )


cdef tuple layout_of(cnp.ndarray array):
    cdef Py_ssize_t size = array.ndim * sizeof(cnp.npy_intp)
    geometry = (<char*>array.shape)[:size] + (<char*>array.strides)[:size] if size else b""
    return array.descr, cnp.PyArray_FLAGS(array) & LAYOUT_FLAGS, geometry


cdef inline bint is_plain_numpy_number(value) noexcept:
    """Return whether it is a NumPy number whose type says all but its value. A duration has a unit.
    """
    return is_numpy_number(value) and type(value) is not duration_type


cdef bint is_same_value(a, b) except -1:
    """Compare by type and bits: 1, 1.0 and True all differ, and so do 0.0 and -0.0. So do equal
    atoms that print differently, such as one date in two units.
    """
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is float or type(a) is complex or is_plain_numpy_number(a):
        size = a.itemsize if is_numpy_number(a) else 8 if type(a) is float else 16
        return not memcmp(value_of_scalar(a), value_of_scalar(b), size)
    return a == b and (type(a) is int or type(a) is str or repr(a) == repr(b))


cdef bint passes(Read read, value, list values) except -1:
    if read.check == IDENTICAL:
        return value is read.expected
    if read.check == SAME_LAYOUT:
        return cnp.PyArray_CheckExact(value) and has_layout(value, <tuple>read.expected)
    if read.check == SAME_TYPE:
        return type(value) is read.expected
    if read.check == SAME_FUNCTION:
        return (
            type(value) is function_type and code_of(value) == <PyObject*>(<tuple>read.expected)[0]
            and scope_of(value) == <PyObject*>(<tuple>read.expected)[1]
        )
    if read.check == SAME_LENGTH:
        return type(value) is read.expected and Py_SIZE(value) == read.length
    if read.check == SAME_KEYS:
        return type(value) is dict and len(<dict>value) == len(read.expected) and all(
            [is_same_value(a, b) for a, b in zip(value, read.expected)]
        )
    if read.check == SAME_AS_PEER:
        return value is values[read.peer]
    return is_same_value(value, read.expected)


cdef list reread(list reads, function, tuple arguments):
    cdef Read read
    cdef list values = PyList_New(len(reads))
    empty(values)  # keeps the capacity; growing the list would take a fifth of a small call
    try:
        for read in reads:
            value = fetch(read, values, function, arguments)
            if not passes(read, value, values):
                return None
            values.append(value)
    except Exception:  # such as an attribute that has gone: Python will raise it
        return None
    return values


@cython.final
cdef class Guard:
    """The log that a trial run is writing. `values` holds the result of each read."""

    def __cinit__(self):
        self.reads, self.values, self.checked, self.slots, self.done = [], [], [], {}, set()

    cdef int refuse(self, reason) except -1:
        """End the trial by raising. The first reason is kept, since the function may catch it."""
        self.refusal = self.refusal or NeedsPython(reason)
        raise self.refusal

    cdef Py_ssize_t slot_of(self, value) noexcept:
        """Return the slot that `value` was read into, or -1 if the trial made it."""
        return self.slots.get(<size_t><void*>value, -1)

    cdef bint has_address_of(self, value) noexcept:
        """Return whether the guard checks `value` by identity."""
        cdef Py_ssize_t slot = self.slot_of(value)
        return slot >= 0 and (<Read>self.reads[slot]).check == IDENTICAL

    cdef object note(self, int source, Py_ssize_t holder, key, value, bint varies):
        """Log a read, and return the value for the function to use.

        If a Python number `varies` between calls, only its type is checked. It is returned as a
        distinct copy, so that its uses can be tracked by address.
        """
        cdef Read read = Read.__new__(Read)
        cdef Py_ssize_t slot = len(self.reads)
        if slot == MAX_READS:
            self.refuse("it reads too much to check at each call")
        read.source, read.holder, read.key = source, holder, key
        read.check, read.expected, read.peer = SAME_TYPE, type(value), self.slot_of(value)
        if is_python_number(value):
            value, read.peer = distinct_number(value) if varies else value, -1
        self.reads.append(read)
        self.values.append(value)
        if read.peer >= 0:
            read.check = SAME_AS_PEER
            return value
        kind = type(value)
        if is_python_number(value) or is_plain_numpy_number(value) and kind is not np.bool_:
            if varies or not is_python_number(value):
                self.slots[<size_t><void*>value] = slot
            else:
                read.check, read.expected = SAME_VALUE, value
            return value
        is_constant = source == CONSTANT or value is MISSING or rule_of(value) is not None
        if is_constant or issubclass(kind, SINGLETONS) or isinstance(value, cnp.dtype):
            read.check, read.expected = IDENTICAL, value
        elif is_atom(value):
            read.check, read.expected = SAME_VALUE, value
            return value
        self.slots[<size_t><void*>value] = slot
        if not is_constant:
            self.note_parts(slot, value)
        return value

    cdef int note_parts(self, Py_ssize_t slot, value) except -1:
        """Choose the check for the value in `slot`, and log the items or attributes it exposes."""
        cdef Read read = self.reads[slot]
        kind = type(value)
        if kind is cnp.ndarray:
            read.check, read.expected = SAME_LAYOUT, layout_of(value)
        elif kind is list or issubclass(kind, tuple):
            read.check, read.length = SAME_LENGTH, Py_SIZE(value)
            for index, item in enumerate(tuple(value) if kind is list else tuple.__iter__(value)):
                self.note(ITEM, slot, index, item, False)
        elif kind is dict:
            read.check, read.expected = SAME_KEYS, list(value)
            for key, item in list(value.items()):
                if not is_atom(key):
                    self.refuse(f"it reads a dict with a {type(key).__name__} for a key")
                self.note(ITEM, slot, key, item, False)
        elif kind is function_type:
            read.check, read.expected = SAME_FUNCTION, (value.__code__, value.__globals__)
        elif kind is builtin_type:
            read.check, read.expected = IDENTICAL, value
            if not is_atom(value.__self__):
                self.refuse(f"it reaches a method of a {type(value.__self__).__name__}")
        elif kind is frozenset and all([is_atom(item) for item in value]):
            pass
        elif is_inert_iterable(value) or hasattr(kind, "__next__"):  # its items cannot be logged
            self.refuse(f"it reaches a {kind.__name__}")
        else:
            for name in [x for base, names in PARTS if issubclass(kind, base) for x in names]:
                self.note(ATTRIBUTE, slot, name, PyObject_GenericGetAttr(value, name), False)
        return 0

    cdef object argument(self, Py_ssize_t position, value, bint varies):
        """Log an argument. Position -1 stands for the function itself."""
        return self.note(ARGUMENT, position, None, value, varies)

    cdef int enter(self, function) except -1:
        """Log a function's defaults, cells and globals. One that the trial created needs nothing,
        since all that it can reach is logged already.
        """
        cdef Py_ssize_t slot = self.slot_of(function)
        if slot < 0 or slot in self.done:
            return 0
        self.done.add(slot)
        for name in ("__defaults__", "__kwdefaults__"):
            self.note(ATTRIBUTE, slot, name, getattr(function, name), False)
        if function.__closure__:
            self.note(ATTRIBUTE, slot, "__closure__", function.__closure__, False)
            for cell in function.__closure__:
                try:
                    contents = cell.cell_contents
                except ValueError:
                    self.refuse("it has an unbound variable")
                self.note(ATTRIBUTE, self.slot_of(cell), "cell_contents", contents, False)
        for name in globals_read(function.__code__):
            for scope in (function.__globals__, function.__builtins__):
                if type(scope) is not dict:
                    self.refuse("its globals are no plain dict")
                if self.attribute(scope, name, scope.get(name, MISSING)) is not MISSING:
                    break
        return 0

    cdef int note_class_attribute(self, holder, name) except -1:
        """Log the attribute `name` of a class, or of an object's class."""
        kind = holder if isinstance(holder, type) else type(holder)
        if (<size_t><void*>kind, name) not in self.done:
            self.done.add((<size_t><void*>kind, name))
            self.note(CONSTANT, 0, kind, kind, False)
            self.note(
                CLASS_ATTRIBUTE, len(self.reads) - 1, name, class_attribute(kind, name), False
            )
        return 0

    cdef object attribute(self, holder, name, value):
        """Log a stored attribute or, if `holder` is a dict, a name in that scope."""
        cdef Py_ssize_t slot = self.slot_of(holder)
        if type(holder) is not dict:
            return value if slot < 0 else self.note(ATTRIBUTE, slot, name, value, True)
        if (<size_t><void*>holder, name) not in self.done:
            self.done.add((<size_t><void*>holder, name))
            if slot < 0:
                slot = len(self.reads)
                self.note(CONSTANT, 0, holder, holder, False)
            self.note(ITEM, slot, name, value, False)
        return value

    cdef object computed(self, function, tuple operands, value):
        """Log arithmetic on numbers, for the guard to repeat if any operand may vary."""
        if all([self.slot_of(x) < 0 for x in operands]):
            return value
        slots = []
        for operand in operands:
            if self.slot_of(operand) < 0:
                slots.append(len(self.reads))
                self.note(CONSTANT, 0, operand, operand, False)
            else:
                slots.append(self.slot_of(operand))
        return self.note(COMPUTED, 0, (function, tuple(slots)), value, True)

    cdef int pin(self, value) except -1:
        """Check a number by value, since the trial depended on more than its type."""
        cdef Py_ssize_t slot = self.slot_of(value)
        if slot >= 0 and (is_python_number(value) or is_numpy_number(value)):
            (<Read>self.reads[slot]).check, (<Read>self.reads[slot]).expected = SAME_VALUE, value
        return 0

    cdef bint can_vary(self, cnp.ndarray array) except -1:
        """Return whether `array` meets one that the trial read, and so did not make."""
        for other in self.values:
            if cnp.PyArray_CheckExact(other) and spans_meet(span_of(array), span_of(other)):
                return True
        return False

    cdef int use_values(self, cnp.ndarray array) except -1:
        """End the trial, unless it made `array` from constants and so its values cannot vary."""
        return self.refuse(NEEDS_VALUES) if self.can_vary(array) else 0
