"""Each rule and decomposition against eager, on drawn shapes, dtypes and strides."""

import math
import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten
from torch_arguments import ARGUMENTS
from torch_drawer import Drawer

from erased.integrations.pytorch.backend import compile_graph
from erased.integrations.pytorch.rules import DECOMPOSITIONS, RULES

pytestmark = pytest.mark.usefixtures("any_size")
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.float64: 1e-11}
ATTEMPTS = 20  # at arguments that eager takes


def test_each_op_has_arguments():
    assert {*ARGUMENTS} == {*RULES, *DECOMPOSITIONS}


def drawn_call(op, random, trace=lambda function, tensors: make_fx(function)(*tensors)):
    """A graph, its inputs and eager's results. A view is copied, so that a plan reads it."""
    for _ in range(ATTEMPTS):
        try:
            args = ARGUMENTS[op](Drawer(random))
        except RuntimeError:  # of a forward op that a gradient's arguments need
            continue
        leaves, nest = tree_flatten((args[:-1], args[-1]) if type(args[-1]) is dict else (args, {}))
        tensors = [x for x in leaves if torch.is_tensor(x)]

        def function(*tensors, leaves=leaves, nest=nest):
            tensors = iter(tensors)
            filled = [next(tensors) if torch.is_tensor(x) else x for x in leaves]
            args, options = tree_unflatten(filled, nest)
            results = [x for x in tree_leaves(op(*args, **options)) if x is not None]
            is_view = op.is_view or op is torch.ops.aten._unsafe_view.default
            return [x.clone() for x in results] if is_view else results

        try:
            expected = [x.clone() for x in function(*tensors)]
            return trace(function, tensors), tensors, expected, args
        except (RuntimeError, IndexError, ValueError, TypeError):
            continue
    return None


@pytest.mark.parametrize("op", ARGUMENTS, ids=str)
def test_an_op_gives_what_eager_does(op, left):
    planned = []

    @settings(max_examples=settings().max_examples // 8)
    @given(st.randoms(use_true_random=True))
    def check(random):
        if not (call := drawn_call(op, random)):
            return
        module, tensors, expected, args = call
        strides = [x.stride() for x in module(*tensors)]
        results = compile_graph(module, tensors)(list(tensors))
        planned.append(not left())
        assert "Error" not in left(), args
        assert [x.stride() for x in results] == strides, args
        for result, wanted in zip(results, expected, strict=True):
            tolerance = max(TOLERANCES.get(x.dtype, 0) for x in [wanted, *tensors])
            tolerance *= wanted.is_floating_point()
            scale = max([1, *[abs(x) for x in wanted.flatten().tolist() if math.isfinite(x)]])
            torch.testing.assert_close(
                result, wanted, rtol=tolerance, atol=tolerance * min(scale, 16), equal_nan=True,
                msg=lambda text: f"{text}\n{args}",
            )  # fmt: skip

    check()
    assert sum(planned) > len(planned) / 3


def traced_symbolically(function, tensors):
    dense = [x.clone(memory_format=torch.contiguous_format) for x in tensors]
    return make_fx(function, DECOMPOSITIONS, "symbolic")(*dense), function


def grown(x, more):
    """A dense tensor of the same values, in which each extent above 1 has grown."""
    for axis, n in enumerate(x.shape):
        x = x.index_select(axis, torch.arange(n + more * (n > 1)) % max(n, 1))
    return x.clone(memory_format=torch.contiguous_format)


# Growing a tensor makes ties, whose order `topk` leaves open.
@pytest.mark.parametrize("op", [x for x in RULES if x is not torch.ops.aten.topk.default], ids=str)
def test_a_rule_follows_symbolic_sizes(op, left):
    for seed in range(settings().max_examples // 60):
        if not (call := drawn_call(op, random.Random(seed), traced_symbolically)) or not call[1]:
            continue
        (module, function), tensors, _, args = call
        fakes = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
        compiled = compile_graph(module, tensors)
        for more in (0, 1, 6):
            inputs = [grown(x, more) for x in tensors]
            sizes = fakes[0].fake_mode.shape_env
            if not sizes.evaluate_guards_for_args(fakes, inputs, ignore_static=False):
                continue
            try:
                expected = function(*[x.clone() for x in inputs])
            except (RuntimeError, IndexError):
                continue
            tolerance = 4 * max(TOLERANCES.get(x.dtype, 0) for x in [*expected, *tensors])
            results = [x for x in compiled(inputs) if x is not None]
            for result, wanted in zip(results, expected, strict=True):
                scale = float(wanted.double().nan_to_num(0, 0, 0).abs().sum().clamp(1, 16))
                torch.testing.assert_close(
                    result, wanted, rtol=tolerance, atol=tolerance * scale, equal_nan=True
                )
            assert "Error" not in left() and "cannot follow" not in left(), args
