"""Each rule and decomposition against eager, on drawn shapes, dtypes and strides."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten
from torch_arguments import ARGUMENTS, Drawer

from erased.integrations.pytorch.backend import compile_graph
from erased.integrations.pytorch.rules import DECOMPOSITIONS, RULES

pytestmark = pytest.mark.usefixtures("any_size")
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.float64: 1e-11}
ATTEMPTS = 20  # at arguments that eager takes


def test_each_op_has_arguments():
    assert {*ARGUMENTS} == {*RULES, *DECOMPOSITIONS}


def drawn_call(op, random):
    """A graph, its inputs and eager's results. A view is copied, so that a plan reads it."""
    for _ in range(ATTEMPTS):
        args = ARGUMENTS[op](Drawer(random))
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
            return make_fx(function)(*tensors), tensors, expected, args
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
