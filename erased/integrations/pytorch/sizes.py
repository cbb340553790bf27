"""torch's symbolic sizes, as the free extents of a program."""

import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from erased.integrations.pytorch.rules.use import Declined, least, most

# What sympy's classes mean, for integers and for extents.
_FUNCTIONS: dict[str, Any] = {
    "Add": lambda *terms: functools.reduce(operator.add, terms),
    "Mul": lambda *factors: math.prod(factors),
    "Min": lambda *numbers: functools.reduce(least, numbers),
    "Max": lambda *numbers: functools.reduce(most, numbers),
    "Pow": lambda x, n: math.prod([x] * n) if type(n) is int and n >= 0 else x**n,
    "CeilDiv": lambda a, b: -(-a // b),
    "ToFloat": lambda x: x * 1.0,
    "Identity": lambda x: x,
    "OpaqueUnaryFn_sqrt": lambda x: x**0.5,
    "FloatPow": operator.pow,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), operator.truediv),
}
_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
_BYTE, _HUGE = torch.from_numpy(np.zeros(1, bool)), 1 << 48


def symbols_of(node: fx.Node) -> set[Any]:
    """Return the symbols that a node's number, or its tensors' shapes, depend on."""
    leaves = tree_leaves(node.meta.get("val"))
    sizes = [n for x in leaves for n in (x.shape if isinstance(x, torch.Tensor) else [x])]
    return set(free_symbols([n for n in sizes if isinstance(n, _SYMBOLIC)]))


def symbols_given(node: fx.Node) -> Iterator[tuple[Any, int | None]]:
    """Yield each symbol that is one of a node's extents, with its axis, or the node's integer."""
    value = node.meta.get("val")
    for axis, n in enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]:
        if isinstance(n, torch.SymInt) and n.node.expr.is_Symbol:
            yield n.node.expr, axis


def evaluated(number: Any, symbols: Mapping[Any, Any]) -> Any:
    """Return a number of torch's, symbolic or not, for these values of the symbols."""
    return _evaluated(number.node.expr, symbols) if isinstance(number, _SYMBOLIC) else number


def _evaluated(expression: Any, symbols: Mapping[Any, Any]) -> Any:
    if expression in symbols:
        return symbols[expression]
    if expression.is_Integer:
        return int(expression)
    if expression.is_Float:
        return float(expression)
    if type(expression).__name__ not in _FUNCTIONS:
        raise Declined(f"erased cannot follow the size {expression}")
    return _FUNCTIONS[type(expression).__name__](*[_evaluated(x, symbols) for x in expression.args])


def shape_of(fake: torch.Tensor, symbols: Mapping[Any, Any]) -> tuple[int, ...]:
    """Return a fake tensor's shape, for these values of the symbols."""
    return tuple([evaluated(n, symbols) for n in fake.shape])


class Sizes:
    """Where a graph's arguments have the symbols: as a tensor's extent, or as an integer.

    A program has no integer that can be an extent, so each gets a *carrier*: one more input, which
    is never read, and has that length.
    """

    def __init__(self, graph: fx.Graph) -> None:
        placeholders = graph.find_nodes(op="placeholder")
        self._places: dict[Any, tuple[int, int | None]] = {}
        for place, node in enumerate(placeholders):
            for symbol, axis in symbols_given(node):
                if axis is not None or symbol not in self._places:
                    self._places[symbol] = place, axis
        self._integers = [place for place, axis in self._places.values() if axis is None]
        self._free = {
            place for place, node in enumerate(placeholders)
            if (symbols := symbols_of(node)) and symbols <= self._places.keys()
        }  # fmt: skip
        self._numbers = {
            node.meta["val"].node.expr: place for place, node in enumerate(placeholders)
            if isinstance(node.meta.get("val"), _SYMBOLIC) and place not in self._free
        }  # fmt: skip

    def carriers(self, arguments: Sequence[Any]) -> dict[int, torch.Tensor]:
        """Return the carriers, by their integers' places. Other integers are constants."""
        return {n: _BYTE.expand(arguments[n]) for n in self._integers if 0 <= arguments[n] < _HUGE}

    def values(self, arguments: Sequence[Any]) -> dict[Any, Any]:
        """Return each symbol's value. An integer may be given as its carrier."""
        values = {symbol: arguments[place] for symbol, place in self._numbers.items()}
        for symbol, (place, axis) in self._places.items():
            x = arguments[place]
            values[symbol] = x if type(x) is int else x.shape[axis or 0]
        return values

    def structure(self, arguments: Sequence[Any], layouts: Sequence[Any]) -> tuple[Any, ...]:
        """Return the arguments' `layouts`, less their symbolic sizes.

        What is left of a tensor decides the order of eager mode's results: which axes are short,
        and the order of the strides.
        """
        key = list(layouts)
        for place in self._free:
            if isinstance(x := arguments[place], torch.Tensor):
                shape, strides, *rest = key[place]
                ranks = sorted({0, *strides})
                key[place] = *[min(n, 2) for n in shape], *map(ranks.index, strides), *rest
            elif place not in self._integers or 0 <= x < _HUGE:
                key[place] = None
        return tuple(key)
