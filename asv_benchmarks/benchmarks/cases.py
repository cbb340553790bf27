"""A case for each kernel: its inputs, and how erased plans it. calls.py has the small ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import erased as er

M = 1 << 20


class Case(NamedTuple):
    inputs: Callable  # makes the arrays
    plan: Callable  # of the views, gives the plan
    views: Callable = lambda *arrays: arrays  # what the plan replays on


def random(dtype, *shapes):
    return lambda: [
        np.random.default_rng(n).uniform(0.1, 2, shape).astype(dtype)
        for n, shape in enumerate(shapes)
    ]


def indexed(table, count, *others):
    def inputs():
        x, *rest = random("f4", table, *others)()
        return [x, np.random.default_rng(9).integers(0, table[0], count), *rest]

    return inputs


def permute(dtype, shape, perm):
    return Case(random(dtype, shape), er.CopyPlan, lambda x: [x.transpose(perm)])


def elementwise(op, dtype, *shapes):
    return Case(random(dtype, *shapes), lambda *xs: er.FusedPlan([(op, *range(len(xs)))], *xs))


def reduce(op, shape, axes):
    return Case(random("f4", shape), lambda x: er.ReducePlan(op, x, axes))


def einsum(subscripts, dtype, /, *shapes, **options):
    return Case(random(dtype, *shapes), lambda *xs: er.EinsumPlan(subscripts, *xs, **options))


def traced(formula, dtype, *shapes):
    return Case(random(dtype, *shapes), lambda *xs: er.trace(formula, *xs).compile(*xs))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def laplacian(x):
    return sum(np.roll(x, n, axis) for n in (1, -1) for axis in (0, 1)) - 4 * x


def frozen_convolution(x):
    (kernel,) = random("f4", (64, 64, 3, 3))()
    program = er.trace(lambda *xs: er.ops.convolution(*xs, padding=1), x, kernel)
    return program.compile(x, constants={1: kernel})


STARTS = np.array([7, 0])
CASES = {
    "transpose 3000x3000 f8": permute("f8", (3000, 3000), (1, 0)),
    "channels first 1080p u1": permute("u1", (1080, 1920, 3), (2, 0, 1)),
    "permute 20 qubits c16": permute(
        "c16", (2,) * 20, tuple(np.random.default_rng(0).permutation(20).tolist())
    ),
    "slice every other f4": Case(
        random("f4", (1000, 2000)), lambda x: er.SlicePlan(x, [0, 0], x.shape, [1, 2])
    ),
    "flip image f4": Case(random("f4", (1000, 1000, 3)), lambda x: er.ReversePlan(x, 1)),
    "pad planes f4": Case(
        random("f4", (512, 56, 56)),
        lambda x, _: er.PadPlan(x, [0, 1, 1], [0, 1, 1]),
        lambda x: [x, np.float32(0)],
    ),
    "concatenate 3 columns f4": Case(
        random("f4", *[(M, 1)] * 3), lambda *xs: er.ConcatenatePlan(xs, 1)
    ),
    "add 16M f4": elementwise("add", "f4", 16 * M, 16 * M),
    "add 1M f2": elementwise("add", "f2", M, M),
    "multiply (1M,3) by (3,) f4": elementwise("multiply", "f4", (M, 3), 3),
    "divide 256k c16": elementwise("divide", "c16", M // 4, M // 4),
    "exp 1M f4": elementwise("exp", "f4", M),
    "log 1M f8": elementwise("log", "f8", M),
    "sin 1M f8": elementwise("sin", "f8", M),
    "pow 1M f4": elementwise("pow", "f4", M, M),
    "erf 1M f4": elementwise("erf", "f4", M),
    "hypot 1M f8": elementwise("hypot", "f8", M, M),
    "sum 16M f4": reduce("sum", 16 * M, 0),
    "sum rows of 3 f4": reduce("sum", (M, 3), 1),
    "max rows of 16 f4": reduce("max", (100_000, 16), 1),
    "argmax columns 2000x2000 f4": reduce("argmax", (2000, 2000), 0),
    "cumsum 2000x2000 f4": Case(random("f4", (2000, 2000)), lambda x: er.ScanPlan("sum", x, 1)),
    "cummax 2000x2000 f4": Case(random("f4", (2000, 2000)), lambda x: er.ScanPlan("max", x, 1)),
    "gather rows of 64 f4": Case(
        indexed((50_000, 64), 50_000),
        lambda x, i: er.GatherPlan(x, i, er.GatherSpec([1], [0], [0], 1, [1, 64])),
    ),
    "scatter-add 1M f4": Case(
        indexed((100_000,), M, M), lambda *xs: er.ScatterPlan(*xs, er.ScatterSpec([], [0], [0], 1))
    ),
    "dynamic slice f4": Case(
        random("f4", (1000, 1000)),
        lambda x, s: er.DynamicSlicePlan(x, s, [900, 900]),
        lambda x: [x, STARTS],
    ),
    "dynamic update f4": Case(
        random("f4", (1000, 1000), (64, 1000)), er.DynamicUpdateSlicePlan, lambda *xs: [*xs, STARTS]
    ),
    "matmul 512 f4": Case(random("f4", *[(512, 512)] * 2), lambda a, b: er.DotPlan(a, b, (1, 0))),
    "contract two apart f8": Case(
        random("f8", (32,) * 4, (32, 32, 8)), lambda a, b: er.DotPlan(a, b, ((0, 2), (0, 1)))
    ),
    "20k 6x6 f4, each times a vector": einsum("nij,nj->ni", "f4", (20_000, 6, 6), (20_000, 6)),
    "200k products of 3x3 f8": einsum("nij,njk->nik", "f8", *[(200_000, 3, 3)] * 2),
    "128 rows through a layer f4": einsum("ij,kj->ik", "f4", (128, 768), (3072, 768)),
    "matrix times vector f2": einsum("ij,j->i", "f2", (4096, 4096), 4096),
    "gate on 20 qubits c8": einsum("Bb,abc->aBc", "c8", (2, 2), (512, 2, 1024)),
    "matrix times vector f4": einsum("ij,j->i", "f4", (4096, 4096), 4096),
    "product of bytes": einsum("ij,kj->ik", "i1", (256, 1024), (1024, 1024), dtype="i4"),
    "convolution 3x3 f4": Case(
        random("f4", (1, 64, 56, 56), (64, 64, 3, 3)), lambda *xs: er.ConvolutionPlan(*xs, 1, 1)
    ),
    "constant convolution 3x3 f4": Case(random("f4", (1, 64, 56, 56)), frozen_convolution),
    "depthwise 5x5 f4": Case(
        random("f4", (2, 96, 56, 56), (96, 1, 5, 5)),
        lambda *xs: er.ConvolutionPlan(*xs, 1, 2, groups=96),
    ),
    "max pooling f4": Case(
        random("f4", (8, 64, 56, 56)), lambda x: er.ReduceWindowPlan("max", x, (3, 3), 2, 1)
    ),
    "sort rows of 500 f4": Case(random("f4", (2000, 500)), er.SortPlan),
    "sort 1M f8": Case(random("f8", M), er.SortPlan),
    "argsort columns f4": Case(
        random("f4", (500, 2000)), lambda x: er.SortPlan(x, 0, indices=True)
    ),
    "top 10 of 1000 f4": traced(lambda x: er.ops.top_k(x, 10)[1], "f4", (1000, 1000)),
    "gelu 1M f4": traced(gelu, "f4", M),
    "polynomial of 30 terms f4": traced(lambda x: np.polyval(np.ones(30, "f4"), x), "f4", M),
    "softmax 2048x1024 f4": traced(softmax, "f4", (2048, 1024)),
    "distances 1000x1000x3 f8": traced(
        lambda a, b: np.sqrt(((a[:, None] - b) ** 2).sum(-1)), "f8", *[(1000, 3)] * 2
    ),
    "column sums of a formula f4": traced(lambda x: np.abs(x - 1).sum(0), "f4", (2048, 1024)),
    "two periodic stencils f4": traced(lambda x: laplacian(laplacian(x)), "f4", (2048, 2048)),
}
