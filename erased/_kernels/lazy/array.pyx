"""The ndarray's behaviour, for an array that a tape holds."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyObject_GetBuffer
from cpython.iterobject cimport PySeqIter_New
from cpython.ref cimport Py_DECREF
from libc.string cimport memcpy

import operator
import sys
from copy import copy as shallow_copy

import numpy as np
from numpy._core import umath  # whose names no profiler rebinds

from erased._kernels.lazy.geometry cimport is_ghostly, same_view, walking
from erased._kernels.lazy.held cimport Held, hold, is_numeric, lent, plainly
from erased._kernels.lazy.record cimport assign, is_same, record
from erased._kernels.lazy.routing cimport (
    MAX_DEPTH, REFUSED, Census, Operator, bare, by_rule, call, fits, left_to_numpy, operate,
    take_census, with_real_scalars,
)
from erased._kernels.lazy.tape cimport Tape, new_memory

from erased._kernels.lazy.held import Selection, hold_as
from erased._kernels.lazy.routing import FUNCTION_RULES, METHOD_RULES, UFUNC_RULES, VIEWS

cnp.import_array()

cdef dict ufunc_rules = UFUNC_RULES, function_rules = FUNCTION_RULES, method_rules = METHOD_RULES
cdef set views = VIEWS
cdef object BLANK = np.dtype([])  # of no bytes, so that not even a debugger reads a ghost
cdef object selection_type = Selection, integer_type = np.integer

cdef enum Key:
    ELEMENT
    VIEW
    ADVANCED

cdef Operator ADD = Operator("add", "add"), SUBTRACT = Operator("sub", "subtract")
cdef Operator MULTIPLY = Operator("mul", "multiply"), DIVIDE = Operator("truediv", "divide")
cdef Operator FLOOR_DIVIDE = Operator("floordiv", "floor_divide")
cdef Operator MOD = Operator("mod", "remainder"), POWER = Operator("pow", "power")
cdef Operator MATMUL = Operator("matmul", "matmul"), AND = Operator("and", "bitwise_and")
cdef Operator OR = Operator("or", "bitwise_or"), XOR = Operator("xor", "bitwise_xor")
cdef Operator LEFT = Operator("lshift", "left_shift"), RIGHT = Operator("rshift", "right_shift")
cdef Operator LESS = Operator("lt", "less"), LESS_EQUAL = Operator("le", "less_equal")
cdef Operator GREATER = Operator("gt", "greater"), GREATER_EQUAL = Operator("ge", "greater_equal")
cdef Operator EQUAL = Operator("eq", "equal"), NOT_EQUAL = Operator("ne", "not_equal")
cdef Operator NEGATE = Operator("neg", "negative"), PLUS = Operator("pos", "positive")
cdef Operator ABS = Operator("abs", "absolute"), INVERT = Operator("invert", "invert")


cdef object settled_key(key):
    """With a number for each stand-in of one, since that decides which view it is."""
    if type(key) is Lazy:
        return (<Lazy>key)._lend() if (<Lazy>key)._is_scalar else key
    if type(key) is slice:
        if type(key.start) is Lazy or type(key.stop) is Lazy or type(key.step) is Lazy:
            return slice(*lent((key.start, key.stop, key.step), 0))
    elif type(key) is tuple:
        for entry in <tuple>key:
            if type(entry) is not int and settled_key(entry) is not entry:
                return tuple([settled_key(entry) for entry in <tuple>key])
    return key


cdef Key kind_of_key(key, int rank) noexcept:
    cdef int integers = 0
    cdef bint is_view = False
    for entry in <tuple>key if type(key) is tuple else (key,):
        if type(entry) is slice or entry is None or entry is Ellipsis:
            is_view = True
        elif type(entry) is int or issubclass(type(entry), integer_type):
            integers += 1
        else:
            return ADVANCED
    return VIEW if is_view or integers != rank else ELEMENT


cdef inline tuple as_view_key(key):
    return (*<tuple>key, ...) if type(key) is tuple else (key, ...)


@cython.final
@cython.no_gc
cdef class Lazy(Held):
    """An array whose work may be put off. After its call, it passes all on to its ndarray."""

    @property
    def __class__(self):
        """What it stands for. A library sees what it is, and so converts it before using it."""
        if self._tape._is_outside(sys._getframe().f_globals.get("__name__")):
            return Lazy
        return self.dtype.type if self._is_scalar else np.ndarray

    @property
    def shape(self):
        return (<object>self.array).shape

    @property
    def dtype(self):
        return self.array.descr

    @property
    def ndim(self):
        return self.array.ndim

    @property
    def size(self):
        return cnp.PyArray_SIZE(self.array)

    @property
    def itemsize(self):
        return cnp.PyArray_ITEMSIZE(self.array)

    @property
    def nbytes(self):
        return cnp.PyArray_NBYTES(self.array)

    @property
    def strides(self):
        return (<object>self.array).strides

    def __len__(self):
        return len(self._lend() if self._is_scalar else self.array)

    def __iter__(self):
        return PySeqIter_New(self) if self.array.ndim else iter(self._lend())

    def __getattr__(self, str name):
        kind = self.dtype.type if self._is_scalar else np.ndarray
        if name == "__array_struct__" or not hasattr(kind, name):
            raise AttributeError(f"'numpy.{kind.__name__}' object has no attribute {name!r}")
        if callable(getattr(kind, name)):
            return Method(self, name, getattr(kind, name))
        if name in ("T", "mT", "real") or (name == "imag" and self.array.descr.kind == ord("c")):
            if self.has_views():  # these getters are C, and read nothing
                view = getattr(self.current(), name)
                return self if view is self.array else self.viewing(view)
        if name in ("base", "ctypes", "data", "__array_interface__"):
            return getattr(self._expose(), name)
        if name == "flags" and not self._is_scalar:
            self._lend()
            return self.array.flags
        return plainly(self._tape, getattr, (self, name), None)

    def __setattr__(self, name, value):
        if name in ("shape", "dtype", "strides"):
            self._tape.flush(f"its {name} was set")
            setattr(self._expose(), name, lent(value, 0))
        else:
            left_to_numpy(self._tape, setattr, (self, name, value), None)

    cdef bint has_views(self) noexcept:
        """Whether views can be taken with no thought of its values."""
        return self._tape.is_mine() and self.array.ndim and cnp.PyArray_SIZE(self.array)

    cdef object view_through(self, function, tuple args, dict named):
        """`function(self, *args, **named)`, which gives a view or several."""
        cdef cnp.ndarray array, view
        if self.has_views():
            others = lent(args, 0), {name: lent(x, 0) for name, x in named.items()}
            array = self.current()
            given = walking(array, BLANK, array.data, None) if is_ghostly(array) else array
            try:
                result = function(given, *others[0], **others[1])
            except Exception:
                pass
            else:
                if result is given:
                    return self
                several = [
                    self.viewing(walking(view, array.descr, view.data, array))
                    for view in ([result] if type(result) is np.ndarray else result)
                ]
                return several[0] if type(result) is np.ndarray else type(result)(several)
        return plainly(self._tape, function, (self, *args), named)

    def _reshaped(self, shape, str order, bint flattens):
        """NumPy's reshape; or its ravel, if it `flattens`, which takes only contiguous memory."""
        shape, array = lent(shape, 0), self.current()
        if not self.has_views() or order not in ("C", "F"):
            raise ValueError
        if not flattens or array.flags[order]:
            try:
                return self.viewing(array.reshape(shape, order=order, copy=False))
            except ValueError:
                pass
        cdef Lazy dense = self._copied(order)
        return dense.viewing(dense.current().reshape(shape, order=order, copy=False))

    def __getitem__(self, key):
        cdef Tape tape = self._tape
        cdef Census census
        key = key if type(key) is int else settled_key(key)
        cdef Key kind = kind_of_key(key, self.array.ndim)
        cdef cnp.ndarray array = self.current()
        if self._is_scalar or not tape.is_mine():
            return plainly(tape, operator.getitem, (self, key), None)
        if kind == VIEW:
            tape.count_plain(0)
            return self.viewing(array[key])
        if kind == ADVANCED:
            take_census(&census, tape, (key,), MAX_DEPTH)
            if census.is_pending or tape.is_worth(census.largest):
                result = by_rule(tape, method_rules["__getitem__"], (self, key), None)
                if result is not REFUSED:
                    return result
                tape.note(operator.getitem)
            return plainly(tape, operator.getitem, (self, key), None)
        if is_ghostly(array):
            element = self.viewing(array[as_view_key(key)])._copied("C")._as_scalar()
            return with_real_scalars(tape, element)
        if tape.stores and not tape.can_read(array[as_view_key(key)]):
            tape.flush("an element that it wrote was read")
        tape.count_plain(0)
        return array[key]

    def __setitem__(self, key, value):
        cdef Tape tape = self._tape
        cdef Census census
        cdef Lazy dest
        key = key if type(key) is int else settled_key(key)
        cdef Key kind = kind_of_key(key, self.array.ndim)
        cdef cnp.ndarray array = self.current()
        if self._is_scalar or not tape.is_mine():
            plainly(tape, operator.setitem, (self, key, value), None)
            return
        if kind == ELEMENT and not (tape.nodes or type(value) is Lazy or is_ghostly(array)):
            tape.count_plain(0)
            tape.count_change()
            array[key] = value
            return
        take_census(&census, tape, (key, value) if kind == ADVANCED else (value,), MAX_DEPTH)
        if kind == ADVANCED:
            is_recorded = census.is_pending or census.has_selection or tape.is_worth(census.largest)
        else:
            dest = self.viewing(array[as_view_key(key) if kind == ELEMENT else key])
            if type(value) is Lazy and (<Lazy>value).memory is self.memory and same_view(
                (<Lazy>value).current(), dest.array
            ) and cnp.PyArray_ISWRITEABLE(array):
                return  # as ends `x[key] += y`
            if not (
                census.is_pending or census.is_strange or dest.is_ghost
                or not tape.can_write(dest.array) or tape.is_worth(cnp.PyArray_SIZE(dest.array))
            ):
                tape.count_change()
                array[key] = bare(value)
                return
            is_recorded = not census.is_strange and cnp.PyArray_SIZE(dest.array)
            if is_recorded and fits(value, dest) and assign(dest, <Held>value):
                return
        if is_recorded:
            if by_rule(tape, method_rules["__setitem__"], (self, key, value), None) is not REFUSED:
                return
            tape.note(operator.setitem)
        plainly(tape, operator.setitem, (self, key, value), None)

    def __delitem__(self, key):
        del self._lend()[key]

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        cdef Census census
        if method == "__call__" and not options:
            if ufunc in ufunc_rules:
                return operate(self, ufunc, ufunc, inputs)
        take_census(&census, self._tape, (*inputs, options.get("out", ())), 1)
        if census.has_selection:
            return NotImplemented
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        rule = None if census.is_strange and method != "at" else method_rules["__array_ufunc__"]
        if rule is not None and self._tape.is_mine() and (
            census.is_pending
            or self._tape.is_worth(census.product if method == "outer" else census.broadcast)
        ):
            result = by_rule(self._tape, rule, (self, ufunc, method, inputs, dict(options)), None)
            if result is not REFUSED:
                return result
            rule = None
        if rule is None:
            self._tape.note(function)
        return plainly(self._tape, function, inputs, options)

    def __array_function__(self, function, types, tuple args, dict named):
        rule = function_rules.get(function)
        for kind in types:
            if issubclass(kind, selection_type):
                return NotImplemented
        if any([kind is not Lazy and kind is not np.ndarray for kind in types]):
            return left_to_numpy(self._tape, function, args, named)
        if function in views and args and args[0] is self and not any(
            [type(x) is Lazy and x.ndim for x in args[1:]]
        ):
            return self.view_through(function, args[1:], named)
        return call(self._tape, getattr(function, "_implementation", function), rule, args, named)

    def __erased_op__(self, op, operands, tuple attributes, out):
        cdef Census census
        cdef Tape tape = self._tape
        cdef Held result = None
        operands = tuple(operands)
        take_census(&census, tape, operands, 0)
        if tape.is_mine() and (
            tape.depth or census.is_pending or not operands or tape.is_worth(census.broadcast)
        ) and (out is None or type(out) is Lazy):
            result = record(tape, op, operands, attributes)
        if result is not None and out is None:
            return result
        if result is not None and fits(result, <Lazy>out) and assign(<Held>out, result):
            return out
        result = None
        return plainly(tape, tape._run_alone, (op, operands, attributes, out), None)

    def __array_namespace__(self, *, api_version=None):
        np.empty(0).__array_namespace__(api_version=api_version)
        return self._tape.namespace

    def _lift(self, operand):
        """Any operand as one of this tape's arrays."""
        if type(operand) is Lazy and (<Lazy>operand)._tape is self._tape:
            return operand
        array = operand if type(operand) is np.ndarray else np.array(lent(operand, 0))
        if not is_numeric(array):
            raise TypeError
        memory = new_memory(self._tape, None)
        memory.loans = array is operand
        return hold(memory, array)

    def _copied(self, order):
        """Its values now, as a new array in NumPy's `order`, or laid out like another array."""
        return self._tape._copy(self, order)

    def _overwrite(self, value):
        """`self[...] = value`, of the same dtype and shape."""
        value = self._lift(value)
        if not (fits(value, self) and assign(self, <Held>value)):
            raise ValueError

    def _version(self):
        """Equal to an earlier one only if nothing can have written to it since."""
        return object() if self.memory.loans else self._tape.changes

    def _is_same(self, Lazy other):
        """Whether two pending values are sure to be equal."""
        return is_same(self, other)

    def __array__(self, dtype=None, copy=None):
        return np.array(self._lend(), dtype, copy=copy)

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef Py_buffer taken
        PyObject_GetBuffer(self._lend(), &taken, flags)
        Py_DECREF(view.obj)  # the None that Cython put there
        memcpy(view, &taken, sizeof(taken))

    def __reduce_ex__(self, protocol):
        return self._lend().__reduce_ex__(protocol)

    def __copy__(self):
        return call(self._tape, shallow_copy, method_rules["__copy__"], (self,), None)

    def __deepcopy__(self, memo):
        return self.__copy__()

    def __dir__(self):
        return dir(self._lend())

    def __bool__(self):
        return bool(self._lend())

    def __int__(self):
        return int(self._lend())

    def __float__(self):
        return float(self._lend())

    def __complex__(self):
        return complex(self._lend())

    def __index__(self):
        return operator.index(self._lend())

    def __repr__(self):
        return repr(self._lend())

    def __str__(self):
        return str(self._lend())

    def __format__(self, spec):
        return format(self._lend(), spec)

    def __contains__(self, item):
        return plainly(self._tape, operator.contains, (self, item), None)

    def __divmod__(self, other):
        return operate(self, divmod, umath.divmod, (self, other))

    def __rdivmod__(self, other):
        return operate(self, divmod, umath.divmod, (other, self))

    def __matmul__(self, other):
        return MATMUL.of(self, (self, other))

    def __rmatmul__(self, other):
        return MATMUL.of(self, (other, self))

    def __imatmul__(self, other):
        return left_to_numpy(self._tape, operator.imatmul, (self, other), None)

    def __pow__(self, other):
        if self.array.descr.kind == ord("b"):  # the operator and the ufunc differ in dtype
            return left_to_numpy(self._tape, operator.pow, (self, other), None)
        return POWER.of(self, (self, other))

    def __rpow__(self, other):
        return POWER.of(self, (other, self))

    def __ipow__(self, other):
        return POWER.into(self, other)

    def __add__(self, other):
        return ADD.of(self, (self, other))

    def __radd__(self, other):
        return ADD.of(self, (other, self))

    def __iadd__(self, other):
        return ADD.into(self, other)

    def __sub__(self, other):
        return SUBTRACT.of(self, (self, other))

    def __rsub__(self, other):
        return SUBTRACT.of(self, (other, self))

    def __isub__(self, other):
        return SUBTRACT.into(self, other)

    def __mul__(self, other):
        return MULTIPLY.of(self, (self, other))

    def __rmul__(self, other):
        return MULTIPLY.of(self, (other, self))

    def __imul__(self, other):
        return MULTIPLY.into(self, other)

    def __truediv__(self, other):
        return DIVIDE.of(self, (self, other))

    def __rtruediv__(self, other):
        return DIVIDE.of(self, (other, self))

    def __itruediv__(self, other):
        return DIVIDE.into(self, other)

    def __floordiv__(self, other):
        return FLOOR_DIVIDE.of(self, (self, other))

    def __rfloordiv__(self, other):
        return FLOOR_DIVIDE.of(self, (other, self))

    def __ifloordiv__(self, other):
        return FLOOR_DIVIDE.into(self, other)

    def __mod__(self, other):
        return MOD.of(self, (self, other))

    def __rmod__(self, other):
        return MOD.of(self, (other, self))

    def __imod__(self, other):
        return MOD.into(self, other)

    def __lshift__(self, other):
        return LEFT.of(self, (self, other))

    def __rlshift__(self, other):
        return LEFT.of(self, (other, self))

    def __ilshift__(self, other):
        return LEFT.into(self, other)

    def __rshift__(self, other):
        return RIGHT.of(self, (self, other))

    def __rrshift__(self, other):
        return RIGHT.of(self, (other, self))

    def __irshift__(self, other):
        return RIGHT.into(self, other)

    def __xor__(self, other):
        return XOR.of(self, (self, other))

    def __rxor__(self, other):
        return XOR.of(self, (other, self))

    def __ixor__(self, other):
        return XOR.into(self, other)

    def __and__(self, other):
        return AND.of(self, (self, other))

    def __rand__(self, other):
        return AND.of(self, (other, self))

    def __iand__(self, other):
        return AND.into(self, other)

    def __or__(self, other):
        return OR.of(self, (self, other))

    def __ror__(self, other):
        return OR.of(self, (other, self))

    def __ior__(self, other):
        return OR.into(self, other)

    def __lt__(self, other):
        return LESS.of(self, (self, other))

    def __le__(self, other):
        return LESS_EQUAL.of(self, (self, other))

    def __gt__(self, other):
        return GREATER.of(self, (self, other))

    def __ge__(self, other):
        return GREATER_EQUAL.of(self, (self, other))

    def __eq__(self, other):
        return EQUAL.of(self, (self, other))

    def __ne__(self, other):
        return NOT_EQUAL.of(self, (self, other))

    def __neg__(self):
        return NEGATE.of(self, (self,))

    def __pos__(self):
        return PLUS.of(self, (self,))

    def __abs__(self):
        return ABS.of(self, (self,))

    def __invert__(self):
        return INVERT.of(self, (self,))


@cython.final
cdef class Method:
    """One of the ndarray's methods, bound to a stand-in."""

    cdef Lazy lazy
    cdef object name, function

    def __init__(self, lazy, name, function):
        self.lazy, self.name, self.function = lazy, name, function

    def __call__(self, *args, **named):
        if self.name in views:
            return self.lazy.view_through(self.function, args, named)
        rule = method_rules.get(self.name)
        return call(self.lazy._tape, self.function, rule, (self.lazy, *args), named)


hold_as(Lazy)
