"""The cost model that decides whether erased or NumPy does each op.

The answer can change a result's last bits, so it follows from sizes and from counts of what this
call has done. It never depends on a clock, or on what earlier calls have left in a cache. Costs are
in nanoseconds. A step here is one call of an entry point.
"""

from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.segment cimport Recipe
from erased._kernels.fusing.tape cimport Tape
from erased._kernels.runtime.system cimport atomic_add, atomic_get

cdef enum:
    # With fewer elements than this, NumPy finishes before a segment would start.
    LEAST_EXACT = 4096
    # Inexact ops need more elements. A call that has rounded differently from NumPy can never go
    # back to it, so the gain must be certain.
    LEAST_COSTLY = 16384  # for transcendentals, sorts and filters
    LEAST_INEXACT = 49152  # for sums and the like
    # Those minimums rise with the steps so far and the functions' size, since much Python may
    # follow.
    ELEMENTS_FOR_A_STEP = 256
    ELEMENTS_FOR_A_BYTE = 24  # of bytecode
    SURE_ELEMENTS = 1 << 18  # the most that they rise to
    KEPT_SIZES = 4096  # of recipes' results, in one call
    IDLE_STEPS = 1000  # after this many steps with no deferred op, calls to twins are counted
    IDLE_CALLS = 24  # after this many such calls, a function runs plain until an op is deferred

cdef double STEP_COST = 100  # of an entry point
# What a call, each distinct op and each step cost when nothing is in cache, and the share of its
# estimated gain that a call can count on.
cdef double COLD_CALL_COST = 40e3, COLD_OP_COST = 5000, COLD_STEP_COST = 500, SURE_SHARE = 0.65
cdef double OP_COST = 800  # of putting an op off, beyond what NumPy's call would cost
cdef double NEW_SIZE_COST = 8000  # of binding an op that this call has done at another size
cdef double RECIPE_COST = 300e3  # of tracing a call and compiling it, the first time
cdef double BYTECODE_COST = 1200  # of rewriting a function, for each byte
cdef double SETUP_BUDGET = 0.3e9  # for rewriting and tracing in one call, plus half of its gain
cdef double REPEATS = 40  # calls over which the cost of a recipe is spread

cdef Py_ssize_t total_ops = 0


def ops_put_off():
    """Return how many ops this process has put off."""
    return atomic_get(&total_ops)


cdef bint is_large(Tape tape, double elements, Rule rule, bint is_complex) noexcept:
    # NumPy may fuse a complex product's parts
    cdef bint is_exact = rule.is_exact and not is_complex
    if tape.checks or tape.guard is not None:
        return elements > 0 or tape.guard is not None
    if is_exact or elements < (LEAST_COSTLY if rule.is_costly else LEAST_INEXACT):
        return is_exact and elements >= LEAST_EXACT
    if not tape.least_inexact:  # the first inexact op fixes the minimum for all similar calls
        tape.least_inexact = min(<int>SURE_ELEMENTS, 1 + max(
            ELEMENTS_FOR_A_STEP * tape.steps, ELEMENTS_FOR_A_BYTE * tape.code_bytes
        ))
    if tape.is_inexact:  # so there is no way back to keep open
        return True
    if rule.is_elementwise and elements * tape.repeats >= 2 * SURE_ELEMENTS:
        return True
    if rule.is_costly:
        return elements >= tape.least_inexact
    return elements * LEAST_COSTLY >= tape.least_inexact * <double>LEAST_INEXACT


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
    if tape.sizes is None or len(tape.sizes) > KEPT_SIZES:
        tape.sizes = set()
    cdef Py_ssize_t count = len(tape.sizes)
    tape.sizes.add(<Py_ssize_t>(1e3 * recipe.gain) << 20 ^ recipe.serial)  # which follows sizes
    if len(tape.sizes) > count:
        if is_first_use(tape, recipe.serial):
            tape.new_recipes += 1
        else:
            tape.gain -= NEW_SIZE_COST
    return 0


cdef bint affords_setup(Tape tape) noexcept:
    cdef double setup = BYTECODE_COST * tape.code_bytes + RECIPE_COST * tape.new_recipes
    return tape.checks or setup < SETUP_BUDGET + max(tape.gain, 0) / 2


cdef bint should_enter(Tape tape, code, Py_ssize_t size) except -1:
    """Return whether to run a function's twin. `code` identifies the function, and `size` is the
    length of its bytecode.
    """
    if tape.seen is None or code not in tape.seen:
        if not affords_setup(tape):
            return False
        is_first_use(tape, code)
        tape.code_bytes += size
    if tape.steps - tape.steps_at_last_op < IDLE_STEPS:
        return True
    if tape.idle_calls is None:
        tape.idle_calls = {}
    calls = tape.idle_calls[code] = tape.idle_calls.get(code, 0) + 1
    return calls <= IDLE_CALLS


cdef double setup_share(Tape tape) noexcept:
    return RECIPE_COST / REPEATS * tape.new_recipes


cdef double net_gain(Tape tape) noexcept:
    cold = COLD_CALL_COST + COLD_OP_COST * tape.new_recipes + COLD_STEP_COST * tape.steps
    return SURE_SHARE * tape.gain - cold


cdef bint is_better_plain(Tape tape) noexcept:
    return not tape.is_inexact and net_gain(tape) < 0


cdef double balance(Tape tape) noexcept:
    return tape.gain - STEP_COST * tape.steps
