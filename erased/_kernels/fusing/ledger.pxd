from erased._kernels.fusing.rules cimport Rule
from erased._kernels.fusing.segment cimport Recipe
from erased._kernels.fusing.tape cimport Tape

cdef bint is_large(Tape tape, double elements, Rule rule, bint is_complex) noexcept
cdef int count_op(Tape tape, Recipe recipe, bint is_exact) except -1
# Whether a call may still spend time on a recipe or a twin that it has not used yet.
cdef bint affords_setup(Tape tape) noexcept
cdef bint should_enter(Tape tape, code, Py_ssize_t size) except -1
# The nanoseconds that fusing has saved in this call so far; less than 0 if it has cost time.
cdef double balance(Tape tape) noexcept
# What one call is charged for its recipes, which later calls may or may not use again.
cdef double setup_share(Tape tape) noexcept
# Whether later calls like this finished one may have its bits from NumPy, and would be no slower.
cdef bint is_better_plain(Tape tape) noexcept
cdef bint repays_compiling(Tape tape) noexcept  # even if no later call did
cdef int count_odd_extent(Tape tape, Py_ssize_t extent) except -1
cdef bint has_odd_extent(Tape tape, array, double elements) except -1
