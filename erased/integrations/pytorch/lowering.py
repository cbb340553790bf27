"""Turns a run of nodes into a plan, by recording its ops as torch executes it on real inputs.

Every shape, dtype and stride therefore matches eager mode, as does any error in the model. Sizes
that torch keeps symbolic become free extents.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

import erased as er
from erased.integrations.pytorch.nodes import does_work, is_item, is_write
from erased.integrations.pytorch.replay import TensorCall
from erased.integrations.pytorch.rules import DECOMPOSITIONS, RULES
from erased.integrations.pytorch.rules.use import DTYPES, Declined, Use, broadcast, cast
from erased.integrations.pytorch.sizes import Sizes, evaluated, shape_of, symbols_of


class LeftToTorch(Exception):
    """Raised when some nodes cannot be planned for these inputs. `reasons` says why, by node."""

    def __init__(self, reasons: dict[fx.Node, str]) -> None:
        self.reasons = reasons


def _tensors(nest: Any) -> list[Any]:
    return [x for x in tree_leaves(nest) if isinstance(x, torch.Tensor)]


def _layout(tensor: Any, fake: Any) -> er.Layout:
    """Return a tensor's layout, with a free extent wherever its `fake` has a symbolic size."""
    if not free_symbols(fake.shape):
        return er.Layout(DTYPES[tensor.dtype], tensor.shape, tensor.stride())
    shape = [None if free_symbols(n) else int(n) for n in fake.shape]
    return er.Layout(DTYPES[tensor.dtype], shape)


def _require_same_fit(number: int, tensors: Any) -> None:
    """Compare a symbolic number with the tensors' limits, so that the plan requires that outcome.
    One that stops fitting is then planned again, and eager mode may refuse it."""
    for dtype in {np.dtype(DTYPES[x.dtype]) for x in _tensors(tensors)}:
        if dtype.kind in "iu" and dtype.itemsize < 8:
            _ = np.iinfo(dtype).min <= number <= np.iinfo(dtype).max


def _reason(error: Exception) -> str:
    text = str(error).partition("\n")[0]
    return text if isinstance(error, Declined) else f"{type(error).__name__}: {text}"


class _Follower(TorchDispatchMode):  # type: ignore[misc]
    """Records ops in a program, and maps each real tensor to its stand-in there.

    It is entered as a dispatch mode only to see the ops inside a decomposition.
    """

    def __init__(self, inputs: Sequence[Any], layouts: Sequence[er.Layout]) -> None:
        super().__init__()
        self.builder = er.ProgramBuilder(*layouts, samples=[x.shape for x in inputs])
        self.values = WeakTensorKeyDictionary(dict(zip(inputs, self.builder.inputs, strict=True)))

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op._schema.is_mutable:
            raise Declined(f"its decomposition needs {op}")
        result = op(*args, **kwargs)
        self.follow(op, (args, kwargs), result)
        return result

    def follow(self, op: Any, call: Any, result: Any, free: Any = None) -> None:
        """Record the op that gave `result`, by its rule or else its decomposition.

        If any size is symbolic, `free` has the call and its results' shapes in terms of extents.
        """
        results, (args, kwargs) = result if isinstance(result, tuple | list) else [result], call
        call, shapes = free or (call, [tuple(x.shape) for x in _tensors(results)])
        if op in RULES:
            use = Use(self.builder, op, args, _tensors(results), shapes)
            args, kwargs = self.values_of(call)
            values = RULES[op](use, *args, **kwargs)
        elif free:
            raise Declined("its decomposition cannot follow symbolic sizes")
        else:
            with self:
                again = DECOMPOSITIONS.get(op, op.decompose)(*args, **kwargs)
            if again is NotImplemented:
                raise Declined(f"its decomposition needs {op}")
            values = self.values_of(again)
        values = values if isinstance(result, tuple | list) else [values]
        made = [pair for pair in zip(results, values, strict=True) if pair[0] is not None]
        for (tensor, value), shape in zip(made, shapes, strict=True):
            self.values[tensor] = broadcast(self.builder, cast(value, DTYPES[tensor.dtype]), shape)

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

    def __init__(self, module: fx.GraphModule, follower: _Follower, *symbols: Any) -> None:
        super().__init__(module)
        self.extra_traceback, self.follower = False, follower
        self._symbols, self._samples = symbols  # their extents, and their values in this call
        self.reasons: dict[fx.Node, str] = {}

    def _with_extents(self, node: fx.Node, result: Any) -> Any:
        """Return a node's arguments and its results' shapes, with extents for symbolic sizes."""
        fakes = _tensors(node.meta["val"])
        if [shape_of(x, self._samples) for x in fakes] != [x.shape for x in _tensors(result)]:
            raise Declined("torch's symbolic sizes are not its real ones")
        kinds = {x.name: str(x.type) for x in node.target._schema.arguments}

        def argument(name: str, value: Any) -> Any:
            def leaf(source: fx.Node) -> Any:
                if isinstance(self.env[source], torch.Tensor):
                    return self.env[source]
                number = evaluated(source.meta["val"], self._symbols)
                is_extent = type(number) is not int and type(self.env[source]) is int
                if is_extent and "int" not in kinds[name]:  # it is data here, and no size
                    _require_same_fit(number, [fakes, self.fetch_args_kwargs_from_env(node)])
                    return self.follower.builder.call("constant", value=number, dtype="int64")
                return number

            return fx.map_arg(value, leaf)

        args = list(map(argument, kinds, node.args))
        kwargs = {name: argument(name, x) for name, x in node.kwargs.items()}
        return (args, kwargs), [shape_of(x, self._symbols) for x in fakes]

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is torch.ops.aten.copy_.default:
            return args[0].detach()
        return target(*args, **kwargs)

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        if isinstance(node.target, OpOverload) and _tensors(result):
            try:
                is_free = any(map(symbols_of, (node, *node.all_input_nodes)))
                free = self._with_extents(node, result) if is_free else None
                call = self.fetch_args_kwargs_from_env(node)
                self.follower.follow(node.target, call, result, free)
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


class _NewTensor:
    """A result that a call allocates: dense, with its axes in the order that eager mode gave."""

    def __init__(self, tensor: Any, fake: Any) -> None:
        self._fake, self._dtype, self._strides = fake, tensor.dtype, tensor.stride()
        self._shape, self._order, dense = tuple(tensor.shape), list[int](), 1
        self._is_free = bool(free_symbols(fake.shape))
        for axis in sorted(range(tensor.ndim), key=lambda n: (tensor.stride(n), tensor.shape[n])):
            is_unit = tensor.shape[axis] == 1 and not free_symbols(fake.shape[axis])
            if tensor.stride(axis) == dense or not is_unit:
                self._order.append(axis)
                dense *= max(1, tensor.shape[axis])

    def at(self, symbols: dict[Any, int]) -> tuple[Any, ...]:
        """Return its shape, strides and dtype."""
        if not self._is_free:
            return self._shape, self._strides, self._dtype
        shape, strides, dense = shape_of(self._fake, symbols), list(self._strides), 1
        for axis in self._order:
            strides[axis], dense = dense, dense * max(1, shape[axis])
        return shape, strides, self._dtype


class Lowered:
    """A run's plan. It serves all arguments that differ from these only in their symbolic sizes,
    unless a rule has decided something by those.

    The arguments at the places in `frozen` are its constants. No argument is written to while
    planning. Raises `LeftToTorch` if there is to be no plan.
    """

    def __init__(
        self, module: fx.GraphModule, sizes: Sizes, arguments: Sequence[Any], frozen: Sequence[int]
    ) -> None:
        work = [node for node in module.graph.nodes if does_work(node)]
        placeholders = module.graph.find_nodes(op="placeholder")
        self._sizes = sizes
        self._places = [n for n, x in enumerate(arguments) if isinstance(x, torch.Tensor)]
        # Make each argument a distinct object: a tensor passed twice may not be in the next call.
        arguments = tree_map_only(torch.Tensor, torch.Tensor.detach, list(arguments))
        inputs = [arguments[n] for n in self._places]
        carriers = sizes.carriers(arguments)
        try:
            layouts = [_layout(arguments[n], placeholders[n].meta["val"]) for n in self._places]
            layouts += [er.Layout(bool, (None,))] * len(carriers)
            follower = _Follower([*inputs, *carriers.values()], layouts)
        except er.ErasedError as error:
            raise LeftToTorch(dict.fromkeys(work, _reason(error))) from None
        traced = [carriers.get(n, x) for n, x in enumerate(arguments)]
        symbols = sizes.values(follower.values_of(traced))
        interpreter = _NodeInterpreter(module, follower, symbols, sizes.values(arguments))
        results, nodes = interpreter.run(*arguments), module.graph.output_node().args[0]

        made = [(node, x) for node, x in zip(nodes, results, strict=True) if x is not None]
        inplace = {}
        for n, (node, tensor) in enumerate(made):
            if is_write(node) and node.args[0] in placeholders:
                inplace[n] = self._places.index(placeholders.index(node.args[0]))
            elif is_write(node) or not _fills_storage(tensor):
                interpreter.reasons[node.args[0] if is_item(node) else node] = (
                    "its result is part of a tensor"
                )
        if interpreter.reasons:
            raise LeftToTorch(interpreter.reasons)
        try:
            program = follower.builder.program([follower.values[x] for _, x in made])
            unaligned = [n for n, x in enumerate(inputs) if x.data_ptr() % x.itemsize]
            out = tuple([_layout(x, node.meta["val"]) for node, x in made])
            constants = {self._places.index(n): arguments[n] for n in frozen}
            plan = program.compile(
                *layouts, out=out, inplace=inplace, unaligned=unaligned, constants=constants
            )
        except Exception as error:
            raise LeftToTorch(dict.fromkeys(work, _reason(error))) from None
        targets = iter([
            self._places[inplace[n]] if n in inplace else _NewTensor(x, node.meta["val"])
            for n, (node, x) in enumerate(made)
        ])  # fmt: skip
        self._outputs = [None if x is None else next(targets) for x in results]
        self._capsule, self._places = plan.capsule(), [n for n in self._places if n not in frozen]

    def bound(self, arguments: Sequence[Any], in_torch: Callable[[str, Any], Any]) -> TensorCall:
        """Return the call for these arguments' layouts. Raises `ShapeError` if there is none."""
        symbols = self._sizes.values(arguments)
        outputs = [x.at(symbols) if type(x) is _NewTensor else x for x in self._outputs]
        inputs = [*self._places, *self._sizes.carriers(arguments).values()]
        return TensorCall(self._capsule, inputs, outputs, arguments, in_torch)
