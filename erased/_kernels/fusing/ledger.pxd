from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.segment cimport Recipe
from erased._kernels.fusing.tape cimport Tape

# Return whether a call on this many elements is worth deferring.
cdef bint is_large(Tape tape, double elements, Rule rule, bint is_complex) noexcept
cdef int count_op(Tape tape, Recipe recipe, bint is_exact) except -1
# Return whether the call can still afford to trace a new recipe or rewrite a new function.
cdef bint affords_setup(Tape tape) noexcept
cdef bint should_enter(Tape tape, code, Py_ssize_t size) except -1
# Return the nanoseconds that fusing has saved in this call so far; negative if it has cost time.
cdef double balance(Tape tape) noexcept
# Return this call's share of the cost of its recipes, which later calls may or may not reuse.
cdef double setup_share(Tape tape) noexcept
# Return at least how many nanoseconds this finished call has saved, apart from binding.
cdef double net_gain(Tape tape) noexcept
# Return whether later calls like this finished one should run the original function: NumPy would
# give the same bits, and be no slower.
cdef bint is_better_plain(Tape tape) noexcept
