"""Run-time checks that a rule's arguments have the forms that its annotations declare."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np

from erased._kernels.runtime.extent import Extent
from erased.tracing.stand_ins import StandIn

Integers: TypeAlias = Annotated[Any, "None, an integer, or a tuple of them"]
Extents: TypeAlias = Annotated[Any, "an integer, or a sequence of them"]
Scalar: TypeAlias = Annotated[Any, "anything with no axes"]
TracedArray: TypeAlias = Annotated[Any, "a traced array"]


def _is_integer(x: Any) -> bool:
    kinds = int, np.integer, np.ndarray, StandIn, Extent
    return isinstance(x, kinds) and not isinstance(x, bool)


def _are_integers(x: Any) -> bool:
    return x is None or all(map(_is_integer, x if isinstance(x, tuple) else [x]))


_BY_ANNOTATION: dict[Any, Callable[[Any], bool]] = {
    int: _is_integer,
    int | None: lambda x: x is None or _is_integer(x),
    bool: lambda x: isinstance(x, int | np.bool_),
    float: lambda x: not np.ndim(x) and not isinstance(x, complex),
    Integers: _are_integers,
    Extents: lambda x: not isinstance(x, bool),
    Scalar: lambda x: not np.ndim(x),
    TracedArray: lambda x: isinstance(x, StandIn),
}
_BY_NAME: dict[str, Callable[[Any], bool]] = {
    "axis": lambda x: not isinstance(x, bool),
    "dtype": lambda x: not isinstance(x, list | StandIn),
}


def checking(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a rule, so that it raises `TypeError` for an argument of a form that it can't handle."""
    signature = functools.cache(lambda: inspect.signature(function))

    def checked(*args: Any, **options: Any) -> Any:
        for name, value in signature().bind(*args, **options).arguments.items():
            annotation = signature().parameters[name].annotation
            fits = _BY_ANNOTATION.get(annotation) or _BY_NAME.get(name)
            if fits and not fits(value):
                raise TypeError(f"when traced, it takes no {type(value).__name__} as `{name}`")
        return function(*args, **options)

    return checked
