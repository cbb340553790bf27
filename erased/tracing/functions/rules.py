"""What rules share. Each takes, by NumPy's names, only the arguments that it follows faithfully."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from erased import ops
from erased.tracing.recorder import untraceable
from erased.tracing.traced import FUNCTIONS, METHODS, Traced, as_view, lift

Rule = TypeVar("Rule", bound=Callable[..., Any])


def rule(*aliases: str) -> Callable[[Rule], Rule]:
    """Register `_name` for `np.name`, for the method if an ndarray has one, and for `aliases`."""

    def register(function: Rule) -> Rule:
        for name in (function.__name__[1:], *aliases):
            FUNCTIONS[name] = function
            if callable(getattr(np.ndarray, name, None)):
                METHODS[name] = function
        return function

    return register


def lifted(*operands: Any) -> list[Any]:
    """All as traced arrays."""
    like = next((x for x in operands if isinstance(x, Traced)), None)
    if like is None:
        raise untraceable("traced data in this argument", "name it in fuse(static=...)")
    return [lift(x, like) for x in operands]


def as_type(x: Any, dtype: Any) -> Any:
    """`x` itself if it has the dtype."""
    return x if x.dtype == dtype else ops.convert(x, dtype)


def viewed(op: Callable[..., Any], a: Any, *attributes: Any) -> Any:
    """An op whose result is a view in NumPy."""
    return as_view(op(a, *attributes), a)
