"""The decorator that traces, compiles, caches and replays."""

import copy
import dataclasses
import functools
import inspect
import sys
import types
from collections.abc import Callable, Hashable, Iterable
from typing import Any, overload

import numpy as np

from erased._kernels.python.arrays import as_array
from erased._kernels.python.cache import Hashed
from erased._kernels.python.caller import Caller
from erased._kernels.python.plan import Plan
from erased.dtypes import Array
from erased.errors import InvalidValueError, ProgramError
from erased.foreign import has_own_meaning
from erased.lowering.checks import InPlace, as_inplace
from erased.naming import public
from erased.ops.definition import Context, deliver
from erased.ops.intake import as_plannable
from erased.tracing.recorder import Recorder, untraceable
from erased.tracing.trace import Slot, map_leaves, record, stand_in
from erased.tracing.traced import Traced


def _fingerprint(value: Any) -> Any:
    """Equal just for values of the same type and bits, or for the same object."""
    if isinstance(value, float | complex | np.generic | np.ndarray):
        array = np.asarray(value)
        return type(value), array.dtype, array.shape, array.tobytes()
    parts: Iterable[Any]
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, tuple | list | set | frozenset):
        parts = value
    elif isinstance(value, slice):
        parts = value.start, value.stop, value.step
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Hashable):
        return type(value), value
    else:
        raise ProgramError(
            "a fused function's other arguments are cache keys, and need to be hashable; "
            f"got {type(value).__name__}"
        )
    return type(value), tuple(map(_fingerprint, parts))


def _is_array(value: Any) -> bool:
    if isinstance(value, np.generic):
        return not isinstance(value, np.bool_ | np.character)
    if isinstance(value, np.ndarray) or (
        hasattr(value, "__dlpack__") and not isinstance(value, type)
    ):
        return True
    try:
        return not isinstance(value, bytes) and memoryview(value) is not None
    except Exception as error:  # a buffer that cannot be read is an array, and refused as one
        return not isinstance(error, TypeError)


def _is_input(value: Any) -> bool:
    return type(value) in (int, float) or has_own_meaning(value) or _is_array(value)


class Fused(Caller):
    """A function that `fuse` has wrapped. Calls also take `out=` and `ctx=`."""

    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(
        self, function: Callable[..., Any], static: tuple[str, ...], inplace: InPlace
    ) -> None:
        if not callable(function):
            raise InvalidValueError(f"fuse needs a function; got {function!r}")
        functools.update_wrapper(self, function)
        self._static_names, self._inplace = static, inplace
        parameters = inspect.signature(function).parameters if static else {}
        self._pairs = {0: 0} if inplace is True else inplace if isinstance(inplace, dict) else {}
        self._overwrites = bool(self._pairs)
        if not set(static) <= set(parameters):
            raise InvalidValueError(
                f"fuse: static needs names among {list(parameters)}; got {static}"
            )
        positional = [x.name for x in parameters.values() if x.kind <= x.POSITIONAL_OR_KEYWORD]
        self._static = frozenset(
            [*static, *[n for n, name in enumerate(positional) if name in static]]
        )

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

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
        return functools.partial(fuse, static=self._static_names, inplace=self._inplace), (
            function,
        )

    @functools.cached_property
    def _parameters(self) -> list[str]:
        return list(inspect.signature(self.__wrapped__).parameters)

    def _in_order(self, named: dict[str, Any]) -> dict[str, Any]:
        """Keywords in the order of the parameters; those that a `**` takes come last."""
        return {name: named[name] for name in self._parameters if name in named} | named

    def _key(self, argument: Any) -> Hashed:
        return Hashed(_fingerprint(argument))

    def _leaf(self, argument: Any, arrays: list[Array], outline: list[Any]) -> bool:
        if isinstance(argument, Traced) or has_own_meaning(argument):
            return False
        if not _is_array(argument):
            outline.append([self._key(argument)])
            return True
        where = f"{self!r}: input {len(arrays)}"
        # An input that may be overwritten must not be a copy.
        writes = self._overwrites and len(arrays) in self._pairs.values()
        arrays.append(as_array(argument, where, True) if writes else as_plannable(argument, where))
        outline.append("scalar" if isinstance(argument, np.generic) else None)
        return True

    @staticmethod
    def _build(
        arrays: tuple[Array, ...], details: tuple[list[Any], int], call: Any
    ) -> tuple[Plan, Any]:
        (_, outs), (self, args, named) = details, call
        recorder, inputs = Recorder(), arrays[: len(arrays) - outs]
        remaining = iter(inputs)

        def replace(leaf: Any) -> Any:
            return stand_in(recorder, leaf, next(remaining)) if _is_input(leaf) else leaf

        program, nest = record(recorder, lambda: self._with_leaves(replace, args, named))
        plan = program.compile(*inputs, out=arrays[len(inputs) :] or None, inplace=self._inplace)
        return plan, None if isinstance(nest, Slot) else nest

    def _nested(self, nest: Any, results: tuple[Array, ...]) -> Any:
        if type(nest) is tuple and len(nest) == len(results) and set(map(type, nest)) == {Slot}:
            return results
        return map_leaves(
            lambda leaf: results[leaf.number] if isinstance(leaf, Slot) else leaf, nest
        )

    def _inline(self, args: tuple[Any, ...], named: dict[str, Any], out: Any, ctx: Context) -> Any:
        """The plain function, for arrays that are being traced or have a meaning of their own."""
        given = [x for key, x in (*enumerate(args), *named.items()) if key not in self._static]
        if any(isinstance(leaf, Traced) for leaf in _leaves(given)):
            if out is not None or self._overwrites:
                raise untraceable(
                    "a fused function with out= or inplace=", "call the plain function"
                )
            return self.__wrapped__(*args, **named)
        inputs = list(filter(_is_input, _leaves(given)))
        nest = self._with_leaves(_as_numpy, args, named)
        if out is None and not self._overwrites:
            return nest
        results = [copy.copy(x) for x in _results(nest)]  # not views of what is overwritten
        pairs = as_inplace(self._inplace, len(results), len(inputs), repr(self))
        written = range(len(results)) if out is not None else list(pairs)
        dests = [inputs[source] for source in pairs.values()] if out is None else out
        deliver(
            [as_plannable(results[n], repr(self), ctx) for n in written], dests, repr(self), ctx
        )
        kept = iter([inputs[pairs[n]] if n in pairs else x for n, x in enumerate(results)])
        return map_leaves(lambda x: next(kept) if _results(x) else x, nest) if out is None else out

    def _with_leaves(self, replace: Callable[[Any], Any], args: Any, named: dict[str, Any]) -> Any:
        """Call the function, with each leaf of its arguments replaced, but for static ones."""

        def replaced(key: int | str, argument: Any) -> Any:
            return argument if key in self._static else map_leaves(replace, argument)

        args = [replaced(*entry) for entry in enumerate(args)]
        return self.__wrapped__(*args, **{name: replaced(name, x) for name, x in named.items()})

    def _aside(self, args: tuple[Any, ...], named: dict[str, Any], out: Any, ctx: Context) -> Any:
        deliver(_results(self(*args, ctx=ctx, **named)), out, repr(self), ctx)
        return out


def _as_numpy(leaf: Any) -> Any:
    """Another library's array as an ndarray, as the function sees it when traced."""
    is_foreign = not (isinstance(leaf, np.ndarray | np.generic) or has_own_meaning(leaf))
    return as_array(leaf, "an argument") if is_foreign and _is_array(leaf) else leaf


def _leaves(nest: Any) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, nest)
    return leaves


def _results(nest: Any) -> list[Any]:
    return [leaf for leaf in _leaves(nest) if leaf is not None and not isinstance(leaf, str)]


@overload
def fuse(
    function: Callable[..., Any], /, *, static: Iterable[str] = (), inplace: InPlace = None
) -> Fused: ...
@overload
def fuse(
    *, static: Iterable[str] = (), inplace: InPlace = None
) -> Callable[[Callable[..., Any]], Fused]: ...
@public
def fuse(function: Any = None, /, *, static: Iterable[str] = (), inplace: InPlace = None) -> Any:
    """Run ordinary NumPy code as one plan, traced once for each set of layouts.

    Arguments are arrays and numbers, also nested in tuples, lists and dicts. Python ints and floats
    are run-time values unless named in `static`; those, bools and all other arguments are cache
    keys. `inplace={result: input}` counts arrays and run-time numbers, in the order of the
    function's parameters.
    """
    names = (static,) if isinstance(static, str) else tuple(static)
    if function is None:
        return lambda function: Fused(function, names, inplace)
    return Fused(function, names, inplace)
