"""Time models under torch.compile(backend="erased"), beside eager torch and Inductor.

Usage: [PATTERN]. With no pattern, the table in docs/performance.md is written again.
"""

import functools
import re
import statistics
import sys
import time
import timeit

import torch
import transformers
from torch import nn

from .timing import replace_table

ROUNDS, ROUND_SECONDS = 31, 0.06
BACKENDS = "erased", "inductor"


# A case is what to compile, and a function that calls that and gives a tensor.
def inference(model, *inputs):
    return model.eval(), torch.no_grad()(lambda run: run(*inputs))


def pretrained(kind, name, output, batch, length):
    model = getattr(transformers, kind).from_pretrained(name).eval()
    tokens = torch.randint(1000, 20000, (batch, length))
    options = {"attention_mask": torch.ones_like(tokens), "use_cache": False}
    return model, torch.no_grad()(lambda run: run(tokens, **options)[output])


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

    def step(loss):
        model.zero_grad()
        loss(x, labels).backward()
        return next(model.parameters()).grad

    return lambda x, y: nn.functional.cross_entropy(model(x), y), step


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
    "MiniLM-L6-v2, 1 x 128": lambda: minilm(1, 128),
    "MiniLM-L6-v2, 8 x 128": lambda: minilm(8, 128),
    "distilgpt2, 1 x 32 tokens": lambda: distilgpt2(1, 32),
    "distilgpt2, 1 x 128": lambda: distilgpt2(1, 128),
    "distilgpt2, 4 x 128": lambda: distilgpt2(4, 128),
    "MLP training step, 64 rows, 256 wide": lambda: training(mlp(256), torch.randn(64, 784)),
    "MLP training step, 512 rows, 1024 wide": lambda: training(mlp(1024), torch.randn(512, 784)),
    "MLP, 1 row, 256 wide": lambda: inference(mlp(256), torch.randn(1, 784)),
    "CNN, 32 images": lambda: inference(cnn(), torch.randn(32, 3, 32, 32)),
    "CNN training step, 32 images": lambda: training(cnn(), torch.randn(32, 3, 32, 32)),
    "Pointwise, 7 ops on 2048 x 2048": lambda: inference(Pointwise(), *torch.randn(2, 2048, 2048)),
}


def seconds(call):
    once = timeit.timeit(call, number=1)
    return statistics.median(timeit.repeat(call, number=1, repeat=int(ROUND_SECONDS / once) + 1))


def measure(build, backends=BACKENDS):
    """erased's median time, each backend's median ratio to it, and the times of first calls."""
    torch.manual_seed(0)
    torch.compiler.reset()
    model, use = build()
    calls, firsts = {"eager": functools.partial(use, model)}, {}
    expected = calls["eager"]()
    for backend in backends:
        calls[backend] = functools.partial(use, torch.compile(model, backend=backend))
        started = time.perf_counter()
        result = calls[backend]()
        firsts[backend] = time.perf_counter() - started
        torch.testing.assert_close(result, expected, rtol=1e-3, atol=1e-3)
    rounds = [{name: seconds(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    ratios = {name: statistics.median(x[name] / x["erased"] for x in rounds) for name in calls}
    return statistics.median(x["erased"] for x in rounds), ratios, firsts


def main(pattern=""):
    torch.compiler.config.force_disable_caches = True  # so that a first call is one
    rows = [
        "| Model | erased, ms | Eager | Inductor | First call, s | Inductor's, s |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name in filter(re.compile(pattern).search, MODELS):
        taken, ratios, firsts = measure(MODELS[name])
        cells = [name, f"{taken * 1e3:.3g}", f"{ratios['eager']:.2f}", f"{ratios['inductor']:.2f}"]
        cells += [f"{first:.1f}" for first in firsts.values()]
        rows.append(f"| {' | '.join(cells)} |")
        print(rows[-1], flush=True)
    if not pattern:
        replace_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
