"""The form that the early passes work on: a graph's values, in the order in which they will run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from erased.graph.values import Graph, Value
from erased.graph.views import Alias
from erased.layout import Layout, Shape


class Operands(NamedTuple):
    """The arrays that a graph is compiled for. Inputs and results are known by their numbers."""

    name: str = ""  # starts each message
    inputs: Sequence[Layout] = ()
    out: object = None  # the destinations, as users give them
    inplace: Mapping[int, int] = MappingProxyType({})  # the input that a result overwrites
    unaligned: Collection[int] = ()  # the inputs that may be at any address
    fresh: Collection[int] = ()  # the results whose destinations are dense, and not yet visible
    # The destinations of these results may overlap inputs in any way, so they are written last.
    overlapping: Collection[int] = ()
    # Unless the overlap is known: this has the result and the offset at which such an input lies.
    anchors: Mapping[int, tuple[int, int]] = MappingProxyType({})


@dataclass(eq=False, slots=True)
class Group:
    """Element-wise values that are computed in one pass over memory, at `place` in the order."""

    place: int
    shape: Shape
    values: list[Value] = field(default_factory=list)  # last first
    stored: list[Value] = field(default_factory=list)
    needs: dict[Value, None] = field(default_factory=dict)  # from outside; an ordered set
    awaited: int = 0  # bytes of its needs that are computed after its first value


class Schedule(NamedTuple):
    """A graph, and its `items` in the order in which they will run. The pass `fuse` groups the
    element-wise ones, and `find_aliases` fills the last three fields."""

    graph: Graph
    operands: Operands
    items: Sequence[Value | Group] = ()
    overwrites: Collection[Value] = ()  # the updates that work in their first argument's memory
    destinations: Mapping[Value, int] = MappingProxyType({})  # the first value written in each
    # For a result that only copies a view: the inverse views, from its destination to the base.
    inverses: Mapping[Value, list[Alias]] = MappingProxyType({})
