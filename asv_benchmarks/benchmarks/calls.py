"""What a call costs beyond its kernel: one-shot, eager and fused calls, and compiling."""

import numpy as np

import erased as er

from .cases import gelu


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

    def time_first_fused_call(self):
        er.fuse(lambda x: gelu(gelu(gelu(x))))(self.x)

    def timeraw_import(self):
        return "import erased", "import numpy"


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
