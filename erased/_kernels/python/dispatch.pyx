"""The fast path of an eager call: find the cached plan for the operands, and replay it."""

cimport cython
cimport numpy as cnp
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t

import numpy as np

from erased._kernels.python.cache cimport PlanCache, as_tuple, items_of
from erased._kernels.runtime.context cimport limit_of
from erased._kernels.runtime.extent cimport Extent
from erased._kernels.python.plan cimport Plan

from erased._kernels.python.cache import PLANS
from erased.errors import InvalidValueError, OverlapError

cnp.import_array()

cdef PlanCache plans = PLANS
cdef tuple NUMPY_NUMBERS = (np.number, np.bool_)
cdef tuple INTEGER_BITS = (7, 8, 15, 16, 31, 32, 63)  # where an integer stops fitting some dtype
cdef tuple POSITIVE_ROLES = tuple([(0, (1 << bits) - 1) for bits in INTEGER_BITS])
cdef tuple NEGATIVE_ROLES = tuple([(-1 << bits, -1) for bits in INTEGER_BITS])
cdef tuple POSITIVE_NAMES = tuple([f"+{bits}" for bits in INTEGER_BITS])
cdef tuple NEGATIVE_NAMES = tuple([f"-{bits}" for bits in INTEGER_BITS])

# Maps the role of a weak (Python) integer to the bounds that it lies within, which decide the
# dtypes it fits.
INTEGER_BOUNDS = {
    **dict(zip(POSITIVE_NAMES + NEGATIVE_NAMES, POSITIVE_ROLES + NEGATIVE_ROLES)),
    "+64": (1 << 63, (1 << 64) - 1),
    "huge": (-1 << 65, 1 << 65),
}


cpdef bint is_plannable(operand) noexcept:
    """Return whether `operand` is an aligned, native-order ndarray with whole-element strides.

    Plans take such arrays without conversion.
    """
    if not cnp.PyArray_CheckExact(operand):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>operand
    cdef int flags = cnp.PyArray_FLAGS(array)
    if not flags & cnp.NPY_ARRAY_ALIGNED or not cnp.PyArray_ISNOTSWAPPED(array):
        return False
    if cnp.PyArray_TYPE(array) == cnp.NPY_VOID and not operand.dtype.isnative:  # in some field
        return False
    if flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
        return True
    for axis in range(array.ndim):
        if array.shape[axis] > 1 and array.strides[axis] % cnp.PyArray_ITEMSIZE(array):
            return False
    return True


cpdef tuple weak_scalar(number):
    """Return a Python int, float or complex as a 0-d array, with its role for type promotion."""
    cdef int overflow = 0
    cdef int64_t whole
    cdef cnp.ndarray item
    if type(number) is float:
        item = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_DOUBLE, 0)
        (<double*>item.data)[0] = number
        return item, "float"
    if type(number) is complex:
        return np.array(number), "complex"
    whole = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow:
        item = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_INT64, 0)
        (<int64_t*>item.data)[0] = whole
        for index in range(len(INTEGER_BITS)):
            if (whole if whole >= 0 else ~whole) >> <int>INTEGER_BITS[index] == 0:
                return item, (POSITIVE_NAMES if whole >= 0 else NEGATIVE_NAMES)[index]
    if 0 < number < 1 << 64:
        return np.array(number, np.uint64), "+64"
    try:
        return np.array(float(number)), "huge"
    except OverflowError:
        raise InvalidValueError("a Python integer is too large for any dtype") from None


cdef object plain_data(operand):
    """Convert a bool, a NumPy number or a flat list of floats and 64-bit integers to an array.

    Return None for anything else.
    """
    cdef int overflow = 0
    if type(operand) is not list and type(operand) is not tuple:
        is_number = type(operand) is bool or issubclass(type(operand), NUMPY_NUMBERS)
        return cnp.PyArray_FROM_O(operand) if is_number else None
    cdef tuple entries = tuple(operand)
    cdef cnp.npy_intp count = len(entries)
    cdef cnp.ndarray integers = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, 0)
    cdef bint has_floats = count == 0
    for index in range(count):
        entry = entries[index]
        if type(entry) is int:
            (<int64_t*>integers.data)[index] = PyLong_AsLongLongAndOverflow(entry, &overflow)
        has_floats |= type(entry) is float
        if overflow or (type(entry) is not int and type(entry) is not float):
            return None
    return cnp.PyArray_FROM_O(operand) if has_floats else integers


cdef bint has_extent(value) except -1:
    """Return whether a shape or a length has a trace's free extent in it."""
    if type(value) is tuple or type(value) is list:
        return any([type(entry) is Extent for entry in value])
    return type(value) is Extent


cdef class Dispatcher:
    """The fast path of one op. A subclass supplies `_build`, `_foreign` and `_via_copy`.

    `_build(None, operands, out, roles, *attributes)` plans a call, on arrays or on layouts. `out`
    may be None. `roles` is None, or has an entry for each operand: "out" if the operand is the
    `out` array itself, the role from `weak_scalar` for a Python number, and otherwise None.
    """

    def __cinit__(self):
        self.build = self._build

    def call(self, tuple operands not None, tuple attributes not None, out, ctx):
        """Run the op."""
        return self.call_on(items_of(operands), items_of(attributes), out, ctx)

    @cython.final
    cdef object call_on(self, Objects operands, Objects attributes, out, ctx):
        cdef list arrays = None, roles = None
        cdef int limit = limit_of(ctx)
        if self._reads_data or (not operands.count and has_extent(<object>attributes.items[0])):
            return self._foreign(as_tuple(operands), as_tuple(attributes), out, ctx)
        for index in range(operands.count):
            operand = <object>operands.items[index]
            if is_plannable(operand):
                if operand is not out:
                    continue
                role = "out"
            elif type(operand) is float or type(operand) is int or type(operand) is complex:
                operand, role = weak_scalar(operand)
            else:
                operand, role = plain_data(operand), None
                if operand is None:
                    return self._foreign(as_tuple(operands), as_tuple(attributes), out, ctx)
            if roles is None:
                arrays = [<object>operands.items[n] for n in range(operands.count)]
                roles = [None] * operands.count
            arrays[index], roles[index] = operand, role
        if out is not None and not is_plannable(out):
            return self._foreign(as_tuple(operands), as_tuple(attributes), out, ctx)

        cdef Objects inputs = operands if arrays is None else items_of(arrays)
        cdef Plan plan = plans.get_call(self.build, inputs, out, attributes, roles, self._roles)
        if out is None:
            return plan.replay_from(None, inputs.items, inputs.count, limit)
        try:
            plan.replay_from(plan.as_dests(out), inputs.items, inputs.count, limit)
        except OverlapError:
            pass
        else:
            return out
        return self._via_copy(as_tuple(operands), as_tuple(attributes), out, ctx)
