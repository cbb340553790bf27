"""Classification of an ATen graph's nodes, from what is known before any call."""

import operator

import torch
from torch import fx
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from erased.integrations.pytorch.rules import DECOMPOSITIONS, RULES
from erased.integrations.pytorch.rules.use import DTYPES

aten = torch.ops.aten
_SIZES = aten.sym_size.int, aten.sym_numel.default
_NUMBERS = int, float, torch.SymInt, torch.SymFloat, torch.SymBool


def name_of(node: fx.Node) -> str:
    """Return the name of the node's op, for the log."""
    return str(getattr(node.target, "__name__", node.target)).removesuffix(".default")


def is_item(node: fx.Node) -> bool:
    """Return whether the node picks one of another node's results."""
    return node.target is operator.getitem


def is_write(node: fx.Node) -> bool:
    """Return whether the node mutates a tensor. In these graphs, only the last nodes do."""
    return isinstance(node.target, OpOverload) and bool(node.target._schema.is_mutable)


def is_light(node: fx.Node) -> bool:
    """Return whether the node is a view or a size, and so cheap to repeat wherever it is needed."""
    if node.op != "call_function":
        return False
    if is_item(node):
        return is_light(node.args[0])
    if not isinstance(node.target, OpOverload):
        sources = [x.meta.get("val") for x in (node, *node.all_input_nodes)]
        return all(isinstance(x, _NUMBERS) for x in sources)
    is_view = node.target.is_view or node.target is aten._unsafe_view.default
    return node.target in _SIZES or (is_view and not objection(node))


def does_work(node: fx.Node) -> bool:
    """Return whether the node is an op that computes something: neither an item nor light."""
    return node.op == "call_function" and not is_item(node) and not is_light(node)


def objection(node: fx.Node) -> str:
    """Return the reason why the node cannot be in any plan, or "" if it may be."""
    if node.target not in RULES and node.target not in DECOMPOSITIONS:
        return "erased has no such op"
    for x in tree_leaves([x.meta.get("val") for x in (node, *node.all_input_nodes)]):
        if not isinstance(x, torch.Tensor):
            continue
        if x.device.type != "cpu" or x.layout != torch.strided:
            return "not a strided tensor on the CPU"
        if x.dtype not in DTYPES:
            return "bfloat16 needs ml_dtypes" if x.dtype is torch.bfloat16 else f"of {x.dtype}"
    if "unbacked_bindings" in node.meta:
        return "its shape depends on data"
    return ""
