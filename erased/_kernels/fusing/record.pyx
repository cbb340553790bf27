"""Records one NumPy call on a tape, and allocates real arrays for its results."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.string cimport memcmp, memset

import numpy as np

from erased._kernels.fusing.blocks cimport LEAST_POOLED_BYTES, enter_pool, leave_pool
from erased._kernels.fusing.geometry cimport (
    is_bare, is_nested, is_numpys_memory, may_meet, new_array, root_of, same_layout,
)
from erased._kernels.fusing.ledger cimport count_op
from erased._kernels.fusing.references cimport (
    Arguments, has_references, has_weak_references, positional, total_of,
)
from erased._kernels.fusing.rules cimport Rule, hooks, is_numpy_number, is_python_number
from erased._kernels.fusing.segment cimport Node, Recipe
from erased._kernels.fusing.tape cimport Buffer, Tape, new_tape
from erased._kernels.fusing.template cimport Template
from erased._kernels.python.binder cimport EXTENTS, FIXED, OPERANDS
from erased._kernels.python.cache cimport PlanCache
from erased._kernels.python.dispatch cimport weak_scalar

from erased._kernels.python.cache import Hashed
from erased.errors import ErasedError

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef enum:
    KEPT_MEANINGS = 8192
    MAX_ENTRIES = 32  # a longer list is data, and NumPy's to convert
    POISON = 0xA5  # fills results until they are computed, to expose early reads
    NOTHING = -1

REFUSED = object()
cdef PlanCache meanings = PlanCache(KEPT_MEANINGS, binds=True)
cdef tuple ROLES = (FIXED, OPERANDS, EXTENTS)
cdef double BINDING_COST = 6000  # nanoseconds
cdef object ufunc_type = np.ufunc


@cython.final
@cython.no_gc
cdef class Meaning:
    """What a call does for given operand layouts. If it has a `refusal`, NumPy makes the call.

    Each of `recipes` gives one result, and several results are returned in a `container`.
    Alternatively, a single recipe gives the new value of operand number `written`, and `returns`
    says whether the call returns that operand. A call that `may_fail` on its data is never
    deferred, except in a trial. One that `blends` writes through a mask, by storing the old values
    of the other elements again.
    """

    cdef tuple recipes
    cdef object container
    cdef readonly object refusal
    cdef Py_ssize_t written
    cdef bint returns, may_fail, is_exact, blends

    def __init__(
        self, refusal, tuple recipes=(), container=None, Py_ssize_t written=NOTHING,
        bint returns=False, bint may_fail=False, bint is_exact=False, bint blends=False,
    ):
        self.recipes, self.container, self.refusal = recipes, container, refusal
        self.written, self.returns = written, returns
        self.may_fail, self.is_exact, self.blends = may_fail, is_exact, blends


@cython.final
cdef class CallTemplate(Template):
    cdef readonly Rule rule
    cdef readonly tuple names, extents

    cdef bint add_constant(self, value) except -1:
        if type(value) is not int or self.rule.size is None or not 0 <= value < 1 << 62:
            return Template.add_constant(self, value)
        self.tokens.append("extent")
        self.extents += (value,)
        return True

    cdef bint add_operand(self, token, operand) except -1:
        if cnp.PyArray_Check(operand) and not is_bare((<cnp.ndarray>operand).descr):
            return False
        return Template.add_operand(self, token, operand)

    cdef bint add_other(self, value, bint takes_numbers, int depth) except -1:
        kind = type(value)
        if kind is tuple or kind is list:
            return len(value) <= MAX_ENTRIES and self.add_all(kind, value, False, depth)
        if kind is slice:
            return self.add_all(slice, (value.start, value.stop, value.step), False, depth)
        if kind is type or (isinstance(value, cnp.dtype) and is_bare(value)):
            return self.add_constant(value)
        is_named = value is Ellipsis or kind is ufunc_type or value is np._NoValue
        return is_named and self.add_constant(Hashed(value))


cdef tuple arguments_of(owner):
    """Return the arguments of `describe`."""
    cdef CallTemplate call = owner
    kinds = [type(x) for x in call.operands]
    arrays = [x if type(x) is cnp.ndarray else None for x in call.operands]
    return (call.rule.serial, call.names, call.tokens, kinds), arrays, call.extents


cdef Meaning meaning_of(Tape tape, Rule rule, Arguments* args, int numbers, CallTemplate template):
    """Fill `template` from the arguments, and return the call's cached meaning. Return None if an
    argument is of an unsupported kind.
    """
    cdef Py_ssize_t index
    cdef bint is_new
    template.rule, template.extents = rule, ()
    for index in range(total_of(args)):
        value = <object>args.items[index]
        takes_numbers = index < min(numbers, args.count) or is_numpy_number(value) and (
            index == 0 or tape.pending(value) is not None
        )
        if not template.add(value, takes_numbers, 0):
            return None
    for number in template.numbers:
        if not is_python_number(number) and tape.pending(number) is not None:
            return None
    template.names = None if args.names == NULL else <tuple>args.names
    tape.pauses += 1  # since tracing is Python
    try:
        meaning = meanings.get_lazily(
            hooks.describe, template, tuple(template.operands),
            (rule.serial, template.names, template.tokens, template.extents), arguments_of, ROLES,
            1, &is_new,
        )
        tape.binding += BINDING_COST * is_new
        return meaning
    finally:
        tape.pauses -= 1


def role_of(integer):
    """Return a name for the dtypes that an integer fits, on which a call's meaning depends."""
    return weak_scalar(integer)[1]


def is_cheap_exponent(exponent):
    return exponent == 0.5 or (-4 <= exponent <= 8 and exponent == int(exponent))


cdef int run_time_numbers(Tape tape, Rule rule, Arguments* args) except -1:
    """Return how many leading arguments pass their numbers at run time. An exponent that is 0.5 or
    a small integer stays a constant, since that makes the power a cheaper op.
    """
    if rule.numbers >= 0:
        return rule.numbers
    exponent = <object>args.items[1] if args.count > 1 else None
    if type(exponent) is not int and type(exponent) is not float:
        return 2
    is_cheap = is_cheap_exponent(exponent)
    if tape.guard is not None:
        tape.guard.computed(is_cheap_exponent, (exponent,), is_cheap)
    return 1 if is_cheap else 2


cdef bint is_private(Tape tape, array, Arguments* args) except -1:
    cdef PyObject* root = root_of(array)
    cdef Buffer buffer = tape.buffer_of(root)
    if buffer is not None and buffer.is_new:
        return True
    return args.is_private and root == args.items[0] and is_numpys_memory(array)


cdef object new_result(Tape tape, cnp.ndarray layout):
    cdef cnp.ndarray array
    previous = enter_pool() if cnp.PyArray_NBYTES(layout) >= LEAST_POOLED_BYTES else None
    try:
        array = new_array(layout, NULL)
    finally:
        leave_pool(previous)
    if tape.checks:
        memset(array.data, POISON, cnp.PyArray_NBYTES(array))
    return array


cdef object new_scalar(cnp.dtype dtype):
    """Return a fresh NumPy number. Nothing else refers to it, so its value can be written later."""
    cdef double blank[2]
    memset(blank, POISON, sizeof(blank))
    return PyArray_Scalar(blank, dtype, NULL)


cdef list dying_arrays(Tape tape, Arguments* args):
    """Return the temporary arguments that own their memory and die after this call, or None."""
    cdef PyObject* item
    cdef list found = None
    for index in range(min(args.count, 64)):
        item = args.items[index]
        if args.temporaries >> index & 1 and cnp.PyArray_CheckExact(<object>item):
            if (
                has_references(item, 1 + (tape.buffer_of(item) is not None))
                and cnp.PyArray_CHKFLAGS(
                    <cnp.ndarray>item, cnp.NPY_ARRAY_OWNDATA | cnp.NPY_ARRAY_WRITEABLE
                )
                and not has_weak_references(item)
            ):
                found = (found or []) + [<object>item]
    return found


cdef bint can_become(cnp.ndarray array, cnp.ndarray layout) noexcept:
    return array.descr is layout.descr and same_layout(array, layout) and not (
        array.ndim and memcmp(array.strides, layout.strides, array.ndim * sizeof(cnp.npy_intp))
    )


cdef Node apply(Tape tape, Meaning meaning, Recipe recipe, list operands, list nodes):
    """Add a node for `recipe`. `nodes` has each operand's node, or None until it is loaded."""
    for index in recipe.used:
        if nodes[index] is None:
            nodes[index] = tape.load(operands[index])
    count_op(tape, recipe, meaning.is_exact)
    node = tape.add(recipe, tuple([nodes[index] for index in recipe.used]), recipe.result)
    if meaning.may_fail and tape.guard is not None:
        tape.guard.checked.append(node)
    return node


cdef object result_of(Tape tape, Node node, list dying):
    """Return a new array or NumPy number for `node`'s value. Only a bool is computed at once."""
    cdef cnp.ndarray layout = node.array
    if not node.recipe.is_scalar:
        result = new_result(tape, layout)
    elif cnp.PyArray_TYPE(layout) != cnp.NPY_BOOL:
        result = new_scalar(layout.descr)
    else:  # `np.True_` and `np.False_` are singletons, so a bool cannot be filled in later
        result = new_result(tape, layout)
        tape.await_value(result, layout, node)
        for array in dying or ():
            if tape.pending(array) is not None:
                tape.buffers.remove(tape.pending(array))
        tape.settle(result)
        return result[()]
    tape.await_value(result, layout, node)
    return result


cdef object put_off(Tape tape, Meaning meaning, list operands, list dying, bint is_operator):
    cdef Recipe recipe = meaning.recipes[0]
    cdef list nodes = [None] * len(operands)
    dest = None if meaning.written == NOTHING else operands[meaning.written]
    if dying and dest is None and meaning.container is None and not recipe.is_scalar:
        for array in dying:  # reuse a temporary's memory for the result, as NumPy's operators do
            if can_become(array, recipe.result) and (
                not recipe.is_pass or tape.pending(array) is not None
            ):
                dest = array
    cdef Py_ssize_t nbytes = cnp.PyArray_NBYTES(recipe.result) * len(meaning.recipes)
    nbytes *= meaning.written == NOTHING and not (dest is not None and is_operator)
    tape.prepare_result(nbytes * (dest is None), nbytes)
    if dest is not None:
        tape.prepare_store(dest)
        if tape.is_read_in_parts(dest):  # settle first, or the plan would copy all of `dest`
            for operand in operands:
                if cnp.PyArray_Check(operand) and tape.pending(operand) is not None:
                    tape.settle(operand)
    for recipe in meaning.recipes:
        for index in recipe.used:
            tape.prepare_load(operands[index])
    cdef list values = [apply(tape, meaning, recipe, operands, nodes) for recipe in meaning.recipes]
    if dest is not None:
        tape.store(dest, values[0])
        return dest if meaning.returns or meaning.written == NOTHING else None
    if meaning.container is None:
        return result_of(tape, values[0], dying)
    return meaning.container([result_of(tape, node, None) for node in values])


cdef object run_alone(Tape tape, Meaning meaning, list operands, Arguments* args):
    """Run a call that may fail on its data at once, so that errors come in program order.

    If it fails, nothing is written and this returns REFUSED, so that NumPy handles the call.
    """
    if meaning.written != NOTHING:
        dest = operands[meaning.written]
        if sum([cnp.PyArray_Check(x) and may_meet(x, dest) for x in operands]) > 1:
            return REFUSED
        if not is_private(tape, dest, args):
            tape.flush("it scattered into an array that others can see")
        tape.settle_for_write(dest)
    for operand in operands:
        if not is_python_number(operand):
            tape.settle(operand)
    nbytes = cnp.PyArray_NBYTES((<Recipe>meaning.recipes[0]).result) * (meaning.written == NOTHING)
    tape.prepare_result(nbytes, nbytes)
    cdef Tape alone = new_tape(tape.limit)
    alone.observer, alone.checks = tape.observer, tape.checks
    tape.pauses += 1
    try:
        result = put_off(alone, meaning, operands, None, False)
        alone.flush("it could fail on its data")
    except ErasedError:
        return REFUSED
    finally:
        tape.pauses -= 1
    for recipe in meaning.recipes:
        count_op(tape, recipe, meaning.is_exact)
    tape.count_new(result)
    return result


cdef Meaning best_meaning(Tape tape, Rule rule, Arguments* args, list operands):
    """Return the call's meaning, and append its operands to `operands`. Return None if the call is
    left to NumPy.
    """
    cdef CallTemplate template = CallTemplate()
    cdef int numbers = run_time_numbers(tape, rule, args)
    cdef Meaning meaning = meaning_of(tape, rule, args, numbers, template)
    if (
        meaning is not None and (meaning.may_fail or meaning.refusal)
        and "number" in template.tokens
    ):
        # Retry with constant numbers, whose values may remove the risk or the refusal.
        template = CallTemplate()
        meaning = meaning_of(tape, rule, args, 0, template)
    if meaning is None or meaning.refusal:
        if tape.observer is not None:
            tape.observer.refused(meaning.refusal if meaning else "no rule takes these arguments")
        return None
    if tape.guard is not None:
        for number in template.numbers:
            tape.guard.pin(number)
        for number in template.operands:
            if type(number) is int:
                tape.guard.computed(role_of, (number,), role_of(number))
    operands += template.operands
    return meaning


cdef object record(Tape tape, Rule rule, Arguments* args):
    cdef list dying = dying_arrays(tape, args) if args.temporaries else None, operands = []
    cdef Meaning meaning = best_meaning(tape, rule, args, operands)
    if meaning is None:
        return REFUSED
    if meaning.written != NOTHING:
        dest = operands[meaning.written]
        if not (cnp.PyArray_ISWRITEABLE(dest) and is_nested(dest) and is_numpys_memory(dest)):
            return REFUSED
        if meaning.blends and not is_private(tape, dest, args):  # it could undo a thread's write
            if tape.observer is not None:
                tape.observer.refused("it writes through a mask to an array that others can see")
            return REFUSED
        # A one-element write may set a flag that another thread waits for, so it is not deferred.
        if cnp.PyArray_SIZE(dest) == 1 and tape.guard is None and tape.pending(dest) is None:
            return REFUSED
    if meaning.may_fail and tape.guard is None:
        return run_alone(tape, meaning, operands, args)
    return put_off(tape, meaning, operands, dying, rule.symbol is not None)


cdef Node record_spread(Tape tape, Rule rule, list operands, list nodes):
    cdef Arguments args = positional(PySequence_Fast_ITEMS(operands), len(operands))
    cdef list taken = []
    cdef Meaning meaning = best_meaning(tape, rule, &args, taken)
    if meaning is None or meaning.may_fail or meaning.container is not None:
        return None
    known = {id(operand): node for operand, node in zip(operands, nodes)}
    return apply(tape, meaning, meaning.recipes[0], taken, [known.get(id(x)) for x in taken])
