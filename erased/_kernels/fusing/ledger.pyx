"""Who does the work: erased, or NumPy.

The answer can change a result's last bits, so it follows from sizes and from counts of what this
call has done. It never depends on a clock, or on what earlier calls have left in a cache. Costs are
in nanoseconds.
"""

cimport numpy as cnp

from erased._kernels.fusing.segment cimport Recipe
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.runtime.system cimport atomic_add, atomic_get

cdef enum:
    # NumPy is done with fewer elements before a segment would start.
    LEAST_EXACT = 4096
    # A call that rounds in its own way can never go back to NumPy, so it must be sure to gain.
    LEAST_INEXACT = 16384
    # For an extent that came from data, and so will need a new plan on the next call.
    LEAST_ODD = 1 << 20
    IDLE_STEPS = 2000  # with nothing put off, after which calls are counted
    IDLE_CALLS = 32  # of one function, after which it runs plain until something is put off

cdef double STEP_COST = 35  # of an entry point
cdef double OP_COST = 500  # of putting an op off
cdef double RECIPE_COST = 300e3  # of tracing a call and compiling it, the first time
cdef double BYTECODE_COST = 1200  # of rewriting a function, for each byte
cdef double SETUP_BUDGET = 0.3e9
cdef double REPEATS = 20  # of a call, over which its recipes are paid off

cdef Py_ssize_t total_ops = 0


def ops_put_off():
    """Return how many ops this process has put off."""
    return atomic_get(&total_ops)


cdef bint is_large(Tape tape, double elements, bint is_exact) noexcept:
    if tape.checks:
        return elements > 0
    return tape.guard is not None or elements >= (LEAST_EXACT if is_exact else LEAST_INEXACT)


cdef bint is_first_use(Tape tape, key) except -1:
    if tape.seen is None:
        tape.seen = set()
    cdef Py_ssize_t count = len(tape.seen)
    tape.seen.add(key)
    return len(tape.seen) > count


cdef int count_op(Tape tape, Recipe recipe, bint is_exact) except -1:
    atomic_add(&total_ops, 1)
    tape.gain += recipe.gain - OP_COST
    tape.is_inexact |= not is_exact
    tape.steps_at_last_op, tape.idle_calls = tape.steps, None
    if is_first_use(tape, recipe):
        tape.setup += RECIPE_COST
        tape.new_recipes += 1
    return 0


cdef bint affords_setup(Tape tape) noexcept:
    return tape.checks or tape.setup < SETUP_BUDGET + max(tape.gain, 0) / 2


cdef bint should_enter(Tape tape, code, Py_ssize_t size) except -1:
    """Whether to run a function's twin. `code` stands for it, and has `size` bytes."""
    if tape.seen is None or code not in tape.seen:
        if not affords_setup(tape):
            return False
        is_first_use(tape, code)
        tape.setup += BYTECODE_COST * size
    if tape.steps - tape.steps_at_last_op < IDLE_STEPS:
        return True
    if tape.idle_calls is None:
        tape.idle_calls = {}
    calls = tape.idle_calls[code] = tape.idle_calls.get(code, 0) + 1
    return calls <= IDLE_CALLS


cdef double balance(Tape tape) noexcept:
    return tape.gain - STEP_COST * tape.steps - RECIPE_COST / REPEATS * tape.new_recipes


cdef int count_odd_extent(Tape tape, Py_ssize_t extent) except -1:
    if extent >= LEAST_EXACT and not tape.checks:
        if tape.odd_extents is None:
            tape.odd_extents = set()
        tape.odd_extents.add(extent)
    return 0


cdef bint has_odd_extent(Tape tape, array, double elements) except -1:
    return (
        tape.odd_extents is not None and elements < LEAST_ODD and (<cnp.ndarray>array).ndim
        and (<cnp.ndarray>array).shape[0] in tape.odd_extents
    )
