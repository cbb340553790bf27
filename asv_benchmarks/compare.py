"""Time the benchmark cases beside the installed peers, check the results, and write the table in
docs/performance.md and the chart beside it."""

import functools
import importlib
import importlib.util
import time
import timeit

import numpy as np
from matplotlib import pyplot

import erased as er

from .benchmarks.cases import CASES
from .timing import PAGE, SETTLE_SECONDS, replace_table

ROUNDS = 3
ROUND_SECONDS = 0.04


def on_numpy(formula, arrays):
    return lambda: np.ascontiguousarray(formula(np, *arrays))


def on_torch(formula, arrays):
    torch = importlib.import_module("torch")
    tensors = [torch.from_numpy(array) for array in arrays]
    return lambda: formula(torch, *tensors).contiguous()


def on_jax(formula, arrays):
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(functools.partial(formula, jax.numpy))
    inputs = list(map(jax.numpy.array, arrays))
    return lambda: compiled(*inputs).block_until_ready()


PEERS = {
    name: setup
    for name, module, setup in [
        ("NumPy", "numpy", on_numpy),
        ("PyTorch", "torch", on_torch),
        ("JAX", "jax", on_jax),
    ]
    if importlib.util.find_spec(module)
}


def seconds(call):
    time.sleep(SETTLE_SECONDS)
    once = min(timeit.repeat(call, number=1, repeat=2))
    number = max(1, int(ROUND_SECONDS / 10 / once))
    repeat = max(1, min(10, int(ROUND_SECONDS / once)))
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def measure(case):
    """Each library's best time. All of them allocate their result."""
    arrays = case.inputs()
    views = case.views(*arrays)
    calls = {"erased": functools.partial(case.plan(*views), *views)}
    calls |= {name: setup(case.formula, arrays) for name, setup in PEERS.items()}
    for call in calls.values():
        np.testing.assert_allclose(calls["erased"](), np.asarray(call()), rtol=2e-3, atol=1e-5)
    rounds = [{name: seconds(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in calls}


def draw(results):
    figure, axes = pyplot.subplots(figsize=(8, 0.27 * len(results) + 1.2), layout="constrained")
    for peer, marker in zip(PEERS, "os^", strict=False):
        axes.scatter(
            [times[peer] / times["erased"] for times in results.values()],
            list(results),
            marker=marker,
            label=peer,
            zorder=3,
        )
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick}x" for tick in ticks])
    axes.set_xlabel("Peer's time over erased's (right of the line, erased is faster)")
    axes.margins(y=0.02)
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=len(PEERS), frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=90)


def main():
    er.show_config()
    rows = [f"| Case | erased, µs | {' | '.join(PEERS)} |", "|---|--:|" + "--:|" * len(PEERS)]
    results = {}
    for number, (name, case) in enumerate(CASES.items(), 1):
        times = results[name] = measure(case)
        ratios = " | ".join(f"{times[peer] / times['erased']:.2f}" for peer in PEERS)
        microseconds = float(f"{times['erased'] * 1e6:.3g}")
        rows.append(f"| {name} | {microseconds:g} | {ratios} |")
        print(f"[{number}/{len(CASES)}] {rows[-1]}", flush=True)
    replace_table(rows)
    draw(results)


if __name__ == "__main__":
    main()
