"""Rebuilds a call's arguments from the tokens of `_kernels/fusing/template.pyx`."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from erased._kernels.python.cache import Hashed


def _unhashed(token: Any) -> Any:
    return token.key if type(token) is Hashed else token


def operand_roles(tokens: Iterable[Any]) -> list[str]:
    """Return the role of each operand: "array", "copy", "scalar", or that of a Python number."""
    roles: list[str] = []
    filled(tokens, roles.append)
    return roles


def filled(
    tokens: Iterable[Any], operand: Callable[[str], Any],
    made: Callable[[Any], None] = lambda _: None, extents: Iterable[int] | None = None,
) -> list[Any]:  # fmt: skip
    """Return the arguments, with `operand(role)` for each operand. `made` is called with each
    container that is built.
    """
    remaining, numbers = iter(tokens), iter(itertools.repeat(0) if extents is None else extents)

    def value(token: Any) -> Any:
        if token == "constant":
            return _unhashed(next(remaining))
        if token == "extent":
            return next(numbers)
        if isinstance(token, str):
            return operand(next(remaining) if token == "number" else token)
        entries = [value(next(remaining)) for _ in range(next(remaining))]
        holder = slice(*entries) if token is slice else _unhashed(token)(entries)
        made(holder)
        return holder

    return [value(token) for token in remaining]


def split(values: list[Any], names: tuple[str, ...] | None) -> tuple[list[Any], dict[str, Any]]:
    """Split `values` into positional and keyword arguments. `names` belong to the last values."""
    count = len(values) - len(names or ())
    return values[:count], dict(zip(names or (), values[count:], strict=True))
