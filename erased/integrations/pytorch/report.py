"""The log line that says what was left to torch, and why."""

import collections
import logging
from collections.abc import Iterable, Sequence

from torch import fx

from erased.integrations.pytorch.nodes import does_work, name_of

_LOG = logging.getLogger("erased.torch")
_ORIGIN = "erased_origin"  # a key for a node's original name in `meta`, which copies inherit


def origins(nodes: Iterable[fx.Node]) -> list[str]:
    """Return the names that the ops among these nodes have in the whole graph."""
    return [node.meta[_ORIGIN] for node in nodes if node.op == "call_function"]


class Report:
    """Tracks whether a plan or torch last ran each node of one graph."""

    def __init__(self, graph: fx.Graph) -> None:
        self._ops = {node.name: name_of(node) for node in graph.nodes if does_work(node)}
        self._reasons: dict[str, str] = {}
        self._line, self.is_new = "", True
        for node in graph.nodes:
            node.meta[_ORIGIN] = node.name

    def note(self, names: Sequence[str], reason: str) -> None:
        """Record why torch runs these `origins`. An empty `reason` means that a plan runs them."""
        if reason or not self._reasons.keys().isdisjoint(names):
            notes = self._reasons | dict.fromkeys(names, reason)
            self._reasons, self.is_new = {name: x for name, x in notes.items() if x}, True

    def log(self) -> None:
        """Log the summary line, unless it is the same as the last one."""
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
