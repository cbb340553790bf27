"""Integers that record what is done with them, so that planning can be replayed for other values.

An `Extent` has a value, and code that gets one runs as it would for that integer. Its arithmetic
adds nodes to a `Recording`, and each comparison adds a *guard*: the outcome that the code went on
with. For any other values that pass all the guards, the code would have taken the same path.

Whatever needs the plain integer, such as `range`, guards that very value. So code that was not
written with extents in mind is still right, and only has to be recorded more often.
"""

cimport cython

import array
import math
import operator

import numpy as np

cdef int MAX_POWER = 8  # that is written as a product, and so is still an extent
cdef tuple FUNCTIONS = (
    operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max,
    operator.lt, operator.eq,
)
SYMBOLS = ("+", "-", "*", "//", "%", "min", "max", "<", "==", "constant", "variable", "call")


cdef class Recording:
    """The arithmetic and the guards of one run. Once it is closed, its extents act as integers."""

    def __cinit__(self):
        self.nodes, self.numbers, self.guards, self.assumed = [], {}, {}, {}
        self.values, self.is_open = array.array("q"), True

    def __init__(self, bint has_samples=False):
        if has_samples:
            self.has_samples, self.values = True, []

    cdef int node(self, Opcode opcode, first, second, value) except -1:
        number = self.numbers.setdefault((opcode, first, second), len(self.nodes))
        if number == len(self.nodes):
            self.values.append(value)
            self.nodes.append((opcode, first, second))
        return number

    cdef Extent extent(self, int node):
        cdef Extent extent = Extent.__new__(Extent)
        extent.recording, extent.node, extent.value = self, node, self.values[node]
        return extent

    def variable(self, value):
        """Return the next variable, which has `value` in this run."""
        self.variable_count += 1
        return self.extent(self.node(VARIABLE, self.variable_count - 1, 0, value))

    def fix(self, Extent extent):
        """Return an extent's value, and guard it."""
        combine(EQUAL, extent, extent.value)
        return extent.value

    def as_number(self, Extent extent):
        """Return what stands for an extent in any arithmetic other than that of integers."""
        return self.fix(extent)

    def is_hidden(self):
        """Return whether the code that runs now is a user's, which may not learn a value."""
        return False

    def show(self, Extent extent):
        """Return an extent's text, for messages."""
        return str(extent.value)


cdef object settled(number):
    """Return an integer or an open extent, or None if `number` is neither."""
    if type(number) is Extent:
        return number if (<Extent>number).recording.is_open else (<Extent>number).value
    return int(number) if issubclass(type(number), (int, np.integer)) else None


cdef object as_number(number):
    is_open = (<Extent>number).recording.is_open
    return number.recording.as_number(number) if is_open else number.value


cdef int node_of(Recording recording, number) except -1:
    if type(number) is not Extent:
        return recording.node(CONSTANT, number, 0, number)
    if (<Extent>number).recording is not recording:
        return node_of(recording, operator.index(number))
    return (<Extent>number).node


cdef object inexact(function, left, right):
    """Apply an operator to an extent and a float, as `as_number` has it."""
    other = right if type(left) is Extent else left
    if not issubclass(type(other), (Extent, int, float, complex, np.number)):
        return NotImplemented
    return function(*[as_number(x) if type(x) is Extent else x for x in (left, right)])


cdef bint keeps_dtype(first, second) except -1:
    """Return whether a user's code has an extent meet a NumPy integer, which sets the dtype."""
    return type(first) is Extent and isinstance(second, np.integer) and first.recording.is_hidden()


cdef object combine(Opcode opcode, first, second):
    left, right = settled(first), settled(second)
    if left is None or right is None or (opcode < LEAST and keeps_dtype(first, second)):
        return inexact(FUNCTIONS[opcode], first, second)
    if type(left) is int and opcode in (ADD, MULTIPLY, EQUAL):
        left, right = right, left
    if type(right) is int:
        if type(left) is int:
            return FUNCTIONS[opcode](left, right)
        if (right == 0 and opcode <= SUBTRACT) or (right == 1 and opcode in (MULTIPLY, DIVIDE)):
            return left
        if (right == 0 and opcode == MULTIPLY) or (right == 1 and opcode == MODULO):
            return 0
    cdef Recording recording = (<Extent>(right if type(left) is int else left)).recording
    cdef int a = node_of(recording, left), b = node_of(recording, right)
    value = FUNCTIONS[opcode](recording.values[a], recording.values[b])
    if a == b and opcode in (SUBTRACT, LESS, EQUAL):
        return value
    cdef int node = recording.node(opcode, a, b, value)
    if opcode < LESS:
        return recording.extent(node)
    recording.last_guard = node
    recording.guards[node] = value = recording.assumed.get(node, value)
    return value


cdef bint is_negative(exponent, base=0) except -1:
    """Return whether Python's power of two integers is a float."""
    return type(base) is int and type(exponent) in (int, Extent) and exponent < 0


cdef object negated(outcome):
    return outcome if outcome is NotImplemented else not outcome


def least(first, second):
    """Return the smaller of two integers or extents, with no guard on which it is."""
    return combine(LEAST, first, second)


def most(first, second):
    """Return the larger of two integers or extents, with no guard on which it is."""
    return combine(MOST, first, second)


@cython.final
@cython.no_gc
cdef class Extent:
    """An integer that depends on a recording's variables."""

    def __add__(self, other):
        return combine(ADD, self, other)

    def __radd__(self, other):
        return combine(ADD, other, self)

    def __sub__(self, other):
        return combine(SUBTRACT, self, other)

    def __rsub__(self, other):
        return combine(SUBTRACT, other, self)

    def __mul__(self, other):
        return combine(MULTIPLY, self, other)

    def __rmul__(self, other):
        return combine(MULTIPLY, other, self)

    def __floordiv__(self, other):
        return combine(DIVIDE, self, other)

    def __rfloordiv__(self, other):
        return combine(DIVIDE, other, self)

    def __mod__(self, other):
        return combine(MODULO, self, other)

    def __rmod__(self, other):
        return combine(MODULO, other, self)

    def __divmod__(self, other):
        return self // other, self % other

    def __rdivmod__(self, other):
        return other // self, other % self

    def __truediv__(self, other):
        return inexact(operator.truediv, self, other)

    def __rtruediv__(self, other):
        return inexact(operator.truediv, other, self)

    def __pow__(self, other):
        if type(other) is int and 0 <= other <= MAX_POWER:
            return math.prod([self] * other)
        return inexact(operator.pow, self, other * 1.0 if is_negative(other) else other)

    def __rpow__(self, other):
        return inexact(operator.pow, float(other) if is_negative(self, other) else other, self)

    def __lshift__(self, other):
        return self * (1 << operator.index(other))

    def __rshift__(self, other):
        return self // (1 << operator.index(other))

    def __and__(self, other):
        """Keep or clear the low bits, as `n & 7` and `n & ~7` do. Other masks need the value."""
        mask = operator.index(other)
        low = mask if mask >= 0 else ~mask
        if low & (low + 1):
            return operator.index(self) & mask
        return self % (low + 1) if mask >= 0 else self - self % (low + 1)

    def min(self, other):
        """As `Dim.min`."""
        return least(self, other)

    def max(self, other):
        """As `Dim.max`."""
        return most(self, other)

    def __neg__(self):
        return 0 - self

    def __pos__(self):
        return self

    def __abs__(self):
        return most(self, -self)

    def __lt__(self, other):
        return combine(LESS, self, other)

    def __gt__(self, other):
        return combine(LESS, other, self)

    def __le__(self, other):
        return negated(combine(LESS, other, self))

    def __ge__(self, other):
        return negated(combine(LESS, self, other))

    def __eq__(self, other):
        return combine(EQUAL, self, other)

    def __ne__(self, other):
        return negated(combine(EQUAL, self, other))

    def __bool__(self):
        return not combine(EQUAL, self, 0)

    def __hash__(self):
        if self.recording.is_hidden():  # whose dict may have integers for keys
            return hash(operator.index(self))
        return 0  # so a dict compares any two extents, and those comparisons are guarded

    @property
    def __class__(self):
        return int if self.recording.is_hidden() else Extent

    def __format__(self, spec):
        return format(operator.index(self), spec) if spec else repr(self)

    def bit_length(self):
        """As `int.bit_length`."""
        return operator.index(self).bit_length()

    def __index__(self):
        return self.recording.fix(self) if self.recording.is_open else self.value

    def __float__(self):
        return float(operator.index(self))

    def __array__(self, dtype=None, copy=None):
        return np.array(operator.index(self), dtype)

    def __array_ufunc__(self, ufunc, method, *operands, **options):
        operands = [as_number(x) if type(x) is Extent else x for x in operands]
        return getattr(ufunc, method)(*operands, **options)

    def __erased_op__(self, op, operands, attributes, out):
        return as_number(self).__erased_op__(op, operands, attributes, out)

    def __repr__(self):
        return self.recording.show(self)
