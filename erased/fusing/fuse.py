"""The decorator, and the two kinds of function that it makes."""

import copy
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable
from types import FunctionType, MethodType
from typing import Any, NamedTuple, overload

import numpy as np

from erased._kernels.fusing.caller import Caller
from erased._kernels.fusing.calls import perform
from erased._kernels.fusing.operators import assign
from erased._kernels.fusing.rules import Wrapper
from erased._kernels.fusing.strict_caller import ArgumentTemplate, StrictCaller
from erased._kernels.python.arrays import as_array
from erased._kernels.python.overlap import first_overlap
from erased._kernels.python.plan import Plan
from erased.checks import InPlace, as_inplace
from erased.dtypes import Array
from erased.errors import FuseWarning, InvalidValueError, OverlapError, ProgramError
from erased.foreign import has_own_meaning, is_array
from erased.fusing import source
from erased.fusing.explanation import explanation, located
from erased.fusing.one_plan import OnePlan, TraceRequest, one_plan
from erased.fusing.outside import attributes_of, is_users, reached
from erased.fusing.profile import Profile, profile
from erased.fusing.twins import is_worth_rewriting
from erased.naming import public
from erased.ops.definition import Context, deliver
from erased.ops.intake import as_plannable
from erased.program.nests import map_leaves, results_in
from erased.tracing.recorder import untraceable
from erased.tracing.stand_ins import Selection, StandIn

Args = tuple[Any, ...]
Named = dict[str, Any]


def _innermost(function: Any) -> Any:
    for kind, part in (functools.partial, "func"), (Wrapper, "_function"), (MethodType, "__func__"):
        if isinstance(function, kind):
            return _innermost(getattr(function, part))
    return function


class _Remade(NamedTuple):
    """Rebuilds an argument from its parts: a named tuple, a dict, or an object with attributes."""

    kind: type
    names: tuple[Any, ...] = ()

    def __call__(self, parts: list[Any]) -> Any:
        if issubclass(self.kind, tuple):
            return tuple.__new__(self.kind, parts)
        if issubclass(self.kind, dict):
            return self.kind(zip(self.names, parts, strict=True))
        thing = self.kind.__new__(self.kind)
        for name, part in zip(self.names, parts, strict=True):
            object.__setattr__(thing, name, part)
        return thing


class Fused:
    """A function that `fuse` has wrapped. Calls also take `out=` and `ctx=`."""

    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(
        self, function: Callable[..., Any], static: tuple[str, ...], inplace: InPlace
    ) -> None:
        if not callable(function):
            raise InvalidValueError(f"fuse needs a function; got {function!r}")
        updated = () if isinstance(function, Fused) else ["__dict__"]
        functools.update_wrapper(self, function, updated=updated)  # type: ignore[arg-type]
        self._function, self._static_names, self._inplace = function, static, inplace
        self._pairs = {0: 0} if inplace is True else inplace if isinstance(inplace, dict) else {}
        self._overwrites = bool(self._pairs)
        self._home = getattr(_innermost(function), "__module__", None)
        is_python = any(
            hasattr(x, "__code__") for x in (_innermost(function), type(function).__call__)
        )
        parameters = inspect.signature(function).parameters if static or is_python else {}
        if not set(static) <= set(parameters):
            raise InvalidValueError(
                f"fuse: static needs names among {list(parameters)}; got {static}"
            )
        takes_any = any(x.kind is x.VAR_KEYWORD for x in parameters.values())
        takes_any &= not isinstance(self, StrictFused)
        self._has_out, self._has_ctx = (
            is_python and (takes_any or x in parameters) for x in ("out", "ctx")
        )
        self._parameters = list(parameters)
        positional = [x.name for x in parameters.values() if x.kind <= x.POSITIONAL_OR_KEYWORD]
        self._static = frozenset([*static, *[n for n, x in enumerate(positional) if x in static]])

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _Bound(self, instance)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<fused {self.__wrapped__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.__wrapped__
        path = getattr(self, "__qualname__", "").split(".")
        found = functools.reduce(
            lambda x, name: getattr(x, name, None), path, sys.modules.get(self.__module__)
        )
        is_shadowed = found is self  # type: ignore[comparison-overlap]
        if is_shadowed and not function.__qualname__.endswith("__wrapped__"):
            function.__qualname__ += ".__wrapped__"  # the decorator took its name
        is_strict = isinstance(self, StrictFused)
        options = {"static": self._static_names, "inplace": self._inplace, "strict": is_strict}
        return (
            functools.partial(fuse, **options),
            (function,),
            None if is_strict else self._excerpts,
        )

    @functools.cached_property
    def _excerpts(self) -> list[source.Excerpt] | None:
        """The source of the functions that may be pickled by value along with this one."""
        functions = [x for x in reached(self._function, None) if type(x) is FunctionType]
        own = [
            x for x in functions if is_users(x.__globals__.get("__name__")) or "<" in x.__qualname__
        ]
        return list(dict.fromkeys(filter(None, map(source.excerpt_of, own)))) or None

    def __setstate__(self, excerpts: list[source.Excerpt]) -> None:
        source.carry(excerpts)

    def plan(self, /, *args: Any, **named: Any) -> Plan:
        """Return the one plan for such arguments, or raise `ProgramError` saying why there is none.

        The plan's inputs are the arrays and run-time numbers among the arguments, in order. Its
        outputs are the results, followed by the arguments that the function writes to. All other
        state is fixed at its current value.
        """
        strict = StrictFused(self._function, self._static_names, self._inplace)
        named = self._in_order(named)
        template = strict._template(args, named)
        request = TraceRequest(
            self._function, template, tuple(named), repr(self), self._inplace, (), True
        )
        return one_plan(request).plan

    def profile(self, /, *args: Any, **named: Any) -> Profile:
        """Time the plain and the fused function, line by line, and say what was not fused and why.

        Each runs a few times, on deep copies of the arguments. Any other effect, such as a `print`,
        happens on each run.
        """
        return profile(self, args, named)

    def _own(self, named: Named) -> tuple[Named, Context]:
        """Return the keywords that belong to the wrapped function, and the call's `ctx`."""
        ours = ["out"] * (not self._has_out) + ["ctx"] * (not self._has_ctx)
        own = {name: value for name, value in named.items() if name not in ours}
        return own, named.get("ctx") if "ctx" in ours else None

    def _in_order(self, named: Named) -> Named:
        """Sort keywords into parameter order. Those that `**kwargs` takes come last."""
        return {name: named[name] for name in self._parameters if name in named} | named

    def _deliver(self, nest: Any, args: Args, named: Named, out: Any, ctx: Context) -> Any:
        """Write the results where `out` and `inplace` say, and return the call's value."""
        results = results_in(nest)
        if any(issubclass(type(x), StandIn) for x in results):
            raise untraceable("a fused function with out= or inplace=", "call the plain function")
        given = [
            x
            for key, x in (*enumerate(args), *self._in_order(named).items())
            if key not in self._static
        ]
        inputs = [
            x
            for x in results_in(given)
            if type(x) in (int, float) or has_own_meaning(x) or is_array(x)
        ]
        pairs = as_inplace(self._inplace, len(results), len(inputs), repr(self))
        written = range(len(results)) if out is not None else list(pairs)
        dests = [inputs[source] for source in pairs.values()] if out is None else out
        dests = list(dests) if isinstance(dests, tuple | list) else [dests]
        if _can_take(dests, [results[n] for n in written]):
            results = [perform(np.copy, x) if type(x) is np.ndarray else x for x in results]
            for n, dest in zip(written, dests, strict=True):
                perform(assign, dest, results[n])
        else:
            results = perform(_delivered, results, written, dests, repr(self), ctx)
        kept = iter([inputs[pairs[n]] if n in pairs else x for n, x in enumerate(results)])
        return (
            map_leaves(lambda x: next(kept) if results_in(x) else x, nest) if out is None else out
        )


def _can_take(dests: list[Any], results: list[Any]) -> bool:
    """Return whether plain assignment is sure to copy each result to its destination."""
    return len(dests) == len(results) and all(
        type(dest) is np.ndarray is type(result)
        and (dest.dtype, dest.shape) == (result.dtype, result.shape)
        and dest.flags.writeable and dest.dtype.kind in "biufc" and 0 not in dest.strides
        for dest, result in zip(dests, results, strict=True)
    ) and not (dests[1:] and first_overlap(dict(enumerate(dests)), len(dests)))  # fmt: skip


def _delivered(
    results: list[Any], written: Iterable[int], dests: Any, label: str, ctx: Context
) -> list[Any]:
    results = [copy.copy(x) for x in results]  # a result may be a view of a destination
    deliver([as_plannable(results[n], label, ctx) for n in written], dests, label, ctx)
    return results


class RewrittenFused(Fused, Caller):
    """A fused function that does just what the plain one does."""

    def __init__(
        self, function: Callable[..., Any], static: tuple[str, ...], inplace: InPlace
    ) -> None:
        super().__init__(function, static, inplace)
        self._is_transparent = not self._overwrites
        self._set_root(_innermost(function))

    _located = staticmethod(located)

    def _check_source(self) -> None:
        """Warn if the function's source cannot be found. This runs before the first call."""
        root = _innermost(self._function)
        if type(root) is FunctionType and is_worth_rewriting(root) and not source.has_source(root):
            warnings.warn(
                f"er.fuse cannot find the source of {root.__qualname__}, so it runs plain. "
                "Define it in a file or a notebook, or pass strict=True, which needs no source.",
                FuseWarning, stacklevel=2,
            )  # fmt: skip

    def explain(self, /, *args: Any, **named: Any) -> str:
        """Describe how a call with such arguments runs, and why.

        If that requires running the function, it runs on copies of the arguments, and the other
        arrays and containers that it can reach are restored afterwards.
        """
        return explanation(self, args, *self._own(named))


def _trace(operands: Any, details: Any, context: tuple["StrictFused", ArgumentTemplate]) -> OnePlan:
    (fused, template), (dest_count, names, _) = context, details
    dests = operands[len(operands) - dest_count :]
    return one_plan(
        TraceRequest(fused._function, template, names, repr(fused), fused._inplace, dests)
    )


class StrictFused(Fused, StrictCaller):
    """A fused function that is one plan, with erased's own rules."""

    def __init__(
        self, function: Callable[..., Any], static: tuple[str, ...], inplace: InPlace
    ) -> None:
        super().__init__(function, static, inplace)
        self._tracer = _trace

    def explain(self, /, *args: Any, **named: Any) -> str:
        """Describe the steps of the plan for such arguments."""
        plan = self._plan_for(args, self._in_order(self._own(named)[0]))
        return f"Python is skipped: each call replays one plan.\n{plan.explain()}"

    def _describe(self, value: Any, position: int | None) -> tuple[Any, Any]:
        """Classify a value for `ArgumentTemplate`. `position` is its index among the inputs that
        `inplace` counts, or None.
        """
        kind: Any = type(value)
        if issubclass(kind, StandIn | Selection):
            return "traced", None
        if (
            issubclass(kind, np.ndarray)
            or (position is not None and is_array(value))
            or has_own_meaning(value)
        ):
            return self._as_input(value, position)
        if issubclass(kind, tuple) and hasattr(kind, "_make"):
            return _Remade(kind), value
        if kind.__name__ == "OrderedDict":
            return _Remade(kind, tuple(value)), value.values()
        is_own = is_users(kind.__module__, self._home) and kind.__new__ is object.__new__
        if is_own or kind.__name__ in ("SimpleNamespace", "Namespace"):
            attributes = attributes_of(value)
            return _Remade(kind, tuple(attributes)), attributes.values()
        if not isinstance(value, Hashable) or kind.__module__.startswith("numpy.random"):
            raise ProgramError(f"{self!r} is not one plan: it gets a {kind.__name__}")
        return "constant", value

    def _as_input(self, value: Any, position: int | None) -> tuple[str, Array]:
        if has_own_meaning(value):
            raise ProgramError(f"{self!r} is not one plan: it gets a {type(value).__name__}")
        where = f"{self!r}: " + ("an array" if position is None else f"input {position}")
        is_overwritten = position in self._pairs.values()
        array = as_array(value, where, is_overwritten)
        plannable = array if is_overwritten else as_plannable(array, where)
        return "array" if plannable is array else "copy", plannable

    def _inside_trace(self, args: Args, named: Named, out: Any) -> Any:
        nest = self._function(*args, **named)
        return (
            nest
            if out is None and not self._overwrites
            else self._deliver(nest, args, named, out, None)
        )

    def _via_copy(self, args: Args, named: Named, out: Any, ctx: Context) -> Any:
        results = results_in(self._call(args, named, None, ctx))
        _delivered(results, range(len(results)), out, repr(self), ctx)
        return out

    def _overlap(self, error: OverlapError) -> Exception:
        reason = "it writes to an argument that overlaps another"
        return error if self._overwrites else ProgramError(f"{self!r} is not one plan: {reason}")


class _Bound(functools.partial):  # type: ignore[type-arg]
    """A fused method, bound to an object."""

    def __getattr__(self, name: str) -> Any:
        if name in ("explain", "plan", "profile"):
            return functools.partial(getattr(self.func, name), *self.args)
        if name in ("__self__", "__func__"):
            return self.args[0] if name == "__self__" else self.func
        if name == "__wrapped__":  # or `inspect.signature` would list `self`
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
) -> RewrittenFused: ...  # fmt: skip
@overload
def fuse(
    *, static: Iterable[str] = (), inplace: InPlace = None, strict: bool = False
) -> Callable[[Callable[..., Any]], RewrittenFused]: ...
@public
def fuse(
    function: Any = None, /, *, static: Iterable[str] = (), inplace: InPlace = None,
    strict: bool = False,
) -> Any:  # fmt: skip
    """Make a NumPy function faster. It gives the same results, and has the same effects.

    `inplace={result: input}` writes results over arguments; it counts arrays and Python numbers in
    the order of the function's parameters, except those named in `static`. With `strict`, the
    function is one plan with erased's own rules, or raises `ProgramError`. Python then runs only
    while tracing, and outside state and `static` numbers are fixed then.

    Calls also take `out=` and `ctx=`, unless the function does. `f.profile(*args)` says what a call
    gains, `f.explain(*args)` how it runs, and `f.plan(*args)` gives its one plan.

    Raises whatever the function does.

    >>> @er.fuse
    ... def norm(x):
    ...     return np.sqrt((x * x).sum(-1))
    >>> norm(np.array([[3.0, 4.0], [6.0, 8.0]]))
    array([ 5., 10.])
    """
    names = (static,) if isinstance(static, str) else tuple(static)
    kind = StrictFused if strict else RewrittenFused
    return (
        (lambda function: kind(function, names, inplace))
        if function is None
        else kind(function, names, inplace)
    )
