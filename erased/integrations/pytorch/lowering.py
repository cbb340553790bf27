"""Makes a plan of a run, by following it as torch runs it once on the real inputs.

Each shape, dtype and stride is so eager's own, and so is any error in the model.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

import erased as er
from erased.integrations.pytorch.nodes import does_work, is_item, is_write
from erased.integrations.pytorch.replay import TensorCall
from erased.integrations.pytorch.rules import DECOMPOSITIONS, RULES
from erased.integrations.pytorch.rules.use import DTYPES, Declined, Use, broadcast, cast

# A run with fewer ops, and with fewer elements in each tensor, does not repay the call of a plan.
LEAST_OPS, LEAST_ELEMENTS = 3, 1 << 15


class LeftToTorch(Exception):
    """These nodes cannot be in a plan for these inputs."""

    def __init__(self, reasons: dict[fx.Node, str]) -> None:
        self.reasons = reasons


def _tensors(nest: Any) -> list[Any]:
    return [x for x in tree_leaves(nest) if isinstance(x, torch.Tensor)]


def _layout(tensor: Any) -> er.Layout:
    return er.Layout(DTYPES[tensor.dtype], tensor.shape, tensor.stride())


def _reason(error: Exception) -> str:
    text = str(error).partition("\n")[0]
    return text if isinstance(error, Declined) else f"{type(error).__name__}: {text}"


class _Follower(TorchDispatchMode):  # type: ignore[misc]
    """Keeps a value of the program for each tensor. It is entered only for decompositions."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        super().__init__()
        self.builder = er.ProgramBuilder(*map(_layout, inputs))
        self.values = WeakTensorKeyDictionary(dict(zip(inputs, self.builder.inputs, strict=True)))

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op._schema.is_mutable:
            raise Declined(f"its decomposition needs {op}")
        result = op(*args, **kwargs)
        self.follow(op, args, kwargs, result)
        return result

    def follow(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        """Records the op that gave `result`."""
        results = result if isinstance(result, tuple | list) else [result]
        if op in RULES:
            use = Use(self.builder, op, args, _tensors(results))
            args, kwargs = self.values_of((args, kwargs))
            values = RULES[op](use, *args, **kwargs)
        else:
            with self:
                again = DECOMPOSITIONS.get(op, op.decompose)(*args, **kwargs)
            if again is NotImplemented:
                raise Declined(f"its decomposition needs {op}")
            values = self.values_of(again)
        values = values if isinstance(result, tuple | list) else [values]
        for tensor, value in zip(results, values, strict=True):
            if tensor is not None:
                self.values[tensor] = broadcast(
                    self.builder, cast(value, DTYPES[tensor.dtype]), tuple(tensor.shape)
                )

    def values_of(self, nest: Any) -> Any:
        """With a value in the place of each tensor."""
        return tree_map_only(torch.Tensor, self.values.__getitem__, nest)

    def skip(self, result: Any) -> None:
        """Gives the results any values, so that later ops can still be tried."""
        for tensor in _tensors(result):
            zero = np.zeros((), DTYPES[tensor.dtype])[()]
            self.values[tensor] = broadcast(self.builder, zero, tuple(tensor.shape))


class _NodeInterpreter(fx.Interpreter):  # type: ignore[misc]
    """Runs the nodes, but for their writes, and notes those that cannot be followed."""

    def __init__(self, module: fx.GraphModule, inputs: Sequence[Any]) -> None:
        super().__init__(module)
        self.extra_traceback, self.follower = False, _Follower(inputs)
        self.reasons: dict[fx.Node, str] = {}
        self.most_elements = max([x.numel() for x in inputs], default=0)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is torch.ops.aten.copy_.default:
            return args[0].detach()
        return target(*args, **kwargs)

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        if isinstance(node.target, OpOverload) and (tensors := _tensors(result)):
            self.most_elements = max(self.most_elements, *[x.numel() for x in tensors])
            try:
                args, kwargs = self.fetch_args_kwargs_from_env(node)
                self.follower.follow(node.target, args, kwargs, result)
            except Exception as error:  # whatever it is, torch can still run the node
                self.reasons[node] = _reason(error)
                self.follower.skip(result)
        return result


def _is_whole(tensor: Any) -> bool:
    """Whether its storage holds just its elements. Some losses keep a scalar in a larger one."""
    fills = not tensor.ndim or tensor.untyped_storage().nbytes() == tensor.nbytes
    return bool(fills and not tensor.storage_offset())


def lower(
    module: fx.GraphModule, arguments: Sequence[Any], in_torch: Callable[[str, Any], Any]
) -> TensorCall:
    """What does the module's work on arguments of these layouts. Nothing is written now."""
    work = [node for node in module.graph.nodes if does_work(node)]
    placeholders, outputs = (
        module.graph.find_nodes(op="placeholder"),
        module.graph.output_node().args[0],
    )
    places = [n for n, x in enumerate(arguments) if isinstance(x, torch.Tensor)]
    # One tensor may be two arguments now, and not in the next call.
    arguments = tree_map_only(torch.Tensor, torch.Tensor.detach, list(arguments))
    inputs = [arguments[n] for n in places]
    try:
        interpreter = _NodeInterpreter(module, inputs)
    except er.ErasedError as error:
        raise LeftToTorch(dict.fromkeys(work, _reason(error))) from None
    results = interpreter.run(*arguments)
    if len(work) < LEAST_OPS and interpreter.most_elements < LEAST_ELEMENTS:
        raise LeftToTorch(dict.fromkeys(work, "too small to pay"))

    made = [(node, x) for node, x in zip(outputs, results, strict=True) if x is not None]
    inplace = {}
    for n, (node, tensor) in enumerate(made):
        if is_write(node) and node.args[0] in placeholders:
            inplace[n] = places.index(placeholders.index(node.args[0]))
        elif is_write(node) or not _is_whole(tensor):
            interpreter.reasons[node.args[0] if is_item(node) else node] = (
                "its result is part of a tensor"
            )
    if interpreter.reasons:
        raise LeftToTorch(interpreter.reasons)
    try:
        program = interpreter.follower.builder.program(
            [interpreter.follower.values[x] for _, x in made]
        )
        layouts = tuple([_layout(x) for _, x in made])
        unaligned = [n for n, x in enumerate(inputs) if x.data_ptr() % x.itemsize]
        plan = program.compile(
            *map(_layout, inputs), out=layouts, inplace=inplace, unaligned=unaligned
        )
    except Exception as error:
        raise LeftToTorch(dict.fromkeys(work, _reason(error))) from None
    targets = iter([
        places[inplace[n]] if n in inplace else (x.shape, x.stride(), x.dtype)
        for n, (_, x) in enumerate(made)
    ])  # fmt: skip
    outputs = [None if x is None else next(targets) for x in results]
    return TensorCall(plan.capsule(), places, outputs, in_torch)
