"""The decorator, and its choice between one plan, segments, and the plain function."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any, overload

import numpy as np

from erased._kernels.python.caller import Caller, Variant, Verdict
from erased._kernels.python.outline import Outline
from erased._kernels.python.plan import Plan
from erased.dtypes import Array
from erased.errors import (
    ErasedError,
    IntegerDivisionError,
    InvalidValueError,
    LayoutError,
    OverlapError,
    ProgramError,
)
from erased.foreign import has_own_meaning, is_array
from erased.fusing.errors import also_as, as_reason, last_line
from erased.fusing.explanation import Account
from erased.fusing.libraries import package_of
from erased.fusing.readers import Reader, StrictReader
from erased.fusing.replay import Request, trace_call
from erased.fusing.running import as_numpy, run_lazily, survey_call
from erased.fusing.session import Session
from erased.fusing.snapshot import Snapshot
from erased.lowering.checks import InPlace, as_inplace
from erased.naming import public
from erased.ops.definition import Context, deliver
from erased.ops.intake import as_plannable
from erased.program.nests import map_leaves, results_in
from erased.program.program import MAX_INSTRUCTIONS
from erased.tracing.recorder import untraceable
from erased.tracing.stand_ins import StandIn
from erased.tracing.traced import Traced

# An instruction takes as long to trace and compile as some tens of small NumPy calls. So a long
# trace, or one that few calls may share, waits until calls like it have come so many times.
_FREE_TRACES = 8
_SIGHTINGS, _PINNED_SIGHTINGS, _LONG_SIGHTINGS = 2, 8, 64
_INSTRUCTIONS, _PINNED_INSTRUCTIONS = 2000, 400
_FIRST_CREDIT = 0.15e9  # nanoseconds of compiling
_MAX_PINNED_BYTES = 1 << 18  # with more, running Python costs little beside the work

Args = tuple[Any, ...]
Named = dict[str, Any]


def _innermost(function: Any) -> Any:
    while isinstance(function, functools.partial | Fused):
        function = function._function if isinstance(function, Fused) else function.func
    return function


class Fused(Caller):
    """A function that `fuse` has wrapped. Calls also take `out=` and `ctx=`."""

    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(
        self, function: Callable[..., Any], static: tuple[str, ...], inplace: InPlace, strict: bool
    ) -> None:
        if not callable(function):
            raise InvalidValueError(f"fuse needs a function; got {function!r}")
        functools.update_wrapper(
            self, function, updated=() if type(function) is Fused else ["__dict__"]
        )
        self._function, self._plain = function, np.errstate(all="ignore")(function)
        self._static_names, self._inplace, self._is_strict = static, inplace, strict
        self._home = package_of(getattr(_innermost(function), "__module__", None))
        self._pairs = {0: 0} if inplace is True else inplace if isinstance(inplace, dict) else {}
        self._overwrites, self._traces = bool(self._pairs), [0, 0]
        self._reader = (StrictReader if strict else Reader)(
            repr(self), self._home, list(self._pairs.values())
        )
        callees = _innermost(function), type(function).__call__
        is_python = any(hasattr(x, "__code__") for x in callees)
        parameters = inspect.signature(function).parameters if static or is_python else {}
        if not set(static) <= set(parameters):
            raise InvalidValueError(
                f"fuse: static needs names among {list(parameters)}; got {static}"
            )
        self._has_out, self._has_ctx = (is_python and x in parameters for x in ("out", "ctx"))
        self._parameters = list(parameters)
        positional = [x.name for x in parameters.values() if x.kind <= x.POSITIONAL_OR_KEYWORD]
        self._static = frozenset(
            [*static, *[n for n, name in enumerate(positional) if name in static]]
        )

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _Bound(self, instance)

    def __repr__(self) -> str:
        return f"<fused {self.__wrapped__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.__wrapped__
        path = getattr(self, "__qualname__", "").split(".")
        found = functools.reduce(
            lambda x, name: getattr(x, name, None), path, sys.modules.get(self.__module__)
        )
        if found is self and not function.__qualname__.endswith("__wrapped__"):  # type: ignore[comparison-overlap]
            function.__qualname__ += ".__wrapped__"  # the decorator took its name
        options = {
            "static": self._static_names,
            "inplace": self._inplace,
            "strict": self._is_strict,
        }
        return functools.partial(fuse, **options), (function,)

    def plan(self, /, *args: Any, **named: Any) -> Plan:
        """The one plan for such arguments, or `ProgramError` with the reason that there is none.

        It takes their arrays and run-time numbers in order, and gives the results, and then the
        arguments that the function writes to. All other state is as it is now.
        """
        outline = self._outline(args, self._in_order(named))
        if outline.obstacle is not None:
            raise ProgramError(f"{self!r} is not one plan: {_unoutlinable(outline.obstacle)}")
        request = self._request(outline, MAX_INSTRUCTIONS)._replace(is_for_user=True)
        attempt, error = trace_call(request)
        if error:
            raise self._refusal(error)
        return attempt.plan

    def explain(self, /, *args: Any, **named: Any) -> str:
        """How a call with such arguments runs, and why. If that takes running Python, it runs on
        copies of the arguments, and the arrays and containers outside are put back afterwards."""
        ctx = None if self._has_ctx else named.pop("ctx", None)
        if not self._has_out:
            named.pop("out", None)
        named = self._in_order(named) if self._overwrites else named
        outline = self._outline(args, named)
        reason = _unoutlinable(outline.obstacle)
        if outline.obstacle is None:
            variant = self._variant(outline, (*outline.inputs, *outline.hidden))
            if variant.plan:
                return f"Python is skipped: each call replays one plan.\n{variant.plan.explain()}"
            reason = variant.reason or "calls like this one have not come often enough to trace"
        if self._is_strict:
            raise ProgramError(f"{self!r} is not one plan: {reason}")
        return f"Python runs on each call: {reason}\n{self._account(args, named, ctx)}"

    def _account(self, args: Args, named: Named, ctx: Context) -> str:
        args, named = self._as_numpy(args, named)
        survey = survey_call(self._function, args, named, self._home)
        if survey.obstacle:
            return f"All of it is plain NumPy, since {survey.obstacle}."
        args, named = copy.deepcopy((args, named), {id(x): x for x in survey.others})
        survey = survey_call(self._function, args, named, self._home)
        snapshot = Snapshot((survey.holders | survey.outside).values(), survey.arrays.values())
        account = Account(ctx, _FIRST_CREDIT, self._home)
        try:
            with np.errstate(all="ignore"):
                run_lazily(account, survey, self._function, args, named)
        finally:
            snapshot.restore()
        return str(account)

    def _in_order(self, named: Named) -> Named:
        """Keywords in the order of the parameters; those that a `**` takes come last."""
        return {name: named[name] for name in self._parameters if name in named} | named

    def _request(self, outline: Outline, limit: int) -> Request:
        return Request(outline, repr(self), self._home, self._inplace, self._is_strict, limit)

    def _refusal(self, error: Exception) -> Exception:
        """An error of the function's own, or of its arguments, stays as it is."""
        if type(error) is not ProgramError:
            return error
        return ProgramError(f"{self!r} is not one plan: {error}").with_traceback(
            error.__traceback__
        )

    def _learn(
        self, variant: Variant, outline: Outline, dests: tuple[Array, ...], pins: bool
    ) -> None:
        """Trace, if it is time to."""
        variant.sightings += 1
        if self._is_strict or variant.is_long:
            limit, wanted = MAX_INSTRUCTIONS, _LONG_SIGHTINGS * variant.is_long
        elif pins:
            limit, wanted = _PINNED_INSTRUCTIONS, _PINNED_SIGHTINGS * bool(self._traces[pins])
        else:
            limit, wanted = _INSTRUCTIONS, _SIGHTINGS * (self._traces[pins] >= _FREE_TRACES)
        if variant.sightings < wanted:
            return
        self._traces[pins] += 1
        attempt, error = trace_call(self._request(outline, limit)._replace(dests=dests, pins=pins))
        is_small = sum([x.nbytes for x in outline.inputs + outline.hidden]) < _MAX_PINNED_BYTES
        if error is None:
            variant.results, variant.takes_out = attempt.results, attempt.takes_out
            variant.did_arithmetic, variant.plan = attempt.recorder.did_arithmetic, attempt.plan
        elif self._is_strict:
            raise self._refusal(error)
        elif attempt.recorder.needed_a_value and outline.numbers and is_small and not pins:
            variant.pinned = []
        elif attempt.recorder.is_full and is_small and not (pins or variant.is_long):
            variant.is_long = True
        else:
            if isinstance(error, ErasedError) and not isinstance(error, ProgramError):
                variant.error = type(error), last_line(error)
            variant.reason = as_reason(error)
        if error:
            error.__traceback__ = None  # or the caller's frames would be in a cycle

    def _unoutlined(self, obstacle: Any, args: Args, named: Named, out: Any, ctx: Context) -> Any:
        is_inside = isinstance(obstacle, StandIn)
        if isinstance(obstacle, Traced) and (out is not None or self._overwrites):
            raise untraceable("a fused function with out= or inplace=", "call the plain function")
        if is_inside:
            return self._delivered(self._function(*args, **named), args, named, out, ctx)
        if self._is_strict:
            raise ProgramError(f"{self!r} is not one plan: {_unoutlinable(obstacle)}")
        return self._with_python(args, named, out, ctx, type(obstacle) in (tuple, list, dict))

    def _refused(
        self, error: ErasedError, variant: Variant, args: Args, named: Named, out: Any, ctx: Context
    ) -> Any:
        """A plan has refused the call. Python knows what it should do, or raise."""
        if isinstance(error, OverlapError) and out is not None:
            return self._aside(args, named, out, ctx)
        if isinstance(error, OverlapError) and self._is_strict and not self._overwrites:
            raise self._refusal(ProgramError("it writes to an argument that overlaps another"))
        is_pythons = isinstance(error, InvalidValueError) or (
            isinstance(error, IntegerDivisionError) and variant.did_arithmetic
        )
        # Only these come before any write, or from a plan that writes to no argument.
        is_harmless = isinstance(error, LayoutError | OverlapError) or is_pythons
        if self._is_strict or self._overwrites or not is_harmless:
            raise error
        try:
            return self._with_python(args, named, out, ctx, False)
        except OverflowError as overflow:
            raise also_as(type(error), overflow) from None

    def _after_error(
        self, variant: Variant, args: Args, named: Named, out: Any, ctx: Context
    ) -> Any:
        """A trace has failed on a line, which NumPy may refuse too."""
        try:
            return self._with_python(args, named, out, ctx, False)
        except Exception as error:
            kind, line = variant.error
            if last_line(error) != line:
                raise
            raise also_as(kind, error) from None

    def _aside(self, args: Args, named: Named, out: Any, ctx: Context) -> Any:
        results = results_in(self._call(args, named, None, ctx))
        deliver(
            [as_plannable(copy.copy(x), repr(self), ctx) for x in results], out, repr(self), ctx
        )
        return out

    def _as_numpy(self, args: Args, named: Named) -> tuple[Args, Named]:
        """With other libraries' arrays as ndarrays, as a trace would see them."""
        where = f"{self!r}: an argument"
        return as_numpy(args, where), as_numpy(named, where)

    def _run_python(
        self, verdict: Verdict, args: Args, named: Named, out: Any, ctx: Context
    ) -> Any:
        if verdict.is_plain:
            return self._delivered(self._plain(*args, **named), args, named, out, ctx)
        given, given_named = self._as_numpy(args, named)
        survey = survey_call(self._function, given, given_named, self._home)
        is_usual = given is args and given_named is named and not survey.stand_ins
        if survey.obstacle:
            result, gain = self._plain(*given, **given_named), -1.0
        else:
            session = Session(ctx, verdict.credit if verdict.calls else _FIRST_CREDIT, self._home)
            with np.errstate(all="ignore"):
                result = run_lazily(session, survey, self._function, given, given_named)
            verdict.credit, gain = session.credit, session.gain
            verdict.calls += 1
            is_usual &= not survey.obstacle
        verdict.is_plain, verdict.time = gain < Session.least_gain and is_usual, 0
        return self._delivered(result, args, named, out, ctx)

    def _delivered(self, nest: Any, args: Args, named: Named, out: Any, ctx: Context) -> Any:
        """What the function returned, with its results where `out` and `inplace` say."""
        if out is None and not self._overwrites:
            return nest
        given = [x for key, x in (*enumerate(args), *named.items()) if key not in self._static]
        inputs = [
            x for x in results_in(given)
            if type(x) in (int, float) or has_own_meaning(x) or is_array(x)
        ]  # fmt: skip
        results = results_in(nest)
        pairs = as_inplace(self._inplace, len(results), len(inputs), repr(self))
        written = range(len(results)) if out is not None else list(pairs)
        dests = [inputs[source] for source in pairs.values()] if out is None else out
        results = [copy.copy(x) for x in results]  # not views of what is overwritten
        deliver(
            [as_plannable(results[n], repr(self), ctx) for n in written], dests, repr(self), ctx
        )
        kept = iter([inputs[pairs[n]] if n in pairs else x for n, x in enumerate(results)])
        return (
            map_leaves(lambda x: next(kept) if results_in(x) else x, nest) if out is None else out
        )


def _unoutlinable(obstacle: Any) -> str:
    if type(obstacle) in (tuple, list, dict):
        return "what it reads is too large, or too deeply nested, to check at each call"
    is_swapped = type(obstacle) is np.ndarray
    return f"it gets a {'byte-swapped array' if is_swapped else type(obstacle).__name__}"


class _Bound(functools.partial):  # type: ignore[type-arg]
    """A fused method of one object."""

    def __getattr__(self, name: str) -> Any:
        if name in ("explain", "plan"):
            return functools.partial(getattr(self.func, name), *self.args)
        if name in ("__self__", "__func__"):
            return self.args[0] if name == "__self__" else self.func
        if name == "__wrapped__":  # which would show `self` among its parameters
            raise AttributeError(name)
        return getattr(self.func, name)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Bound and other.func is self.func and other.args[0] is self.args[0]

    def __hash__(self) -> int:
        return hash((self.func, id(self.args[0])))

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.args[0], self.__name__)


@overload
def fuse(
    function: Callable[..., Any], /, *, static: Iterable[str] = (), inplace: InPlace = None,
    strict: bool = False,
) -> Fused: ...  # fmt: skip
@overload
def fuse(
    *, static: Iterable[str] = (), inplace: InPlace = None, strict: bool = False
) -> Callable[[Callable[..., Any]], Fused]: ...
@public
def fuse(
    function: Any = None, /, *, static: Iterable[str] = (), inplace: InPlace = None,
    strict: bool = False,
) -> Any:  # fmt: skip
    """Make a NumPy function faster. It gives the same results, and has the same effects.

    Python ints and floats are run-time values of a plan, unless named in `static`.
    `inplace={result: input}` writes results over arguments; it counts arrays and run-time numbers,
    in the order of the function's parameters. With `strict`, Python runs only while tracing,
    outside state is fixed then, and whatever cannot be one plan raises `ProgramError`.

    Calls also take `out=` and `ctx=`. `f.explain(*args)` says how a call runs, and `f.plan(*args)`
    gives its one plan.

    Raises whatever the function does.

    >>> @er.fuse
    ... def norm(x):
    ...     return np.sqrt((x * x).sum(-1))
    >>> norm(np.array([[3.0, 4.0], [6.0, 8.0]]))
    array([ 5., 10.])
    """
    names = (static,) if isinstance(static, str) else tuple(static)
    if function is None:
        return lambda function: Fused(function, names, inplace, bool(strict))
    return Fused(function, names, inplace, bool(strict))
