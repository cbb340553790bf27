"""torch.compile(backend="erased") behaves as eager does, and says what it left to torch."""

import ast
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import ROOT, run_examples
from torch import nn
from torch_modules import compiled, mlp, same, trained

import erased as er
from erased.integrations.pytorch import lowering, run


def cnn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3),
        nn.GroupNorm(2, 8), nn.Hardswish(), nn.Flatten(), nn.Linear(8 * 5 * 5, 10),
    )  # fmt: skip


def formula(x):
    return (x.sin() * 2 + x).softmax(-1)


def test_an_mlp_trains_with_nothing_left_to_torch(left, caplog):
    model, x = mlp(), torch.randn(300, 40)
    same(trained(model, x, compiled), trained(model, x, lambda function: function))
    lines = [x.message for x in caplog.records if x.name == "erased.torch"]
    assert len(lines) >= 3 and all(line.endswith("nothing") for line in lines)


@pytest.mark.parametrize("memory", [torch.contiguous_format, torch.channels_last])
def test_a_cnn_is_all_planned(left, memory):
    model, x = cnn().eval(), torch.randn(40, 3, 16, 16).to(memory_format=memory)
    with torch.no_grad():
        same(compiled(model)(x), model(x))
    assert not left()


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda x, k: torch.select_scatter(x * 2, x[0] + 1, 0, k) * 2, 100),
        (lambda x, k: x.to(torch.int8).clamp(max=k) * 2 + 1, 128),
        (lambda x, k: (x * 2).to(torch.uint8).masked_fill(x > 3, k) + 1, 300),
        (lambda x, k: torch.nn.functional.pad(x * 2 + 1, (-k, 6)) * 2, 5),
    ],
)
def test_a_symbolic_integer_that_goes_out_of_range(function, bad):
    model, x = torch.compile(function, backend="erased"), torch.arange(12.0).reshape(4, 3)
    for k in (0, 2, 3):
        same(model(x, k), function(x, k))
    for call in (function, model):
        with pytest.raises((IndexError, RuntimeError)):
            call(x, bad)


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_weight_norm_of_a_vector(dynamic):
    model, x = nn.utils.parametrizations.weight_norm(nn.LayerNorm(4)), torch.randn(3, 4)

    def function(x):
        return model(x) * 2 + (x[:, :1] * 1e20).norm(dim=1, keepdim=True) / 1e20

    same(torch.compile(function, backend="erased", dynamic=dynamic)(x), function(x))


@pytest.mark.parametrize(("is_causal", "shared"), [(False, 4), (True, 2)])
def test_long_attention_stores_no_scores(left, plans, is_causal, shared):
    def attend(*xs):
        return nn.functional.scaled_dot_product_attention(*xs, is_causal=is_causal, enable_gqa=True)

    xs = [torch.randn(1, heads, 2100, 16, requires_grad=True) for heads in (4, shared, shared)]
    results = [way(*xs) for way in (compiled(attend), attend)]
    same(*results)
    same(*[torch.autograd.grad(y.square().sum(), xs) for y in results], 1e-4)
    assert not left() and max(plan.scratch_bytes for plan in plans) < 4 * 2100 * 2100 * 4 / 2


@pytest.mark.usefixtures("any_size")
def test_windows_at_the_edges(left):
    f, x = nn.functional, torch.ones(1, 1, 7, requires_grad=True)
    kernel, falling = torch.tensor([[[1.0, 2, 4, 8]]]), -torch.arange(1.0, 6)[None, None]
    compiled(lambda x: f.conv1d(x, kernel, None, 3, 1))(x).sum().backward()
    assert x.grad.tolist() == [[[2, 4, 9, 2, 4, 8, 0]]]
    assert compiled(lambda x: f.max_pool1d(x, 3, 3, 1, ceil_mode=True))(falling).tolist() == [
        [[-1, -3]]
    ]
    average = compiled(lambda x: f.avg_pool1d(f.pad(x, (1, 1)), 2, 1, count_include_pad=False))
    assert average(torch.tensor([[[4.0, 8]]])).tolist() == [[[2, 6, 4]]]
    assert not left()


def test_a_cnn_trains(left):
    model, x = cnn(), torch.randn(40, 3, 16, 16)
    same(trained(model, x, compiled), trained(model, x, lambda function: function), 2e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
def test_a_transformer_layer(left, mode, dtype):
    layer = nn.TransformerDecoderLayer(64, 4, 128, batch_first=True, dtype=dtype).eval()
    with mode():
        x, memory = torch.randn(2, 3, 20, 64, dtype=dtype)
        same(compiled(layer)(x, memory), layer(x, memory), 80 * torch.finfo(dtype).eps ** 0.9)
    assert not left() or "this CPU's own" in left()


def test_random_numbers_and_rare_ops_stay_with_torch(left):
    def function(x):
        return formula(formula(x + torch.rand_like(x)).cummax(0).values + torch.randn(x.shape))

    x, results = torch.randn(50, 50), []
    for way in (function, compiled(function)):
        torch.manual_seed(1)
        results.append(way(x))
    same(*results)
    assert left() == "1 rand_like, 1 cummax, 1 randn (erased has no such op)"


def test_the_manuals_examples(left):
    run_examples(page := ROOT / "docs/pytorch.md")
    assert f"left to torch: {left()}\n" in page.read_text("utf-8")


def test_a_small_run_stays_with_torch(left, plans):
    same(compiled(lambda x: x + 1)(torch.ones(3)), torch.full([3], 2.0))
    assert left() == "1 add.Tensor (too small to pay)" and not plans


def test_other_dtypes_stay_with_torch(left):
    def function(x):
        return formula((x * x).abs())

    x = torch.randn(5, 5, dtype=torch.complex64)
    same(compiled(function)(x), function(x))
    assert left() == "1 mul.Tensor, 1 abs (of torch.complex64)"


def test_a_rule_that_breaks_costs_only_its_node(left, monkeypatch, any_size):
    monkeypatch.setitem(lowering.RULES, torch.ops.aten.sin.default, lambda *_: 1 / 0)
    x = torch.randn(5, 5)
    same(compiled(formula)(x), formula(x))
    assert left() == "1 sin (ZeroDivisionError: division by zero)"


def test_a_line_is_logged_once(left, caplog):
    function = compiled(formula)
    for _ in range(3):
        function(torch.randn(5, 5))
    lines = [x.message for x in caplog.records if x.name == "erased.torch"]
    assert lines == ["4 of 4 ops planned; left to torch: nothing"]


def test_one_plan_serves_changing_shapes(left, plans, monkeypatch):
    monkeypatch.setattr(run, "MAX_LAYOUTS", 4)
    function = torch.compile(formula, backend="erased", dynamic=True)
    for rows in [2, 3, 2, 3, *range(10, 40), 2]:
        x = torch.randn(rows, 50 - rows)
        same(function(x), formula(x))
    assert len(plans) == 1 and not left()


def decode(x, keys, position):
    keys = torch.cat([keys, x[:, None]], 1)
    heads = keys.view(len(x), -1, 2, 4).transpose(1, 2)
    mask = torch.arange(position, position + keys.shape[1]) % 3 > 0
    attended = nn.functional.scaled_dot_product_attention(
        heads[:, :, -1:], heads, heads, mask[None]
    )
    return attended.flatten(1).var(1) / position, keys[:, keys.shape[1] // 2 :].mT * 2, keys


def test_a_growing_cache(left, plans):
    function, keys = torch.compile(decode, backend="erased", dynamic=True), torch.randn(3, 5, 8)
    for position in range(2, 30):
        x = torch.randn(3, 8)
        same(function(x, keys, position), expected := decode(x, keys, position))
        keys = expected[-1]
        assert not left()
    assert len(plans) == 1


def test_training_on_batches_of_many_sizes(left, plans):
    model = mlp()

    def loss(x):
        return nn.functional.mse_loss(model(x), x[:, :10])

    function = torch.compile(loss, backend="erased", dynamic=True)
    for rows in (5, 6, 33, 2, 300):
        x, weights = torch.randn(rows, 40), [*model.parameters()]
        same(*[torch.autograd.grad(way(x), weights) for way in (function, loss)])
        assert not left()
    assert len(plans) == 2


def test_a_rule_that_decides_by_a_size_gets_a_plan_for_each_side(left, plans):
    def function(x, y):
        return torch.cat([x[3:], y]).sin().cos()[::4] + 1

    dynamic = torch.compile(function, backend="erased", dynamic=True)
    for n in (9, 3, 2, 10, 3, 11):
        x, y = torch.randn(n, 6), torch.randn(2, 6)
        same(dynamic(x, y), function(x, y))
        assert not left()


def test_extents_and_numbers_that_change_are_not_stale(left):
    def function(x, scale):
        return (x[1:] * scale + torch.arange(x.shape[1])).reshape(-1).cumsum(0) / x.shape[0]

    dynamic = torch.compile(function, backend="erased", dynamic=True)
    for shape, scale in [((4, 5), 2), ((4, 5), 3), ((6, 3), 3), ((6, 3), 0.5), ((6, 3), 0.25)]:
        x = torch.randn(shape)
        same(dynamic(x, scale), function(x, scale))
        assert not left()


def test_a_shape_that_depends_on_data(left):
    def function(x):
        return formula(formula(x)[x > 0])

    whole = torch.compile(function, backend="erased", fullgraph=True)
    for x in torch.randn(3, 9, 9):
        same(whole(x), function(x))


def test_inputs_of_any_strides_and_address(left):
    def function(x, y):
        return formula(x @ y + y[0]) * x

    room = torch.randn(210, 420)
    odd = torch.frombuffer(bytearray(1) + room.numpy().tobytes(), dtype=room.dtype, offset=1)
    odd = odd.view(room.shape)
    for x in (room[:, ::2], room.T[5:215], room[:1, :210].expand(210, 210), odd[:, :210]):
        same(compiled(function)(x, x.T / 9), function(x, x.T / 9), 1e-3)
        assert not left()


@pytest.mark.parametrize("first", [[0, 1], [0, 9]], ids=["planned", "unplanned"])
def test_a_bad_index_raises_what_eager_does(left, first):
    table = torch.randn(4, 3)
    function = compiled(lambda rows: formula(nn.functional.embedding(rows, table)))
    if max(first) < len(table):
        function(torch.tensor(first))
    with pytest.raises(IndexError, match="index out of range in self"):
        function(torch.tensor([0, 9]))
    same(function(torch.tensor([3, 1])), formula(table[[3, 1]]))
    assert not left()


def test_results_outlive_later_calls_from_many_threads(left):
    model, inputs = mlp().requires_grad_(False), torch.randn(24, 300, 40)
    function = compiled(model)
    function(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        same(list(pool.map(function, inputs)), list(map(model, inputs)))


def test_torch_finds_the_backend_with_no_import_compiler_or_thread_of_ours():
    script = """if True:
        import os, sys, threading
        import erased
        assert "torch" not in sys.modules
        import torch
        x = torch.ones(900, 900)
        count = lambda: len(os.listdir("/proc/self/task")) - threading.active_count()
        expected = (x @ x).exp().clamp(max=2)
        function = torch.compile(lambda x: (x @ x).exp().clamp(max=2), backend="erased")
        threads = count()
        assert function(x).equal(expected) and count() == threads
        assert "erased.integrations.pytorch.replay" in sys.modules
    """
    settings = os.environ | {"CXX": "/no/compiler"}
    subprocess.run([sys.executable, "-c", script], check=True, env=settings)


def test_the_backend_uses_only_public_names():
    folder = ROOT / "erased/integrations/pytorch"
    nodes = [
        x for path in folder.rglob("*.py") for x in ast.walk(ast.parse(path.read_text("utf-8")))
    ]
    imports = {x.module for x in nodes if isinstance(x, ast.ImportFrom)}
    assert {x for x in imports if x.startswith("erased.") and "pytorch" not in x} == set()
    for name, module in [("er", er), ("ops", er.ops)]:
        used = {
            x.attr for x in nodes if isinstance(x, ast.Attribute) and ast.unparse(x.value) == name
        }
        assert used and used <= set(module.__all__)
