"""Helpers for nests: the nested tuples, lists and dicts in which a function returns its results."""

from collections.abc import Callable
from typing import Any

from erased.errors import ProgramError


def map_leaves(function: Callable[[Any], Any], tree: Any, keeps_types: bool = True) -> Any:
    """Rebuild `tree` with `function` applied to each leaf, in order.

    If `keeps_types` is false, subclasses of tuple and list become plain tuples and lists.
    """
    if isinstance(tree, dict):
        return {key: map_leaves(function, entry, keeps_types) for key, entry in tree.items()}
    if not isinstance(tree, tuple | list):
        return function(tree)
    entries = [map_leaves(function, entry, keeps_types) for entry in tree]
    if not keeps_types:
        return tuple(entries) if isinstance(tree, tuple) else entries
    return type(tree)(*entries) if hasattr(tree, "_fields") else type(tree)(entries)


def map_results(function: Callable[[Any], Any], nest: Any) -> Any:
    """Rebuild `nest` from plain containers, applying `function` to all leaves but None and str."""
    return map_leaves(lambda x: x if x is None or isinstance(x, str) else function(x), nest, False)


def results_in(nest: Any) -> list[Any]:
    """Return the leaves of `nest`, other than None and strings."""
    leaves: list[Any] = []
    map_results(leaves.append, nest)
    return leaves


def as_structure(structure: Any, count: int) -> Any:
    """Check `Program`'s `structure` argument, and return a copy of it."""

    def position(leaf: Any) -> int:
        if type(leaf) is not int or not 0 <= leaf < count:
            raise ProgramError(
                f"Program: structure needs positions of outputs, below {count}; got {leaf!r}"
            )
        return leaf

    try:
        return map_results(position, structure)
    except RecursionError:
        raise ProgramError("Program: structure nests too deep") from None
