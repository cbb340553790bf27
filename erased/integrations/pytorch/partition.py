"""Cuts a graph into runs of nodes for erased, and the nodes between them, which torch executes.

A run never returns a view. It returns the view's base, with eager mode's strides, and torch makes
the view again. Strides, offsets and aliasing therefore match eager mode by construction.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from torch import fx

from erased.integrations.pytorch.nodes import aten, is_item, is_light, is_write
from erased.integrations.pytorch.sizes import symbols_given, symbols_of


def _base_of(node: fx.Node, light: Collection[fx.Node]) -> fx.Node:
    """Follow a chain of views back to the node that is their base."""
    while node in light and node.all_input_nodes:
        node = node.all_input_nodes[0]
    return node


class Partition:
    """Builds `graph`, a copy of `source` in which each run is a call of `make_run(subgraph)`.

    The nodes in `left` stay with torch. Such a node does not end the current run unless it has to:
    if it needs none of the run's results, it is placed before the run.
    """

    def __init__(
        self, source: fx.Graph, left: Collection[fx.Node],
        make_run: Callable[[fx.Graph], Callable[..., object]],
    ) -> None:  # fmt: skip
        self.graph, self._make_run = fx.Graph(), make_run
        self._places = {node: place for place, node in enumerate(source.nodes)}
        self._light = {
            x for x in source.nodes if is_light(x) and (x.args[0] if is_item(x) else x) not in left
        }
        self._copies: dict[fx.Node, fx.Node] = {}
        self._sources: dict[Any, tuple[fx.Node, int | None]] = {}  # of each symbolic size
        self._run: dict[fx.Node, None] = {}  # the current run, in order, without light nodes
        self._written: set[fx.Node] = set()  # the bases that the current run writes to
        for node in source.nodes:
            if node in self._light:
                continue
            if is_item(node) and node.args[0] in self._run:
                self._run[node] = None
            elif node.op == "call_function" and not is_item(node) and node not in left:
                self._join(node)
            else:
                if self._written or is_write(node) or node.op == "output":
                    self._close()
                self._copy(node)

    def _join(self, node: fx.Node) -> None:
        """Add a node to the current run, or start a new run if a write requires that.

        Once a run has a write, it accepts only more writes, which must not touch a written tensor.
        """
        bases = {_base_of(x, self._light) for x in node.all_input_nodes}
        if self._written and (node.target is not aten.copy_.default or bases & self._written):
            self._close()
        if node.target is aten.copy_.default:
            self._written.add(_base_of(node.args[0], self._light))
        self._run[node] = None

    def _copy(self, node: fx.Node) -> fx.Node:
        """Copy a node to the new graph, along with any light nodes that it is the first to need."""
        for needed in sorted(self._with_light_sources([node]), key=self._places.__getitem__):
            if needed in self._run:
                self._close()
            elif needed not in self._copies:
                self._copies[needed] = self.graph.node_copy(needed, self._copies.__getitem__)
                for symbol, axis in symbols_given(needed):
                    self._sources.setdefault(symbol, (needed, axis))
        return self._copies[node]

    def _with_light_sources(self, nodes: Collection[fx.Node]) -> set[fx.Node]:
        """Return the nodes and their inputs, following light inputs back to their own inputs."""
        found, pending = set(nodes), [x for x in nodes if x not in self._copies]
        while pending:
            new = set(pending.pop().all_input_nodes) - found
            found |= new
            pending += new & self._light
        return found

    def _consumers(self, node: fx.Node) -> Iterator[fx.Node]:
        """Yield the nodes that use `node`, directly or through views."""
        pending, seen = [node], set[fx.Node]()
        while pending:
            users = set(pending.pop().users) - seen
            seen |= users
            pending += users & self._light
            yield from users - self._light

    def _number(self, symbol: Any) -> fx.Node:
        """Return a node of the new graph that gives a symbol's value."""
        source, axis = self._sources[symbol]
        if axis is None:
            return self._copies[source]
        size = self.graph.call_function(aten.sym_size.int, (self._copies[source], axis))
        size.meta["val"] = source.meta["val"].shape[axis]
        return size

    def _close(self) -> None:
        """End the current run, and add a call of it to the new graph."""
        run, self._run, self._written = self._run, {}, set()
        if not run:
            return
        nodes = sorted(self._with_light_sources(run), key=self._places.__getitem__)
        inputs = [x for x in nodes if x not in run and x not in self._light]
        outputs = [x for x in run if is_write(x) or any(y not in run for y in self._consumers(x))]
        subgraph = fx.Graph()
        copies = {node: subgraph.placeholder(node.name) for node in inputs}
        for node in nodes:
            if node in copies:
                copies[node].meta = dict(node.meta)
            else:
                copies[node] = subgraph.node_copy(node, copies.__getitem__)
        subgraph.output(tuple([copies[x] for x in outputs]))
        arguments = [self._copies[x] for x in inputs]
        given = {symbol for x in inputs for symbol, _ in symbols_given(x)}
        needed = set[Any]().union(*map(symbols_of, nodes)) - given
        for symbol in sorted(needed & self._sources.keys(), key=str):
            arguments.insert(0, self._number(symbol))
            with subgraph.inserting_before():
                subgraph.placeholder(f"size_{symbol}").meta = arguments[0].meta
        call = fx.Proxy(self.graph.call_function(self._make_run(subgraph), tuple(arguments)))
        self._copies.update({node: call[n].node for n, node in enumerate(outputs)})
