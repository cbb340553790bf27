"""Stand-ins for modules. NumPy itself is never patched."""

import functools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from erased.tracing import functions  # noqa: F401  (it registers the rules)
from erased.tracing.stand_ins import CREATORS

_CREATOR_NAMES = {id(getattr(np, name)): name for name in CREATORS}


class Namespace:
    """A module, with `replace` of each attribute."""

    def __init__(self, module: ModuleType, replace: Callable[[Any], Any]) -> None:
        vars(self).update(__wrapped__=module, __replace=replace, __name__=module.__name__)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What it stands for."""
        return ModuleType

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__wrapped__, name)
        replaced = vars(self)["__replace"](value)
        if callable(value) or isinstance(value, ModuleType):  # anything else may be a setting
            vars(self)[name] = replaced
        return replaced

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop(name, None)
        setattr(self.__wrapped__, name, value)

    def __eq__(self, other: object) -> bool:
        return self is other or self.__wrapped__ is other

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class Intercepted(functools.partial):  # type: ignore[type-arg]
    """`Intercepted(run, function)` is like `function`, but a call is `run(function, ...)`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.args[0], name)

    def __eq__(self, other: object) -> bool:
        return self is other or bool(self.args[0] == other)

    def __hash__(self) -> int:
        return hash(self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (self.args[0],)

    def __repr__(self) -> str:
        return repr(self.args[0])


def creator_name(thing: object) -> str | None:
    """Its name among the rules, if it is one of NumPy's functions that make an array."""
    return _CREATOR_NAMES.get(id(thing))


def elements_made(name: str, args: tuple[Any, ...], named: dict[str, Any]) -> float:
    """About how many elements a creator will make, where plain integers say so."""
    match name, args:
        case "linspace", _:
            extents = args[2:3] or (named.get("num"),)
        case "arange", (start, stop, *steps) if {*map(type, args[:3])} <= {int, float}:
            return float((stop - start) / ((steps[0] if steps else 1) or 1))
        case (("eye" | "identity"), (count, *_)):
            extents = count, count
        case (("zeros" | "empty" | "ones" | "full" | "arange"), (shape, *_)):
            extents = tuple(shape) if type(shape) in (tuple, list) else (shape,)
        case _:
            return 0
    return math.prod([float(x) if issubclass(type(x), int | np.integer) else 0 for x in extents])
