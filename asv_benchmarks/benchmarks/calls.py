"""What a call costs beyond its kernel: one-shot, eager and fused calls, and compiling."""

import pathlib
import subprocess
import sys
import timeit

import numpy as np

import erased as er

from .cases import gelu

SHAPES = 2000


def print_first_call():
    x = np.ones(16)
    er.fuse(lambda x: np.exp(x).sum())(x)  # which imports the modules and loops that it needs
    print(timeit.timeit(lambda: er.fuse(lambda x: gelu(gelu(gelu(x))))(x), number=1))


class SmallCalls:
    def setup(self):
        self.x, self.dest, self.indices = np.ones(16), np.ones(16), np.arange(16)
        self.fused = er.fuse(gelu)

    def time_zip_into(self):
        er.zip_into("add", self.dest, self.x, self.x)

    def time_eager_add(self):
        er.ops.add(self.x, self.x)

    def time_eager_sum(self):
        er.ops.reduce_sum(self.x)

    def time_eager_take(self):
        er.ops.take(self.x, self.indices)

    def time_fused_call(self):
        self.fused(self.x)

    def track_first_fused_call(self):
        """Each try has a process of its own, since a second one would find its plan in a cache."""
        command = [sys.executable, "-c", "import benchmarks.calls as c; c.print_first_call()"]
        home = pathlib.Path(__file__).parents[1]
        return min(float(subprocess.check_output(command, cwd=home)) for _ in range(5))

    track_first_fused_call.unit = "seconds"

    def timeraw_import(self):
        return "import erased", "import numpy"


class NewShapes:
    """Each call has a shape that no cache holds. A time is that of `SHAPES` calls."""

    params = [
        "add", "reduce_sum", "transpose", "take", "matmul", "einsum", "ReducePlan", "DotPlan",
        "transformer block", "fuse",
    ]  # fmt: skip
    param_names = ["call"]

    def setup(self, name):
        data, rows = np.ones(42 * 52, "f4"), np.array([1, 0, 1])
        self.operands = [data[: m * n].reshape(m, n) for m in range(2, 42) for n in range(2, 52)]
        self.call = {
            "add": lambda x: er.ops.add(x, x),
            "reduce_sum": lambda x: er.ops.reduce_sum(x, 0),
            "transpose": lambda x: er.ops.transpose(x, (1, 0)),
            "take": lambda x: er.ops.take(x, rows),
            "matmul": lambda x: er.ops.matmul(x, x.T),
            "einsum": lambda x: er.ops.einsum("ij,kj", x, x),
            "ReducePlan": lambda x: er.ReducePlan("sum", x, 0),
            "DotPlan": lambda x: er.DotPlan(x, x, (1, 1)),
            "fuse": er.fuse(lambda x: gelu(x).sum()),
        }.get(name) or free_block().bind
        if name == "fuse":
            self.operands = [data[n:] for data in [np.ones(60_000, "f4")] for n in range(SHAPES)]
        elif name == "transformer block":
            self.operands = [er.Layout("f4", (2 + n % 500, 64)) for n in range(SHAPES)]
        self.time_calls(name)

    def time_calls(self, _):
        for x in self.operands:
            self.call(x)


def free_block():
    """The plan of a small transformer block, for any length."""
    mixing, widening = np.ones((64, 64), "f4"), np.ones((64, 256), "f4")

    def normalised(x):
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)

    def block(x):
        heads = (normalised(x) @ mixing).reshape(-1, 4, 16).transpose(1, 0, 2)
        scores = heads @ heads.mT / 4
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        attended = (weights / weights.sum(-1, keepdims=True)) @ heads
        x = x + attended.transpose(1, 0, 2).reshape(-1, 64) @ mixing
        return x + gelu(normalised(x) @ widening) @ widening.T

    layout = er.Layout("f4", (None, 64))
    return er.trace(block, layout).compile(layout)


class LargeEagerCalls:
    def setup(self):
        self.x, self.counts = np.ones((1000, 1000), "f4"), np.ones(1000, "i4")

    def time_promoting_add(self):
        er.ops.add(self.x, self.counts)

    def time_tril(self):
        er.ops.tril(self.x)


class Compiling:
    params = [1000, 10_000]
    param_names = ["instructions"]

    def setup(self, count):
        steps = [
            er.Instruction("add", [n, 0]) if n % 10 else er.Instruction("cumsum", [n], {"axis": 0})
            for n in range(count)
        ]
        self.program = er.Program(1, steps, [count])

    def time_compile(self, count):
        self.program.compile(er.Layout("f4", (64,)))
