"""Time random ops, shapes, dtypes and strides beside NumPy, check them, and list the losses."""

import argparse
import collections
import functools
import math
import statistics
import time

import numpy as np

import erased as er
from erased import ops

CLIFF = 1 / 1.1  # NumPy's time over erased's
ROUND_SECONDS = 0.002
FLOATS = ["f4", "f8", "f4", "f8", "f2"]
INTEGERS = ["u1", "i2", "i4", "i8"]
REALS = FLOATS + INTEGERS
NUMBERS = [*REALS, "c8", "c16"]
ANY = [*NUMBERS, "?"]


def same_name(name, dtypes, arity):
    return dtypes, lambda m, x, y, axis, rows: getattr(m, name)(*(x, y)[:arity])


def reduction(name, ours, dtypes):
    return (
        dtypes,
        lambda m, x, y, axis, rows: (
            getattr(x, name)(axis) if m is np else getattr(ops, ours)(x, axis)
        ),
    )


def conversion(dtypes, target):
    return dtypes, lambda m, x, y, axis, rows: x.astype(target) if m is np else m.convert(x, target)


def broadcast(m, x, y, axis, rows):
    return m.add(x, y[(slice(None),) * axis + (slice(1),)])


def flip(m, x, y, axis, rows):
    return np.flip(x, axis).copy() if m is np else m.reverse(x, axis)


def pad(m, x, y, axis, rows):
    return np.pad(x, 1) if m is np else ops.pad(x, x.dtype.type(0), [1] * x.ndim, [1] * x.ndim)


def every_other(m, x, y, axis, rows):
    if m is np:
        return x[(slice(None),) * axis + (slice(None, None, 2),)].copy()
    return ops.slice(x, [0] * x.ndim, x.shape, [1 + (n == axis) for n in range(x.ndim)])


def update(m, x, y, axis, rows):
    half = (slice(None),) * axis + (slice(x.shape[axis] // 2),)
    if m is ops:
        return ops.dynamic_update_slice(x, y[half], [0] * x.ndim)
    (x := x.copy())[half] = y[half]
    return x


def contract(m, x, y, axis, rows):
    """With a vector, so that the work stays in proportion to the size."""
    vector = y[(0,) * axis + (slice(None),) + (0,) * (x.ndim - axis - 1)]
    return (np.tensordot if m is np else ops.dot_general)(x, vector, (axis, 0))


def index_add(m, x, y, axis, rows):
    if m is ops:
        return ops.index_add(x, rows, y, axis)
    np.add.at(x := x.copy(), (slice(None),) * axis + (rows,), y)
    return x


# Each job takes np or er.ops, two arrays of one shape, an axis, and indices along it.
JOBS = {
    **{name: same_name(name, NUMBERS, 2) for name in ("add", "multiply", "divide", "equal")},
    **{name: same_name(name, REALS, 2) for name in ("less", "maximum", "mod", "pow")},
    **{name: same_name(name, NUMBERS, 1) for name in ("abs", "sqrt")},
    **{name: same_name(name, FLOATS, 1) for name in ("exp", "log", "tanh", "sin", "floor")},
    **{name: reduction(name, f"reduce_{name}", ANY) for name in ("sum", "any", "all")},
    "max": reduction("max", "reduce_max", REALS),
    "argmax": reduction("argmax", "argmax", REALS),
    "cumsum": reduction("cumsum", "cumsum", NUMBERS),
    "scale": (NUMBERS, lambda m, x, y, axis, rows: m.multiply(x, 2)),
    "broadcast": (NUMBERS, broadcast),
    "floor_divide": (INTEGERS, lambda m, x, y, axis, rows: m.floor_divide(x, 7)),
    "copy": (ANY, lambda m, x, y, axis, rows: m.copy(x, "C")),
    "flip": (ANY, flip),
    "widen": conversion(REALS, "f8"),
    "truncate": conversion(FLOATS, "i4"),
    "concatenate": (ANY, lambda m, x, y, axis, rows: m.concatenate([x, y], axis)),
    "take": (ANY, lambda m, x, y, axis, rows: m.take(x, rows, axis)),
    "pad": (ANY, pad),
    "slice": (ANY, every_other),
    "update": (ANY, update),
    "contract": (NUMBERS, contract),
    "index_add": (REALS, index_add),
}  # fmt: skip


def random_shape(rng, count):
    shape = []
    for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3])):
        options = [rng.integers(1, 18), 2 ** rng.integers(1, 11), count ** rng.uniform(0.2, 0.8)]
        shape.append(min(count, int(rng.choice(options))))
        count //= shape[-1]
    return tuple(rng.permutation([*shape, count]).tolist())


def random_array(rng, shape, dtype):
    """An array of numbers from 1 to 9, and the name of its layout."""
    style = rng.choice(["C"] * 4 + ["F", "permuted", "gapped", "reversed", "offset"])
    order = rng.permutation(len(shape)) if style == "permuted" else np.arange(len(shape))
    order = order[::-1] if style == "F" else order
    step, start = {"gapped": 2, "reversed": -1}.get(style, 1), int(style == "offset")
    pattern = rng.uniform(1, 9, 4099)
    pattern = pattern < 5 if dtype == "?" else pattern.astype(dtype)
    count = math.prod(shape) * abs(step) + start
    flat = np.tile(pattern, count // len(pattern) + 1)[start:count]
    stored = flat.reshape(*[shape[axis] for axis in order[:-1]], -1)[..., ::step]
    return stored.transpose(np.argsort(order)), style


def seconds(call):
    start = time.perf_counter()
    call()
    count = max(1, int(ROUND_SECONDS / (time.perf_counter() - start)))
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def agree(got, expected, name):
    """NumPy's own float sums drift, so they are only roughly equal. Half sums overflow."""
    rough = name in ("sum", "cumsum", "contract") and got.dtype.kind in "fc"
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if rough and got.dtype == "f2":
        return True
    tolerance = 0.3 if rough else 8 * np.finfo(got.dtype).eps if got.dtype.kind in "fc" else 0
    return np.array_equal(got, expected) or np.allclose(got, expected, tolerance, tolerance)


def race(ours, numpys):
    """The best times. A loss has to survive more rounds, to tell it from noise."""
    best = [math.inf, math.inf]
    for round_number in range(6):
        best = [min(old, seconds(call)) for old, call in zip(best, (ours, numpys), strict=True)]
        if round_number and best[1] / best[0] > CLIFF:
            break
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", type=float, nargs=2, default=[2, 7], help="powers of ten")
    options = parser.parse_args()
    er.show_config()
    np.seterr(all="ignore")
    ratios = collections.defaultdict(list)
    for case in range(options.cases):
        rng = np.random.default_rng([options.seed, case])
        name, power = rng.choice(options.jobs), rng.uniform(*options.sizes)
        (dtypes, job), shape = JOBS[name], random_shape(rng, int(10**power))
        dtype, axis = rng.choice(dtypes), int(rng.integers(len(shape)))
        (x, x_style), (y, y_style) = (random_array(rng, shape, dtype) for _ in range(2))
        arguments = x, y, axis, rng.integers(shape[axis], size=shape[axis])
        calls = [functools.partial(job, m, *arguments) for m in (ops, np)]
        label = f"{name} {dtype} {shape} {x_style} {y_style} axis {axis}"
        if not agree(*[np.asarray(call()) for call in calls], name):
            raise SystemExit(f"the results differ: {label}")
        ours, numpys = race(*calls)
        ratios[int(power)].append(numpys / ours)
        if numpys / ours < CLIFF:
            times = f"{ours * 1e6:.2f} us against {numpys * 1e6:.2f}"
            print(f"{numpys / ours:.2f} {label}: {times}", flush=True)
    for power, group in sorted(ratios.items()):
        print(
            f"from 1e{power} elements: {len(group)} cases, geometric mean "
            f"{statistics.geometric_mean(group):.2f}, {sum(r < CLIFF for r in group)} losses"
        )


if __name__ == "__main__":
    main()
