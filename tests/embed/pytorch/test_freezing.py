"""The option `freeze` packs parameters once, and still follows their changes."""

import copy
import gc

import pytest
import torch
from torch import nn
from torch_modules import mlp, same, trained

from erased.integrations.pytorch import freezing


def frozen(model):
    return torch.compile(model, backend="erased", options={"freeze": True})


def test_a_new_parameter_at_a_frozen_one_s_old_address():
    function, kept = frozen(lambda x, w: (x @ w).tanh() + 1), []
    with torch.no_grad():
        for n in range(3):  # so large that the system maps each at the address just freed
            x, w = torch.ones(1, 4096), nn.Parameter(torch.full((4096, 2100), n * 1e-4))
            same(function(x, w), (x @ w).tanh() + 1)
            kept.append(w.share_memory_())


def test_a_mistyped_option_is_refused():
    with pytest.raises(RuntimeError, match="freez'"):
        torch.compile(mlp(), backend="erased", options={"freez": True})(torch.ones(1, 40))


def test_frozen_parameters_follow_their_module_and_its_changes(left, plans):
    models, x = [mlp().eval(), mlp().eval()], torch.randn(300, 40)
    with torch.no_grad():
        for model in models * 2:
            same(frozen(model)(x), model(x))
        assert [len(plan.inputs) for plan in plans] == [1, 1]
        assert "packed once" in plans[0].explain()
        models[0].load_state_dict(mlp().state_dict())
        models[1][0].weight.data = torch.randn(128, 40) / 8
        for model in models:
            same(frozen(model)(x), model(x))
    models[0](x).sum().backward()
    torch.optim.AdamW(models[0].parameters(), 0.01, fused=True).step()
    with torch.no_grad():
        same(frozen(models[0])(x), models[0](x), 1e-4)
    with torch.inference_mode():
        made_inside = mlp()
        for _ in range(2):
            same(frozen(made_inside)(x), made_inside(x))
            made_inside.load_state_dict(mlp().state_dict())
    same(trained(models[0], x, frozen), trained(models[0], x, lambda function: function), 2e-4)
    assert not left()


def test_a_freed_modules_plans_are_dropped(left):
    def count():
        return sum(len(runs._runs) for runs in freezing._all_runs())

    model = mlp()
    with torch.no_grad():
        frozen(model)(torch.randn(300, 40))
    gc.collect()
    before = count()
    model[0].weight.data = torch.zeros(128, 40)
    gc.collect()
    assert count() == before - 1


def test_frozen_convolutions_are_near_float64s(left):
    layers = [nn.Conv2d(before, 48, 3, padding=1) for before in (32, 48)]
    model, x = nn.Sequential(layers[0], nn.ReLU(), layers[1]), torch.randn(2, 32, 30, 27)
    with torch.no_grad():
        same(frozen(model)(x), copy.deepcopy(model).double()(x.double()).float(), 5e-6)
