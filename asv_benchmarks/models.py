"""Time models and layers under erased's torch backend, beside eager, Inductor and ONNX Runtime.

Usage: [PATTERN]. With no pattern, the tables in docs/performance.md are written again.
"""

import functools
import re
import statistics
import sys
import time
import timeit

import onnxruntime
import torch
import transformers
from torch import nn

from .timing import replace_table, row, table

ROUNDS, ROUND_SECONDS = 15, 0.06
PEERS = "eager", "inductor", "onnxruntime"
FREEZING = {"erased": "freeze", "inductor": "freezing"}  # each backend's option


# A case is what to compile, its inputs, and for training a function that runs that on those.
def inference(model, *inputs):
    return model.eval(), inputs, None


class OneOutput(nn.Module):
    """A model of transformers, from tensors to a tensor."""

    def __init__(self, model, output):
        super().__init__()
        self.model, self.output = model, output

    def forward(self, tokens, mask):
        return self.model(tokens, attention_mask=mask, use_cache=False)[self.output]


def pretrained(kind, name, output, batch, length):
    model = OneOutput(getattr(transformers, kind).from_pretrained(name), output)
    tokens = torch.randint(1000, 20000, (batch, length))
    return inference(model, tokens, torch.ones_like(tokens))


def resnet(depths, kind):
    widths = [width * (4 if kind == "bottleneck" else 1) for width in (64, 128, 256, 512)]
    config = transformers.ResNetConfig(depths=depths, hidden_sizes=widths, layer_type=kind)
    stages = transformers.ResNetModel(config)
    model = nn.Sequential(stages.embedder, *stages.encoder.stages)
    return inference(model, torch.randn(1, 3, 224, 224))


def minilm(*shape):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return pretrained("AutoModel", name, "last_hidden_state", *shape)


def distilgpt2(*shape):
    return pretrained("AutoModelForCausalLM", "distilbert/distilgpt2", "logits", *shape)


def mlp(width):
    return nn.Sequential(
        nn.Linear(784, width), nn.GELU(), nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(),
        nn.Linear(width, 10),
    )  # fmt: skip


def training(model, x):
    """The loss and its gradients. The optimiser is left out, so each call has the same result."""
    labels = torch.randint(10, x.shape[:1])

    def step(loss, *inputs):
        model.zero_grad()
        loss(*inputs).backward()
        return next(model.parameters()).grad

    return lambda x, y: nn.functional.cross_entropy(model(x), y), (x, labels), step


def cnn():
    layers = [
        layer
        for before, after in [(3, 16), (16, 32), (32, 64)]
        for layer in (
            nn.Conv2d(before, after, 3, 1, 1),
            nn.BatchNorm2d(after),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
    ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 10))


class Pointwise(nn.Module):
    def forward(self, x, y):
        return torch.sigmoid(x) * torch.tanh(y) + 0.5 * (x - y).clamp(min=0) * x


MODELS = {
    "MiniLM-L6-v2, 1 x 32 tokens": lambda: minilm(1, 32),
    "MiniLM-L6-v2, 8 x 128": lambda: minilm(8, 128),
    "distilgpt2, 1 x 32 tokens": lambda: distilgpt2(1, 32),
    "distilgpt2, 1 x 128": lambda: distilgpt2(1, 128),
    "ResNet-18, 1 image": lambda: resnet([2, 2, 2, 2], "basic"),
    "ResNet-50, 1 image": lambda: resnet([3, 4, 6, 3], "bottleneck"),
    "MLP training step, 64 rows, 256 wide": lambda: training(mlp(256), torch.randn(64, 784)),
    "MLP training step, 512 rows, 1024 wide": lambda: training(mlp(1024), torch.randn(512, 784)),
    "MLP, 1 row, 256 wide": lambda: inference(mlp(256), torch.randn(1, 784)),
    "CNN, 32 images": lambda: inference(cnn(), torch.randn(32, 3, 32, 32)),
    "CNN training step, 32 images": lambda: training(cnn(), torch.randn(32, 3, 32, 32)),
    "Pointwise, 7 ops on 2048 x 2048": lambda: inference(Pointwise(), *torch.randn(2, 2048, 2048)),
}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def layer(shape, *modules):
    return lambda: inference(nn.Sequential(*modules), torch.randn(shape))


def attention(shape, is_causal):
    attend = nn.functional.scaled_dot_product_attention
    return layer((3, *shape), Function(lambda x: attend(*x.unbind(), is_causal=is_causal)))


LAYERS = {
    "Linear and GELU, 128 x 768 to 3072": layer((128, 768), nn.Linear(768, 3072), nn.GELU()),
    "Linear, 1 x 768 to 32,000": layer((1, 768), nn.Linear(768, 32000)),
    "3 x 3 convolution, 128 x 28²": layer(
        (1, 128, 28, 28), nn.Conv2d(128, 128, 3, 1, 1), nn.ReLU()
    ),
    "1 x 1 convolution, 256 x 56² to 64": layer((1, 256, 56, 56), nn.Conv2d(256, 64, 1), nn.ReLU()),
    "Depthwise 3 x 3, 192 x 56²": layer((1, 192, 56, 56), nn.Conv2d(192, 192, 3, 1, 1, groups=192)),
    "The same, at a stride of 2": layer((1, 192, 56, 56), nn.Conv2d(192, 192, 3, 2, 1, groups=192)),
    "Max pooling, 4 x 64 x 112²": layer((4, 64, 112, 112), nn.MaxPool2d(3, 2, 1)),
    "Attention, 12 heads of 512 x 64": attention((1, 12, 512, 64), False),
    "Causal attention, 8 of 1024 x 64": attention((1, 8, 1024, 64), True),
    "Top 50 of 256 rows of 8,000": layer((256, 8000), Function(lambda x: x.topk(50).values)),
}


def seconds(call):
    once = timeit.timeit(call, number=1)
    return statistics.median(timeit.repeat(call, number=1, repeat=int(ROUND_SECONDS / once) + 1))


def on_onnxruntime(model, inputs):
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        exported = torch.onnx.export(model, inputs, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows the next
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString(), options)
    feed = {name.name: x.numpy() for name, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def measure(build):
    """erased's median time, each peer's median ratio to it, and the times of first calls."""
    torch.manual_seed(0)
    torch.compiler.reset()
    model, inputs, step = build()
    use = step or torch.no_grad()(lambda run, *inputs: run(*inputs))
    calls, firsts = {"eager": functools.partial(use, model, *inputs)}, {}
    expected = calls["eager"]()
    for backend, option in FREEZING.items():
        compiled = torch.compile(model, backend=backend, options={option: not step})
        calls[backend] = functools.partial(use, compiled, *inputs)
    if not step:
        calls["onnxruntime"] = on_onnxruntime(model, inputs)
    for name, call in calls.items():
        started = time.perf_counter()
        result = call()
        firsts[name] = time.perf_counter() - started
        torch.testing.assert_close(result, expected, rtol=1e-3, atol=1e-3)
    rounds = [{name: seconds(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    ratios = {name: statistics.median(x[name] / x["erased"] for x in rounds) for name in calls}
    return statistics.median(x["erased"] for x in rounds), ratios, firsts


def main(pattern=""):
    torch.compiler.config.force_disable_caches = True  # so that a first call is one
    for kind, cases in ("Model", MODELS), ("Layer", LAYERS):
        rows = table(
            kind,
            "erased, ms",
            "Eager",
            "Inductor",
            "ONNX Runtime",
            "First call, s",
            "Inductor's, s",
        )
        for name in filter(re.compile(pattern).search, cases):
            taken, ratios, firsts = measure(cases[name])
            cells = [f"{ratios[x]:.2f}" if x in ratios else "" for x in PEERS]
            cells += [f"{firsts[x]:.1f}" for x in FREEZING]
            rows.append(row(name, f"{taken * 1e3:.3g}", *cells))
            print(rows[-1], flush=True)
        if not pattern:
            replace_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
