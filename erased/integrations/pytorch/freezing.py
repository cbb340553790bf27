"""Keeps plans that hold copies of parameters, for as long as those copies are right."""

import functools
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import fx
from torch.optim.optimizer import register_optimizer_step_post_hook

from erased.integrations.pytorch.nodes import is_write
from erased.integrations.pytorch.sizes import symbols_of

# A parameter's place, storage and address. A storage may outlive its memory, as in `share_memory`.
_Identity = tuple[int, int, int]


class FrozenRuns:
    """A run for each set of parameters, since modules of one class share a graph. `make` makes one,
    given the places of the arguments that are its constants."""

    def __init__(self, graph: fx.Graph, make: Callable[[Sequence[int]], Any]) -> None:
        written = {node.args[0] for node in graph.nodes if is_write(node)}
        inputs = enumerate(graph.find_nodes(op="placeholder"))
        self._places = [n for n, node in inputs if node not in written and not symbols_of(node)]
        self._make = make
        self._runs: dict[tuple[_Identity, ...], tuple[list[int], Any]] = {}
        _all_runs().add(self)

    def call(self, *arguments: Any) -> Any:
        """Execute the subgraph, with the plans that hold these parameters."""
        frozen = [n for n in self._places if _can_freeze(arguments[n])]
        parameters = [arguments[n] for n in frozen]
        pairs = zip(frozen, parameters, strict=True)
        key = tuple([(n, x.untyped_storage()._cdata, x.data_ptr()) for n, x in pairs])
        versions = [x._version for x in parameters]
        known, run = self._runs.get(key, (None, None))
        if run is None or known != versions:
            for parameter in parameters:
                _watch(parameter)
            self._runs[key] = _, run = versions, self._make(frozen)
        return run.call(*arguments)

    def forget(self, addresses: Collection[int]) -> None:
        """Drop the runs that hold a parameter at any of these addresses."""
        for key in list(self._runs):
            if any(address in addresses for *_, address in key):
                self._runs.pop(key, None)


def _can_freeze(x: Any) -> bool:
    """torch does not count the changes to a tensor that was made in inference mode."""
    return type(x) is torch.nn.Parameter and x.layout == torch.strided and not x.is_inference()


_watched: dict[int, set[int]] = {}  # the addresses of frozen parameters, by their storages' ids


def _watch(parameter: Any) -> None:
    storage = parameter.untyped_storage()
    if id(storage) not in _watched:
        weakref.finalize(storage, lambda key: _forget(_watched.pop(key, ())), id(storage))
    _watched.setdefault(id(storage), set()).add(parameter.data_ptr())


def _forget(addresses: Collection[int]) -> None:
    for runs in list(_all_runs()):
        runs.forget(addresses)


def _after_step(optimiser: Any, *_: Any) -> None:
    """A fused optimiser's step does not count as a change."""
    parameters = [x for group in optimiser.param_groups for x in group["params"]]
    _forget({x.data_ptr() for x in parameters if _can_freeze(x)})


@functools.cache
def _all_runs() -> "weakref.WeakSet[FrozenRuns]":
    register_optimizer_step_post_hook(_after_step)
    return weakref.WeakSet()
