"""Data on which the method of a sum shows, and tensors that are not plain memory."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from erased.integrations.pytorch.backend import compile_graph

pytestmark = pytest.mark.usefixtures("any_size")
compiled = torch.compile(backend="erased")
aten = torch.ops.aten
ROWS, COLUMNS = 1200, 48
FIRST = torch.zeros(ROWS, dtype=torch.int64)
DATA = {
    "ones": lambda x: x * 0 + 1,
    "constant": lambda x: x * 0 + 3333.3,
    "tenths": lambda x: x * 0 + 0.1,
    "huge": lambda x: x.sign() * 1e18,
    "tiny": lambda x: x * 1e-25,
    "offset": lambda x: x + 100,
}
ACCUMULATING = {
    "sum": lambda x, i: (x.sum(), x.sum(0), x.mean(1), x.abs().cumsum(0), x[:40].prod(0)),
    "deviation": lambda x, i: (x.std(), x.std(0), x.std(1), *torch.var_mean(x, 1)),
    "norm": lambda x, i: (x.norm(dim=1), x.norm(1, 0), x.logsumexp(0), x.softmax(0)),
    "layer_norm": lambda x, i: functional.layer_norm(x, [COLUMNS]),
    "group_norm": lambda x, i: functional.group_norm(x, 4),
    "batch_norm": lambda x, i: aten._native_batch_norm_legit_functional(
        x.view(-1, 3, COLUMNS), None, None, x.new_zeros(3), x.new_ones(3), True, 0.1, 1e-5
    )[1:3],
    "index_add": lambda x, i: x[:1].index_add(0, i, x),
    "scatter_add": lambda x, i: x[:1].scatter_add(0, i[:, None].expand(x.shape), x),
    "index_put": lambda x, i: x[:1].index_put([i], x, True),
    "embedding": lambda x, i: aten.embedding_dense_backward(x, i, 2, -1, False),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", ACCUMULATING)
def test_a_rule_is_as_near_the_truth_as_eager(name, dtype, left):
    """A result is eager's, or else no further than eager's from what float64 gives."""

    def function(x, i):
        return tree_leaves(ACCUMULATING[name](x, i))

    noise, epsilon = torch.randn(ROWS, COLUMNS).double(), torch.finfo(dtype).eps
    run = compile_graph(make_fx(function)(noise.to(dtype), FIRST), [])
    for kind, make in DATA.items():
        x = make(noise).to(dtype)
        triples = zip(run([x, FIRST]), function(x, FIRST), function(x.double(), FIRST), strict=True)
        for ours, eager, wide in triples:
            size = wide.nan_to_num(0, 0, 0).abs().max()
            allowed = (eager - wide).nan_to_num(0, 0, 0).abs().max() + epsilon * size * (
                2 if dtype == torch.bfloat16 else 512
            )
            allowed += 1e-11 * x.abs().max()  # which float64 itself may be off by
            assert ((ours == eager) | ((ours - wide).abs() <= allowed)).all(), kind
    assert dtype == torch.bfloat16 or not left()


def test_a_tangent_is_carried(left):
    x = torch.ones(40_000)
    with forward_ad.dual_level():
        result = compiled(lambda x: x * 2)(forward_ad.make_dual(x, x))
        assert torch.equal(forward_ad.unpack_dual(result).tangent, x * 2)


def test_batched_gradients(left):
    found = torch.autograd.functional.jacobian(
        compiled(lambda x: x * 2), torch.ones(2), vectorize=True
    )
    assert torch.equal(found, 2 * torch.eye(2))


@pytest.mark.parametrize("change", [torch.Tensor.to_mkldnn, torch._neg_view])
def test_a_tensor_whose_values_are_not_its_memory(left, change):
    x = change(torch.ones(2))
    assert torch.equal(compiled(lambda x: x + x)(x).to_dense(), (x + x).to_dense())


def test_tensors_of_inference_mode_are_plain(left):
    with torch.inference_mode():
        assert compiled(lambda x: x * 2)(torch.ones(2)).tolist() == [2, 2]
    assert not left()
