"""The running thread's tape, and the only way to call foreign code.

Such a call flushes the tape and pauses it. While it is paused, entry points do exactly what Python
would, so a twin's generator may be resumed by any code, in any thread, at any time.
"""

cimport cython
from cpython.contextvars cimport get_value
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject

import sys
import warnings

import numpy as np
from numpy._core.umath import _extobj_contextvar

from erased._kernels.fusing.finalizers cimport Finalizers, find_finalized, is_finalized
from erased._kernels.fusing.references cimport Arguments, has_references, native
from erased._kernels.fusing.rules cimport hooks
from erased._kernels.fusing.tape cimport Tape


cdef extern from *:
    """
    static _Thread_local PyObject* thread_tape;
    #define is_traced() (PyThreadState_Get()->c_tracefunc != NULL)
    """
    PyObject* thread_tape
    bint is_traced()
    bint has_parts "PyObject_IS_GC" (object thing)

cdef enum:
    # Flush after this many entry-point calls with no deferred op, since a loop may be waiting for
    # another thread to see a pending write.
    MAX_WAIT = 20000

cdef enum:
    UNKNOWN = 0
    QUIET = 1
    LOUD = 2

cdef object ERROR_STATE = _extobj_contextvar
cdef dict WARNINGS = vars(warnings)
# From Python 3.14 on, the filters may belong to the context.
cdef object get_filters = WARNINGS.get("_get_filters"), get_context = WARNINGS.get("_get_context")
cdef object get_tool = getattr(getattr(sys, "monitoring", None), "get_tool", None)
# The last error state and warning filters that were checked, and whether both were quiet.
cdef list last_verdict = [(object(), [], False)]


cdef Tape own_tape():
    return None if thread_tape == NULL else <Tape>thread_tape


cdef Tape switch_to(Tape tape):
    global thread_tape
    cdef Tape previous = own_tape()
    if previous is not tape:
        Py_XDECREF(thread_tape)
        thread_tape = NULL if tape is None else <PyObject*>tape
        Py_XINCREF(thread_tape)
    return previous


cdef Tape current():
    cdef Tape tape = own_tape()
    cdef PyObject* kept
    if tape is None or tape.pauses:
        return None
    tape.steps += 1
    if tape.steps - tape.steps_at_last_op > MAX_WAIT and (tape.nodes or tape.guard is not None):
        tape.flush("it went on for long with no array work")
    if tape.finalizers is not None:
        for index in range(len(tape.finalizers.kept)):
            kept = <PyObject*>tape.finalizers.kept[index]
            if has_references(kept, 1 + (tape.buffer_of(kept) is not None)):
                tape.flush("an object with a finalizer was dropped")
                break
    return tape


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Pause:
    """Keeps a tape paused for as long as it lives, or until it is left as a context manager."""

    def __enter__(self):
        pass

    def __exit__(self, *_):
        resume(self.tape)
        self.tape = None

    def __dealloc__(self):
        resume(self.tape)


cdef inline void resume(Tape tape) noexcept:
    if tape is not None:
        tape.pauses, tape.is_quiet = tape.pauses - 1, UNKNOWN
        switch_to(tape)  # a greenlet may have left its own here


cdef Pause pause(Tape tape, reason):
    cdef Pause held = Pause.__new__(Pause)
    if tape is not None:
        tape.flush(reason)
        tape.pauses += 1
        held.tape = tape
    return held


cdef object foreign(Tape tape, function, Arguments* args):
    if tape is None:
        return native(function, args)
    reason = "other code was to run"
    if tape.observer is not None:
        reason = tape.observer.left(function, [<object>args.items[n] for n in range(args.count)])
    elif tape.guard is not None:
        reason = "it uses " + hooks.name(
            function, [<object>args.items[n] for n in range(args.count)]
        )
    tape.flush(reason)
    tape.pauses += 1
    try:
        result = native(function, args)
    finally:
        resume(tape)
    for index in range(args.count):  # the callee may have attached a weak reference's callback
        watch(tape, <object>args.items[index])
    watch_parts(tape, result)
    return result


cdef int watch(Tape tape, value) except -1:
    if is_finalized(value):
        if tape.finalizers is None:
            tape.finalizers = Finalizers()
        tape.finalizers.watch(value, len(tape.nodes))
    return 0


cdef int watch_parts(Tape tape, value) except -1:
    if not has_parts(value):
        return watch(tape, value)
    found = []
    find_finalized(value, found)
    for part in found:
        watch(tape, part)
    return 0


def is_checking():
    """Return whether this thread's call puts off all that it can, under `ERASED_FUSE=check`."""
    return own_tape().checks


cdef bint are_filters_quiet(list filters) except -1:
    for action, message, category, module, line in filters:
        if issubclass(RuntimeWarning, category):
            if action == "error" or not (message or module or line):
                return action != "error"
    return True


cdef bint errors_are_quiet() except -1:
    """Return whether NumPy would at most warn of a floating-point error, or print it."""
    state = get_value(ERROR_STATE)
    filters = WARNINGS["filters"] if get_filters is None else get_filters()
    cdef tuple last = last_verdict[0]
    if state is not last[0] or filters != last[1]:
        filters = list(filters)
        is_quiet = set(np.geterr().values()) <= {"ignore", "warn", "print"}
        last = last_verdict[0] = state, filters, is_quiet and are_filters_quiet(filters)
    return last[2]


cdef object warning_recorder():
    log = None if get_context is None else get_context().log
    return WARNINGS["_showwarnmsg_impl"] if log is None else log


cdef bint is_debugged() except -1:
    return is_traced() or (get_tool is not None and get_tool(0) is not None)


cdef bint may_put_off(Tape tape) except -1:
    """Return whether NumPy ops may be deferred, and may run while others are pending."""
    if tape.is_quiet == UNKNOWN:
        # Code that starts recording warnings during the call means to act on them, so they must be
        # raised on time.
        is_watched = tape.recorder is not warning_recorder() or (
            tape.observer is None and is_debugged()
        )
        tape.is_quiet = QUIET if errors_are_quiet() and not is_watched else LOUD
    return tape.is_quiet == QUIET and not (
        tape.finalizers is not None and tape.finalizers.has_lost_one
    )


cdef str why_at_once(Tape tape):
    """Return why `may_put_off` is false."""
    if tape.is_quiet == LOUD:
        return "np.errstate or the warning filters would act on its errors"
    return "an object's finalizer may run at any time"
