"""Time erased beside its peers, check the results, and rewrite the tables and the chart of
docs/performance.md."""

import argparse
import contextlib
import copy
import functools
import statistics
import time
import timeit

import jax
import numba
import numpy as np
import torch
from matplotlib import pyplot

import erased as er

from .benchmarks.calls import NewShapes, SmallCalls
from .drawn import KINDS
from .timing import PAGE, replace_table, row, table
from .whole import PROGRAMS

ROUNDS, ROUND_SECONDS = 3, 0.03
SETTLE_SECONDS = 0.12  # for the last library's workers to stop spinning


def function_of(case, module, formula, body=""):
    scope = {"m": module, "np": np, "prange": numba.prange}
    exec(
        f"def function({', '.join('xyz'[: len(case.arrays)])}):{body or f' return {formula}'}",
        scope,
    )
    return scope["function"]


def on_erased(case):
    program = er.trace(function_of(case, np, case.formula), *case.arrays)
    (result,) = program.compile(*case.arrays).outputs
    plan = program.compile(*case.arrays, out=er.Layout(result.dtype, result.shape))
    return functools.partial(plan, *case.arrays)


def on_numpy(case):
    function = function_of(case, np, case.formula)
    return lambda: np.ascontiguousarray(function(*case.arrays))


def on_torch(case, compiles=False):
    function = function_of(case, torch, f"({case.torch or case.formula}).contiguous()")
    function = torch.compile(function) if compiles else function
    return functools.partial(function, *map(torch.from_numpy, case.arrays))


def on_jax(case):
    function = jax.jit(function_of(case, jax.numpy, case.jax or case.formula))
    inputs = list(map(jax.numpy.array, case.arrays))
    return lambda: function(*inputs).block_until_ready()


def jitted(function, use, expected):
    """Numba's call and the time of its first, or Nones. In parallel, it can fail on a broadcast,
    and get overlapping views wrong."""
    for parallel in (True, False):
        call = functools.partial(use, numba.njit(function, parallel=parallel))
        with contextlib.suppress(numba.TypingError, AssertionError):
            first = timeit.timeit(call, number=1)
            if agree(call, expected):
                return call, first
    return None, None


def on_numba(case):
    if case.loops is None:
        return None
    function = function_of(case, np, f"np.ascontiguousarray({case.formula})", case.loops)
    return jitted(function, lambda way: way(*case.arrays), on_numpy(case)())[0]


PEERS = {
    "NumPy": on_numpy,
    "PyTorch": on_torch,
    "`torch.compile`": functools.partial(on_torch, compiles=True),
    "JAX": on_jax,
    "Numba": on_numba,
}


def seconds(call):
    time.sleep(SETTLE_SECONDS)
    once = min(timeit.repeat(call, number=1, repeat=2))
    return min([once, *timeit.repeat(call, number=1, repeat=int(ROUND_SECONDS / once))])


def agree(call, expected):
    """A long sum of float32 drifts in NumPy."""
    tolerance = 5e-3 if expected.itemsize <= 4 or expected.dtype == "c8" else 1e-6
    scale = tolerance * np.abs(expected.astype("c16")).mean()
    return np.allclose(np.asarray(call()), expected, tolerance, scale)


def ratios_of(calls):
    """erased's best time, and each other one's over that."""
    calls = {name: call for name, call in calls.items() if call}
    expected = np.asarray(calls["NumPy"]())
    assert not [name for name, call in calls.items() if not agree(call, expected)]
    rounds = [{name: seconds(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    best = {name: min(times[name] for times in rounds) for name in calls}
    ours = best.pop("erased")
    return ours, {name: taken / ours for name, taken in best.items()}


def mean(ratios):
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""


def microseconds(taken):
    return f"{float(f'{taken * 1e6:.2g}'):g}"


def draw(results):
    figure, axes = pyplot.subplots(figsize=(8, 0.4 * len(results) + 1.2), layout="constrained")
    for place, (peer, marker) in enumerate(zip(PEERS, "os^Dv", strict=True)):
        points = [
            (ratios[peer], n + (place - 2) / 7)
            for n, cases in enumerate(results.values())
            for ratios in cases
            if peer in ratios
        ]
        axes.scatter(
            *zip(*points, strict=True), s=14, marker=marker, label=peer.strip("`"), zorder=3
        )
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(results)), list(results))
    axes.set_xlabel("Peer's time over erased's (right of the line, erased is faster)")
    axes.invert_yaxis()
    axes.grid(alpha=0.3, axis="x")
    figure.legend(loc="outside upper right", ncols=len(PEERS), frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=90)


def kernels(seed, count):
    rows, results = table("Kind", *PEERS, "The fastest", "Worst case", "Cases lost"), {}
    for number, (kind, make) in enumerate(KINDS.items()):
        results[kind] = cases = []
        for index in range(count):
            case = make(np.random.default_rng([seed, number, index]))
            calls = {name: setup(case) for name, setup in ({"erased": on_erased} | PEERS).items()}
            cases.append(ratios_of(calls)[1])
            winner = min(cases[-1], key=cases[-1].get)
            shapes = [x.shape for x in case.arrays]
            print(
                f"{cases[-1][winner]:.2f} {winner}: {case.arrays[0].dtype} {shapes} {case.formula}"
            )
        least = [min(ratios.values()) for ratios in cases]
        means = [mean([ratios[peer] for ratios in cases if peer in ratios]) for peer in PEERS]
        lost = sum(ratio < 1 for ratio in least)
        rows.append(row(kind, *means, mean(least), f"{min(least):.2f}", f"{lost} of {count}"))
    draw(results)
    return rows


def on_copies(arguments, function):
    return function(*map(copy.copy, arguments))


def programs(seed, _count):
    rows = table("Program", "erased, ms", "NumPy", "Numba", "First call, ms", "Numba's, ms")
    for name, (function, make) in PROGRAMS.items():
        use = functools.partial(on_copies, make(np.random.default_rng(seed)))
        ways = {"erased": er.fuse(function), "NumPy": function}
        calls = {key: functools.partial(use, way) for key, way in ways.items()}
        our_first = timeit.timeit(calls["erased"], number=1)
        calls["Numba"], their_first = jitted(function, use, use(function))
        ours, ratios = ratios_of(calls)
        theirs = [f"{ratios[x]:.2f}" if x in ratios else "refused" for x in ("NumPy", "Numba")]
        times = [f"{x * 1e3:.0f}" if x else "" for x in (ours, our_first, their_first)]
        rows.append(row(name, times[0], *theirs, *times[1:]))
    return rows


def small_calls(_seed, _count):
    (small := SmallCalls()).setup()
    x, dest = small.x, small.dest
    plan = er.FusedPlan([("add", 0, 1)], x, x)
    jobs = {
        "`np.add` with `out=`, for comparison": functools.partial(np.add, x, x, dest),
        "A plan's `execute`": functools.partial(plan.execute, dest, x, x),
        "`zip_into`": functools.partial(er.zip_into, "add", dest, x, x),
        "`er.ops.add`": functools.partial(er.ops.add, x, x),
        "`er.ops.take`": functools.partial(er.ops.take, x, small.indices),
        "A later call of a fused function of 9 ops": functools.partial(small.fused, x),
    }
    rows = table("Call", "µs")
    for name, job in jobs.items():
        number = timeit.Timer(job).autorange()[0] // 20 + 1
        best = min(timeit.repeat(job, number=number, repeat=50)) / number
        rows.append(row(name, microseconds(best)))
    first = microseconds(small.track_first_fused_call())
    return [*rows, row("The first call of one of 27 ops, which compiles it", first)]


def new_shapes(_seed, _count):
    indices, rows = np.array([1, 0, 1]), table("On a new shape", "µs", "NumPy's whole call")
    for name, label, numpys in [
        ("add", "`er.ops.add`", lambda x: np.add(x, x)),
        ("reduce_sum", "`er.ops.reduce_sum`", lambda x: np.sum(x, 0)),
        ("transpose", "`er.ops.transpose`", lambda x: x.T.copy()),
        ("take", "`er.ops.take`", lambda x: np.take(x, indices, 0)),
        ("matmul", "`er.ops.matmul`, beside `np.tensordot`", lambda x: np.tensordot(x, x.T, 1)),
        ("einsum", "`er.ops.einsum` of two", lambda x: np.einsum("ij,kj", x, x)),
        ("ReducePlan", "Making a `ReducePlan`", None),
        ("DotPlan", "Making a `DotPlan`", None),
        ("transformer block", "Binding a transformer block", None),
    ]:
        (shapes := NewShapes()).setup(name)
        sweep, cells = functools.partial(shapes.time_calls, name), ["", ""]
        for place, call in enumerate(filter(None, (shapes.call, numpys))):
            shapes.call = call
            best = min(timeit.repeat(sweep, number=1, repeat=7)) / len(shapes.operands)
            cells[place] = microseconds(best)
        rows.append(row(label, *cells))
    return rows


def main():
    parts = {part.__name__: part for part in (small_calls, new_shapes, programs, kernels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--count", type=int, default=8, help="cases of each kind")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    er.show_config()
    for name in options.only or parts:
        rows = parts[name](options.seed, options.count)
        print(*rows, sep="\n", flush=True)
        replace_table(rows)


if __name__ == "__main__":
    main()
