"""The order in which a network's tensors are contracted, two at a time.

A step names two tensors by number. The inputs are numbered first, then each result in turn.
"""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from erased.checks import is_number_below
from erased.errors import InvalidValueError

Pair = tuple[int, int]

_NEIGHBOURS = 16  # partners tried per label of a tensor; the cap keeps planning time linear


class Network:
    """A contraction in progress: `labels` has each tensor's labels, and `steps` the pairs done."""

    def __init__(
        self, inputs: Iterable[Collection[int]], output: Collection[int], extents: Mapping[int, int]
    ) -> None:
        self.labels = [frozenset(labels) for labels in inputs]
        self.steps: list[Pair] = []
        self._extents = extents
        self._uses = Counter([label for labels in [*self.labels, output] for label in labels])

    def contract(self, first: int, second: int) -> int:
        """Contract two tensors, and return the result's number."""
        self.labels.append(self._kept(first, second))
        self._uses.subtract([*self.labels[first], *self.labels[second]])
        self._uses.update(self.labels[-1])
        self.steps.append((first, second))
        return len(self.labels) - 1

    def contract_greedily(self, tensors: Iterable[int]) -> int:
        """Contract the pair that frees most memory each time, then outer products, small first."""
        left, holders = set[int](), defaultdict[int, dict[int, None]](dict)
        options: list[tuple[int, int, int]] = []

        def add(tensor: int) -> None:
            latest = [
                itertools.islice(reversed(holders[x]), _NEIGHBOURS) for x in self.labels[tensor]
            ]
            near = set[int]().union(*latest)
            for other in near:
                growth = self._size(self._kept(other, tensor))
                growth -= self._size(self.labels[other]) + self._size(self.labels[tensor])
                heapq.heappush(options, (growth, other, tensor))
            left.add(tensor)
            for label in self.labels[tensor]:
                holders[label][tensor] = None

        for tensor in tensors:
            add(tensor)
        while options:
            _, *pair = heapq.heappop(options)
            if left.issuperset(pair):
                left.difference_update(pair)
                for tensor in pair:
                    for label in self.labels[tensor]:
                        del holders[label][tensor]
                add(self.contract(*pair))
        disconnected = sorted([(self._size(self.labels[x]), x) for x in left])
        while len(disconnected) > 1:
            tensor = self.contract(heapq.heappop(disconnected)[1], heapq.heappop(disconnected)[1])
            heapq.heappush(disconnected, (self._size(self.labels[tensor]), tensor))
        return disconnected[0][1]

    def follow(self, path: Any, name: str) -> None:
        """Apply a NumPy-style path: each step indexes the tensors left; its result goes last."""
        left = list(range(len(self.labels)))
        for number, places in enumerate(as_path(path, name)):
            if not places or len(set(places)) < len(places) or max(places) >= len(left):
                raise InvalidValueError(
                    f"{name}: step {number} of the path needs distinct places below {len(left)}; "
                    f"got {places}"
                )
            tensors = [left[place] for place in places]
            for place in sorted(places, reverse=True):
                del left[place]
            left.append(
                self.contract(*tensors) if len(tensors) == 2 else self.contract_greedily(tensors)
            )
        if len(left) > 1:
            raise InvalidValueError(
                f"{name}: the path leaves {len(left)} tensors after its last step"
            )

    def _kept(self, first: int, second: int) -> frozenset[int]:
        a, b = self.labels[first], self.labels[second]
        return frozenset([x for x in a | b if self._uses[x] > (x in a) + (x in b)])

    def _size(self, labels: Iterable[int]) -> int:
        return math.prod([self._extents[label] for label in labels])


def as_path(path: Any, name: str) -> Sequence[tuple[int, ...]]:
    """Return `path` as tuples of ints, without the "einsum_path" that NumPy puts first."""
    if not isinstance(path, list | tuple):
        raise InvalidValueError(f"{name}: path needs a list of pairs; got {path!r}")
    steps = path[1:] if path and isinstance(path[0], str) and path[0] == "einsum_path" else path
    for number, places in enumerate(steps):
        if not isinstance(places, list | tuple) or not all(
            is_number_below(x, 1 << 62) for x in places
        ):
            raise InvalidValueError(
                f"{name}: step {number} of the path needs a pair of places; got {places!r}"
            )
    return tuple([tuple(map(int, places)) for places in steps])
