"""What the tests of the torch backend share."""

import copy

import torch
from torch import nn

compiled = torch.compile(backend="erased")


def same(result, expected, tolerance=2e-5):
    torch.testing.assert_close(result, expected, rtol=tolerance, atol=tolerance, check_stride=True)


def mlp():
    return nn.Sequential(
        nn.Linear(40, 128), nn.GELU(), nn.LayerNorm(128), nn.Linear(128, 128), nn.SiLU(),
        nn.Linear(128, 10),
    )  # fmt: skip


def trained(model, x, prepare):
    """The model's state and gradients, after a few steps with the same data."""
    model, labels = copy.deepcopy(model), torch.arange(len(x)) % 10
    optimiser = torch.optim.AdamW(model.parameters(), eps=1e-3)
    loss = prepare(lambda: nn.functional.cross_entropy(model(x), labels))
    step = prepare(optimiser.step)
    for _ in range(3):
        optimiser.zero_grad()
        loss().backward()
        step()
    return model.state_dict(), [x.grad for x in model.parameters()]
