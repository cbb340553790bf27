"""Turns a run of nodes into a plan, by recording its ops as torch executes it on real inputs.

Every shape, dtype and stride therefore matches eager mode, as does any error in the model.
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

# A run below both limits (elements are per tensor) saves less than calling a plan costs.
LEAST_OPS, LEAST_ELEMENTS = 3, 1 << 15


class LeftToTorch(Exception):
    """Raised when some nodes cannot be planned for these inputs. `reasons` says why, by node."""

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
    """Records ops in a program, and maps each real tensor to its stand-in there.

    It is entered as a dispatch mode only to see the ops inside a decomposition.
    """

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
        """Record the op that gave `result`, by its rule or else its decomposition."""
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
        """Return `nest` with each tensor replaced by its stand-in."""
        return tree_map_only(torch.Tensor, self.values.__getitem__, nest)

    def skip(self, result: Any) -> None:
        """Map the results of a failed op to zeros, so that later ops can still be tried."""
        for tensor in _tensors(result):
            zero = np.zeros((), DTYPES[tensor.dtype])[()]
            self.values[tensor] = broadcast(self.builder, zero, tuple(tensor.shape))


class _NodeInterpreter(fx.Interpreter):  # type: ignore[misc]
    """Runs and records the nodes, skipping writes, and notes those that cannot be recorded."""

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


def _fills_storage(tensor: Any) -> bool:
    """Return whether the tensor's storage holds just its elements, from offset 0.

    A 0-d tensor may have a larger storage, because some loss functions return one that does.
    """
    fills = not tensor.ndim or tensor.untyped_storage().nbytes() == tensor.nbytes
    return bool(fills and not tensor.storage_offset())


def lower(
    module: fx.GraphModule, arguments: Sequence[Any], in_torch: Callable[[str, Any], Any]
) -> TensorCall:
    """Plan the module for these arguments' layouts, and return a callable that runs the plan.

    No argument is written to while planning. Raises `LeftToTorch` if there is to be no plan.
    """
    work = [node for node in module.graph.nodes if does_work(node)]
    placeholders, outputs = (
        module.graph.find_nodes(op="placeholder"),
        module.graph.output_node().args[0],
    )
    places = [n for n, x in enumerate(arguments) if isinstance(x, torch.Tensor)]
    # Make each argument a distinct object: a tensor passed twice may not be in the next call.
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
        elif is_write(node) or not _fills_storage(tensor):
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
