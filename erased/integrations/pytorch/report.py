"""The log line that says what was left to torch, and why."""

import collections
import logging

from torch import fx

from erased.integrations.pytorch.nodes import does_work, name_of

_LOG = logging.getLogger("erased.torch")
_ORIGIN = "erased_origin"  # in a node's `meta`, which its copies inherit


class Report:
    """What last became of each node of one graph."""

    def __init__(self, graph: fx.Graph) -> None:
        self._ops = {node.name: name_of(node) for node in graph.nodes if does_work(node)}
        self._reasons: dict[str, str] = {}
        self._line, self.is_new = "", True
        for node in graph.nodes:
            node.meta[_ORIGIN] = node.name

    def note(self, node: fx.Node, reason: str) -> None:
        """`reason` is why torch runs the node, and empty if a plan does."""
        self._reasons[node.meta[_ORIGIN]], self.is_new = reason, True

    def log(self) -> None:
        """Unless it would be the same as last time."""
        self.is_new = False
        left: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for node, op in self._ops.items():
            if reason := self._reasons.get(node):
                left[reason][op] += 1
        planned = len(self._ops) - sum([counts.total() for counts in left.values()])
        parts = [
            f"{', '.join([f'{count} {op}' for op, count in counts.items()])} ({reason})"
            for reason, counts in left.items()
        ]
        line = f"{planned} of {len(self._ops)} ops planned; left to torch: "
        line += "; ".join(parts) or "nothing"
        if line != self._line:
            self._line = line
            _LOG.info(line)
