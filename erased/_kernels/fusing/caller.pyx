"""A call of a fused function: it replays a plan, runs the twin, or runs the function as it is.

The first two may round differently from NumPy. So, to keep results repeatable, the choice for each
kind of call is made once and then kept.
"""

cimport cython
from cpython.contextvars cimport PyContext_CopyCurrent, PyContext_Enter, PyContext_Exit
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS

import inspect
import os
import types

from erased._kernels.fusing.calls cimport invoke
from erased._kernels.fusing.guard cimport Guard
from erased._kernels.fusing.ledger cimport is_better_plain, net_gain
from erased._kernels.fusing.references cimport Arguments, positional
from erased._kernels.fusing.replay cimport MISSED, Replay, replay_of
from erased._kernels.fusing.rules cimport Wrapper
from erased._kernels.fusing.signature cimport Signature, signature_of
from erased._kernels.fusing.tape cimport Tape, new_tape
from erased._kernels.fusing.thread cimport (
    errors_are_quiet, is_debugged, switch_to, warning_recorder,
)
from erased._kernels.runtime.context cimport limit_of

from erased._kernels.fusing.guard import NEEDS_VALUES, NeedsPython, globals_read
from erased.errors import InvalidValueError

cdef enum:
    MAX_VERDICTS = 1024  # signatures that one function remembers
    MAX_TRIALS = 64  # per function, since each trial takes about a millisecond
    FAILED_TRIAL = 8  # the extra trials that a failed one counts as
    MAX_LOSSES = 32  # calls in a row that NumPy would have done sooner

cdef enum Mode:
    ON
    OFF
    CHECK

cdef dict MODES = {"": ON, "on": ON, "off": OFF, "check": CHECK}
cdef Mode mode = ON


def set_mode(str name):
    """Set what `ERASED_FUSE` does, and return the name of the previous mode."""
    global mode
    if name not in MODES:
        raise InvalidValueError(f"ERASED_FUSE needs to be on, off or check; got {name!r}")
    before, mode = ("on", "off", "check")[mode], MODES[name]
    return before


set_mode(os.environ.get("ERASED_FUSE", ""))


@cython.final
cdef class Verdict:
    """How calls with one rough signature run: by one of `replays` if its guard holds, or else as
    the twin or the original function.
    """

    cdef dict replays  # tuples of them, by the digests of exact shapes
    cdef set fused_shapes  # of the calls that the twin has run; None once it is there to stay
    cdef object reason  # why Python cannot be skipped, once a trial has failed
    cdef Py_ssize_t least_inexact, losses
    cdef bint is_known, is_plain

    def __cinit__(self):
        self.replays, self.fused_shapes = {}, set()

    cdef bint runs_twin(self, shapes) except -1:
        """Binding takes microseconds, which a short call on a new shape may never gain back. After
        many such losses in a row new shapes run plain, and the others keep their bits."""
        cdef set fused = self.fused_shapes
        return not self.is_plain and (self.losses < MAX_LOSSES or fused is None or shapes in fused)

    cdef int learn(self, Tape tape, shapes) except -1:
        cdef set fused = self.fused_shapes
        self.least_inexact = self.least_inexact or tape.least_inexact
        if not self.is_known:
            self.is_known, self.is_plain = True, is_better_plain(tape)
        if fused is not None and shapes not in fused:
            fused.add(shapes)
            self.losses = self.losses + 1 if net_gain(tape) < tape.binding else 0
            if len(fused) > MAX_VERDICTS and not self.losses:
                self.fused_shapes = None
        return 0


cdef class Caller(Wrapper):
    """The base class of fused functions that are not strict.

    A subclass supplies `_check_source`, `_located`, and `_deliver(result, args, named, out, ctx)`,
    which handles `out` and `inplace`.
    """

    cdef dict verdicts
    cdef Py_ssize_t trials
    cdef bint was_called
    cdef bint is_generator  # if so, its body runs only after the call has returned
    cdef object root  # the Python function whose globals and cells are in the signature
    cdef tuple global_names
    cdef public bint _overwrites
    cdef public bint _has_out, _has_ctx  # the function itself has a parameter of that name

    def __cinit__(self):
        self.verdicts = {}

    def _set_root(self, root):
        if type(root) is types.FunctionType:
            self.root, self.global_names = root, globals_read(root.__code__)
            self.is_generator = inspect.isgeneratorfunction(root)

    def __call__(self, *args, **named):
        out = named.pop("out", None) if named and not self._has_out else None
        ctx = named.pop("ctx", None) if named and not self._has_ctx else None
        cdef int limit = limit_of(ctx)
        if mode != OFF and not self.was_called:
            self.was_called = True
            self._check_source()
        if mode == OFF or self.is_generator or is_debugged() or not errors_are_quiet():
            return self.run_plain(args, named, out, ctx)
        cdef tuple names = tuple(named) if named else ()
        cdef tuple arguments = args + tuple(named.values()) if named else args
        cdef tuple read = arguments if out is None else (*arguments, out)
        cdef tuple read_names = names if out is None else (*names, "out")
        cdef Signature signature = signature_of(read, self.root, self.global_names)
        cdef Verdict verdict = self.verdict(signature)
        cdef object shapes = signature.exact >> 4
        for replay in <tuple>verdict.replays.get(shapes, ()):
            result = (<Replay>replay).run(self._function, read, read_names, limit)
            if result is not MISSED:
                return result
        if verdict.reason is None and self.trials < MAX_TRIALS:
            replay = self.try_to_skip(verdict, read, read_names, out, ctx)
            if replay is not None:
                verdict.replays[shapes] = (*verdict.replays.get(shapes, ()), replay)
                result = (<Replay>replay).run(self._function, read, read_names, limit)
                if result is not MISSED:
                    return result
        if mode != CHECK and not verdict.runs_twin(shapes):
            return self.run_plain(args, named, out, ctx)
        cdef Tape tape = new_tape(limit)
        tape.least_inexact = verdict.least_inexact
        result = self.run_twin(tape, arguments, names, out, ctx)
        if mode != CHECK:
            verdict.learn(tape, shapes)
        return result

    cdef Verdict verdict(self, Signature signature):
        key = signature.rough >> 34  # the best-mixed bits, and one digit of a Python int
        cdef Verdict verdict = self.verdicts.get(key)
        if verdict is None:
            verdict = Verdict()
            if len(self.verdicts) < MAX_VERDICTS:
                return self.verdicts.setdefault(key, verdict)
            verdict.reason = "it has been called in too many ways"
        return verdict

    cdef object run_plain(self, tuple args, dict named, out, ctx):
        result = self._function(*args, **named) if named else self._function(*args)
        if out is None and not self._overwrites:
            return result
        return self._deliver(result, args, named, out, ctx)

    cdef object run_on(self, Tape tape, function, tuple arguments, tuple names, out, ctx):
        cdef Py_ssize_t count = len(arguments) - len(names)
        cdef Arguments args = positional(PySequence_Fast_ITEMS(arguments), count)
        args.names = <PyObject*>names if names else NULL
        result = invoke(tape, function, &args)
        if out is None and not self._overwrites:
            return result
        named = dict(zip(names, arguments[count:]))
        return self._deliver(result, arguments[:count], named, out, ctx)

    cdef object run_twin(self, Tape tape, tuple arguments, tuple names, out, ctx):
        tape.checks, tape.recorder = mode == CHECK, warning_recorder()
        previous = switch_to(tape)
        try:
            return self.run_on(tape, self._function, arguments, names, out, ctx)
        finally:
            try:
                tape.flush("the function returned")
            finally:
                switch_to(previous)

    cdef Replay try_to_skip(
        self, Verdict verdict, tuple read, tuple names, out, ctx, bint folds=False
    ):
        """Make a trial run, which defers everything and stops before any other effect. Return its
        replay, or None if it fails. `read` and `names` end with `out`, if that is given.

        Small new arrays are deferred at first, in case they are written to or returned. If values
        are then needed, a second trial `folds` those arrays into constants.
        """
        cdef Tape tape = new_tape(0)
        cdef Guard guard = Guard()
        tape.guard, tape.recorder, guard.folds = guard, warning_recorder(), folds
        context = PyContext_CopyCurrent()  # since it may be abandoned inside `np.errstate`
        PyContext_Enter(context)
        previous = switch_to(tape)
        self.trials += 1
        try:
            given = tuple([guard.argument(n, x, True) for n, x in enumerate(read)])
            function = guard.argument(-1, self._function, False)
            own = slice(None if out is None else -1)
            result = self.run_on(tape, function, given[own], names[own], out, ctx)
            return replay_of(tape, result, len(read), names)
        except NeedsPython as refusal:
            reason, is_final = self._located(refusal), refusal.args != (NEEDS_VALUES,)
            refusal.__traceback__ = None  # its frames would keep the trial's arrays alive
        except Exception:  # the function's own error, which the real run will raise again
            return None
        finally:
            guard.refusal = None
            switch_to(previous)
            PyContext_Exit(context)
        if guard.could_fold and not is_final:
            tape = None
            return self.try_to_skip(verdict, read, names, out, ctx, True)
        self.trials += FAILED_TRIAL
        verdict.reason = reason
        return None

    def _observe(self, observer, tuple args, dict named, ctx):
        """Run the twin under an observer. Return whether later calls would run plain instead."""
        cdef Tape tape = new_tape(limit_of(ctx))
        tape.observer = observer
        self.run_twin(tape, (*args, *named.values()), tuple(named), None, ctx)
        return is_better_plain(tape)

    def _try(self, tuple args, dict named):
        """Return the one plan for such a call, or the reason that Python must run."""
        cdef Verdict verdict = Verdict()
        trials = self.trials
        cdef Replay replay = self.try_to_skip(
            verdict, (*args, *named.values()), tuple(named), None, None
        )
        self.trials = trials
        return (verdict.reason or "it raises") if replay is None else replay.plan
