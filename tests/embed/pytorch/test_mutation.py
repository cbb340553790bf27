"""Writes to inputs, and results that are views, are as in eager."""

import pytest
import torch
from torch.utils._pytree import tree_leaves
from torch_modules import compiled, same


def add_in_place(x, y):
    x.add_(y.exp()).mul_(2)
    return x, x.sum()


def write_through_views(x, y):
    x[1:, ::2] += y[:-1, ::2].tanh()
    x.T[0].zero_()
    return x[2] * 3 + 1


def swap(x, y):
    kept = x.clone()
    x.copy_(y)
    y.copy_(kept.T)
    return kept + 1


def shift(x, y):
    x[1:] = x[:-1] * 1
    y.copy_(y.flip(0) + x)
    return y.T


def change_a_shape(x, y):
    x.t_().mul_(y.cos() + 1)
    return x + 1


def give_views(x, y):
    z = x.exp() + y * 2
    return z, z.T, z[1], z[::2, 1:], x[3], y, z.view(-1), (z * 2).expand(2, -1, -1), z.detach()


def give_equal_values(x, y):
    return x + y, x + y, x.clone(), x * 1, torch.zeros(3), torch.zeros(3)


def memory_of(tensors):
    """Which tensors share memory, and where in it each starts."""
    addresses = [x.untyped_storage().data_ptr() for x in tensors]
    return [
        (addresses.index(at), x.storage_offset()) for at, x in zip(addresses, tensors, strict=True)
    ]


PAIRS = {
    "apart": lambda room: (room[:6].clone(), room[6:].clone()),
    "halves": lambda room: (room[:6], room[6:].T),
    "interleaved": lambda room: (room[::2], room[1::2]),
    "overlapping": lambda room: (room[:6], room[3:9]),
    "same": lambda room: (room[:6].clone(),) * 2,
}


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize(
    "function",
    [add_in_place, write_through_views, swap, shift, give_views, give_equal_values],
)
def test_mutation_and_aliases_are_as_in_eager(left, any_size, function, pair):
    if (function, pair) == (swap, "overlapping"):
        pytest.skip("eager refuses it")
    for room in torch.randn(2, 12, 6):
        outcomes = []
        for way in (function, compiled(function)):
            own = room.clone()
            inputs = PAIRS[pair](own)
            outcomes.append(tree_leaves([own, inputs, way(*inputs)]))
        same(*outcomes)
        assert memory_of(outcomes[0]) == memory_of(outcomes[1])
    assert pair != "apart" or not left()


def test_an_input_whose_shape_is_changed(left):
    x, y = torch.randn(2, 6, 6)
    twin = (x := x.clone()).clone()
    same((compiled(change_a_shape)(x, y), x), (change_a_shape(twin, y), twin))


def test_inputs_that_overlap_only_in_a_later_call(left, any_size):
    """torch does not check again, and a plan refuses them."""
    function = compiled(lambda x, y: x.add_(y.exp() * 2))
    function(torch.zeros(6), torch.zeros(6))
    room = torch.arange(8.0) / 8
    expected = room[:6] + room[2:].exp() * 2
    same(function(room[:6], room[2:]), expected)


def test_autograd_sees_that_a_saved_tensor_was_overwritten(left, any_size):
    x, weight = torch.ones(5), torch.ones(5, requires_grad=True)
    loss = (x * weight).sum()
    compiled(lambda x: x.mul_(2).add_(1))(x)
    assert not left()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
