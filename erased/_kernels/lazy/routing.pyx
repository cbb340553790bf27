"""Decides who does an op on arrays that a tape holds.

Small work on values that are ready is NumPy's, at once. Other work is recorded, by its rule.
Whatever has no rule, or that its rule refuses, is NumPy's on the real arrays, so it is also NumPy
that raises.
"""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject

import operator

import numpy as np
from numpy._core import umath  # whose names no profiler rebinds

from erased._kernels.lazy.held cimport adopted, holds_stand_in, is_numeric, plainly
from erased._kernels.lazy.record cimport assign, record
from erased._kernels.python.dispatch cimport Dispatcher

from erased._kernels.lazy.held import Selection
from erased.errors import IntegerDivisionError

cnp.import_array()

# `erased.fusing` fills these. A ufunc's rule may be an op's definition.
UFUNC_RULES, FUNCTION_RULES, METHOD_RULES = {}, {}, {}
VIEWS = set()  # functions and methods that give views of their first argument, and read nothing
GROWING = set()  # rules whose work is the product of their operands' sizes
cdef dict ufunc_rules = UFUNC_RULES, method_rules = METHOD_RULES
cdef set growing = GROWING

cdef tuple NUMPY_NUMBERS = (np.number, np.bool_)
cdef object selection_type = Selection
REFUSED = object()

cdef enum:
    LONG_LIST = 64  # is data, and not a list of operands


cdef int count(Census* census, Tape tape, operand, int depth) except -1:
    """`depth` is how far into lists to look for operands. Anything else is strange."""
    cdef cnp.ndarray array
    kind = type(operand)
    if isinstance(operand, Held):
        array = (<Held>operand).current()
        census.is_strange |= (<Held>operand)._tape is not tape
        census.is_pending |= not (<Held>operand).is_ready()
    elif kind is float or kind is int or kind is complex or kind is bool:
        return 0
    elif is_numeric(operand):
        array = operand
    elif depth and (kind is tuple or kind is list):
        for entry in operand[:<int>LONG_LIST]:
            count(census, tape, entry, depth - 1)
        return 0
    else:
        census.has_selection |= issubclass(kind, selection_type)
        census.is_strange |= not issubclass(kind, NUMPY_NUMBERS)
        return 0
    census.largest = max(census.largest, <double>cnp.PyArray_SIZE(array))
    census.product *= cnp.PyArray_SIZE(array)
    census.broadcast = 1
    for axis in range(max(array.ndim, census.rank)):
        if axis < array.ndim and (axis >= census.rank or census.extents[axis] == 1):
            census.extents[axis] = array.shape[array.ndim - 1 - axis]
        census.broadcast *= census.extents[axis]
    census.rank = max(array.ndim, census.rank)
    return 0


cdef int take_census(Census* census, Tape tape, operands, int depth) except -1:
    census.largest, census.product, census.broadcast, census.rank = 0, 1, 0, 0
    census.is_pending = census.has_selection = False
    census.is_strange = not tape.is_mine()
    for operand in operands:
        count(census, tape, operand, depth)
    return 0


cdef object bare(operand):
    """For NumPy's own ufuncs, which keep no operand. It must be ready."""
    if not isinstance(operand, Held):
        return operand
    array = (<Held>operand).current()
    return array[()] if (<Held>operand)._is_scalar else array


cdef object with_real_scalars(Tape tape, result):
    """Only rules see a stand-in for a scalar. Too much of Python needs a real number."""
    if tape.depth:
        return result
    if type(result) is tuple:
        return tuple([with_real_scalars(tape, entry) for entry in <tuple>result])
    is_scalar = isinstance(result, Held) and (<Held>result)._is_scalar
    return (<Held>result)._lend() if is_scalar else result


cdef object by_rule(Tape tape, rule, tuple args, dict named):
    """The result, or REFUSED. A rule writes last, so a refusal has changed nothing."""
    cdef Held recorded
    if rule is None:
        return REFUSED
    if isinstance(rule, Dispatcher):
        try:
            recorded = record(tape, rule, args, ())
        except ValueError:  # an integer that is too large for any dtype
            return REFUSED
        if recorded is not None:
            recorded._is_scalar = not recorded.array.ndim
            return with_real_scalars(tape, recorded)
        rule = method_rules["__op__"](rule)
    tape.visit()
    tape.depth += 1
    try:
        result = rule(*args, **named) if named else rule(*args)
    except (IntegerDivisionError, MemoryError):
        raise
    except Exception:
        return REFUSED
    finally:
        tape.depth -= 1
    if not tape.depth and isinstance(result, Held) and (<Held>result)._is_scalar and args:
        if isinstance(args[0], Held) and (<Held>args[0]).array.ndim:
            tape.compute_without((<Held>result).memory, (<Held>args[0]).memory)
    result = with_real_scalars(tape, result)
    return adopted(tape, <PyObject*>result)


cdef object left_to_numpy(Tape tape, function, tuple args, dict named):
    tape.note(function)
    return plainly(tape, function, args, named)


cdef object call(Tape tape, function, rule, tuple args, dict named):
    """Any of NumPy's functions or methods."""
    cdef Census census
    if not tape.is_mine():
        return plainly(tape, function, args, named)
    if rule is not None:
        take_census(&census, tape, (*args, *named.values()) if named else args, MAX_DEPTH)
        size = census.product if rule in growing else census.largest
        if not (census.is_pending or tape.is_worth(max(size, census.broadcast))):
            return plainly(tape, function, args, named)
        result = by_rule(tape, rule, args, named)
        if result is not REFUSED:
            return result
    return left_to_numpy(tape, function, args, named)


def create(Tape tape not None, function, rule, double elements, tuple args, dict named):
    """One of NumPy's functions that need take no array, for a result of about so many elements."""
    if holds_stand_in(args):
        return call(tape, function, rule, args, named)
    result = by_rule(tape, rule, args, named) if tape.is_mine() and tape.is_worth(
        elements
    ) else REFUSED
    return plainly(tape, function, args, named) if result is REFUSED else result


cdef object operate(Held lazy, function, ufunc, tuple operands):
    """`function` is a ufunc, or its operator."""
    cdef Census census
    cdef Tape tape = lazy._tape
    take_census(&census, tape, operands, 0)
    if census.has_selection:
        return NotImplemented
    if census.is_strange:
        return left_to_numpy(tape, function, operands, None)
    if not (census.is_pending or tape.is_worth(census.broadcast)):
        result = function(*[bare(operand) for operand in operands])
        return adopted(tape, <PyObject*>result)
    result = by_rule(tape, ufunc_rules.get(ufunc), operands, None)
    return left_to_numpy(tape, function, operands, None) if result is REFUSED else result


@cython.final
cdef class Operator:
    def __init__(self, name, ufunc):
        self.plain = getattr(operator, f"__{name}__")
        self.in_place, self.ufunc = getattr(operator, f"__i{name}__", None), getattr(umath, ufunc)

    cdef object of(self, Held lazy, tuple operands):
        return operate(lazy, self.plain, self.ufunc, operands)

    cdef object into(self, Held dest, other):
        cdef Census census
        cdef Tape tape = dest._tape
        if dest._is_scalar:
            return self.plain(dest, other)
        take_census(&census, tape, (dest, other), 0)
        if census.is_strange:
            return left_to_numpy(tape, self.in_place, (dest, other), None)
        if not census.is_pending and tape.can_write(dest.array) and not tape.is_worth(
            census.largest
        ):
            tape.count_change()
            self.in_place(dest.array, bare(other))
            return dest
        result = by_rule(tape, ufunc_rules.get(self.ufunc), (dest, other), None)
        if (fits(result, dest) and assign(dest, <Held>result)) or (
            result is not REFUSED
            and by_rule(tape, method_rules["__out__"], (result, dest), None) is not REFUSED
        ):
            return dest
        result = None
        return left_to_numpy(tape, self.in_place, (dest, other), None)


cdef bint fits(value, Held dest) except -1:
    """Whether `value` can be stored in `dest` as it is."""
    if not isinstance(value, Held) or (<Held>value)._tape is not dest._tape:
        return False
    cdef cnp.ndarray array = (<Held>value).array
    return cnp.PyArray_SAMESHAPE(array, dest.array) and array.descr == dest.array.descr
