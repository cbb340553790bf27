"""A run of nodes, with a plan for each set of layouts that it meets."""

import collections
import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

import erased as er
from erased.integrations.pytorch.freezing import FrozenRuns
from erased.integrations.pytorch.lowering import LeftToTorch, Lowered
from erased.integrations.pytorch.nodes import aten, does_work, is_write, name_of, objection
from erased.integrations.pytorch.partition import Partition
from erased.integrations.pytorch.report import Report, origins
from erased.integrations.pytorch.rules.use import Declined
from erased.integrations.pytorch.sizes import Sizes, shape_of

MAX_LAYOUTS = 128  # sets of input layouts that each run caches
MAX_BRANCHES = 8  # plans that it keeps for one structure, where rules decide by sizes
# A run below both limits (elements are per tensor) saves less than calling a plan costs,
# unless it sorts.
LEAST_OPS, LEAST_ELEMENTS = 3, 1 << 15
_PLAIN = torch.Tensor, torch.nn.Parameter
_keys_of = torch._C._dispatch_keys


def _plain_keys(is_inference: bool) -> int:
    with torch.inference_mode(is_inference), torch._C._DisableFuncTorch(), _disable_current_modes():
        return int(_keys_of(torch.empty(0, device="cpu")).raw_repr())


# Any other tensor (batched, negated, sparse, in oneDNN's layout) has other dispatch keys.
_PLAIN_KEYS = frozenset(map(_plain_keys, (False, True)))


def with_runs(
    module: fx.GraphModule, report: Report, refused: Mapping[fx.Node, str], freezes: bool
) -> Callable[..., Any]:
    """Return the module's forward function, with `Run`s in place of the nodes that erased takes.

    Nodes that are in `refused`, or that have an `objection`, stay with torch.
    """
    nodes = [node for node in module.graph.nodes if does_work(node)]
    if any(is_write(node) and node.target is not aten.copy_.default for node in nodes):
        refused = dict.fromkeys(nodes, "the graph changes an input other than by its values")
    left = {node: reason for node in nodes if (reason := objection(node))} | dict(refused)
    for node, reason in left.items():
        report.note(origins([node]), reason)

    def run_of(graph: fx.Graph) -> Callable[..., Any]:
        make = functools.partial(Run, graph, report)
        return (FrozenRuns(graph, make) if freezes else make()).call

    partition = Partition(module.graph, left, run_of)
    return fx.GraphModule(module, partition.graph).forward  # type: ignore[no-any-return]


def _layout(x: Any) -> Any:
    """Return an argument's key in the plan cache, or None if it may not be a plain tensor."""
    if type(x) in _PLAIN and _keys_of(x).raw_repr() in _PLAIN_KEYS:
        return x.shape, x.stride(), x.dtype, x.data_ptr() % x.itemsize
    return None if isinstance(x, torch.Tensor) else repr(x)


@dataclass
class _PlanEntry:
    function: Callable[..., Any] | None = None


class Run:
    """A subgraph that is planned once for each structure, and bound once for each set of layouts.

    Numbers among its inputs, other than symbolic sizes, are compiled into each plan as constants.
    So are the arguments at the places in `frozen`.
    """

    def __init__(self, graph: fx.Graph, report: Report, frozen: Sequence[int] = ()) -> None:
        self._frozen = frozen
        self._module, self._report, self._sizes = fx.GraphModule({}, graph), report, Sizes(graph)
        self._origins = origins(graph.nodes)
        sorts = any(name_of(node).startswith("sort") for node in graph.nodes if does_work(node))
        self._has_few_ops = sum(map(does_work, graph.nodes)) < LEAST_OPS and not sorts
        self._entry = functools.lru_cache(MAX_LAYOUTS)(lambda *_layouts: _PlanEntry())
        self._branches = functools.lru_cache(MAX_LAYOUTS)(
            lambda _structure: collections.deque[Any](maxlen=MAX_BRANCHES)
        )

    def call(self, *arguments: Any) -> Any:
        """Execute the subgraph, by a plan if possible, and return its results as a sequence."""
        if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
            return self._take_over("a transform follows each op", arguments)
        layouts = list(map(_layout, arguments))
        entry = self._entry(*layouts)
        entry.function = entry.function or self._function(layouts, arguments)
        return entry.function(*arguments)

    def _function(self, layouts: list[Any], arguments: Any) -> Callable[..., Any]:
        if None in layouts:
            return self._in_torch("a tensor that is not plain memory")
        if self._has_few_ops and self._most_elements(arguments) < LEAST_ELEMENTS:
            return self._in_torch("too small to pay")
        branches = self._branches(self._sizes.structure(arguments, layouts))
        for branch in tuple(branches):
            with contextlib.suppress(er.ShapeError):
                return self._bound(branch, arguments)
        try:
            branches.appendleft(
                branch := Lowered(self._module, self._sizes, arguments, self._frozen)
            )
            return self._bound(branch, arguments)
        except LeftToTorch as left:
            branch = with_runs(self._module, self._report, left.reasons, bool(self._frozen))
            branches.append(branch)
            return branch
        except er.ShapeError as error:
            return self._in_torch(str(error))

    def _bound(self, branch: Lowered | Callable[..., Any], arguments: Any) -> Callable[..., Any]:
        if not isinstance(branch, Lowered):
            return branch
        function = branch.bound(arguments, self._take_over)
        self._note("")
        return function

    def _most_elements(self, arguments: Any) -> float:
        symbols = self._sizes.values(arguments)
        fakes = tree_leaves([node.meta.get("val") for node in self._module.graph.nodes])
        try:
            shapes = [shape_of(x, symbols) for x in fakes if isinstance(x, torch.Tensor)]
        except Declined:
            return 0
        return max(map(math.prod, shapes), default=0)

    def _in_torch(self, reason: str) -> Callable[..., Any]:
        self._note(reason)
        return self._module.forward  # type: ignore[no-any-return]

    def _take_over(self, reason: str, arguments: Any) -> Any:
        """Execute this call in torch instead, and record the reason."""
        results = self._module.forward(*arguments)
        self._note(reason)
        return results

    def _note(self, reason: str) -> None:
        self._report.note(self._origins, reason)
