"""Thread budgets."""

import operator

cimport cython

from erased._kernels.runtime.shares cimport MAX_THREADS

from erased._kernels.runtime.cpus import default_threads
from erased.errors import InvalidValueError
from erased.naming import public


cdef extern from *:
    """
    /* threadpoolctl looks for this symbol to tell this module from others of the same name. */
    Py_EXPORTED_SYMBOL int erased_thread_pool;
    """

cdef int chosen = 0  # the budget given to `set_num_threads`, or 0
cdef int detected = 0  # the default budget; found on first use, so that importing reads no files


def _as_budget(count, where):
    try:
        if not isinstance(count, bool) and operator.index(count) >= 1:
            return min(operator.index(count), MAX_THREADS)
    except TypeError:
        pass
    raise InvalidValueError(f"{where} needs a whole number of threads, at least 1; got {count!r}")


@cython.final
cdef class ExecContext:
    """How many threads a call may use. Make one with `serial`, `max_threads` or `ambient`.

    Raises `InvalidValueError` for a count below 1.

    >>> ops.add([1, 2], 1, ctx=er.ExecContext.max_threads(2))
    array([2, 3])
    """

    @staticmethod
    def serial():
        """The calling thread alone. It never starts or wakes one of erased's threads."""
        return ExecContext.max_threads(1)

    @staticmethod
    def max_threads(n):
        """At most `n` threads, the caller's included."""
        cdef ExecContext context = ExecContext()
        context.threads = _as_budget(n, "ExecContext.max_threads")
        return context

    @staticmethod
    def ambient():
        """Whatever `get_num_threads` says at the time of each call."""
        return ExecContext()

    @property
    def is_serial(self):
        """Whether the limit is one thread."""
        return self.threads == 1

    @property
    def limit(self):
        """The most threads allowed, or None when ambient."""
        return self.threads or None

    def __eq__(self, other):
        if not isinstance(other, ExecContext):
            return NotImplemented
        return self.limit == other.limit

    def __hash__(self):
        return self.threads

    def __reduce__(self):
        return (ExecContext.max_threads, (self.threads,)) if self.threads else (ExecContext, ())

    def __repr__(self):
        if self.threads > 1:
            return f"ExecContext.max_threads({self.threads})"
        return "ExecContext.serial()" if self.threads else "ExecContext.ambient()"


public(ExecContext)


cdef int limit_of(ctx) except -1:
    if ctx is None:
        return AMBIENT
    if type(ctx) is not ExecContext:
        raise InvalidValueError(f"ctx needs an ExecContext or None; got {ctx!r}")
    return (<ExecContext>ctx).threads


cdef int ambient_threads() except -1:
    return chosen or detected or get_num_threads()


@public
def get_num_threads():
    """The ambient thread budget.

    Raises `InvalidValueError` if `ERASED_NUM_THREADS` is no count.

    >>> er.get_num_threads() >= 1
    True
    """
    global detected
    if not chosen:
        detected = min(default_threads(), MAX_THREADS)
    return chosen or detected


@public
def set_num_threads(n):
    """Set the ambient thread budget for the whole process.

    Raises `InvalidValueError` for a count below 1.

    >>> before = er.get_num_threads()
    >>> er.set_num_threads(3)
    >>> er.get_num_threads()
    3
    >>> er.set_num_threads(before)
    """
    global chosen
    chosen = _as_budget(n, "set_num_threads")
